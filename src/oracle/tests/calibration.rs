//! When a judge qualifies on its labelled examples.

use serde_json::json;

use super::support::{add_verdict, contract, judge_oracle, place, suite};
use crate::{
    format::{
        Calibration,
        Conformance::{DoesNotMeet, Meets, Unmeasured},
    },
    oracle::Scorer,
};

/// `labels` and `verdicts` have a character for each example: `P` passes, `F` fails and `-` has no verdict.
fn calibrate(labels: &str, verdicts: &str, min_agreement: f64) -> Calibration {
    let mut examples = Vec::new();
    for (index, label) in labels.chars().enumerate() {
        examples.push(json!({
            "place": {"file": "examples.jsonl", "line": index + 1},
            "input": null,
            "data": null,
            "answer": format!("answer {index}"),
            "files": {},
            "pass": label == 'P',
        }));
    }
    let judge = json!({
        "place": place(),
        "runner": "grader",
        "calibration": examples,
        "attempts": 1,
        "min_agreement": min_agreement,
    });
    let contract = contract(json!({"expect": [judge_oracle("It is polite.")], "judge": judge}));
    let suite = suite(Vec::new());
    let scorer = Scorer::new(&suite, &contract);

    let mut observations = Vec::new();
    for (index, verdict) in verdicts.chars().enumerate() {
        let (_, mut observation) = scorer.example(index);
        if verdict != '-' {
            let question = &scorer.example_questions(index, &observation)[0];
            add_verdict(&mut observation, question, f64::from(verdict == 'P'));
        }
        observations.push(observation);
    }
    scorer.calibration(&observations.iter().enumerate().collect::<Vec<_>>())
}

#[test]
fn calibration_is_decided_as_documented() {
    for (labels, verdicts, min_agreement, decision, basis) in [
        ("PPFF", "PPFF", 1.0, Meets, ""),
        ("PPFF", "PFFF", 0.75, Meets, ""),
        ("PPFF", "PFFF", 0.9, DoesNotMeet, "agreed with 3 of 4"),
        ("PPP", "PPP", 0.9, DoesNotMeet, "the same label"),
        ("PPPF", "PPPP", 0.7, DoesNotMeet, "no more than chance"),
        (
            "PPFF",
            "PPF-",
            0.9,
            Unmeasured,
            "1 of 4 verdicts are missing",
        ),
        ("PPFF", "PP", 0.9, Unmeasured, "2 of 4 verdicts are missing"),
        ("PPFF", "FPF-", 0.9, DoesNotMeet, "agreed with 2 of 3"),
        ("", "", 0.9, Unmeasured, "no calibration examples"),
    ] {
        let found = calibrate(labels, verdicts, min_agreement);
        assert_eq!(found.decision, decision, "{labels} {verdicts}");
        let said = found.basis.unwrap_or_default();
        assert!(said.contains(basis), "{labels} {verdicts}: {said}");
    }
}

#[test]
fn the_examples_in_dispute_are_named() {
    let found = calibrate("PPFF", "PFFF", 0.5);
    assert_eq!(found.agreement, Some(0.75));
    assert_eq!(found.kappa, Some(0.5));
    let lines: Vec<_> = found.disagreements.iter().map(|place| place.line).collect();
    assert_eq!(lines, [2]);
}
