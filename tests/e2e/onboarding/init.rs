//! `init`: what it finds, what it writes, and what it leaves alone.

use std::{collections::BTreeMap, fs, os::unix::fs::symlink, path::PathBuf};

use serde_json::{Value, json};

use super::skill;
use crate::project::{Project, copy, public_data};

const EVALS: &str =
    r#"{"evals": [{"id": 1, "prompt": "Fill in the form.", "expected_output": "A filled form."}]}"#;

fn two_skills() -> Project {
    Project::empty()
        .file("skills/pdf/SKILL.md", skill("pdf"))
        .file("skills/pdf/evals/evals.json", EVALS)
        .file("skills/notes/SKILL.md", skill("notes"))
}

fn column<'a>(rows: &'a Value, key: &str) -> Vec<&'a str> {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[key].as_str().unwrap())
        .collect()
}

/// Every file with its bytes, and every folder.
fn contents(project: &Project) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let entries = ignore::WalkBuilder::new(project.root())
        .standard_filters(false)
        .build()
        .map(Result::unwrap);
    entries
        .map(|entry| (entry.path().into(), fs::read(entry.path()).ok()))
        .collect()
}

#[test]
fn an_empty_folder_gets_a_sample_that_passes_and_can_fail() {
    let project = Project::empty();
    project
        .trialrun("init")
        .exits(0)
        .says("sample")
        .says("next: `trialrun run`");
    let suite = project.result("run --strict", 0)["suites"][0].take();
    assert_eq!(
        (&suite["verdict"], &suite["probes"][0]["state"]),
        (&json!("pass"), &json!("caught"))
    );
    project.replace("sample/shipping/SKILL.md", "for $3", "for $4");
    project.trialrun("run").exits(1).says("$4");
}

#[test]
fn without_an_agent_real_skills_are_deferred() {
    if crate::skip::without("git") {
        return;
    }
    let project = two_skills();
    project.git("init -q");
    project.git("config user.name 'Docs \"team\"'");
    project
        .trialrun("init")
        .exits(0)
        .says("1 case in skills/pdf/evals/evals.json")
        .says("no case file");
    let result = project.result("run --strict", 0);
    assert_eq!(result["verdict"], "unscored");
    let uncovered = |path| json!({ "path": path, "suites": [], "deferred": true });
    assert_eq!(
        result["subjects"],
        json!([uncovered("skills/notes"), uncovered("skills/pdf")])
    );
    assert!(column(&result["deferred"], "owner")[0].ends_with("Docs \"team\""));

    project.write("skills/third/SKILL.md", skill("third"));
    project.trialrun("check").exits(10).says("skills/third");
}

#[test]
fn swapping_a_deferral_for_the_suite_below_it_switches_the_agent_on() {
    let project = two_skills();
    project.trialrun("init").exits(0);
    let manifest = project.read("evals.toml");
    let deferrals =
        regex::Regex::new(r"# To measure.*\n\[\[deferred\]\]\n(?:[^#].*\n)+((?:#.*\n)+)").unwrap();
    project.write(
        "evals.toml",
        &*deferrals.replace_all(&manifest, |found: &regex::Captures| {
            found[1].replace("# ", "").replace("#\n", "\n")
        }),
    );
    let result = project.result("check", 0);
    assert_eq!(
        (column(&result["suites"], "id"), &result["deferred"]),
        (vec!["pdf", "notes"], &json!([]))
    );
}

#[test]
fn live_suites_run_and_admit_what_they_have_not_shown() {
    let project = two_skills().file(
        "skills/notes/SKILL.md",
        "---\nname: notes\ndescription: >\n  Keeps {{ x }}\n  notes.\n---\n",
    );
    project
        .trialrun("init --agent gemini")
        .exits(64)
        .says("--model");
    project
        .trialrun("init --agent gemini --model 'm \"1\"'")
        .exits(0)
        .says("trialrun plan");
    let result = project.result("check", 0);
    assert_eq!(
        (
            &result["suites"][0]["live"],
            &result["suites"][0]["runner"]["model"]
        ),
        (&json!(true), &json!("m \"1\""))
    );
    assert_eq!(
        column(&result["suites"][0]["concerns"], "code"),
        ["no-probe", "uncalibrated-judge"]
    );
    project
        .trialrun("run --tier deterministic")
        .exits(0)
        .says("skipped");

    // One script is agent and judge: as judge it passes the agent's answer, if it is told what to look for.
    let script = r#"prompt=$(cat)
        marker=$(echo "$prompt" | sed -n 's/.*start with \(VERDICT-[0-9a-f]*\).*/\1/p')
        case $prompt in
            *"Keeps {{ x }} notes."*WORKED* | *"A filled form."*WORKED*) echo "$marker"' {"score": 1, "quotes": ["WORKED"]}' ;;
            *VERDICT*) echo "$marker"' {"score": 0}' ;;
            *) echo WORKED ;;
        esac"#;
    project.write("agent.sh", script);
    project.replace(
        "evals.toml",
        "adapter = \"gemini\"",
        "command = [\"sh\", \"agent.sh\"]\nhome = { skills = \"skills\" }",
    );
    assert_eq!(
        column(&project.result("run", 0)["suites"], "verdict"),
        ["concerns", "concerns"]
    );
}

#[test]
fn the_sample_can_be_live_too() {
    let project = Project::empty();
    project.trialrun("init --agent claude").exits(0);
    assert_eq!(
        project.result("check --strict", 0)["suites"][0]["runner"]["adapter"],
        "claude"
    );
}

#[test]
fn skills_are_found_where_agents_keep_them_and_nowhere_else() {
    let found = [
        ".agents/skills/b",
        ".claude/skills/a",
        "deep/er/c",
        "skills/.curated/d",
        "skills/test/unit",
    ];
    let passed_over = [
        "build/e",
        "node_modules/f",
        ".venv/lib/g",
        ".claude/worktrees/w/skills/h",
        "deep/er/c/evals/files/i",
        "test/fixtures/project/.claude/skills/j",
        "src/__tests__/k",
    ];
    let project = Project::empty().file(".gitignore", "build/\n");
    found
        .iter()
        .chain(&passed_over)
        .for_each(|folder| project.write(&format!("{folder}/SKILL.md"), skill("x")));
    symlink("../../.agents/skills/b", project.path(".claude/skills/b")).unwrap();
    project.trialrun("init").exits(0);
    assert_eq!(column(&project.result("run", 0)["subjects"], "path"), found);
}

#[test]
fn a_project_that_is_one_skill_works() {
    let project = Project::empty()
        .file("SKILL.md", skill("one"))
        .file("evals/evals.json", EVALS);
    project
        .trialrun("init")
        .exits(0)
        .says("1 case in evals/evals.json");
    assert_eq!(
        project.result("run", 0)["subjects"],
        json!([{ "path": "SKILL.md", "suites": [], "deferred": true }])
    );
}

#[test]
fn odd_names_work() {
    let long = "é".repeat(120);
    let mut folders = vec![
        "a/same",
        "b/same",
        "b/Same",
        "c/with space",
        "c/ padded ",
        "c/it's \"quoted\"",
        "c/*",
        "c/[x]",
        "c/{a,b}",
        "c/back\\slash",
        "c/$(touch ran)",
        "c/{{ 1 }}",
        "c/skills",
        "c/FOLDER",
        "d?/x",
        "-n",
        "x=y",
        "日本語",
        &long,
    ];
    folders.sort();
    for flags in ["", "--agent claude"] {
        let project = Project::empty().file("line\nbreak/SKILL.md", skill("x"));
        for folder in &folders {
            project.write(&format!("{folder}/SKILL.md"), skill("x"));
            project.write(&format!("{folder}/evals/evals.json"), EVALS);
        }
        project
            .trialrun(&format!("init {flags}"))
            .exits(0)
            .says("is left out")
            .never_says("does not load");
        let result = project.result("run --tier deterministic", 0);
        assert_eq!(
            (column(&result["subjects"], "path"), &result["verdict"]),
            (folders.clone(), &json!("unscored"))
        );
        assert!(!project.path("ran").exists());
    }
}

#[test]
fn a_case_file_that_does_not_load_keeps_its_skill_deferred() {
    let project = two_skills()
        .file(
            "skills/pdf/evals/evals.json",
            EVALS.replace("\"id\"", "\"files\": [\"evals/form.pdf\"], \"id\""),
        )
        .file(
            "skills/notes/evals/a-triggers.json",
            r#"[{"query": "Take notes", "should_trigger": true}]"#,
        )
        .file("skills/notes/evals/cases.json", EVALS);
    project
        .trialrun("init --agent claude")
        .exits(0)
        .says("form.pdf")
        .says("1 case in skills/notes/evals/cases.json");
    let result = project.result("check", 0);
    assert_eq!(column(&result["suites"], "id"), ["notes", "notes-triggers"]);
    assert_eq!(column(&result["deferred"], "subject"), ["skills/pdf"]);
}

#[test]
fn cases_are_found_apart_from_the_skill_and_an_empty_list_is_none() {
    let project = two_skills()
        .file("skills/pdf/evals/evals.json", "[]")
        .file("test/evals/notes/evals.json", EVALS);
    project
        .trialrun("init --agent claude")
        .exits(0)
        .says("skills/pdf: no case file")
        .says("1 case in test/evals/notes/evals.json");
    assert_eq!(
        column(&project.result("check", 0)["suites"], "id"),
        ["notes", "pdf"]
    );
}

#[test]
fn cases_in_a_form_that_cannot_be_read_are_not_passed_over_in_silence() {
    let own_form = r#"{"cases": [{"prompt": "Go.", "expect": {"mustLoad": ["a.md"]}}]}"#;
    let project = two_skills().file("test/evals/notes/evals.json", own_form);
    project
        .trialrun("init --agent claude")
        .exits(0)
        .says("test/evals/notes/evals.json is not used: unknown key `prompt`");
    project.trialrun("check notes").exits(0);
}

#[test]
#[ignore = "needs the public data in ../shared/data"]
fn public_data_case_files_of_every_shape_give_a_sound_starter() {
    let data = public_data("skill-evals");
    let project = Project::empty();
    copy(&data, project.root());
    let folders = fs::read_dir(project.root())
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir());
    let skills = folders
        .map(|folder| fs::write(folder.join("SKILL.md"), skill("x")).unwrap())
        .count();
    project
        .trialrun("init --agent claude")
        .exits(0)
        .never_says("no case file");
    let result = project.result("run --tier deterministic", 0);
    let [live, deferred] = ["skipped", "deferred"].map(|key| result[key].as_array().unwrap().len());
    assert!(
        live > deferred && live + deferred == skills,
        "{live} live, {deferred} deferred"
    );
}

#[test]
fn nothing_is_overwritten() {
    let project = two_skills().file("suites/skills.toml", "mine");
    symlink("nowhere", project.path("suites/notes.toml")).unwrap();
    let before = contents(&project);
    project
        .trialrun("init")
        .exits(0)
        .says("wrote suites/skills-2.toml")
        .says("wrote suites/notes-2.toml");
    let after = contents(&project);
    assert!(before.iter().all(|(path, bytes)| after[path] == *bytes));
    project.trialrun("init").exits(0).says("nothing was added");
    assert_eq!(contents(&project), after);
    project.trialrun("run").exits(0);

    Project::empty()
        .file("manifests/evals.toml", "")
        .trialrun("init")
        .exits(10)
        .says("schema");
    let project = Project::empty().file("sample", "mine");
    project.trialrun("init").exits(0).says("sample-2/agent.awk");
    project.trialrun("run").exits(0);
}

#[test]
fn starting_again_keeps_the_contracts_as_edited() {
    let project = two_skills();
    project.trialrun("init").exits(0);
    project.replace("suites/notes.toml", "own-example", "my-case");
    fs::remove_file(project.path("evals.toml")).unwrap();
    project
        .trialrun("init --agent claude")
        .exits(0)
        .says("kept  suites/notes.toml")
        .never_says("wrote suites");
    assert_eq!(
        project.result("check", 0)["suites"][1]["cases"][0]["id"],
        "my-case"
    );
}

#[test]
fn a_starter_that_cannot_be_whole_leaves_nothing() {
    let obstacles = [
        (
            two_skills().file("suites", "a file"),
            "init",
            2,
            "cannot write suites/",
        ),
        (
            two_skills().file("manifests", "a file"),
            "init --manifest manifests/evals.toml",
            2,
            "cannot write manifests/",
        ),
        (
            Project::empty().file(".gitignore", "*.awk"),
            "init",
            64,
            "would not see sample/agent.awk",
        ),
        (
            two_skills(),
            "init --manifest absent/evals.toml",
            64,
            "absent/evals.toml",
        ),
    ];
    for (project, command, exit, cause) in obstacles {
        let before = contents(&project);
        project.trialrun(command).exits(exit).says(cause);
        assert_eq!(contents(&project), before);
    }
}

#[test]
fn the_manifest_goes_where_it_is_asked_for() {
    let project = two_skills();
    project
        .trialrun("init --manifest manifests/evals.toml")
        .exits(0)
        .says("found skills/pdf");
    project.trialrun("run").exits(0);
    project
        .trialrun("init --manifest skills/pdf/own.toml")
        .exits(0)
        .says("--manifest skills/pdf/own.toml check")
        .says("`rm skills/pdf/own.toml && ");
    project
        .trialrun("init --manifest skills/notes/evals.toml")
        .exits(0)
        .says("no longer find");
    project
        .trialrun("--manifest skills/pdf/own.toml run")
        .exits(0)
        .says("SKILL.md");
}
