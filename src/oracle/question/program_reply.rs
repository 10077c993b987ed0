//! Reads what an oracle program printed.

use crate::expr::read_json;
use crate::oracle::{
    decision::CheckDecision,
    quote::{quote_text, truncate},
};

/// Accepts `true`, `false` or `{"pass": …, "score": …, "reason": …}`. `quoted_value` is what the program was asked about.
pub fn read(reply: &str, quoted_value: &str) -> Result<CheckDecision, String> {
    let verdict = read_json(reply).unwrap_or_default();
    let Some(held) = verdict.as_bool().or(verdict["pass"].as_bool()) else {
        return Err(format!(
            "the oracle program printed {}, not true, false or {{\"pass\": …}}",
            quote_text(reply.trim())
        ));
    };
    let mut saw = match verdict["reason"].as_str() {
        Some(reason) => format!("{quoted_value} ({})", truncate(reason)),
        None => quoted_value.into(),
    };
    if let Some(score) = verdict["score"].as_number() {
        saw += &format!(", scored {score}");
    }
    Ok(CheckDecision { held, saw })
}
