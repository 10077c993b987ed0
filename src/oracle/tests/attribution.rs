//! Who gets the blame when a target does not finish, or breaks a promise.

use serde_json::{Value, json};

use super::support::{
    OutcomeKind::{Failed, Faulted, Passed},
    contract, observed, oracle, outcome_kind, saying, score, suite,
};
use crate::{
    format::{Answer, Basis, Fault, FaultClass, FileState},
    oracle::{Outcome, Scorer},
};

const REFUSED: &str = "error: connection refused";

fn crash(exit: Option<i32>, stderr: &str) -> Answer {
    Answer {
        exit,
        stderr: stderr.into(),
        ..Answer::saying("ok")
    }
}

#[test]
fn a_crash_is_the_targets_unless_the_environment_caused_it_or_the_case_expects_it() {
    let transport = Faulted(FaultClass::Transport);
    for (condition, exit, stderr, wanted) in [
        ("text == 'ok'", Some(0), REFUSED, Passed),
        ("text == 'ok'", Some(1), "KeyError: 'a'", Failed),
        ("text == 'ok'", Some(1), REFUSED, transport),
        (
            "text == 'ok'",
            None,
            "out of memory",
            Faulted(FaultClass::Resource),
        ),
        ("exit == 2", Some(2), "usage", Passed),
        ("exit == 2", Some(2), REFUSED, Passed),
        ("exit != 0", Some(2), REFUSED, transport),
        ("status == 'failed'", Some(1), "usage", Passed),
        ("status == 'failed'", None, "", Failed),
        (
            "exit == 1 && stderr.contains('refused')",
            Some(1),
            REFUSED,
            Passed,
        ),
        (
            "exit == 1 && !stderr.contains('panic')",
            Some(1),
            REFUSED,
            transport,
        ),
    ] {
        let contract = contract(json!({"expect": [oracle(condition, json!("true"))]}));
        let found = score(
            &suite(Vec::new()),
            &contract,
            &observed(crash(exit, stderr)),
        );
        assert_eq!(
            outcome_kind(&found),
            wanted,
            "{condition} {exit:?} {stderr}"
        );
        if let Outcome::Fault(fault) = found.outcome {
            assert_eq!(fault.basis, Basis::Guessed);
        }
    }
}

#[test]
fn an_echo_of_the_input_does_not_excuse_a_crash() {
    let contract = contract(json!({
        "expect": [oracle("true", json!("true"))],
        "cases": [{"id": "log", "input": {"line": REFUSED}}],
    }));
    let found = score(
        &suite(Vec::new()),
        &contract,
        &observed(crash(Some(1), REFUSED)),
    );
    assert_eq!(outcome_kind(&found), Failed);
}

#[test]
fn a_broken_promise_is_a_fault_unless_fail_on_names_it() {
    let mut observation = saying("not JSON");
    let link = FileState::Link("elsewhere".into());
    observation.files.insert("out/report.md".into(), link);
    let promises: [(Value, _); 2] = [
        (json!({"json_output": true}), FaultClass::Parser),
        (
            json!({"artifacts": ["out/*.md"]}),
            FaultClass::MissingArtifact,
        ),
    ];
    for (mut stored, class) in promises {
        stored["expect"] = json!([oracle("true", json!("true"))]);
        let contract = contract(stored);
        let mut suite = suite(Vec::new());
        assert_eq!(
            outcome_kind(&score(&suite, &contract, &observation)),
            Faulted(class)
        );
        suite.fail_on.push(class);
        assert_eq!(
            outcome_kind(&score(&suite, &contract, &observation)),
            Failed
        );
    }
}

#[test]
fn fail_on_never_blames_the_target_for_an_oracle_programs_timeout() {
    let contract = contract(json!({"expect": [oracle("text", json!({"command": ["check"]}))]}));
    let mut suite = suite(Vec::new());
    suite.fail_on.push(FaultClass::Timeout);
    let scorer = Scorer::new(&suite, &contract);
    let case = &contract.cases[0];
    let timeout = Fault::new(FaultClass::Timeout, "too slow");
    assert_eq!(
        outcome_kind(&scorer.score_trial(case, Err(&timeout))),
        Failed
    );

    let mut observation = saying("ok");
    let key = scorer.questions(case, &observation, &[])[0].key;
    observation.replies.insert(key, Err(timeout));
    let found = scorer.score_trial(case, Ok(&observation));
    assert_eq!(outcome_kind(&found), Faulted(FaultClass::Judge));
}
