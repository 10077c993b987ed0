//! `score`: the same sealed inputs give the same scores, and nothing else gives any.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::{
    pipeline::{append, column, greeter},
    project::{Project, copy, repository},
};

#[test]
fn scoring_again_gives_the_same_result_with_no_target_and_no_contract() {
    let project = greeter("", "");
    let result = project.result("run", 0);
    for gone in ["target.sh", "suite.toml"] {
        fs::remove_file(project.path(gone)).unwrap();
    }
    assert_eq!(project.result("score", 0), result);
    assert_eq!(
        project.result(
            &format!("score {}", &result["run"].as_str().unwrap()[..10]),
            0
        ),
        result
    );
    assert_eq!(
        Project::empty().result(&format!("score {}", project.runs()[0].display()), 0),
        result
    );
}

#[test]
fn absent_altered_or_inconsistent_evidence_is_exit_3() {
    type Damage = fn(&str) -> Option<String>;
    let lines = |text: &str, keep: fn(usize, usize) -> Vec<usize>| {
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        keep(0, lines.len())
            .into_iter()
            .map(|index| lines[index])
            .collect::<String>()
    };
    let project = greeter("", "").file("skill.md", "Hello\n");
    project.replace("suite.toml", "Hello Bo", "Howdy Bo");
    project.trialrun("run").exits(1);
    let run = project.runs().remove(0);
    let check = |file: &str, damage: &dyn Fn(&str) -> Option<String>| {
        let original = fs::read_to_string(run.join(file)).unwrap();
        match damage(&original) {
            Some(text) => {
                assert_ne!(text, original);
                fs::write(run.join(file), text).unwrap()
            }
            None => fs::remove_file(run.join(file)).unwrap(),
        }
        assert_eq!(project.result("score", 3)["verdict"], "invalid", "{file}");
        project.trialrun("accept").exits(3);
        fs::write(run.join(file), original).unwrap();
        project.trialrun("score").exits(1);
    };
    let edits: [(&str, Damage); 10] = [
        ("evidence.jsonl", |text| {
            Some(text.replace("Hello Bo", "Howdy Bo"))
        }),
        ("evidence.jsonl", |text| Some(text[..text.len() - 9].into())),
        ("evidence.jsonl", |text| Some(format!("{text}{{"))),
        ("evidence.jsonl", |_| Some(String::new())),
        ("evidence.jsonl", |_| None),
        ("plan.json", |text| {
            Some(text.replace("Howdy Bo", "Hello Bo"))
        }),
        ("plan.json", |_| None),
        ("result.json", |text| {
            Some(text.replace("\"exit\": 1", "\"exit\": 0"))
        }),
        ("result.json", |text| {
            Some(text.replace("\"failed\": 3", "\"failed\": 0"))
        }),
        ("result.json", |_| None),
    ];
    edits.iter().for_each(|(file, damage)| check(file, damage));
    check("evidence.jsonl", &|text| {
        Some(lines(text, |_, all| {
            (0..all).filter(|line| *line != 3).collect()
        }))
    });
    check("evidence.jsonl", &|text| {
        Some(lines(text, |_, all| (0..all - 1).collect()))
    });
    check("evidence.jsonl", &|text| {
        Some(lines(text, |_, all| {
            [0, 2, 1].into_iter().chain(3..all).collect()
        }))
    });
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let project = greeter("", "");
    project.trialrun("run").exits(0);
    let plan = project.runs()[0].join("plan.json");
    fs::write(
        &plan,
        fs::read_to_string(&plan)
            .unwrap()
            .replacen("\"schema\":1", "\"schema\":99", 1),
    )
    .unwrap();
    project
        .trialrun("score")
        .exits(3)
        .says("format 99")
        .says("upgrade");
}

#[test]
fn current_uses_todays_oracles_and_leaves_the_run_as_it_was() {
    let project = greeter("", "");
    project.trialrun("run").exits(0);
    project.write("target.sh", "exit 1");
    project.replace("suite.toml", "Hello Bo", "Howdy Bo");
    let suite = project.result("score --current", 1)["suites"][0].take();
    assert_eq!(
        (&suite["cases"][0]["passed"], &suite["cases"][1]["failed"]),
        (&json!(3), &json!(3))
    );
    project.trialrun("score").exits(0);
    assert_eq!(project.runs().len(), 1);
}

#[test]
fn current_refuses_when_the_questions_changed() {
    let changes = [
        ("suite.toml", "\"Bo\"", "\"Cy\"", "prompts"),
        ("data.txt", "one", "two", "fixtures"),
        ("suite.toml", "[\"true\"]", "[\"false\"]", "verify"),
    ];
    for (file, old, new, named) in changes {
        let project = greeter(
            "fixtures = [\"data.txt\"]",
            "[[verify]]\nid = \"v\"\ncommand = [\"true\"]",
        )
        .file("data.txt", "one");
        project.trialrun("run").exits(0);
        project.replace(file, old, new);
        project.trialrun("score --current").exits(3).says(named);
    }
}

#[test]
fn current_leaves_unmeasured_what_only_a_new_launch_or_reply_could_tell() {
    let project = greeter("", "");
    project.trialrun("run").exits(0);
    project.replace("suite.toml", "with = \"Oi\"", "with = \"Hello \"");
    assert_eq!(
        column(
            &project.result("score --current", 2)["suites"][0]["probes"],
            "state"
        ),
        ["unmeasured"]
    );
    project.replace("suite.toml", "with = \"Hello \"", "with = \"Oi\"");
    append(
        &project,
        "suite.toml",
        "[[expect]]\ncommand = [\"echo\", \"true\"]",
    );
    project.trialrun("score --current").exits(2);
}

/// Runs and baselines as earlier versions wrote them. They are added to, and never rewritten.
#[test]
fn stored_runs_reproduce_their_results() {
    let stored = repository().join("tests/stored");
    let read = |path: &Path| serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap();
    let runs: Vec<_> = fs::read_dir(stored.join("runs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(runs.len() >= 2);
    for run in runs {
        let then = read(&run.join("result.json"));
        let now = Project::empty()
            .trialrun(&format!("score {} --json -", run.display()))
            .json();
        assert_eq!(
            (&now["run"], &now["seal"]),
            (&then["run"], &then["seal"]),
            "{}",
            run.display()
        );
        if now["scorer_version"] == then["scorer_version"] {
            assert_eq!(
                (&now["exit"], &now["verdict"]),
                (&then["exit"], &then["verdict"])
            );
        }
    }
    let project = Project::empty().file("evals.toml", "schema = 1");
    copy(&stored.join("baselines"), &project.path("baselines"));
    let comparison = project.result(
        &format!("compare {}", stored.join("runs/format-1-green").display()),
        0,
    );
    assert_eq!(column(&comparison["suites"], "verdict"), ["pass"; 3]);
}

#[test]
fn nothing_is_stored_that_is_too_deep_to_read_again() {
    for (depth, exit) in [(60, 0), (122, 2)] {
        let report = format!(
            "{{\"tools\": [{{\"name\": \"t\", \"input\": {}{}}}]}}",
            "[".repeat(depth),
            "]".repeat(depth)
        );
        let project = Project::shell(
            &format!("echo '{report}' >\"$TRIALRUN_REPORT\"; echo right"),
            &super::numbered(1),
        );
        assert_eq!(project.result("run", exit), project.result("score", exit));
    }
}

#[test]
fn current_never_trusts_what_a_program_said_of_other_data_or_other_code() {
    let verify = "[[verify]]\nid = \"v\"\ncommand = [\"grep\", \"-q\", \"^right right\"]\nstdin = \"{{ text }} {{ data }}\"";
    let project = Project::shell(
        "echo right",
        &format!("{verify}\n[[case]]\nid = \"a\"\ndata = \"right\""),
    );
    project.trialrun("run").exits(0);
    project.replace("suite.toml", "data = \"right\"", "data = \"other\"");
    project.trialrun("score --current").exits(3).says("verify");

    let project = greeter("", "[[expect]]\ncommand = [\"sh\", \"oracle.sh\"]")
        .file("oracle.sh", ". ./helper.sh")
        .file("helper.sh", "echo true");
    project.trialrun("run").exits(0);
    project.trialrun("score --current").exits(0);
    project.write("helper.sh", "echo false");
    project.trialrun("score --current").exits(2);
}
