//! Reads the vendors' counts of tokens. In [`Usage`] the input includes all that is cached, and the output all reasoning.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{format::Usage, runner::support::json::count_or_zero};

/// Where a usage object may give each count. Gemini leaves out those that are zero, so its first stands for all.
const PLACES_OF_FIGURES: [(&str, &[&str]); 3] = [
    (
        "input_tokens",
        &["/input_tokens", "/prompt_tokens", "/promptTokenCount"],
    ),
    (
        "output_tokens",
        &["/output_tokens", "/completion_tokens", "/promptTokenCount"],
    ),
    (
        "cached_tokens",
        &[
            "/cached_tokens",
            "/prompt_tokens_details/cached_tokens",
            "/input_tokens_details/cached_tokens",
            "/prompt_cache_hit_tokens",
            "/cache_read_input_tokens",
            "/promptTokenCount",
        ],
    ),
];

/// Reads the usage of OpenAI's two APIs, which differ only in their names.
pub fn openai(counts: &Value) -> Option<Usage> {
    let (input, output, details) = if counts["prompt_tokens"].is_u64() {
        (
            "prompt_tokens",
            "completion_tokens",
            "prompt_tokens_details",
        )
    } else {
        ("input_tokens", "output_tokens", "input_tokens_details")
    };
    let input_tokens = counts[input].as_u64()?;
    Some(Usage {
        input_tokens,
        // DeepSeek has a key of its own.
        cached_tokens: count_or_zero(&counts[details]["cached_tokens"])
            .max(count_or_zero(&counts["prompt_cache_hit_tokens"])),
        cache_write_tokens: count_or_zero(&counts[details]["cache_write_tokens"]),
        output_tokens: all_output(
            input_tokens,
            counts[output].as_u64()?,
            &counts["total_tokens"],
        ),
        cost: counts["cost"].as_f64().filter(|cost| *cost >= 0.0),
        ..Usage::default()
    })
}

/// Anthropic counts what it reads from the cache and writes to it apart from the input.
pub fn anthropic(counts: &Value) -> Option<Usage> {
    let cached_tokens = count_or_zero(&counts["cache_read_input_tokens"]);
    let cache_write_tokens = count_or_zero(&counts["cache_creation_input_tokens"]);
    Some(Usage {
        input_tokens: counts["input_tokens"]
            .as_u64()?
            .saturating_add(cached_tokens)
            .saturating_add(cache_write_tokens),
        cached_tokens,
        cache_write_tokens,
        long_cache_write_tokens: count_or_zero(
            &counts["cache_creation"]["ephemeral_1h_input_tokens"],
        ),
        output_tokens: count_or_zero(&counts["output_tokens"]),
        cost: None,
    })
}

pub fn gemini(counts: &Value) -> Option<Usage> {
    let input_tokens = counts["promptTokenCount"].as_u64()?;
    Some(Usage {
        input_tokens,
        cached_tokens: count_or_zero(&counts["cachedContentTokenCount"]),
        output_tokens: all_output(
            input_tokens,
            count_or_zero(&counts["candidatesTokenCount"]),
            &counts["totalTokenCount"],
        ),
        ..Usage::default()
    })
}

/// Codex keeps OpenAI's counts under names of its own.
pub fn codex(counts: &Value) -> Option<Usage> {
    Some(Usage {
        cached_tokens: count_or_zero(&counts["cached_input_tokens"]),
        ..openai(counts)?
    })
}

/// The figures that a usage object does not give, for `Answer::unmeasured`. A zero in their place would meet any ceiling.
pub fn unreported(counts: &Value) -> BTreeMap<String, String> {
    let mut unreported = BTreeMap::new();
    for (figure, places) in PLACES_OF_FIGURES {
        let mut given = places.iter().filter_map(|place| counts.pointer(place));
        if counts.is_object() && !given.any(Value::is_u64) {
            unreported.insert(format!("usage.{figure}"), "the runner reported none".into());
        }
    }
    unreported
}

/// Reads a usage object of any of these APIs.
pub fn any(counts: &Value) -> Option<Usage> {
    let mut anthropic_keys = ["cache_read_input_tokens", "cache_creation_input_tokens"].into_iter();
    if anthropic_keys.any(|key| counts[key].is_u64()) && counts["input_tokens"].is_u64() {
        return anthropic(counts);
    }
    openai(counts).or_else(|| gemini(counts))
}

/// Reasoning is billed as output, but Gemini and xAI show it only in the total.
pub fn all_output(input: u64, output: u64, total: &Value) -> u64 {
    output.max(count_or_zero(total).saturating_sub(input))
}
