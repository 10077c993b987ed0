//! `schema`: what trialrun reads and writes fits, and slips do not.

use std::{fs, path::Path};

use jsonschema::Validator;
use serde_json::{Value, json};

use super::skill;
use crate::project::{Project, repository};

fn validator(kind: &str) -> Validator {
    jsonschema::validator_for(
        &Project::empty()
            .trialrun(&format!("schema {kind}"))
            .exits(0)
            .json(),
    )
    .unwrap()
}

#[track_caller]
fn assert_fits(validator: &Validator, value: &Value) {
    let errors: Vec<_> = validator
        .iter_errors(value)
        .map(|error| format!("{}: {error}", error.instance_path()))
        .collect();
    assert_eq!(errors, [""; 0]);
}

/// As an editor gives TOML to a schema: dates are strings.
fn to_json(value: toml::Value) -> Value {
    match value {
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
        toml::Value::Table(table) => table
            .into_iter()
            .map(|(key, value)| (key, to_json(value)))
            .collect(),
        plain => json!(plain),
    }
}

fn parse(text: &str) -> Value {
    to_json(toml::Value::Table(text.parse().unwrap()))
}

#[test]
fn the_repositorys_files_and_the_starters_fit() {
    let (manifests, contracts) = (validator("manifest"), validator("contract"));
    let starters = [
        Project::empty(),
        Project::empty()
            .file("a/SKILL.md", skill("a"))
            .file("b/SKILL.md", "Bare."),
    ];
    let mut paths = vec![repository().join("manifests/evals.toml")];
    let examples = fs::read_dir(repository().join("examples"))
        .into_iter()
        .flatten();
    paths.extend(
        examples
            .map(|entry| entry.unwrap().path().join("evals.toml"))
            .filter(|path| path.exists()),
    );
    for starter in &starters {
        starter.trialrun("init --agent codex").exits(0);
        paths.push(starter.path("evals.toml"));
    }
    let read = |path: &Path| parse(&fs::read_to_string(path).unwrap());
    for path in paths {
        let manifest = read(&path);
        assert_fits(&manifests, &manifest);
        let root = path.with_file_name(manifest["root"].as_str().unwrap_or("."));
        for suite in manifest["suite"].as_array().unwrap() {
            // The starters' entry stands for both of their skills.
            for name in ["a", "b"] {
                let contract = suite["contract"].as_str().unwrap().replace("{name}", name);
                assert_fits(&contracts, &read(&root.join(contract)));
            }
        }
    }
}

#[test]
fn slips_in_manifests_and_contracts_do_not_fit() {
    let manifests = [
        "",
        "schema = 9",
        "schema = 1\nsuites = []",
        "schema = 1\nrunner.a.adapter = 'cloud'",
    ];
    let contracts = [
        "",
        "schema = 1\n[[case]]\nexpects = []",
        "schema = 1\n[[probe]]\nid = 'a'\nclass = 'bug'",
    ];
    for (kind, slips) in [("manifest", &manifests[..]), ("contract", &contracts)] {
        let validator = validator(kind);
        assert_fits(&validator, &parse("schema = 1"));
        slips
            .iter()
            .for_each(|text| assert!(!validator.is_valid(&parse(text)), "{kind}: {text}"));
    }
}

#[test]
fn real_results_fit_and_altered_ones_do_not() {
    let validator = validator("result");
    let project = Project::copy_of(&["manifests", "suites", "fixtures"]);
    let green = project.result("run", 0);
    assert_fits(&validator, &green);
    assert_fits(&validator, &project.result("check", 0));
    assert_fits(&validator, &project.result("run --max-launches 4", 2));
    project.replace("suites/refund.toml", "refund = 100", "refund = 99");
    assert_fits(&validator, &project.result("run refund", 1));
    project.replace("suites/refund.toml", "expect", "expekt");
    assert_fits(&validator, &project.result("run", 10));

    let slips = [
        ("/verdict", json!("great")),
        ("/suites/0/cases/0/passed", json!(-1)),
        ("/suites/0/probes/0", json!({})),
    ];
    for (pointer, value) in slips.into_iter().chain([("", json!({}))]) {
        let mut altered = green.clone();
        *altered.pointer_mut(pointer).unwrap() = value;
        assert!(!validator.is_valid(&altered), "{pointer}");
    }
}

#[test]
fn the_reference_names_every_field_of_a_result_and_a_suite() {
    let reference = fs::read_to_string(repository().join("docs/commands.md")).unwrap();
    let schema = Project::empty().trialrun("schema result").json();
    let tables = [&schema, &schema["definitions"]["SuiteResult"]];
    let fields = tables
        .into_iter()
        .flat_map(|table| table["properties"].as_object().unwrap().keys());
    assert_eq!(
        fields
            .filter(|field| !reference.contains(&format!("`{field}`")))
            .collect::<Vec<_>>(),
        [""; 0]
    );
}
