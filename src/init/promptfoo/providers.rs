//! Turns a config's providers and graders into runners.

use std::{env, sync::LazyLock};

use regex::Regex;
use serde_json::{Value, json};

use super::{
    config::{as_list, entries, only_keys, overlay},
    deferrals::Omissions,
};
use crate::{
    expr::own_pattern,
    manifest::promptfoo::{PromptfooFiles, file_reference, has_extension, has_template_tag},
};

/// An API that the `chat` adapter speaks.
struct Vendor {
    /// How its providers' ids begin. It also names the variable that may hold another address, as `OPENAI_BASE_URL`.
    prefix: &'static str,
    url: &'static str,
    key_variable: &'static str,
}

#[rustfmt::skip]
const VENDORS: &[Vendor] = &[
    Vendor { prefix: "openai", url: "https://api.openai.com/v1", key_variable: "OPENAI_API_KEY" },
    Vendor { prefix: "anthropic", url: "https://api.anthropic.com", key_variable: "ANTHROPIC_API_KEY" },
    Vendor { prefix: "openrouter", url: "https://openrouter.ai/api/v1", key_variable: "OPENROUTER_API_KEY" },
    Vendor { prefix: "groq", url: "https://api.groq.com/openai/v1", key_variable: "GROQ_API_KEY" },
    Vendor { prefix: "deepseek", url: "https://api.deepseek.com/v1", key_variable: "DEEPSEEK_API_KEY" },
    Vendor { prefix: "xai", url: "https://api.x.ai/v1", key_variable: "XAI_API_KEY" },
    Vendor { prefix: "mistral", url: "https://api.mistral.ai/v1", key_variable: "MISTRAL_API_KEY" },
    Vendor { prefix: "cerebras", url: "https://api.cerebras.ai/v1", key_variable: "CEREBRAS_API_KEY" },
];

/// The keys of `config` that go into the request as they are.
const PARAMETERS: &[&str] = &[
    "temperature",
    "max_tokens",
    "max_completion_tokens",
    "top_p",
    "top_k",
    "seed",
    "stop",
    "stop_sequences",
    "presence_penalty",
    "frequency_penalty",
    "reasoning_effort",
    "verbosity",
    "response_format",
];
/// An `apiKey` is never copied. The runner takes its key from the vendor's variable.
const CONNECTION_KEYS: &[&str] = &["apiBaseUrl", "apiKey", "apiKeyEnvar", "apiKeyRequired"];

/// What follows a vendor's name in the id of a provider that is no chat model, as in `openai:image:…`.
static OTHER_SERVICE: LazyLock<Regex> = LazyLock::new(|| {
    own_pattern("^(?:[a-z-]{3,}:|(?:chat|agents|claude-code|codex-[a-z-]+|[a-z-]+-sdk)$)")
});
/// promptfoo sends these models neither `temperature` nor `max_tokens`.
static REASONING_MODEL: LazyLock<Regex> =
    LazyLock::new(|| own_pattern("(?:^|/|ft:)(?:o[134]|gpt-[5-9])"));

pub struct PromptfooProvider {
    /// Its label, if it has one, and its id.
    pub names: Vec<String>,
    /// A table with `id`, and perhaps `config` and `prompts`.
    pub written: Value,
}

/// A runner, and what its contracts must know of it.
#[derive(Clone, PartialEq)]
pub struct ConvertedRunner {
    pub table: toml::Table,
    pub is_model: bool,
    /// Whether promptfoo parses its answers before assertions see them.
    pub is_parsed: bool,
}

pub fn read_providers(
    config: &Value,
    files: &PromptfooFiles,
    omissions: &mut Omissions,
) -> Vec<PromptfooProvider> {
    let mut providers = Vec::new();
    for entry in as_list(config.get("targets").unwrap_or(&config["providers"])) {
        match file_reference(entry) {
            Some(path) if has_extension(path, &["yaml", "yml", "json"]) => {
                match files.content(path) {
                    Ok(listed) => {
                        providers.extend(as_list(&listed).iter().map(PromptfooProvider::new))
                    }
                    Err(why) => omissions.add(format!("the providers in `{path}`"), why),
                }
            }
            _ => providers.push(PromptfooProvider::new(entry)),
        }
    }
    providers
}

impl PromptfooProvider {
    /// An entry is an id, a table with `id`, or a table whose one key is the id.
    pub fn new(entry: &Value) -> Self {
        let mut written = match entries(entry).next() {
            Some(_) if entry.get("id").is_some() => entry.clone(),
            Some((id, options)) => {
                let labelled = overlay(&json!({ "label": options["id"] }), options);
                overlay(&labelled, &json!({ "id": id }))
            }
            None => json!({ "id": entry }),
        };
        // An address may hold a key, which must not reach the manifest.
        if let Some((scheme @ ("http" | "https" | "ws" | "wss"), _)) =
            written["id"].as_str().and_then(|id| id.split_once("://"))
        {
            written["id"] = scheme.to_owned().into();
        }
        let id = written["id"].as_str().unwrap_or("unnamed");
        let names = written["label"]
            .as_str()
            .into_iter()
            .chain([id])
            .map(String::from)
            .collect();
        Self { names, written }
    }

    /// `prompt_config` goes over its own, and `variables` is the config's `env`. An error says why there is no runner.
    pub fn runner(
        &self,
        prompt_config: &Value,
        variables: &Value,
        files: &PromptfooFiles,
    ) -> Result<ConvertedRunner, String> {
        let id = self.written["id"].as_str().unwrap_or_default();
        let (prefix, rest) = id.split_once(':').unwrap_or((id, ""));
        let config = overlay(&self.written["config"], prompt_config);
        let mut settings = match (
            prefix,
            VENDORS.iter().find(|vendor| vendor.prefix == prefix),
        ) {
            (_, Some(vendor)) => chat_settings(vendor, rest, &config, variables, files)?,
            ("echo", _) => json!({ "command": ["cat"] }),
            ("file" | "exec" | "python" | "golang" | "ruby", _) => {
                return Err("promptfoo calls it in its own way; a `command` runner gives a program the prompt on stdin".into());
            }
            ("http" | "https", _) => {
                return Err("an `http` runner takes its requests from the cases".into());
            }
            _ => {
                return Err(
                    "its API is not known; a `chat` runner will do if it is like OpenAI's".into(),
                );
            }
        };
        only_keys(&self.written, &["id", "label", "config", "prompts"])?;
        settings["label"] = self.names[0].as_str().into();
        let table = to_toml(&settings).and_then(|table| table.try_into().ok());
        Ok(ConvertedRunner {
            table: table.ok_or("its `config` has a value that TOML cannot hold, such as null")?,
            is_model: prefix != "echo",
            is_parsed: settings["parameters"]["response_format"]["type"] == "json_schema",
        })
    }
}

/// `service` is what follows the vendor's name in the provider's id.
fn chat_settings(
    vendor: &Vendor,
    service: &str,
    config: &Value,
    variables: &Value,
    files: &PromptfooFiles,
) -> Result<Value, String> {
    let model = match service.split_once(':') {
        Some(("chat" | "messages", model)) => model,
        _ if service.is_empty() || OTHER_SERVICE.is_match(service) => {
            return Err("it names no model behind chat completions or the Messages API".into());
        }
        _ => service,
    };
    only_keys(config, &[PARAMETERS, CONNECTION_KEYS].concat())?;
    let is_anthropic = vendor.prefix == "anthropic";
    let mut parameters = serde_json::Map::new();
    if !is_anthropic {
        parameters.insert("temperature".into(), 0.into());
    }
    for (key, value) in entries(config).filter(|(key, _)| PARAMETERS.contains(&key.as_str())) {
        let value = file_reference(value).map_or(Ok(value.clone()), |path| files.content(path))?;
        parameters.insert(key.clone(), value);
    }
    if REASONING_MODEL.is_match(model) {
        parameters.retain(|key, _| key != "temperature" && key != "max_tokens");
    }
    let url = base_url(vendor, config, variables);
    let mut settings =
        json!({ "adapter": "chat", "model": model, "url": url, "parameters": parameters });
    if is_anthropic {
        settings["api"] = "anthropic".into();
    }
    if config["apiKeyRequired"] != false {
        settings["secrets"] = json!([config["apiKeyEnvar"]
            .as_str()
            .unwrap_or(vendor.key_variable)]);
    }
    let is_filled_in = |text: &str| has_template_tag(text) || text.starts_with("file://");
    if any_string(&settings, &is_filled_in) {
        return Err("its settings have a template, or a file within a file".into());
    }
    if !url::Url::parse(&url).is_ok_and(|url| url.password().is_none() && url.query().is_none()) {
        return Err("its address is not valid, or may hold a key".into());
    }
    Ok(settings)
}

/// The address that promptfoo would call if it were run now, so that a gateway's key never goes to the vendor.
fn base_url(vendor: &Vendor, config: &Value, variables: &Value) -> String {
    let variable = |suffix: &str| {
        let name = format!("{}_{suffix}", vendor.prefix.to_uppercase());
        let value = variables[&name]
            .as_str()
            .map(String::from)
            .or(env::var(&name).ok());
        value.filter(|value| !value.is_empty())
    };
    let configured = config["apiBaseUrl"].as_str().map(String::from);
    configured
        .or_else(|| variable("API_HOST").map(|host| format!("https://{host}/v1")))
        .or_else(|| variable("API_BASE_URL"))
        .or_else(|| variable("BASE_URL"))
        .unwrap_or(vendor.url.into())
}

fn any_string(value: &Value, test: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => test(text),
        Value::Array(items) => items.iter().any(|item| any_string(item, test)),
        _ => entries(value).any(|(_, item)| any_string(item, test)),
    }
}

fn to_toml(value: &Value) -> Option<toml::Value> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(truth) => (*truth).into(),
        Value::String(text) => text.as_str().into(),
        Value::Number(number) if number.is_f64() => number.as_f64()?.into(),
        Value::Number(number) => number.as_i64()?.into(),
        Value::Array(items) => {
            toml::Value::Array(items.iter().map(to_toml).collect::<Option<_>>()?)
        }
        Value::Object(table) => {
            let converted = table
                .iter()
                .map(|(key, item)| Some((key.clone(), to_toml(item)?)));
            toml::Value::Table(converted.collect::<Option<_>>()?)
        }
    })
}
