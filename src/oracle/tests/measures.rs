//! Measures and thresholds, above all where some trials were not measured.

use fastrand::Rng;
use serde_json::json;

use super::support::{contract, oracle, place, saying, suite, threshold};
use crate::{
    format::{
        Conformance::{self, DoesNotMeet, Meets, Unmeasured},
        Contract, Fault, FaultClass,
        Measure::{self, MinCaseRate, PassAll, PassAny, PassRate, Stability},
        Measured, Statistic,
    },
    oracle::{Scorer, TrialScore},
};

/// Holds trials to a threshold. `cases` has a word for each case and a character for each trial:
/// `!` is a fault, `-` was never launched, and any other character is the answer.
fn measure(contract: &Contract, measure: Measure, written: &str, cases: &str) -> Measured {
    let mut suite = suite(vec![threshold(measure, written)]);
    suite.repetitions = cases.split(' ').map(str::len).min().unwrap() as u32;
    let scorer = Scorer::new(&suite, contract);
    let mut scores = Vec::new();
    for word in cases.split(' ') {
        let trials = word.chars().map(|trial| score_character(&scorer, trial));
        scores.push(trials.collect::<Vec<_>>());
    }
    let borrowed: Vec<Vec<_>> = scores
        .iter()
        .map(|case| case.iter().map(Option::as_ref).collect())
        .collect();
    let mut measures = scorer.measures(&borrowed);
    let measured = measures.values.remove("bound").unwrap();
    assert_eq!(Some(measures.conformance), measured.decision);
    measured
}

fn score_character(scorer: &Scorer, trial: char) -> Option<TrialScore> {
    let case = &scorer.contract.cases[0];
    match trial {
        '-' => None,
        '!' => Some(scorer.score_trial(case, Err(&Fault::new(FaultClass::Transport, "down")))),
        answer => Some(scorer.score_trial(case, Ok(&saying(&answer.to_string())))),
    }
}

/// The answer `P` passes.
fn pass_or_fail() -> Contract {
    contract(json!({"expect": [oracle("text", json!({"equals": "P"}))]}))
}

#[track_caller]
fn assert_measured(found: &Measured, value: Option<f64>, decision: Conformance, row: &str) {
    let is_close = match (found.value, value) {
        (Some(found), Some(wanted)) => (found - wanted).abs() < 1e-9,
        (found, wanted) => found == wanted,
    };
    assert!(
        is_close && found.decision == Some(decision),
        "{row}: {found:?}"
    );
}

#[test]
fn pass_based_thresholds_are_decided_as_documented() {
    let contract = pass_or_fail();
    for (kind, written, cases, value, decision) in [
        (PassRate, ">= 0.8", "PPPPF", Some(0.8), Meets),
        (PassRate, "> 0.8", "PPPPF", Some(0.8), DoesNotMeet),
        (PassRate, "== 0.5", "PP FF", Some(0.5), Meets),
        (PassRate, "< 0.5", "PP FF", Some(0.5), DoesNotMeet),
        (MinCaseRate, "> 0", "PP PF", Some(0.5), Meets),
        (MinCaseRate, "> 0", "PP FF", Some(0.0), DoesNotMeet),
        (PassAny(2), ">= 0.5", "PFFF", Some(0.5), Meets),
        (PassAll(2), "> 0.5", "PPPF", Some(0.5), DoesNotMeet),
        (PassAll(3), ">= 0", "PP", None, Unmeasured),
        (Stability, ">= 0.6", "PP FF PF", Some(2.0 / 3.0), Meets),
        (Stability, ">= 0", "P F", None, Unmeasured),
        // An unmeasured trial is neither a pass nor a zero.
        (PassRate, ">= 0.5", "PPP!", Some(1.0), Unmeasured),
        (PassRate, ">= 0.5", "FF!-", Some(0.0), Unmeasured),
        (PassRate, ">= 0.5", "FFF-", Some(0.0), DoesNotMeet),
        (PassRate, "<= 0.5", "PPP!", Some(1.0), DoesNotMeet),
        (PassRate, ">= 1", "!! --", None, Unmeasured),
        (Stability, ">= 1", "PF!", Some(0.0), Unmeasured),
    ] {
        let row = format!("{kind:?} {written} on {cases}");
        assert_measured(
            &measure(&contract, kind, written, cases),
            value,
            decision,
            &row,
        );
    }
}

#[test]
fn metric_thresholds_are_decided_as_documented() {
    let ratio = json!({"place": place(), "formula": {"ratio": {"count": "json", "of": "4"}}});
    let of_zero = json!({"place": place(), "formula": {"ratio": {"count": "json", "of": "0"}}});
    let mean = json!({"place": place(), "formula": {"mean": "json"}});
    let contract = contract(json!({"metrics": {"ratio": ratio, "empty": of_zero, "mean": mean}}));
    for (name, statistic, written, cases, value, decision) in [
        (
            "ratio",
            Statistic::Overall,
            ">= 0.5",
            "13 22",
            Some(0.5),
            Meets,
        ),
        (
            "mean",
            Statistic::Min,
            ">= 2",
            "13 22",
            Some(1.0),
            DoesNotMeet,
        ),
        ("mean", Statistic::Max, "<= 3", "13 22", Some(3.0), Meets),
        ("mean", Statistic::Pstdev, "<= 1", "13 22", Some(1.0), Meets),
        (
            "mean",
            Statistic::Stdev,
            "<= 1",
            "123 222",
            Some(1.0),
            Meets,
        ),
        ("mean", Statistic::Stdev, "<= 1", "1 2", None, Unmeasured),
        ("empty", Statistic::Overall, ">= 0", "1", None, Unmeasured),
        (
            "mean",
            Statistic::Overall,
            ">= 1",
            "2!",
            Some(2.0),
            Unmeasured,
        ),
        // `x` cannot be counted. It is the worst result if the denominator is known.
        (
            "ratio",
            Statistic::Overall,
            ">= 0.6",
            "4x",
            Some(0.5),
            DoesNotMeet,
        ),
        (
            "ratio",
            Statistic::Overall,
            "<= 0.4",
            "0x",
            Some(0.5),
            DoesNotMeet,
        ),
        (
            "mean",
            Statistic::Overall,
            ">= 1",
            "2x",
            Some(2.0),
            Unmeasured,
        ),
    ] {
        let row = format!("{name} {statistic:?} {written} on {cases}");
        let name = name.into();
        let found = measure(
            &contract,
            Measure::Metric { name, statistic },
            written,
            cases,
        );
        assert_measured(&found, value, decision, &row);
    }
}

#[test]
fn a_miss_with_unmeasured_trials_stands_however_they_would_have_ended() {
    let contract = pass_or_fail();
    let mut rng = Rng::with_seed(8);
    let mut misses = 0;
    for _ in 0..300 {
        let mut cases = String::from("!");
        for position in 1..11 {
            let choices = if position % 4 == 3 { " " } else { "PPFFF-" };
            cases.push(rng.choice(choices.as_bytes()).copied().unwrap().into());
        }
        let kind = rng
            .choice([PassRate, MinCaseRate, PassAny(2), PassAll(2)])
            .unwrap();
        let written = rng.choice([">= 0.7", "> 0.5", "<= 0.2", "== 1"]).unwrap();
        let decision = measure(&contract, kind.clone(), written, &cases).decision;
        assert_ne!(decision, Some(Meets), "{cases}");
        if decision == Some(DoesNotMeet) {
            misses += 1;
            for ending in ["P", "F"] {
                let finished = cases.replace(['!', '-'], ending);
                let found = measure(&contract, kind.clone(), written, &finished);
                assert_eq!(found.decision, decision, "{kind:?} {written} on {cases}");
            }
        }
    }
    assert!(misses > 30, "{misses}");
}
