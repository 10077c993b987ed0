//! What a runner takes from the host: variables, and stored logins.

use std::{collections::BTreeMap, env, fs, path::Path};

use serde_json::Value;

use crate::{
    format::{Fault, FaultClass},
    manifest,
};

pub struct Environment {
    /// `env`, `pass_env` and `secrets`.
    pub variables: BTreeMap<String, String>,
    /// The values to redact.
    pub secrets: Vec<String>,
}

impl Environment {
    pub fn gather(settings: &manifest::RunnerSettings) -> Result<Self, Fault> {
        let mut variables = settings.env.clone();
        variables.extend(
            settings
                .pass_env
                .iter()
                .filter_map(|name| Some((name.clone(), env::var(name).ok()?))),
        );
        let mut secrets = Vec::new();
        for name in &settings.secrets {
            let unset = || {
                Fault::new(
                    FaultClass::Auth,
                    format!("the secret {name} is not set, or is empty"),
                )
            };
            let value = secret(name).ok_or_else(unset)?;
            secrets.push(value.trim().to_owned());
            variables.insert(name.clone(), value);
        }
        for source in settings.home.values() {
            logins(source, &mut secrets).map_err(|error| {
                Fault::new(
                    FaultClass::Auth,
                    format!("`home` cannot read {}: {error}", source.display()),
                )
            })?;
        }
        Ok(Self { variables, secrets })
    }

    /// Replaces each `${NAME}` with that variable. Values are not expanded again.
    pub fn expand(&self, text: &str) -> Result<String, Fault> {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((before, (name, after))) = rest
            .split_once("${")
            .and_then(|(a, b)| Some((a, b.split_once('}')?)))
        {
            let unset = || {
                Fault::new(
                    FaultClass::Auth,
                    format!("${{{name}}} is unset, or not in `secrets` or `pass_env`"),
                )
            };
            expanded.extend([before, self.variables.get(name).ok_or_else(unset)?.trim()]);
            rest = after;
        }
        Ok(expanded + rest)
    }
}

/// CI systems give an absent secret as an empty string.
pub fn secret(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// Credentials are small. A larger file is a cache or a history.
const LARGEST_LOGIN: u64 = 1 << 20;

fn logins(source: &Path, secrets: &mut Vec<String>) -> Result<(), Box<dyn std::error::Error>> {
    for entry in ignore::WalkBuilder::new(source)
        .standard_filters(false)
        .build()
    {
        let entry = entry?;
        let is_small_file = fs::metadata(entry.path())
            .is_ok_and(|file| file.is_file() && file.len() <= LARGEST_LOGIN);
        if is_small_file && let Ok(text) = String::from_utf8(fs::read(entry.path())?) {
            tokens_of_file(&text, secrets);
        }
    }
    Ok(())
}

/// A short file's whole content, and each part that could be a credential on its own. Redacting every word
/// would garble answers that merely share one with a settings file.
fn tokens_of_file(text: &str, secrets: &mut Vec<String>) {
    let whole = text.trim();
    if (8..=8192).contains(&whole.len()) {
        secrets.push(whole.to_owned());
    }
    match serde_json::from_str(text) {
        Ok(value) => tokens_of_json("", &value, secrets),
        Err(_) => {
            for line in text.lines() {
                let words = line.split(|c: char| c.is_whitespace() || "\"'=:,;@".contains(c));
                let mut name = "";
                for word in words.filter(|word| !word.is_empty()) {
                    secrets.extend(is_credential(name, word).then(|| word.to_owned()));
                    name = word;
                }
            }
        }
    }
}

fn tokens_of_json(name: &str, value: &Value, secrets: &mut Vec<String>) {
    match value {
        Value::String(text) if is_credential(name, text) => secrets.push(text.clone()),
        Value::Array(items) => items
            .iter()
            .for_each(|item| tokens_of_json(name, item, secrets)),
        Value::Object(fields) => fields
            .iter()
            .for_each(|(name, field)| tokens_of_json(name, field, secrets)),
        _ => {}
    }
}

fn is_credential(name: &str, value: &str) -> bool {
    let name = name.to_lowercase();
    let is_named = ["token", "key", "secret", "password", "auth", "cookie"]
        .iter()
        .any(|word| name.ends_with(word));
    let is_opaque = value.len() >= 16
        && !value.contains(char::is_whitespace)
        && !value.starts_with('/')
        && !name.contains("model")
        && (value.len() >= 24 || value.contains(|c: char| c.is_ascii_digit()));
    is_opaque || (is_named && value.len() >= 6)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(text: &str) -> Vec<String> {
        let mut secrets = Vec::new();
        tokens_of_file(text, &mut secrets);
        secrets.split_off(1)
    }

    #[test]
    fn credentials_are_found_and_plain_settings_are_left() {
        let json = r#"{"oauth": {"accessToken": "short-one", "plan": "enterprise", "id": "a1b2c3d4e5f6a7b8c9"}}"#;
        assert_eq!(parts(json), ["short-one", "a1b2c3d4e5f6a7b8c9"]);
        assert_eq!(
            parts("machine example login ada password hunter22\n"),
            ["hunter22"]
        );
        assert_eq!(
            parts("model = \"large-model-2027-01\"\napi_key = \"abcdefgh\"\n"),
            ["abcdefgh"]
        );
    }
}
