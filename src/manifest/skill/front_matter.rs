//! Parses the YAML between the `---` lines that open a `SKILL.md`, as leniently as the agents do.

use serde_json::{Map, Value};
use serde_saphyr::{
    DuplicateKeyPolicy, MessageFormatter, NonFiniteFloatPolicy, UserMessageFormatter,
};

pub struct FrontMatter<'a> {
    pub fields: Map<String, Value>,
    /// What a strict parser refuses, and the agents let pass.
    pub tolerated: Option<FrontMatterError>,
    /// The lines between the marks. The first is the file's line 2.
    lines: Vec<&'a str>,
}

pub struct FrontMatterError {
    /// The line of the file.
    pub line: usize,
    pub message: String,
}

impl<'a> FrontMatter<'a> {
    pub fn parse(text: &'a str) -> Result<Self, FrontMatterError> {
        let lines = lines_between_marks(text)?;
        let strict_error = match parse_yaml(&lines.join("\n"), DuplicateKeyPolicy::Error) {
            Ok(value) => return Self::new(value, lines, None),
            Err(error) => error,
        };
        let quoted: Vec<_> = lines.iter().map(|line| quote_bare_value(line)).collect();
        let value = parse_yaml(&quoted.join("\n"), DuplicateKeyPolicy::LastWins)?;
        Self::new(value, lines, Some(strict_error))
    }

    fn new(
        value: Value,
        lines: Vec<&'a str>,
        tolerated: Option<FrontMatterError>,
    ) -> Result<Self, FrontMatterError> {
        let fields = match value {
            Value::Object(fields) => fields,
            Value::Null => Map::new(),
            _ => return Err(error_at(2, "the front matter is not a mapping of keys")),
        };
        Ok(Self {
            fields,
            tolerated,
            lines,
        })
    }

    /// The key's value, if that is a scalar and not blank.
    pub fn text(&self, key: &str) -> Option<String> {
        match self.fields.get(key)? {
            Value::String(text) if !text.trim().is_empty() => Some(text.trim().into()),
            scalar @ (Value::Number(_) | Value::Bool(_)) => Some(scalar.to_string()),
            _ => None,
        }
    }

    /// The lines of the file that set a key of the top level.
    pub fn lines_of(&self, key: &str) -> Vec<usize> {
        let mut numbers = Vec::new();
        for (index, line) in self.lines.iter().enumerate() {
            if let Some((written, _)) = line.split_once(':')
                && written.trim_end().trim_matches(['"', '\'']) == key
            {
                numbers.push(index + 2);
            }
        }
        numbers
    }
}

fn error_at(line: usize, message: &str) -> FrontMatterError {
    FrontMatterError {
        line,
        message: message.into(),
    }
}

fn lines_between_marks(text: &str) -> Result<Vec<&str>, FrontMatterError> {
    if text.starts_with('\u{feff}') {
        return Err(error_at(1, "a byte-order mark hides the front matter"));
    }
    let is_mark = |line: &&str| line.trim_end() == "---";
    let mut lines = text.lines();
    if !lines.next().as_ref().is_some_and(is_mark) {
        return Err(error_at(1, "the file does not open with front matter"));
    }
    match lines.clone().position(|line| is_mark(&line)) {
        Some(length) => Ok(lines.take(length).collect()),
        None => Err(error_at(1, "no `---` line closes the front matter")),
    }
}

fn parse_yaml(yaml: &str, duplicate_keys: DuplicateKeyPolicy) -> Result<Value, FrontMatterError> {
    let options = serde_saphyr::options! {
        duplicate_keys: duplicate_keys,
        strict_booleans: true,
        with_snippet: false,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
    };
    serde_saphyr::from_str_with_options(yaml, options).map_err(|error| FrontMatterError {
        line: error.location().map_or(1, |place| place.line() as usize) + 1,
        message: format!(
            "the front matter is not valid YAML: {}",
            UserMessageFormatter.format_message(&error)
        ),
    })
}

/// All three agents load `description: Use when: asked` and `argument-hint: [a] [b]`, by taking the value as text.
fn quote_bare_value(line: &str) -> String {
    if let Some((key, value)) = line.split_once(": ")
        && !value.trim_start().starts_with(['"', '\'', '|', '>'])
        && parse_yaml(line.trim_start(), DuplicateKeyPolicy::LastWins).is_err()
    {
        return format!("{key}: '{}'", value.trim().replace('\'', "''"));
    }
    line.into()
}
