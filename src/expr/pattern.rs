//! Regular expressions and JSON Schemas.

use std::sync::Arc;

use regex::Regex;
use serde_json::Value;

use super::Compiled;

#[derive(Clone)]
pub struct Pattern(Arc<Regex>);

impl Pattern {
    pub fn new(source: &str) -> Result<Self, String> {
        static PATTERNS: Compiled<Regex> = Compiled::new();
        let compile = || {
            Regex::new(source).map_err(|error| {
                let error = error.to_string();
                let cause = error
                    .lines()
                    .last()
                    .unwrap_or_default()
                    .trim_start_matches("error: ");
                format!("not a valid regular expression: {cause}")
            })
        };
        PATTERNS.get(source, compile).map(Self)
    }

    pub fn source(&self) -> &str {
        self.0.as_str()
    }

    /// Whether it matches anywhere in the text.
    pub fn is_match(&self, text: &str) -> bool {
        self.0.is_match(text)
    }

    /// Over all matches: a table of the named groups if there are any, else each group, else the match itself.
    pub fn captures(&self, text: &str) -> Vec<Value> {
        let names: Vec<_> = self.0.capture_names().flatten().collect();
        let group =
            |found: Option<regex::Match>| Value::from(found.map_or("", |found| found.as_str()));
        let mut all = Vec::new();
        for found in self.0.captures_iter(text) {
            if names.is_empty() {
                all.extend(found.iter().skip(usize::from(found.len() > 1)).map(group));
            } else {
                all.push(
                    names
                        .iter()
                        .map(|&name| (name, group(found.name(name))))
                        .collect(),
                );
            }
        }
        all
    }
}

#[derive(Clone)]
pub struct Schema(Arc<(Value, jsonschema::Validator)>);

impl Schema {
    pub fn new(source: Value) -> Result<Self, String> {
        static SCHEMAS: Compiled<(Value, jsonschema::Validator)> = Compiled::new();
        let key = source.to_string();
        let compile = || {
            // A `format` that is only an annotation would be a check that cannot fail.
            let validator = jsonschema::options()
                .offline()
                .should_validate_formats(true)
                .build(&source);
            let validator =
                validator.map_err(|error| format!("not a usable JSON Schema: {error}"))?;
            Ok((source, validator))
        };
        SCHEMAS.get(&key, compile).map(Self)
    }

    pub fn source(&self) -> &Value {
        &self.0.0
    }

    /// The first way in which the value does not fit.
    pub fn violation(&self, value: &Value) -> Option<String> {
        let error = self.0.1.validate(value).err()?;
        let path = error.instance_path().to_string();
        let error = error.masked_with("the value");
        Some(if path.is_empty() {
            error.to_string()
        } else {
            format!("at {path}, {error}")
        })
    }
}
