//! Smithers rows and skills' `evals.json`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{
    project_folder::{copy, repository},
    support::*,
};
use crate::format::Split;

/// Gives a folder of the public data, which must be there.
fn public_data(name: &str) -> PathBuf {
    let path = repository().join("../shared/data").join(name);
    path.canonicalize()
        .unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}

/// Makes a project that has a judge, and this entry in `cases`.
fn judged(entry: &str) -> ProjectFolder {
    echoing(&format!("cases = [{entry}]\njudge.runner = 'local'"))
}

#[test]
fn a_smithers_row_becomes_oracles() {
    let rows = r#"{"name":"a","input":1,"expected":{"output":null,"outputContains":[{}]},"metadata":{"split":"holdout","category":"c"}}
        {"id":"b","expected":{"status":"failed","errorContains":"Boom"},"judge":{"instructions":"{{ kind }}"}}"#;
    let read = contract(&judged("'c.jsonl'").file("c.jsonl", rows));
    let oracles = |n: usize| {
        read.cases[n]
            .expect
            .iter()
            .map(|o| json!([o.that, o.matcher]))
            .collect::<Value>()
    };
    let first = json!([["status", { "equals": "finished" }], ["json", { "equals": null }], ["json", { "subset": [{}] }]]);
    assert_eq!(oracles(0), first);
    assert_eq!(oracles(1)[1], json!(["stderr", { "contains": "Boom" }]));
    assert_eq!(
        oracles(1)[2][1]["judge"]["instructions"],
        json!({ "plain": "{{ kind }}" })
    );
    assert_eq!(
        (
            read.cases[0].split,
            read.cases[1].split,
            read.cases[0].tags[0].as_str()
        ),
        (Split::HeldOut, Split::Dev, "c")
    );

    let slip = judged("'c.jsonl'").file("c.jsonl", r#"{"id":"a","expected":{"outputContain":{}}}"#);
    has_only(&slip, "c.jsonl:1: case `a`…did you mean `outputContains`?");
}

#[test]
fn a_skill_s_prose_is_for_a_judge() {
    let evals = r#"{"skill_name":"x","evals":[{"id":1,"task":"Do it","expected_output":"Done",
        "expectations":["One",{"text":"Two"}],"files":["evals/files/in.csv"]}]}"#;
    let skills = |project: ProjectFolder| {
        let add = |project: ProjectFolder, name| {
            project
                .file(&format!("{name}/evals/evals.json"), evals)
                .file(&format!("{name}/evals/files/in.csv"), name)
        };
        ["x", "y"].into_iter().fold(project, add)
    };
    let read = contract(&skills(judged("'*/evals/evals.json'")));
    assert_eq!([&read.cases[0].id, &read.cases[1].id], ["x/1", "y/1"]);
    let case = &read.cases[1];
    assert_eq!(
        (
            &case.input.value(),
            case.files["evals/files/in.csv"].as_str()
        ),
        (
            &json!("Do it\n\nInput files: evals/files/in.csv"),
            "y/evals/files/in.csv"
        )
    );
    let ids: Vec<_> = case
        .expect
        .iter()
        .map(|oracle| oracle.id.as_deref().unwrap())
        .collect();
    assert_eq!(ids, ["expected_output", "expectations-1", "expectations-2"]);
    assert_eq!(
        contract(&skills(judged("'x/evals/evals.json'"))).cases[0].id,
        "1"
    );
    has_only(
        &skills(echoing("cases = ['x/evals/evals.json']")),
        "x/evals/evals.json:1…has no [judge]",
    );
}

#[test]
fn a_skill_s_own_file_is_not_withheld_for_being_listed() {
    let evals = r#"{"prompt":"p","assertions":["a"],"files":["SKILL.md","evals/in.txt"]}"#;
    let project = judged("'x/evals/evals.json'").file("x/evals/evals.json", evals);
    let loaded = sound(&project.file("x/SKILL.md", "").file("x/evals/in.txt", ""));
    assert_eq!(
        ["x/SKILL.md", "x/evals/in.txt"]
            .map(|path| loaded.withheld.contains(&loaded.root.join(path))),
        [false, true]
    );
}

#[test]
#[ignore = "needs the public data in ../shared/data"]
fn all_smithers_cases_in_the_public_data_load() {
    let folder = public_data("smithers");
    let read = contract(&echoing(&format!(
        "cases = ['{}/*.jsonl']",
        folder.display()
    )));
    assert_eq!(read.cases.len(), 63);
    for case in &read.cases {
        assert_eq!(
            case.split == Split::HeldOut,
            case.place.file.ends_with("-holdout.jsonl"),
            "{}",
            case.id
        );
        assert_eq!(case.expect.len(), 2, "{}", case.id);
    }
}

#[test]
#[ignore = "needs the public data in ../shared/data"]
fn every_skill_file_in_the_public_data_loads() {
    let folder = public_data("skill-evals");
    let project = judged("'*/evals/evals.json'");
    copy(&folder, project.root());
    let mut rows = 0;
    for skill in folder
        .read_dir()
        .unwrap()
        .flatten()
        .filter(|entry| entry.path().is_dir())
    {
        let skill = skill.file_name().into_string().unwrap();
        let file: Value =
            serde_json::from_str(&project.read(&format!("{skill}/evals/evals.json"))).unwrap();
        let listed = [&file, &file["evals"], &file["cases"]]
            .into_iter()
            .find_map(Value::as_array);
        for row in listed.map_or(std::slice::from_ref(&file), Vec::as_slice) {
            rows += 1;
            for path in row["files"].as_array().into_iter().flatten() {
                project.write(&format!("{skill}/{}", path.as_str().unwrap()), "stand-in");
            }
        }
    }
    let loaded = load(&project);
    for diagnostic in &loaded.diagnostics {
        let is_unread_key = diagnostic.message.contains("is not checked");
        assert!(is_unread_key, "{diagnostic:#?}");
    }
    let read = &loaded.contracts["suite.toml"].contract;
    assert!(rows > 20 && read.cases.len() == rows);
    for case in &read.cases {
        assert!(case.input.value().is_string());
        let mut oracles = case.expect.iter();
        assert!(oracles.any(|oracle| oracle.gate), "{}", case.id);
    }
}
