//! What one assertion becomes, and what the mapping must know to make it.

use serde_json::{Map, Value, json};

use super::sources::PromptfooFiles;
use crate::expr::Expr;

/// Something that the author wrote, and that is not carried over.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Omission {
    /// Its name in promptfoo's terms, such as "the `similar` assertion".
    pub what: String,
    pub why: String,
}

impl Omission {
    pub fn new(what: impl Into<String>, why: impl Into<String>) -> Self {
        Self {
            what: what.into(),
            why: why.into(),
        }
    }
}

/// The surroundings of one test's assertions.
pub struct AssertionContext<'a> {
    pub files: &'a PromptfooFiles<'a>,
    pub vars: &'a Map<String, Value>,
    /// The variable that has promptfoo's `output`: `stdout`, or `text` where the runner may be a program.
    pub answer: &'static str,
    /// Whether promptfoo parses the answer first, as it does for a `json_schema` response format.
    pub is_parsed: bool,
    /// Whether the runner may know what a call costs.
    pub has_cost: bool,
    /// The folder that has [`super::SCRIPT_HOSTS`]. Without one, their source is an argument.
    pub host_folder: Option<&'a str>,
    /// Says why the contract's judge cannot stand for the grader that an assertion names, or for the default one.
    pub accept_grader: &'a dyn Fn(&Value) -> Result<(), String>,
}

/// One entry of a test's `assert`.
pub struct PromptfooAssertion<'a> {
    /// Its type, without `not-`.
    pub kind: &'a str,
    pub is_negated: bool,
    /// Its `value`, with files read and variables filled in.
    pub value: Value,
    pub threshold: Option<f64>,
    pub written: &'a Value,
}

impl PromptfooAssertion<'_> {
    /// The value as JavaScript's `String` gives it.
    pub fn text(&self) -> Result<String, String> {
        scalar_text(&self.value).ok_or_else(|| "its value must be text".into())
    }

    pub fn required_text(&self) -> Result<String, String> {
        let text = self.text()?;
        if text.trim_matches('\n').is_empty() {
            return Err("its value is empty".into());
        }
        Ok(text)
    }
}

pub fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) if number.is_f64() => Some(number.as_f64()?.to_string()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

#[derive(Clone)]
pub enum MappedCheck {
    /// CEL expressions for whether it holds and for its score, which can be combined with others.
    Computed { holds: String, score: String },
    /// An oracle's table that asks a judge or a program.
    Asked(Value),
}

impl MappedCheck {
    /// A check that scores 1 if it holds, and else 0.
    pub fn condition(holds: String) -> Result<Self, String> {
        let score = format!("({holds} ? 1.0 : 0.0)");
        Self::scored(holds, score)
    }

    pub fn scored(holds: String, score: String) -> Result<Self, String> {
        Expr::new(&holds).map_err(|why| format!("it does not fit in an expression: {why}"))?;
        Ok(Self::Computed { holds, score })
    }

    pub fn to_oracle(&self) -> Value {
        match self {
            Self::Computed { holds, .. } => json!({ "that": holds }),
            Self::Asked(table) => table.clone(),
        }
    }
}

/// `text` as a CEL string.
pub fn literal(text: &str) -> String {
    let mut written = String::from("'");
    for character in text.chars() {
        match character {
            '\\' | '\'' => written.extend(['\\', character]),
            '\n' => written += "\\n",
            _ if character.is_control() => written += &format!("\\u{:04x}", character as u32),
            _ => written.push(character),
        }
    }
    written + "'"
}
