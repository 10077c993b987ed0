//! Where the workflow of a plain `trialrun ci` gets trialrun: from where the running one was installed.

use std::{
    fs::{self, File},
    process::Command,
    time::{Duration, SystemTime},
};

use crate::{
    pipeline::greeter,
    project::{BINARY, Project, Ran},
};

/// Runs `ci` with a binary that lies where `cargo install` would have put it, beside its record of this source.
fn ci_installed_from(source: &str) -> Ran {
    let root = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let binary = root.path().join("bin/trialrun");
    fs::create_dir(root.path().join("bin")).unwrap();
    fs::hard_link(BINARY, &binary).unwrap();
    let version = env!("CARGO_PKG_VERSION");
    let record = format!("[v1]\n\"trialrun {version} ({source})\" = [\"trialrun\"]\n");
    fs::write(root.path().join(".crates.toml"), record).unwrap();
    let project = greeter("", "");
    let mut ci = Command::new(binary);
    ci.args(["ci", "--out", "-"]).current_dir(project.root());
    Ran::from(ci.output().unwrap())
}

#[track_caller]
fn builds(ran: Ran, url: &str, commit: &str) {
    ran.exits(0)
        .says(&format!("TRIALRUN_GIT: \"{url}\""))
        .says(&format!("TRIALRUN_REV: \"{commit}\""))
        .never_says("vars.");
}

#[test]
fn an_install_from_git_is_repeated_at_its_commit() {
    let url = "https://example.com/t.git";
    for query in ["", "?branch=main"] {
        builds(
            ci_installed_from(&format!("git+{url}{query}#0a1b")),
            url,
            "0a1b",
        );
    }
}

#[test]
fn no_workflow_is_written_that_a_job_could_not_install_from() {
    let project = greeter("", "");
    project.trialrun("ci").exits(64).says("--git URL");
    assert!(!project.path(".github").exists());
    for source in [
        "registry+https://example.com/index",
        "git+file:///home/ada/trialrun#0a1b",
        "git+ssh://git@example.com/t.git#0a1b",
        "git+https://ada:made-up-token@example.com/t.git#0a1b",
        "path+file:///no/such/folder",
    ] {
        ci_installed_from(source)
            .exits(64)
            .says("--git URL")
            .never_says("made-up-token");
    }
}

#[test]
fn an_install_from_a_clone_is_repeated_only_at_a_pushed_commit_that_was_built() {
    if crate::skip::without("git") {
        return;
    }
    let clone = Project::empty().file("main.rs", "");
    let edit_at = |time| {
        let file = File::open(clone.path("main.rs")).unwrap();
        file.set_modified(time).unwrap();
    };
    edit_at(SystemTime::UNIX_EPOCH);
    for command in [
        "init -q",
        "add .",
        "commit -qm first",
        "remote add origin git@github.com:ada/trialrun.git",
    ] {
        clone.git(command);
    }
    let ci = || ci_installed_from(&format!("path+file://{}", clone.root().display()));
    ci().exits(64).says("not pushed");

    clone.git("update-ref refs/remotes/origin/main HEAD");
    let commit = clone.git("rev-parse HEAD");
    builds(ci(), "https://github.com/ada/trialrun.git", &commit);

    // A pull after the build leaves a clean clone with newer files.
    edit_at(SystemTime::now() + Duration::from_secs(60));
    ci().exits(64).says("has changed");
    clone.write("main.rs", "edited");
    edit_at(SystemTime::UNIX_EPOCH);
    ci().exits(64).says("has changed");
}
