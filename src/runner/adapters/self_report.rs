//! What a target says of its own turn: the file at `TRIALRUN_REPORT`, and the same fields in a record.
//!
//! This is a format that the `command` and `records` adapters share, and not an adapter itself. serde's errors reach
//! the user, so `expecting` keeps their wording apart from the names of the types.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    format::{Answer, ToolCall, Usage},
    runner::model_apis::usage,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SelfReport {
    status: Option<String>,
    model: Option<String>,
    tools: Option<Vec<ReportedToolCall>>,
    usage: Option<Value>,
}

impl SelfReport {
    /// Reads a report from a table. It takes no other value, since serde would also accept a list of the fields.
    pub fn from_table(table: Map<String, Value>) -> serde_json::Result<Self> {
        serde_json::from_value(table.into())
    }

    /// Fills in the status, model, tool calls and usage of `answer`.
    pub fn add_to(self, mut answer: Answer) -> Result<Answer, String> {
        answer.reported_status = self.status;
        answer.model = self.model;
        answer.tools = self
            .tools
            .map(|calls| calls.into_iter().map(ReportedToolCall::into_call).collect());
        answer.usage = self.usage.as_ref().map(read_usage).transpose()?;
        answer.unmeasured = usage::unreported(&self.usage.unwrap_or_default());
        Ok(answer)
    }
}

#[derive(Deserialize)]
#[serde(expecting = "struct Call")]
struct ReportedToolCall {
    name: String,
    kind: Option<String>,
    #[serde(default, alias = "arguments", alias = "args")]
    input: Value,
    #[serde(default, alias = "result")]
    output: Value,
}

impl ReportedToolCall {
    fn into_call(self) -> ToolCall {
        ToolCall {
            tested: false,
            name: self.name,
            kind: self.kind,
            input: self.input,
            output: self.output,
        }
    }
}

/// A provider's own usage object can be passed on as it is, with what it says of caches and of reasoning.
fn read_usage(counts: &Value) -> Result<Usage, String> {
    let of_provider = usage::any(counts);
    let own = ReportedUsage::deserialize(counts).map_err(|error| format!("`usage`: {error}"))?;
    match of_provider {
        Some(usage) => Ok(Usage {
            cached_tokens: own.cached_tokens.unwrap_or(usage.cached_tokens),
            cost: own.checked_cost()?,
            ..usage
        }),
        None => own.into_usage(),
    }
}

/// Token counts and cost. Other keys are allowed.
#[derive(Deserialize)]
#[serde(expecting = "struct Counts")]
struct ReportedUsage {
    #[serde(alias = "prompt_tokens")]
    input_tokens: Option<u64>,
    cached_tokens: Option<u64>,
    #[serde(alias = "completion_tokens")]
    output_tokens: Option<u64>,
    #[serde(alias = "cost_usd")]
    cost: Option<f64>,
}

impl ReportedUsage {
    fn checked_cost(&self) -> Result<Option<f64>, String> {
        if self.cost.is_some_and(|cost| cost < 0.0) {
            return Err("`usage.cost` is negative".into());
        }
        Ok(self.cost)
    }

    fn into_usage(self) -> Result<Usage, String> {
        if self.input_tokens.is_none() && self.output_tokens.is_none() && self.cost.is_none() {
            return Err("`usage` has none of `input_tokens`, `output_tokens` and `cost`".into());
        }
        Ok(Usage {
            input_tokens: self.input_tokens.unwrap_or(0),
            cached_tokens: self.cached_tokens.unwrap_or(0),
            output_tokens: self.output_tokens.unwrap_or(0),
            cost: self.checked_cost()?,
            ..Usage::default()
        })
    }
}
