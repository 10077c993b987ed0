//! Builds suites, contracts and evidence in a few words.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    format::{
        Answer, Comparator, Contract, FaultClass, Measure, Observation, Place, Reply, Suite,
        SuiteKind, Threshold, Tier,
    },
    oracle::{Outcome, Question, Scorer, TrialScore},
};

pub fn suite(thresholds: Vec<Threshold>) -> Suite {
    Suite {
        id: "suite".into(),
        place: Place::default(),
        contract: "contract.toml".into(),
        runners: Vec::new(),
        subjects: Vec::new(),
        kind: SuiteKind::Behavioral,
        fixtures: Vec::new(),
        repetitions: 1,
        thresholds,
        floors: Default::default(),
        tier: Tier::Deterministic,
        live: false,
        capabilities: Default::default(),
        timeout: Duration::from_secs(1),
        limits: Default::default(),
        fail_on: Vec::new(),
        require: Vec::new(),
        gate: None,
        setup: None,
        workspace: None,
        max_repetitions: None,
        against: None,
        lift: None,
        assertion_lift: None,
        variant: None,
    }
}

/// A threshold named `bound`, from a comparison such as `>= 0.8`.
pub fn threshold(measure: Measure, written: &str) -> Threshold {
    let (sign, bound) = written.split_once(' ').unwrap();
    Threshold {
        name: "bound".into(),
        measure,
        comparison: serde_json::from_value::<Comparator>(json!(sign)).unwrap(),
        bound: bound.parse().unwrap(),
    }
}

pub fn place() -> Value {
    json!({"file": "contract.toml", "line": 1})
}

/// A gating oracle in its stored form.
pub fn oracle(that: &str, matcher: Value) -> Value {
    json!({"place": place(), "that": that, "gate": true, "matcher": matcher})
}

pub fn judge_oracle(instructions: &str) -> Value {
    let judge = json!({
        "instructions": {"plain": instructions},
        "rubric": "none",
        "threshold": 0.8,
        "brief": false,
    });
    oracle("text", json!({"judge": judge}))
}

/// A contract from its stored form, with one empty case unless it has its own.
pub fn contract(mut stored: Value) -> Contract {
    if stored.get("cases").is_none() {
        stored["cases"] = json!([{"id": "only"}]);
    }
    serde_json::from_value(stored).unwrap()
}

pub fn observed(turn: Answer) -> Observation {
    Observation {
        turns: vec![turn],
        ..Observation::default()
    }
}

pub fn saying(text: &str) -> Observation {
    observed(Answer::saying(text))
}

/// Scores a trial of the contract's first case.
pub fn score(suite: &Suite, contract: &Contract, observation: &Observation) -> TrialScore {
    Scorer::new(suite, contract).score_trial(&contract.cases[0], Ok(observation))
}

/// An outcome without its details.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OutcomeKind {
    Passed,
    Failed,
    Faulted(FaultClass),
}

pub fn outcome_kind(score: &TrialScore) -> OutcomeKind {
    match &score.outcome {
        Outcome::Passed => OutcomeKind::Passed,
        Outcome::Failed(_) => OutcomeKind::Failed,
        Outcome::Fault(fault) => OutcomeKind::Faulted(fault.class),
    }
}

/// Stores a judge's reply that gives this score.
pub fn add_verdict(observation: &mut Observation, question: &Question, score: f64) {
    let prompt = Question::joint_prompt(std::slice::from_ref(question));
    let start = prompt.find("VERDICT-").unwrap();
    let marker = &prompt[start..start + "VERDICT-".len() + 16];
    let reply = Reply {
        text: format!("{marker} {}", json!({"score": score, "absent": "rudeness"})),
        usage: None,
    };
    observation.replies.insert(question.key, Ok(reply));
}
