//! One trial as named columns.

use serde_json::{Value, json};

use crate::{
    format::{ArmKind, Check, Evidence, Fault, Observation, Split, Usage},
    ledger::{EvaluationState, Ledger, TrialDetail, TrialKey},
    oracle::Outcome,
    report::input::Report,
};

#[derive(Default)]
pub struct ExportedTrial {
    run: Option<String>,
    suite: String,
    runner: String,
    model: Option<String>,
    case: String,
    split: Split,
    arm: Option<ArmKind>,
    /// The probe, the hollow answer or the shard that the arm belongs to.
    of: Option<String>,
    repetition: u32,
    outcome: &'static str,
    /// It is empty for a trial that is held out, or was never started.
    detail: ExportedDetail,
}

#[derive(Default)]
struct ExportedDetail {
    tags: Option<Vec<String>>,
    input: Option<String>,
    observation: Option<Observation>,
    oracles: Option<Vec<Check>>,
    failed_oracle: Option<String>,
    fault: Option<Fault>,
    usage: Option<Usage>,
    duration_ms: Option<u64>,
    reused_from: Option<String>,
}

impl ExportedTrial {
    pub fn new<'a>(
        report: &Report,
        ledger: &'a Ledger<'a>,
        state: &'a EvaluationState<'a>,
        key: TrialKey,
    ) -> Self {
        let name = state.name(key);
        let outcome = match state.scores().get(key).map(|trial| &trial.score.outcome) {
            Some(Outcome::Passed) => "passed",
            Some(Outcome::Failed(_)) => "failed",
            Some(Outcome::Fault(_)) => "fault",
            None => "skipped",
        };
        let trial = report.visible_trial(ledger, state, key);
        Self {
            run: report.result.run.clone(),
            suite: name.suite,
            runner: name.runner,
            model: state.runner(key.arm).model.clone(),
            case: name.case,
            split: state.split(key),
            arm: Some(name.arm),
            of: name.of,
            repetition: name.repetition,
            outcome,
            detail: trial.map(ExportedDetail::new).unwrap_or_default(),
        }
    }

    /// Every row has the same columns, and each column has one type, or null.
    pub fn columns(&self) -> impl Iterator<Item = (&'static str, Value)> + use<> {
        let detail = &self.detail;
        let observation = detail.observation.as_ref();
        let answer = observation.and_then(Observation::last);
        let fault = detail.fault.as_ref();
        let usage = detail.usage;
        [
            ("run", json!(self.run)),
            ("suite", json!(self.suite)),
            ("runner", json!(self.runner)),
            ("model", json!(self.model)),
            ("case", json!(self.case)),
            ("split", json!(self.split)),
            ("arm", json!(self.arm)),
            ("of", json!(self.of)),
            ("repetition", json!(self.repetition)),
            ("outcome", json!(self.outcome)),
            ("fault_class", json!(fault.map(|fault| fault.class))),
            ("fault", json!(fault.map(|fault| &fault.message))),
            ("failed_oracle", json!(detail.failed_oracle)),
            ("tags", json!(detail.tags)),
            ("input", json!(detail.input)),
            ("answer", json!(answer.map(|answer| answer.text()))),
            ("exit", json!(answer.and_then(|answer| answer.exit))),
            ("steps", json!(observation.and_then(steps))),
            ("oracles", json!(detail.oracles)),
            ("input_tokens", json!(usage.map(|used| used.input_tokens))),
            ("cached_tokens", json!(usage.map(|used| used.cached_tokens))),
            ("output_tokens", json!(usage.map(|used| used.output_tokens))),
            ("cost", json!(usage.and_then(|used| used.cost))),
            ("duration_ms", json!(detail.duration_ms)),
            ("reused_from", json!(detail.reused_from)),
        ]
        .into_iter()
    }
}

impl ExportedDetail {
    fn new(trial: TrialDetail) -> Self {
        let mut detail = Self {
            tags: Some(trial.case.tags.clone()),
            input: input_text(&trial.case.input.value()),
            duration_ms: Some(trial.record.duration_ms()),
            reused_from: trial.record.reused,
            ..Self::default()
        };
        match trial.record.evidence {
            Evidence::Observed(observation) => {
                detail.usage = observation.usage();
                detail.observation = Some(observation);
            }
            Evidence::Fault(fault) => detail.usage = fault.spent(),
        }
        let mut checks = trial.checks;
        match trial.outcome {
            Outcome::Passed => {}
            Outcome::Failed(check) => {
                detail.failed_oracle = Some(check.oracle.clone());
                // A trial that left no answer has no checks but the one in its outcome.
                if checks.is_empty() {
                    checks.push(*check);
                }
            }
            Outcome::Fault(fault) => detail.fault = Some(*fault),
        }
        detail.oracles = Some(checks);
        detail
    }
}

/// The turns of a case that has `steps` or a simulated user.
fn steps(observation: &Observation) -> Option<Vec<Value>> {
    let turns = &observation.turns;
    if turns.len() < 2 && turns.iter().all(|turn| turn.input.is_none()) {
        return None;
    }
    let steps = turns.iter().map(|turn| {
        let from_user = turn.user.as_ref().and_then(|user| user.message.clone());
        let input = from_user.or_else(|| input_text(turn.input.as_ref()?));
        json!({ "input": input, "answer": turn.text() })
    });
    Some(steps.collect())
}

/// An input that is not a string is given as JSON text, so that its column has one type.
fn input_text(input: &Value) -> Option<String> {
    match input {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
