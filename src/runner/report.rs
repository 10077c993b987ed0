//! What a target says of its own turn: the file at `TRIALRUN_REPORT`, and the same fields in a record.

use serde::Deserialize;
use serde_json::Value;

use crate::format::{Answer, ToolCall, Usage};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Report {
    status: Option<String>,
    model: Option<String>,
    tools: Option<Vec<Call>>,
    usage: Option<Counts>,
}

#[derive(Deserialize)]
struct Call {
    name: String,
    kind: Option<String>,
    #[serde(default, alias = "arguments", alias = "args")]
    input: Value,
    #[serde(default, alias = "result")]
    output: Value,
}

/// Other keys are allowed, so that a provider's own usage object can be passed on as it is.
#[derive(Deserialize)]
struct Counts {
    #[serde(alias = "prompt_tokens")]
    input_tokens: Option<u64>,
    cached_tokens: Option<u64>,
    #[serde(alias = "completion_tokens")]
    output_tokens: Option<u64>,
    #[serde(alias = "cost_usd")]
    cost: Option<f64>,
}

impl Report {
    pub fn add_to(self, answer: Answer) -> Result<Answer, String> {
        let call = |Call {
                        name,
                        kind,
                        input,
                        output,
                    }| ToolCall {
            name,
            kind,
            input,
            output,
        };
        Ok(Answer {
            reported_status: self.status,
            model: self.model,
            tools: self
                .tools
                .map(|calls| calls.into_iter().map(call).collect()),
            usage: self.usage.map(Counts::checked).transpose()?,
            ..answer
        })
    }
}

impl Counts {
    fn checked(self) -> Result<Usage, String> {
        // Zeros in place of counts that were never given would meet any ceiling.
        if self.input_tokens.is_none() && self.output_tokens.is_none() && self.cost.is_none() {
            return Err("`usage` has none of `input_tokens`, `output_tokens` and `cost`".into());
        }
        if self.cost.is_some_and(|cost| cost < 0.0) {
            return Err("`usage.cost` is negative".into());
        }
        Ok(Usage {
            input_tokens: self.input_tokens.unwrap_or(0),
            cached_tokens: self.cached_tokens.unwrap_or(0),
            output_tokens: self.output_tokens.unwrap_or(0),
            cost: self.cost,
        })
    }
}
