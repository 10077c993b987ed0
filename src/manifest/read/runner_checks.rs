//! Checks that the keys of a `[runner.NAME]` fit its adapter and one another.

use url::Url;

use super::{adapter_rules::AdapterRules, expressions::read_template, reader::Reader};
use crate::{
    format::Adapter,
    manifest::{
        grammar::runner_keys::RUNNER, parse::tree::Node, settings::RunnerSettings, suggest::quoted,
    },
};

/// Checks that a runner has all the keys that its adapter needs and none that it does not take, and says if so.
pub fn check_adapter_keys(reader: &mut Reader, table: &Node, runner: &RunnerSettings) -> bool {
    let adapter = runner.adapter;
    let rules = AdapterRules::of(adapter);
    let errors_before = reader.error_count();
    for entry in table.as_entries() {
        if !entry.value.is_invalid() && !rules.takes_key(&entry.key) {
            let message = format!("the `{adapter}` adapter does not take `{}`", entry.key);
            let help = "remove the key, or set `adapter` to one that takes it";
            reader.error(&entry.place, message, help);
        }
    }
    let needed = needed_keys(reader, table, adapter);
    // With a key of another adapter, it may be `adapter` that is wrong, and then nothing is really missing.
    if reader.error_count() > errors_before {
        return false;
    }
    for name in needed {
        if !table.has(name)
            && let Some(key) = RUNNER.key(name)
        {
            let message = format!(
                "runner {} has no `{name}`, which the `{adapter}` adapter needs",
                quoted(&runner.name)
            );
            reader.error(&table.place, message, key.help_to_add());
        }
    }
    needed.iter().all(|key| table.get(key).is_some())
}

/// Lists the keys that an adapter needs. A service needs one of two, and having both is reported.
fn needed_keys(reader: &mut Reader, table: &Node, adapter: Adapter) -> &'static [&'static str] {
    match adapter {
        Adapter::Command => &["command"],
        Adapter::Claude | Adapter::Codex => &[],
        Adapter::Gemini => &["model"],
        Adapter::Acp if table.has("url") => &["command", "api"],
        Adapter::Acp => &["command"],
        Adapter::Chat if table.has("url_from") => &["model"],
        Adapter::Chat => &["url", "model"],
        Adapter::Records => &["path"],
        Adapter::Http if is_remote(reader, table) => &["url"],
        Adapter::Http => &["command"],
        Adapter::Mcp if is_remote(reader, table) => &["url", "tools"],
        Adapter::Mcp => &["command", "tools"],
    }
}

fn is_remote(reader: &mut Reader, table: &Node) -> bool {
    let help = "start the service, or name a running one";
    reader.exclusive_key(table, &["command", "url"], help) == Some("url")
}

/// Checks the arguments that are templates, which they can be only with the `command` adapter.
pub fn check_argument_templates(reader: &mut Reader, table: &Node) {
    if table
        .text("adapter")
        .is_some_and(|adapter| adapter != "command")
    {
        return;
    }
    for argument in table.items("command") {
        let text = argument.as_text().unwrap_or_default();
        let is_template = text.contains("{{") || text.contains("{%");
        if is_template
            && let Some(template) = read_template(reader, argument, &[&["input", "prompt"]])
            && !template.variables().is_empty()
        {
            let message =
                "a template in an argument shows the input to every other process on the machine";
            let help = "have the target read the prompt from stdin, if it can";
            reader.warn(&argument.place, message, help);
        }
    }
}

/// Checks the environment variables that `env`, `pass_env`, `secrets` and `headers` name.
pub fn check_environment(reader: &mut Reader, table: &Node) {
    let literal = table
        .entries("env")
        .iter()
        .map(|entry| (entry.key.as_str(), &entry.place));
    let passed: Vec<_> = table
        .texts_with_places("pass_env")
        .chain(table.texts_with_places("secrets"))
        .collect();
    for (name, place) in literal.clone().chain(passed.iter().copied()) {
        if name.is_empty() || name.contains(['=', '\0', '$', '*', ' ']) {
            // What was written may be a secret's value, so the message does not repeat it.
            let message = "this is not the name of an environment variable";
            reader.error(place, message, "give only the name, as in \"API_KEY\"");
        }
    }
    let passed_names: Vec<_> = passed.into_iter().map(|(name, _)| name).collect();
    for (name, place) in literal {
        if passed_names.contains(&name) {
            let message = format!("{} is both set in `env` and passed through", quoted(name));
            let help = "keep one of the two; a secret's value never belongs in the manifest";
            reader.error(place, message, help);
        }
    }
    for header in table.entries("headers") {
        check_header_variables(reader, &header.value, &passed_names);
    }
}

/// Checks that each `${NAME}` in a header's value is a variable that is passed through.
fn check_header_variables(reader: &mut Reader, value: &Node, passed_names: &[&str]) {
    let text = value.as_text().unwrap_or_default();
    for after_opening in text.split("${").skip(1) {
        if let Some((name, _)) = after_opening.split_once('}')
            && !passed_names.contains(&name)
        {
            let message = format!(
                "the header reads {}, which the runner is not given",
                quoted(name)
            );
            let help = "add the name to `secrets` or `pass_env`";
            reader.error(&value.place, message, help);
        }
    }
}

pub fn check_api(reader: &mut Reader, table: &Node) {
    if table.text("adapter") == Some("chat") && table.text("api") == Some("gemini") {
        let message = "the `chat` adapter does not speak Gemini's own API";
        let help = "remove `api`, and set `url` to Gemini's endpoint for OpenAI's API";
        reader.error(table.place_of("api"), message, help);
    }
}

pub fn check_url(reader: &mut Reader, table: &Node) {
    let Some(text) = table.text("url") else {
        return;
    };
    let place = table.place_of("url");
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => {
            if url.password().is_some() {
                let message = "`url` holds a password, and results record the url";
                let help = "name the credential in `secrets`, and send it through `headers`";
                reader.error(place, message, help);
            }
        }
        _ => {
            let message = "`url` is not an http or https address";
            reader.error(place, message, "write it as \"https://host/path\"");
        }
    }
}
