//! A project file that holds a declared secret reaches the target, and is never stored.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use super::{GOOD, LIVE, ends};
use crate::project::Project;

const KEY: &str = "made-up-5f2a9c71";

fn stored_files(project: &Project) -> Vec<PathBuf> {
    let walk = ignore::WalkBuilder::new(project.path(".trialrun"))
        .standard_filters(false)
        .build();
    walk.map(|entry| entry.unwrap().into_path())
        .filter(|path| path.is_file())
        .collect()
}

fn is_stored(project: &Project, text: &str) -> bool {
    stored_files(project)
        .iter()
        .any(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).contains(text))
}

#[test]
fn the_target_reads_the_file_and_the_store_does_not_hold_it() {
    for (runner, value, content) in [
        (
            "secrets = ['KEY']",
            KEY,
            format!("{{\"token\": \"{KEY}\"}}"),
        ),
        ("secrets = ['KEY']", "h7x9q", "KEY=h7x9q".into()),
        (
            "home = { '.login' = 'config' }",
            KEY,
            format!("token = {KEY}"),
        ),
    ] {
        let script = format!(
            "[ $(wc -c <config) = {} ] && [ -z \"$(git status --short)\" ] && echo good",
            content.len()
        );
        let project = Project::shell_with(&script, runner, LIVE, GOOD)
            .file("config", content)
            .env("KEY", value);
        project.git("init -q");
        ends(&project, 0, "1/1");
        assert!(!is_stored(&project, value), "{runner}");
    }
}

#[test]
fn a_copy_from_before_the_secret_was_declared_is_removed_and_edits_still_count() {
    let project = Project::shell_with("tail -1 config", "", LIVE, GOOD)
        .file("config", format!("{KEY}\ngood"))
        .env("KEY", KEY);
    // The second run finds the file's stamp settled.
    ends(&project, 0, "1/1");
    assert!(is_stored(&project, KEY));
    project.replace("evals.toml", "[[suite]]", "secrets = ['KEY']\n[[suite]]");
    project.trialrun("run").exits(0);
    assert!(!is_stored(&project, KEY));

    project.replace("config", "good", "evil");
    project.trialrun("run --reuse").exits(1);
    project.write("config", "good");
    project.trialrun("run").exits(0);
}

#[test]
fn a_private_file_is_stored_as_a_private_one() {
    let project = Project::shell("cat notes", GOOD).file("notes", "good");
    fs::set_permissions(project.path("notes"), fs::Permissions::from_mode(0o600)).unwrap();
    ends(&project, 0, "1/1");
    let copy = stored_files(&project)
        .into_iter()
        .find(|file| file.ends_with("notes"))
        .unwrap();
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_file_in_utf16_is_not_stored_either() {
    let project = Project::shell_with("echo good", "secrets = ['KEY']", LIVE, GOOD).env("KEY", KEY);
    let wide: String = KEY.chars().flat_map(|letter| [letter, '\0']).collect();
    project.write("config", &wide);
    project.trialrun("run").exits(0);
    assert!(!is_stored(&project, &wide));
}
