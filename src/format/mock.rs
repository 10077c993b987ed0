//! Stand-ins for the commands and tools that a target calls, and the record of those calls.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Place;
use crate::expr::{Expr, JsPattern, subset};

/// Answers the calls of one command or tool whose arguments fit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mock {
    pub place: Place,
    pub callee: Callee,
    /// What a command's arguments begin with, or a subset of a tool's. It is null for any.
    pub args: Value,
    pub when: Option<Expr>,
    /// Whether a command reads its standard input.
    pub reads_stdin: bool,
    pub description: Option<String>,
    pub input_schema: Option<Value>,
    /// One for each call that it answers. The last one repeats.
    pub responses: Vec<MockResponse>,
    /// The `expect` of a `claude plugin eval` mock: what the argument at each dotted path must be.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub guards: BTreeMap<String, ArgumentGuard>,
    /// The file of the plugin whose server this is. An arm without that file has no such server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plugin_file: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ArgumentGuard {
    /// The name of a JSON type.
    Type(String),
    Matches(JsPattern),
    /// The texts that it may have, so that `5` and `"5"` are the same.
    OneOf(Vec<String>),
}

impl Mock {
    pub fn is_played(&self) -> bool {
        let mut responses = self.responses.iter();
        responses.any(|response| matches!(response.body, MockBody::Played { .. }))
    }

    /// Whether these arguments fit its `args`.
    pub fn takes_args(&self, args: &Value) -> bool {
        match &self.args {
            Value::Null => true,
            Value::Array(first) => args.as_array().is_some_and(|all| all.starts_with(first)),
            part => subset(args, part),
        }
    }
}

/// A command, or a tool of an MCP server.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Callee {
    pub name: String,
    /// It is `None` for a command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
}

impl Callee {
    pub fn is_command(&self) -> bool {
        self.server.is_none()
    }

    /// The name under which a `chat` model is offered it.
    pub fn function_name(&self) -> String {
        self.name.replace(['.', '+'], "_")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MockResponse {
    pub body: MockBody,
    /// Whether the body is a tool's error, or goes to a command's stderr.
    pub is_error: bool,
    pub exit: u8,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MockBody {
    Text(String),
    From(Expr),
    /// The body of a `claude plugin eval` mock, with the files that its `{{file:…}}` may name.
    Substituted {
        text: String,
        files: BTreeMap<String, String>,
    },
    /// A `claude plugin eval` mock of `type: agent`, whose answers the contract's judge makes up.
    Played {
        instructions: String,
        abort_when: Option<String>,
    },
}

/// One call of a mocked command or tool, as trialrun answered it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MockCall {
    pub callee: Callee,
    pub args: Value,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub stdin: String,
    pub output: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
    /// Whether no mock took the call. `output` then says why.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unmatched: bool,
}
