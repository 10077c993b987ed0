//! A whole run in a few words: its headline, its verdict, and the facts that follow the verdict.

use super::{answers, changes};
use crate::{
    format::{Purpose, result::Verdict},
    report::input::{Report, is_red_run},
    text::{count, dollars, duration},
};

/// The verdict as a sentence.
pub fn headline(report: &Report) -> String {
    if let Some(comparison) = report.gate() {
        return format!("Compared: {}", changes::outcome(comparison.verdict));
    }
    let result = report.result;
    let sentence = match result.verdict {
        Verdict::Pass if result.purpose == Purpose::Mutation => "What the evaluation protects",
        Verdict::Pass if result.partial => "This part of the evaluation passed",
        Verdict::Pass if !answers::omissions(result).is_empty() => "What was measured passed",
        Verdict::Pass => "The target passed",
        Verdict::Waived => "Passed, with waivers",
        Verdict::Concerns if is_red_run(result) => "The evaluation has concerns",
        Verdict::Concerns if report.only_checked() => "Checked, with concerns",
        Verdict::Concerns => "Passed, with concerns",
        Verdict::Unscored if report.only_checked() => "No authoring defect was found",
        Verdict::Unscored if result.suites.is_empty() => "Nothing was measured",
        Verdict::Unscored => "No threshold was applied",
        Verdict::Inconclusive => "The measurement could not be completed",
        Verdict::Weak => "The evaluation cannot tell good from bad",
        Verdict::Fail => "The target fell short",
        Verdict::Invalid => "The evidence cannot be believed",
        Verdict::Defective => "The evaluation has authoring defects",
        Verdict::Interrupted => "The run was interrupted",
    };
    sentence.into()
}

/// The verdict of the run or of a suite, as one word. A run that only checks is not meant to score, and says so.
pub fn verdict_word(report: &Report, verdict: Verdict) -> String {
    if verdict == Verdict::Unscored && report.only_checked() {
        "checked".into()
    } else {
        verdict.to_string()
    }
}

/// The run's size, cost and conditions, a short phrase each. A refused command has none.
pub fn facts(report: &Report) -> Vec<String> {
    let result = report.result;
    if result.problems.iter().any(|problem| problem.blocking) {
        return Vec::new();
    }
    let mut facts = vec![count(report.distinct_suites(), "suite")];
    if result.run.is_some() {
        let launches: u64 = result.suites.iter().map(|suite| suite.launches).sum();
        facts.push(count(launches as usize, "launch"));
    }
    let costs = result.suites.iter().filter_map(|suite| suite.total_cost());
    if let Some(total) = costs.reduce(|total, cost| total + cost) {
        let of_users = result
            .suites
            .iter()
            .filter_map(|suite| suite.user_usage?.cost);
        facts.push(match of_users.reduce(|total, cost| total + cost) {
            Some(part) => format!(
                "{} ({} for the simulated user)",
                dollars(total),
                dollars(part)
            ),
            None => dollars(total),
        });
    }
    if !result.skipped.is_empty() {
        facts.push(format!("{} skipped", result.skipped.len()));
    }
    if !result.deferred.is_empty() {
        facts.push(format!("{} deferred", result.deferred.len()));
    }
    if let Some(confinement) = result.confinement {
        facts.push(format!("confinement {confinement}"));
    }
    if let Some(shard) = result.shard {
        facts.push(format!("shard {}/{}", shard.index, shard.count));
    }
    if result.patched {
        facts.push("patched".into());
    }
    if result.partial && result.run.is_some() {
        facts.push("partial".into());
    }
    facts.push(duration(result.duration_ms));
    facts
}
