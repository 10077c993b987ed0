//! Which of the files that `.gitignore` matches a workspace has after all.

use std::os::unix::fs::symlink;

use crate::{
    blame::{GOOD, ends},
    pipeline::append,
    project::Project,
};

/// A project whose target lists its ignored files, and passes if they are exactly `expected`.
fn listing(expected: &str) -> Project {
    let script =
        "echo $(find -L . -name .git -prune -o -type f -print | grep -E 'log|dist' | sort)";
    let project =
        Project::shell(script, &GOOD.replace("good", expected)).file(".gitignore", "*.log\ndist\n");
    for path in ["a.log", "b.log", "one/dist/x", "one/dist/y", "two/dist/x"] {
        project.write(path, "text");
    }
    project
}

#[test]
fn a_tracked_file_is_there_unless_it_is_excluded_or_withheld() {
    let project = listing("./a.log ./one/dist/x")
        .file("rows.log.jsonl", "")
        .file("old.log", "");
    project.write(".gitignore", "*.log*\ndist\n");
    project.write("rows.log.jsonl", r#"{"id": "b", "input": "q"}"#);
    project.replace(
        "suite.toml",
        "[[case]]",
        "cases = ['rows.log.jsonl']\nexpect = [{ contains = 'a.log' }]\n[[case]]",
    );
    append(&project, "evals.toml", "[workspace]\nexclude = ['old.log']");
    project.git("init -q");
    project.git("add -f a.log one/dist/x old.log rows.log.jsonl");
    ends(&project, 0, "trials passed");
}

#[test]
fn provision_takes_files_and_globs() {
    let project = listing("./b.log ./one/dist/x ./one/dist/y ./two/dist/x");
    append(
        &project,
        "evals.toml",
        "[workspace]\nprovision = ['b.log', '*/dist']",
    );
    ends(&project, 0, "1/1");
    project.replace("evals.toml", "'*/dist'", "'**/dist/*'");
    ends(&project, 0, "1/1");

    project.replace("evals.toml", "'b.log'", "'c*.log'");
    project
        .trialrun("check")
        .exits(10)
        .says("nothing in the project matches `c*.log`");
}

#[test]
fn a_defect_can_be_planted_in_a_provisioned_file() {
    let probe = "[[probe]]\nid = 'p'\nfile = 'local.cfg'\nreplace = 'good'\nwith = 'bad'";
    let project = Project::shell("cat local.cfg", &format!("{GOOD}{probe}"))
        .file(".gitignore", "local.cfg")
        .file("local.cfg", "good");
    append(
        &project,
        "evals.toml",
        "[workspace]\nprovision = ['local.cfg']",
    );
    ends(&project, 0, "1 of 1 planted");
}

#[test]
fn a_tracked_path_behind_a_link_is_not_followed() {
    let host = Project::empty().file("x", "text");
    let project = Project::shell("[ -f dist/x ] || echo good", GOOD)
        .file(".gitignore", "dist")
        .file("dist/x", "");
    project.git("init -q");
    project.git("add -f dist/x");
    std::fs::remove_dir_all(project.path("dist")).unwrap();
    symlink(host.root(), project.path("dist")).unwrap();
    ends(&project, 0, "1/1");
}

#[test]
fn an_ignored_lock_file_is_there() {
    let project = Project::shell("cat a/Cargo.lock", GOOD)
        .file(".gitignore", "Cargo.lock")
        .file("a/Cargo.lock", "good");
    ends(&project, 0, "1/1");
}
