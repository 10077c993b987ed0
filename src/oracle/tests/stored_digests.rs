//! Runs store these digests. If one changes, the replies and baselines of earlier runs no longer match.

use serde_json::{Value, json};

use super::support::{contract, judge_oracle, oracle, place, score, suite};
use crate::{
    format::{Contract, Observation},
    oracle::{Question, Scorer, TrialScore},
};

/// Evidence of every kind that a judge is shown.
fn evidence() -> Observation {
    let stored = json!({
        "turns": [
            {"stdout": "Which one?\n", "exit": 0, "input": "Find my order", "tools": []},
            {
                "stdout": " {\"day\": 5.0} ",
                "exit": 0,
                "input": {"order": 7},
                "tools": [{"name": "track", "input": {"id": 7}, "output": "late"}],
            },
        ],
        "files": {"note.txt": {"text": "sorry"}, "latest": {"link": "note.txt"}},
        "deleted": ["draft.txt"],
    });
    serde_json::from_value(stored).unwrap()
}

fn expecting(oracle: Value) -> Contract {
    let step = json!({"place": place(), "says": {"input": "unused"}, "expect": []});
    contract(json!({
        "expect": [oracle],
        "stable": "json",
        "cases": [{"id": "late", "input": {"user": "Ada"}, "data": 1, "steps": [step, step]}],
        "judge": {
            "place": place(),
            "runner": "grader",
            "calibration": [],
            "attempts": 1,
            "min_agreement": 0.9,
        },
    }))
}

fn question_key(oracle: Value) -> String {
    let suite = suite(Vec::new());
    let contract = expecting(oracle);
    let questions = Scorer::new(&suite, &contract).questions(&contract.cases[0], &evidence(), &[]);
    assert_eq!(questions.len(), 1);
    questions[0].key.hex()
}

#[test]
fn the_key_of_a_judge_question_is_fixed() {
    let mut oracle = judge_oracle("It gives a delivery day.");
    oracle["matcher"]["judge"]["rubric"] = json!("faithfulness");
    assert_eq!(
        question_key(oracle),
        "84bf591f3f4d8e691d248bd3fcf24e19629cfeb5f83a52f3b350387af4216280"
    );
}

#[test]
fn the_key_of_a_program_question_is_fixed() {
    let oracle = oracle("json.day", json!({"command": ["python3", "check.py"]}));
    assert_eq!(
        question_key(oracle),
        "7365e670b8cf8c0a1aa583807524ee88105e3a26f1cddb983523c058d5616e5e"
    );
}

#[test]
fn a_judge_is_shown_whole_steps_without_their_empty_reasoning() {
    let mut oracle = judge_oracle("unused");
    oracle["that"] = json!("steps");
    oracle["matcher"]["judge"]["instructions"] = json!({"template": "Grade {{ steps }}"});
    let (suite, contract) = (suite(Vec::new()), expecting(oracle));
    let questions = Scorer::new(&suite, &contract).questions(&contract.cases[0], &evidence(), &[]);
    let prompt = Question::joint_prompt(&questions);
    assert_eq!(prompt.matches("\"stdout\"").count(), 4, "{prompt}");
    assert!(!prompt.contains("reasoning"), "{prompt}");
}

#[test]
fn the_digests_of_a_score_are_fixed() {
    let contract = expecting(oracle("json.day", json!({"equals": 5})));
    let score = score(&suite(Vec::new()), &contract, &evidence());
    assert_eq!(
        format!(
            "{} {:x} {:x}",
            score.answer.hex(),
            score.checks,
            score.stable
        ),
        "fcb804cf5ca3267044487e3803f239cca6f4e44338b99cb5eaa87d3cb0a508ba 4bf5122f344554c5 decb3d259fac0ec5"
    );
}

/// A run keeps 100,000 scores in memory.
#[test]
fn a_score_stays_small() {
    assert!(size_of::<TrialScore>() <= 96);
}
