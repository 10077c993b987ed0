//! `export` and `import`.

use serde_json::{Value, json};

use crate::{
    pipeline::{append, greeter},
    project::Project,
};

fn project(contract: &str) -> Project {
    let project = greeter(
        "subject = \"skill.md\"\nfixtures = [\"names.txt\"]\nrepetitions = 2",
        contract,
    );
    project.file("names.txt", "A fixture with ``` in it")
}

fn export(project: &Project) -> Vec<Value> {
    project.trialrun("export --out out").exits(0);
    serde_json::from_str::<Value>(&project.read("out/bundles.json")).unwrap()["bundles"]
        .as_array()
        .unwrap()
        .clone()
}

fn path(file: &Value) -> String {
    format!("out/{}", file.as_str().unwrap())
}

fn answer(project: &Project, bundles: &[Value]) {
    for bundle in bundles {
        let name = project
            .read(&path(&bundle["prompt"]))
            .lines()
            .last()
            .unwrap()
            .to_owned();
        project.write(
            &path(&bundle["replies"][0]),
            format!("\u{feff}Hello {name}\r\n"),
        );
    }
}

#[test]
fn bundles_hold_every_needed_file_and_no_answer_and_replies_get_the_same_scorer() {
    let project = project("");
    let bundles = export(&project);
    assert_eq!(bundles.len(), 4);
    let text = project.read(&path(&bundles[0]["prompt"]));
    assert!(
        text.contains("```\nHello\n```")
            && text.contains("````\nA fixture with ``` in it\n````")
            && text.ends_with("Ada\n"),
        "{text}"
    );
    assert!(!text.contains("Hello Ada"));

    answer(&project, &bundles[..3]);
    assert_eq!(
        project.result("import out", 2)["suites"][0]["trials"]["completed"],
        3
    );
    answer(&project, &bundles);
    let suite = project.result("import out --model mine", 0)["suites"][0].take();
    assert_eq!(
        (
            &suite["mode"],
            &suite["launches"],
            &suite["runner"]["model"]
        ),
        (&json!("manual"), &json!(0), &json!("mine"))
    );
    assert!(crate::pipeline::column(&suite["hints"], "code").contains(&"probes-left-out"));
    project.write(&path(&bundles[3]["replies"][0]), "Oi Bo");
    project.trialrun("import out").exits(1).says("Oi Bo");
    project.trialrun("score").exits(1);
}

#[test]
fn a_stale_bundle_is_refused_and_its_replies_never_answer_a_newer_one() {
    let project = project("");
    answer(&project, &export(&project));
    project.write("names.txt", "changed");
    project.trialrun("import out").exits(3).says("stale");
    export(&project);
    assert_eq!(
        project.result("import out", 2)["suites"][0]["trials"]["completed"],
        0
    );
}

#[test]
fn files_saved_beside_a_reply_are_evidence_and_are_verified() {
    let project =
        project("[[verify]]\nid = \"made\"\ncommand = [\"test\", \"-s\", \"notes/made.txt\"]");
    let bundles = export(&project);
    answer(&project, &bundles);
    project.trialrun("import out").exits(1);
    bundles.iter().for_each(|bundle| {
        project.write(&format!("{}/notes/made.txt", path(&bundle["files"])), "x")
    });
    project.trialrun("import out").exits(0);
}

#[test]
fn a_suite_that_needs_more_than_a_reply_cannot_be_exported() {
    for tools in ["tools", "steps[0].tools"] {
        let project = project("");
        let oracle = format!("[[expect]]\nthat = \"size({tools}) == 0\"");
        append(&project, "suite.toml", &oracle);
        project.trialrun("export").exits(64).says("reads `tools`");
        assert!(!project.path("bundles").exists());
    }
}
