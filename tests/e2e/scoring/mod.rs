//! Oracles, measures, judges, coverage rules and the examples.

mod as_meant;
mod assertions;
mod coverage;
mod crashes;
mod examples;
mod findings;
mod judges;
mod measures;
mod oracles;
mod public_data;

use serde_json::{Value, json};

use crate::project::Project;

/// A suite whose answers are these rows: each a case, then its answer for every repetition. Null was never recorded.
fn recorded(suite: &str, contract: &str, answers: &[(&str, Vec<Value>)]) -> Project {
    let mut rows = String::new();
    for (case, texts) in answers {
        for (index, text) in texts.iter().enumerate().filter(|(_, text)| !text.is_null()) {
            rows += &format!(
                "{}\n",
                json!({"case": case, "repetition": index + 1, "text": text})
            );
        }
    }
    let suite = format!("repetitions = {}\n{suite}", answers[0].1.len());
    Project::with_runner(
        "adapter = \"records\"\npath = \"rows.jsonl\"",
        &suite,
        contract,
    )
    .file("rows.jsonl", rows)
}

/// Each case of the first suite as `passed`, `failed` or its fault's class, whatever the verdict.
fn outcomes(project: &Project) -> Vec<(String, Value)> {
    let ran = project.trialrun("run --json -");
    let result = ran.json();
    let cases = result["suites"][0]["cases"]
        .as_array()
        .unwrap_or_else(|| panic!("{ran:?}"));
    let outcome = |case: &Value| match (case["passed"].as_u64(), case["failed"].as_u64()) {
        (Some(1..), _) => "passed".into(),
        (_, Some(1..)) => "failed".into(),
        _ => case["fault"]["class"].as_str().unwrap_or("not run").into(),
    };
    cases
        .iter()
        .map(|case| (outcome(case), case.clone()))
        .collect()
}

/// Runs each row's shell code as the target under that row's case keys, and holds it to that row's outcome.
#[track_caller]
fn table(suite: &str, contract: &str, rows: &[(&str, &str, &str)]) -> Vec<Value> {
    // The first case gives preflight an answer, and rejects the hollow ones.
    let control = (
        "echo control",
        "expect = [{ equals = 'control' }]",
        "passed",
    );
    let rows: Vec<_> = [&control].into_iter().chain(rows).collect();
    let (mut script, mut contract) = ("case $(cat) in\n".to_owned(), contract.to_owned());
    for (index, (code, keys, _)) in rows.iter().enumerate() {
        script += &format!("row{index}) {code} ;;\n");
        contract += &format!("\n[[case]]\nid = 'row{index}'\ninput = 'row{index}'\n{keys}\n");
    }
    let found = outcomes(&Project::shell_with(
        &(script + "esac\n"),
        "",
        &format!("repetitions = 1\n{suite}"),
        &contract,
    ));
    assert_eq!(found.len(), rows.len());
    for (row, (outcome, case)) in rows.iter().zip(&found) {
        assert_eq!(outcome, row.2, "{row:?}\n{case:#}");
    }
    found.into_iter().skip(1).map(|(_, case)| case).collect()
}

#[track_caller]
fn has(value: &Value, text: &str) {
    assert!(
        value.as_str().is_some_and(|whole| whole.contains(text)),
        "no {text:?} in {value}"
    );
}

#[track_caller]
fn measures(suite: &Value, name: &str, wanted: f64) {
    let found = suite["measures"][name]["value"].as_f64();
    assert!(
        found.is_some_and(|found| (found - wanted).abs() < 1e-9),
        "{name} is not {wanted}: {:#}",
        suite["measures"]
    );
}
