//! Tokens and their cost.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What calls to a model used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    /// All input tokens, the cached ones included.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// In US dollars; absent when neither reported nor priced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

impl Usage {
    pub fn total(parts: impl IntoIterator<Item = Option<Usage>>) -> Option<Usage> {
        parts.into_iter().flatten().reduce(|a, b| Usage {
            input_tokens: a.input_tokens.saturating_add(b.input_tokens),
            cached_tokens: a.cached_tokens.saturating_add(b.cached_tokens),
            output_tokens: a.output_tokens.saturating_add(b.output_tokens),
            cost: a.cost.into_iter().chain(b.cost).reduce(|a, b| a + b),
        })
    }
}
