//! The decision at the end of a search: whether the held-out cases accept the winner, or why there is none.

use serde_json::Value;

use super::{
    measurement::Measurement,
    pool::Candidate,
    result::{HeldOutComparison, OptimizationDecision, Round, StopReason},
};
use crate::format::Case;

/// A decision, with the reason that the user is given.
pub struct Conclusion {
    pub decision: OptimizationDecision,
    pub reason: String,
}

impl Conclusion {
    pub fn new(decision: OptimizationDecision, reason: impl Into<String>) -> Self {
        Self {
            decision,
            reason: reason.into(),
        }
    }

    pub fn rejected(reason: impl Into<String>) -> Self {
        Self::new(OptimizationDecision::Rejected, reason)
    }
}

/// All that a winner is judged by.
pub struct WinnerEvidence<'a> {
    pub held_out: &'a HeldOutComparison,
    pub is_live: bool,
    /// The answer of [`quotes_gained_cases`].
    pub quotes_gained_cases: bool,
}

pub fn compare_held_out(original: &Measurement, winner: &Measurement) -> HeldOutComparison {
    HeldOutComparison {
        before: original.tally(),
        after: winner.tally(),
        gained: winner.cases_better_than(original),
        lost: original.cases_better_than(winner),
        lost_thresholds: winner.thresholds_lost_since(original),
    }
}

pub fn of_winner(evidence: &WinnerEvidence) -> Conclusion {
    let HeldOutComparison {
        before,
        after,
        gained,
        lost,
        lost_thresholds,
    } = evidence.held_out;
    // Noise moves single cases of a live suite. A test of significance would be too lenient here, since with a few
    // held-out cases it could never reject.
    let regressed = if evidence.is_live {
        after.passed_trials < before.passed_trials
    } else {
        !lost.is_empty()
    };
    if regressed {
        return Conclusion::rejected(format!("held-out cases got worse: {}", lost.join(", ")));
    }
    if !lost_thresholds.is_empty() {
        return Conclusion::rejected(format!(
            "the held-out cases no longer meet {}",
            lost_thresholds.join(", ")
        ));
    }
    let could_gain = before.passing < before.cases;
    if evidence.quotes_gained_cases && could_gain && gained.is_empty() {
        return Conclusion::rejected(
            "it quotes the development cases that it gained, and gains no held-out case",
        );
    }
    let reason = if after.passed_trials > before.passed_trials {
        "the held-out cases improved too"
    } else {
        "the held-out cases did no worse, and no better"
    };
    Conclusion::new(OptimizationDecision::Accepted, reason)
}

/// Whether each case that the winner gained has a part of its input newly written into the file.
///
/// That is the mark of a proposer that has listed the answers, and not mended the rule.
pub fn quotes_gained_cases(cases: &[Case], original: &Candidate, winner: &Candidate) -> bool {
    let gained = winner.measured.cases_better_than(&original.measured);
    cases
        .iter()
        .filter(|case| gained.contains(&case.id))
        .all(|case| is_newly_quoted(&case.input.value(), &original.text, &winner.text))
}

/// Whether some string or number within `input` occurs more often in the new text than in the old.
fn is_newly_quoted(input: &Value, old: &str, new: &str) -> bool {
    match input {
        Value::String(text) => occurs_more_often(text.trim(), old, new),
        Value::Number(number) => occurs_more_often(&number.to_string(), old, new),
        Value::Array(items) => items.iter().any(|item| is_newly_quoted(item, old, new)),
        Value::Object(fields) => fields
            .values()
            .any(|field| is_newly_quoted(field, old, new)),
        Value::Null | Value::Bool(_) => false,
    }
}

fn occurs_more_often(part: &str, old: &str, new: &str) -> bool {
    !part.is_empty() && new.matches(part).count() > old.matches(part).count()
}

pub fn without_winner(stop: StopReason, rounds: &[Round]) -> Conclusion {
    if stop == StopReason::AllPass {
        return Conclusion::new(
            OptimizationDecision::NothingToImprove,
            "every development case passes already",
        );
    }
    // A round that could not be measured might have had the winner.
    if let Some(fault) = rounds.iter().rev().find_map(|round| round.fault.as_ref()) {
        return Conclusion::new(OptimizationDecision::Inconclusive, fault);
    }
    if stop == StopReason::Budget && rounds.is_empty() {
        return Conclusion::new(
            OptimizationDecision::Inconclusive,
            "the budget allows no round",
        );
    }
    Conclusion::new(
        OptimizationDecision::NoImprovement,
        "no candidate passed more development cases than the original",
    )
}
