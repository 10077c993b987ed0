//! Finds the checks that are about the subject itself, such as its being loaded.
//!
//! An arm without the subject fails those whatever it does, so they would give any skill a lift.

use serde_json::Value;

use super::conditions::reads_any;
use crate::{
    expr::Expr,
    format::{Against, Contract, Matcher, Measure, Oracle, Suite, Threshold},
};

/// Whether the oracle counts in neither arm's lift. Only a comparison with no subject at all leaves any out.
pub fn is_left_out_of_lift(suite: &Suite, oracle: &Oracle) -> bool {
    if suite.against != Some(Against::NoSubject) {
        return false;
    }
    if let Some(grader) = &oracle.grader {
        return grader.with_only;
    }
    if let (Matcher::Judge(_), Some(prose)) = (&oracle.matcher, &oracle.description) {
        return speaks_of_skill(suite, prose);
    }
    if !reads_any(oracle, &["tools"]) {
        return false;
    }
    // That field marks the calls that load the suite's skill.
    if oracle
        .expressions()
        .any(|expr| expr.source().contains(".tested"))
    {
        return true;
    }
    let mut strings: Vec<_> = oracle.expressions().flat_map(Expr::strings).collect();
    match &oracle.matcher {
        Matcher::Equals(value)
        | Matcher::Contains(value)
        | Matcher::Excludes(value)
        | Matcher::Subset(value) => strings.extend(strings_in(value)),
        Matcher::OneOf(values) => strings.extend(values.iter().flat_map(strings_in)),
        Matcher::Matches(pattern) => strings.push(pattern.source()),
        _ => {}
    }
    strings.iter().any(|text| names_subject(suite, text))
}

/// The suite's thresholds, less those on the oracles that are left out. A suite with one arm needs none.
pub fn thresholds_for_lift(suite: &Suite, contract: &Contract) -> Vec<Threshold> {
    if suite.against.is_none() {
        return Vec::new();
    }
    let mut thresholds = suite.thresholds.clone();
    for oracle in contract.all_oracles() {
        if !oracle.gate && is_left_out_of_lift(suite, oracle) {
            thresholds.retain(|threshold| match &threshold.measure {
                Measure::Metric { name, .. } => oracle.id.as_ref() != Some(name),
                _ => true,
            });
        }
    }
    thresholds
}

/// A tool call is about the subject if it is of the kind that loads skills, or names one of the subject's files.
fn names_subject(suite: &Suite, text: &str) -> bool {
    let mut paths = suite.subjects.iter().filter(|path| *path != ".");
    text.eq_ignore_ascii_case("skill")
        || text.contains("SKILL.md")
        || paths.any(|path| text.contains(path))
}

/// Whether a sentence of an `evals.json` speaks of a skill, of its `references`, or of the subject by name. A name of one
/// word, such as `pdf`, is more likely the topic.
fn speaks_of_skill(suite: &Suite, prose: &str) -> bool {
    let prose = prose.to_lowercase();
    let is_subject = |word: &str| {
        let mut folders = suite
            .subjects
            .iter()
            .map(|path| path.trim_end_matches("/SKILL.md"));
        word.contains('-') && folders.any(|folder| folder.rsplit('/').next() == Some(word))
    };
    let mut words = prose.split(|letter: char| !letter.is_alphanumeric() && letter != '-');
    prose.contains("references/") || words.any(|word| word == "skill" || is_subject(word))
}

fn strings_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(fields) => fields.values().flat_map(strings_in).collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
    }
}
