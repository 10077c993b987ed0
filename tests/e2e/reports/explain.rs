use super::{GREETINGS, green, greeter, inconclusive, red, weak};
use crate::project::Project;

/// Runs the command that `explain` suggests.
fn rerun(project: &Project, explain: &str, exit: i32) -> serde_json::Value {
    let ran = project.trialrun(explain).exits(0);
    let line = ran
        .stdout
        .lines()
        .find_map(|line| line.strip_prefix("rerun"))
        .unwrap();
    project.result(line.trim().strip_prefix("trialrun ").unwrap(), exit)
}

#[test]
fn a_failure_comes_with_its_requirement_oracle_and_evidence() {
    let project = red();
    project.trialrun("run").exits(1);
    let ran = project
        .trialrun("explain")
        .exits(0)
        .says("polite: It greets by name.");
    ran.says("`text` equals \"Hello Ada\" (suite.toml:9)")
        .says("│ Howdy")
        .says("repair");
    assert_eq!(
        rerun(&project, "explain", 1)["suites"][0]["cases"][0]["failed"],
        1
    );
}

#[test]
fn a_miss_shows_the_defect_and_what_it_changed() {
    let project = weak();
    project.trialrun("run").exits(11);
    let ran = project
        .trialrun("explain")
        .exits(0)
        .says("planted in greeting.txt:1");
    ran.says("│ - Hello Ada")
        .says("│ + Oi Ada")
        .says("oracle held")
        .says("add an oracle on `text` to case `ada`");
    assert_eq!(
        rerun(&project, "explain", 11)["suites"][0]["probes"][0]["state"],
        "missed"
    );
}

#[test]
fn a_fault_is_laid_at_the_environments_door() {
    let project = inconclusive();
    project.trialrun("run").exits(2);
    project
        .trialrun("explain")
        .exits(0)
        .says("no-such-program")
        .says("trialrun run --resume");
}

#[test]
fn a_changed_file_is_diffed_against_what_it_was_in_that_run() {
    let project = greeter(
        "printf 'one\\n2\\nthree\\n' > notes.txt; rm old.txt; echo done",
        GREETINGS,
    )
    .file("notes.txt", "one\ntwo\nthree\n")
    .file("old.txt", "bygone\n");
    project.trialrun("run").exits(1);
    project.write("notes.txt", "today\n");
    let ran = project
        .trialrun("explain")
        .says("changed notes.txt")
        .says("│   one\n  │ - two\n  │ + 2\n");
    ran.says("deleted old.txt")
        .says("│ - bygone")
        .never_says("today");
}

#[test]
fn the_rerun_names_the_manifest_the_runner_and_an_awkward_case() {
    let project = greeter(
        "echo Howdy",
        &GREETINGS.replace("\"ada\"", "\"it's $(a) b\""),
    );
    let manifest = project
        .read("evals.toml")
        .replace("runner = \"local\"", "runner = [\"local\", \"other\"]");
    project.write(
        "my evals.toml",
        manifest + "[runner.other]\ncommand = [\"sh\", \"target.sh\"]",
    );
    project.trialrun("run --manifest 'my evals.toml'").exits(1);
    let again = rerun(
        &project,
        "explain --manifest 'my evals.toml' --runner other",
        1,
    );
    assert_eq!(again["suites"].as_array().unwrap().len(), 1);
    assert_eq!(again["suites"][0]["runner"]["name"], "other");
}

#[test]
fn what_passed_can_be_read_by_name() {
    let project = green();
    project.trialrun("explain").exits(64).says("no run yet");
    project.trialrun("run").exits(0);
    project
        .trialrun("explain")
        .exits(0)
        .says("no gap to explain");
    project
        .trialrun("explain --case ada")
        .exits(0)
        .says("│ Hello Ada");
    project
        .trialrun("explain --probe rude")
        .exits(0)
        .says("│ Oi Ada");
    for absent in ["--case bob", "--probe ada", "--suite other"] {
        project.trialrun(&format!("explain {absent}")).exits(64);
    }
}
