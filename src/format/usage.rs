//! Tokens and their cost.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// What calls to a model used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    /// All input tokens, the cached ones included.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    /// The input tokens that were written to a cache.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write_tokens: u64,
    /// Those of them that are kept there for an hour, which costs more.
    #[serde(skip_serializing_if = "is_default")]
    pub long_cache_write_tokens: u64,
    /// All output tokens, those of reasoning included.
    pub output_tokens: u64,
    /// In US dollars; absent when neither reported nor priced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

impl Usage {
    /// The figures that oracles may read.
    pub(crate) const FIGURES: [&str; 4] =
        ["input_tokens", "cached_tokens", "output_tokens", "cost"];

    pub fn total(parts: impl IntoIterator<Item = Option<Usage>>) -> Option<Usage> {
        parts.into_iter().flatten().reduce(|a, b| Usage {
            input_tokens: a.input_tokens.saturating_add(b.input_tokens),
            cached_tokens: a.cached_tokens.saturating_add(b.cached_tokens),
            cache_write_tokens: a.cache_write_tokens.saturating_add(b.cache_write_tokens),
            long_cache_write_tokens: a
                .long_cache_write_tokens
                .saturating_add(b.long_cache_write_tokens),
            output_tokens: a.output_tokens.saturating_add(b.output_tokens),
            cost: a.cost.into_iter().chain(b.cost).reduce(|a, b| a + b),
        })
    }
}
