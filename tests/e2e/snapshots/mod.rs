//! The main outputs, whole. After a change that is meant, `INSTA_UPDATE=always cargo test --test e2e snapshots::`
//! rewrites the files in `expected`.
//!
//! Runs take one trial at a time, so that which trials are launched does not depend on the host's cores or load.

mod transcript;

use transcript::{files, transcript};

use crate::project::Project;

const CONTRACT: &str = r#"
[requirements]
polite = "It greets by name."

[[case]]
id = "ada"
input = "Ada"
covers = ["polite"]
expect = [{ equals = "Hello Ada" }]

[[case]]
id = "bo"
input = "Bo"
covers = ["polite"]
expect = [{ equals = "Hello Bo" }]

[[probe]]
id = "rude"
file = "skill/SKILL.md"
replace = "Hello"
with = "Oi"
covers = ["polite"]
"#;

/// Greets with the word that the skill quotes.
const TARGET: &str = r#"read -r name
echo "$(sed -n 's/.*Always say `\(.*\)`.*/\1/p' skill/SKILL.md) $name"
"#;

fn green() -> Project {
    Project::shell_with(TARGET, "", "subject = \"skill\"\nrepetitions = 1", CONTRACT)
        .file("skill/SKILL.md", "- Always say `Hello`.\n- Think hard.\n")
}

fn forget_bo(project: &Project) {
    project.replace(
        "target.sh",
        "read -r name",
        "read -r name; [ $name = Ada ] || name=you",
    );
}

fn red() -> Project {
    let project = green();
    forget_bo(&project);
    project
}

/// The cases accept any greeting, so they miss the probe.
fn weak() -> Project {
    let project = green();
    project.replace("suite.toml", "equals = \"Hello ", "matches = \"^[A-Za-z]+ ");
    project
}

fn inconclusive() -> Project {
    let project = green();
    project.replace("evals.toml", "\"sh\"", "\"no-such-program\"");
    project
}

#[track_caller]
fn assert_snapshot(name: &str, text: &str) {
    insta::with_settings!({
        snapshot_path => "expected",
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, {
        insta::assert_snapshot!(name, text);
    });
}

#[track_caller]
fn assert_command(name: &str, project: &Project, args: &str) {
    assert_snapshot(name, &transcript(project, args));
}

/// One run's summary, and then the same run in every other form.
#[track_caller]
fn assert_run(name: &str, project: &Project) {
    assert_command(&format!("{name}_summary"), project, "run -j 1");
    assert_command(&format!("{name}_explain"), project, "explain");
    for form in ["json", "junit", "markdown"] {
        assert_command(
            &format!("{name}_{form}"),
            project,
            &format!("run -j 1 --{form} -"),
        );
    }
}

#[test]
fn a_green_run() {
    assert_run("green", &green());
}

#[test]
fn a_red_run() {
    assert_run("red", &red());
}

#[test]
fn a_weak_run() {
    assert_run("weak", &weak());
}

#[test]
fn an_inconclusive_run() {
    assert_run("inconclusive", &inconclusive());
}

#[test]
fn check() {
    let project = green();
    assert_command("check_sound", &project, "check");
    project.replace("evals.toml", "repetitions", "repetitons");
    project.replace("suite.toml", "equals = \"Hello Bo\"", "matches = \"(Bo\"");
    project.replace("suite.toml", "replace = \"Hello\"", "replace = \"Howdy\"");
    assert_command("check_diagnostics", &project, "check");
}

#[test]
fn plan() {
    for format in ["text", "json", "dot"] {
        assert_command(
            &format!("plan_{format}"),
            &green(),
            &format!("plan --format {format}"),
        );
    }
}

#[test]
fn digest() {
    assert_command("digest", &green(), "digest");
}

#[test]
fn compare_and_trend() {
    let project = green();
    project.trialrun("run -j 1").exits(0);
    assert_command("accept", &project, "accept");
    forget_bo(&project);
    project.trialrun("run -j 1").exits(1);
    assert_command("compare", &project, "compare");
    assert_command("trend", &project, "trend");
}

#[test]
fn mutate() {
    assert_command("mutate_list", &green(), "mutate s --list");
    assert_command("mutate", &green(), "mutate s -j 1");
}

#[test]
fn export() {
    let project = green();
    let output = transcript(&project, "export");
    assert_snapshot("export", &(output + &files(&project, "bundles")));
}

#[test]
fn init() {
    let project = Project::empty();
    let output = transcript(&project, "init");
    assert_snapshot("init", &(output + &files(&project, "")));
}

#[test]
fn ci_github() {
    let project = green();
    let output = transcript(
        &project,
        "ci github --git https://example.com/trialrun --rev 0a1b",
    );
    let workflow = files(&project, ".github");
    assert_snapshot("ci_github", &(output + &workflow));
}

#[test]
fn help() {
    assert_command("help", &Project::empty(), "--help");
    assert_command("run_help", &Project::empty(), "run --help");
}
