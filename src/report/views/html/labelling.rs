//! The answers that the page offers for labelling. They come whole, and with nothing that tells of a verdict.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use crate::{
    digest::Digest,
    format::{
        Case, Contract, Evidence, Instructions, JudgeOracle, JudgedAnswer, Matcher, Rubric,
        question_digest,
    },
    ledger::{EvaluationState, Ledger, TrialKey},
    oracle::judge_oracles,
    report::{
        analysis::transcript::{self, SectionKind},
        input::Report,
    },
};

const MAX_ANSWERS_PER_SUITE: usize = 200;
/// The bytes of answers that all suites share.
const MAX_BYTES: usize = 3 << 20;

/// One answer to label. `types.d.ts` has it too.
#[derive(Serialize)]
pub struct Unlabelled {
    /// It is the same in every report, so that the browser can keep a label that is not saved yet.
    key: Digest,
    suite: String,
    case: String,
    question: Digest,
    /// The [`JudgedAnswer`] as JSON text, since a script would round its large numbers.
    example: String,
    criteria: Vec<String>,
    parts: serde_json::Value,
}

pub fn answers_to_label(report: &Report) -> Vec<Unlabelled> {
    let Some(ledger) = report.ledger else {
        return Vec::new();
    };
    let judged: Vec<_> = ledger
        .evaluations
        .iter()
        .filter(|state| state.contract.judge.is_some())
        .collect();
    let mut answers = BTreeMap::new();
    for state in &judged {
        let mut room = MAX_BYTES / judged.len();
        let offered = sample(state)
            .into_iter()
            .filter_map(|key| unlabelled(report, ledger, state, key));
        for answer in offered.take(MAX_ANSWERS_PER_SUITE) {
            if let Some(left) = room.checked_sub(answer.example.len()) {
                room = left;
                answers.insert((answer.suite.clone(), answer.key), answer);
            }
        }
    }
    answers.into_values().collect()
}

/// One trial for each distinct answer to a judged case, in an order that owes nothing to its outcome. A held-out
/// case is never offered, since its answer would end up among the examples.
fn sample(state: &EvaluationState) -> Vec<TrialKey> {
    let scores = state.scores();
    let mut seen = HashSet::new();
    let mut keys = Vec::new();
    for (key, trial) in scores.clean_trials() {
        if !state.is_held_out(key)
            && seen.insert((key.case, trial.score.answer))
            && judge_oracles(state.contract, state.case(key.case))
                .next()
                .is_some()
        {
            keys.push(key);
        }
    }
    keys.sort_by_cached_key(|key| {
        Digest::of(format!("{} {}", state.case(key.case).id, key.repetition))
    });
    keys
}

fn unlabelled<'l>(
    report: &Report,
    ledger: &'l Ledger<'l>,
    state: &'l EvaluationState<'l>,
    key: TrialKey,
) -> Option<Unlabelled> {
    let trial = report.visible_trial(ledger, state, key)?;
    let Evidence::Observed(observation) = &trial.record.evidence else {
        return None;
    };
    let judged = JudgedAnswer::of_trial(trial.case, observation)?;
    let examples = &state.contract.judge.as_ref()?.calibration;
    if examples
        .iter()
        .any(|example| judged.is_labelled_by(example))
    {
        return None;
    }
    let mut parts = transcript::sections(&trial, usize::MAX);
    // The replies of judges and the output of `verify` are among these.
    parts.retain(|part| !matches!(part.kind, SectionKind::Log | SectionKind::Note));
    let suite = state.evaluation.suite.id.clone();
    let example = serde_json::to_string(&judged).ok()?;
    let question = question_digest(trial.case);
    let criteria = criteria(state.contract, trial.case);
    Some(Unlabelled {
        key: Digest::of(format!("{suite} {question} {criteria:?} {example}")),
        suite,
        case: judged.case,
        question,
        example,
        criteria,
        parts: serde_json::to_value(parts).ok()?,
    })
}

/// What the judge is asked about the case, so that a person can answer the same question.
fn criteria(contract: &Contract, case: &Case) -> Vec<String> {
    let mut criteria = Vec::new();
    for (step, oracle) in judge_oracles(contract, case) {
        if let Matcher::Judge(judge) = &oracle.matcher {
            let prefix = step.map_or(String::new(), |step| format!("Step {}: ", step + 1));
            criteria.push(prefix + &describe(contract, case, judge).join("\n"));
        }
    }
    let data = case.data.value();
    if !data.is_null() && criteria.iter().any(|criterion| criterion.contains("{{")) {
        criteria.push(format!("data = {data}"));
    }
    criteria
}

fn describe(contract: &Contract, case: &Case, judge: &JudgeOracle) -> Vec<String> {
    let mut lines = Vec::new();
    match &judge.instructions {
        Some(Instructions::Template(template)) => lines.push(template.source().into()),
        Some(Instructions::Plain(text)) => lines.push(text.clone()),
        None => {}
    }
    if judge.brief {
        for (id, statement) in &contract.requirements {
            if case.covers.is_empty() || case.covers.contains(id) {
                lines.push(statement.clone());
            }
        }
    }
    match &judge.rubric {
        Rubric::None => {}
        Rubric::Faithfulness => {
            lines.push("Every claim is supported by the input or a tool's output.".into())
        }
        Rubric::Relevancy => lines.push("The answer addresses what was asked.".into()),
        Rubric::Anchors(anchors) => {
            for (score, meaning) in anchors {
                let label = if *score >= judge.threshold {
                    "Right"
                } else {
                    "Wrong"
                };
                lines.push(format!("{label}: {meaning}"));
            }
        }
    }
    lines
}
