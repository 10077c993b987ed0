//! Finds the credentials in the files that `home` copies into a trial, so that they can be redacted.
//!
//! The files may be in any format, and redacting their every word would garble answers that merely share one with a
//! settings file. So what counts is a short file's whole content, and each part that could be a credential on its own,
//! going by its name or by its look.

use std::{error::Error, fs, ops::RangeInclusive, path::Path};

use serde_json::Value;
use url::Url;

/// Credentials are small. A larger file is a cache or a history.
const LARGEST_LOGIN_FILE: u64 = 1 << 20;
/// A file of this many bytes is a secret as a whole.
const WHOLE_FILE_LENGTHS: RangeInclusive<usize> = 8..=8192;
const CREDENTIAL_NAME_ENDINGS: [&str; 8] = [
    "token", "key", "secret", "password", "_pass", "_pwd", "auth", "cookie",
];

/// Adds to `secrets` the credentials in the file `source`, or in all files below it.
pub fn collect(source: &Path, secrets: &mut Vec<String>) -> Result<(), Box<dyn Error>> {
    let walk = ignore::WalkBuilder::new(source)
        .standard_filters(false)
        .build();
    for entry in walk {
        let entry = entry?;
        let is_small_file = fs::metadata(entry.path())
            .is_ok_and(|file| file.is_file() && file.len() <= LARGEST_LOGIN_FILE);
        if is_small_file && let Ok(text) = String::from_utf8(fs::read(entry.path())?) {
            collect_from_file(&text, secrets);
        }
    }
    Ok(())
}

/// Whether some part of this file could be a credential.
pub fn holds_credential(file: &Path) -> bool {
    let mut parts = Vec::new();
    if fs::metadata(file).is_ok_and(|file| file.len() <= LARGEST_LOGIN_FILE) {
        collect_parts(&fs::read_to_string(file).unwrap_or_default(), &mut parts);
    }
    !parts.is_empty()
}

/// The credentials in a variable's value. An address is no secret as a whole, though a part of it may be.
pub fn in_variable(name: &str, value: &str) -> Vec<String> {
    let Some(url) = Url::parse(value).ok().filter(Url::has_host) else {
        return Vec::from_iter(is_secret_setting(name, value).then(|| value.to_owned()));
    };
    let mut parts = vec![
        ("", url.username()),
        ("password", url.password().unwrap_or_default()),
    ];
    parts.extend(url.path().split('/').map(|segment| ("", segment)));
    parts.extend(
        url.query()
            .unwrap_or_default()
            .split('&')
            .filter_map(|pair| pair.split_once('=')),
    );
    let found = parts
        .into_iter()
        .filter(|(name, part)| is_secret_setting(name, part));
    let mut found: Vec<_> = found.map(|(_, part)| part.to_owned()).collect();
    // A short password is in many an answer by chance, and so is redacted only with its address.
    if url.password().is_some() {
        found.push(value.to_owned());
    }
    found
}

/// Stricter than for a login file: most variables are settings, and a change to a secret makes no result stale.
fn is_secret_setting(name: &str, value: &str) -> bool {
    let mut runs = value.split(|letter: char| !letter.is_ascii_alphanumeric());
    let name = name
        .trim_end_matches(|letter: char| letter == '_' || letter.is_ascii_digit())
        .to_lowercase();
    // `SECRET_KEY_BASE` is one, and `TOKEN_LIMIT` is not.
    let telling_part = if name.contains("secret") {
        "secret"
    } else {
        &name
    };
    is_named_as_credential(telling_part, value)
        || value.to_lowercase().contains("password=")
        || (!value.starts_with('/') && runs.any(looks_like_token))
}

fn collect_from_file(text: &str, secrets: &mut Vec<String>) {
    let whole = text.trim();
    if WHOLE_FILE_LENGTHS.contains(&whole.len()) {
        secrets.push(whole.to_owned());
    }
    collect_parts(text, secrets);
}

fn collect_parts(text: &str, secrets: &mut Vec<String>) {
    if let Ok(value) = serde_json::from_str(text) {
        collect_from_json("", &value, secrets);
        return;
    }
    for line in text.lines() {
        collect_from_line(line, secrets);
    }
}

/// Takes each word for the name of the next, which fits TOML, YAML, `.env` and `.netrc` files alike.
fn collect_from_line(line: &str, secrets: &mut Vec<String>) {
    let words = line.split(|c: char| c.is_whitespace() || "\"'=:,;@".contains(c));
    let mut name = "";
    for word in words.filter(|word| !word.is_empty()) {
        if is_credential(name, word) {
            secrets.push(word.to_owned());
        }
        name = word;
    }
}

/// Searches a JSON value. The items of a list go by the name of the list.
fn collect_from_json(name: &str, value: &Value, secrets: &mut Vec<String>) {
    match value {
        Value::String(text) if is_credential(name, text) => secrets.push(text.clone()),
        Value::Array(items) => {
            for item in items {
                collect_from_json(name, item, secrets);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                collect_from_json(name, field, secrets);
            }
        }
        _ => {}
    }
}

/// Whether `value`, which a file has under `name`, could be a credential.
fn is_credential(name: &str, value: &str) -> bool {
    // Paths and the names of models are long too, but are no secrets.
    let may_be_token = !value.starts_with('/') && !name.to_lowercase().contains("model");
    is_named_as_credential(name, value) || (may_be_token && looks_like_token(value))
}

fn is_named_as_credential(name: &str, value: &str) -> bool {
    let name = name.to_lowercase();
    value.len() >= 6
        && CREDENTIAL_NAME_ENDINGS
            .iter()
            .any(|ending| name.ends_with(ending))
}

fn looks_like_token(value: &str) -> bool {
    value.len() >= 16
        && !value.contains(char::is_whitespace)
        && (value.len() >= 24 || value.contains(|c: char| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(text: &str) -> Vec<String> {
        let mut secrets = Vec::new();
        collect_from_file(text, &mut secrets);
        secrets.split_off(1)
    }

    #[test]
    fn a_variable_is_a_secret_by_its_name_or_by_a_token_in_it() {
        for (name, value, is_secret) in [
            ("DB_PASS", "hunter22", true),
            ("API_KEY_2", "hunter22", true),
            ("SECRET_KEY_BASE", "hunter22", true),
            ("DSN", "host=db password=pw", true),
            ("VENDOR", "sk-a1b2c3d4e5f6a7b8c9", true),
            ("HOOK", "https://example.com/in/a1b2c3d4e5f6a7b8c9", true),
            ("QUEUE", "amqp://app:pw@queue", true),
            ("MAX_TOKENS", "100000", false),
            ("EMBEDDING", "text-embedding-3-small", false),
            ("PROMPT", "prompts/system_prompt_v2.txt", false),
            ("GREETING", "欢迎光临我们的商店和网站", false),
        ] {
            assert_eq!(!in_variable(name, value).is_empty(), is_secret, "{name}");
        }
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
