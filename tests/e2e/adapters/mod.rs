//! Each adapter against stand-ins on loopback. The real CLIs are in `tests/agents`.

mod acp;
mod admit;
mod agent;
mod anthropic;
mod chat;
mod command;
mod costs;
mod endings;
mod http;
mod joint_verdicts;
mod judges;
mod mcp;
mod mcp_http;
mod messages;
mod model;
mod records;
mod retries;
pub mod server;
mod skills;
mod sockets;
// Built as a program of its own by `with_stand_in`. It is named here so that the linters see it.
#[expect(dead_code)]
mod stand_in;
mod thinking;
mod tls;
mod unmeasured;
mod user;
mod verify;

use std::{fs, path::PathBuf, process::Command, sync::LazyLock};

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::project::{Project, repository};

/// The keys that a suite with a `url`, a `model` or secrets must have.
const LIVE: &str = "repetitions = 1\nthresholds = { pass_rate = \">= 1\" }";
const ONCE: &str = "repetitions = 1";
/// The tiers differ in how a trial reaches loopback.
const TIERS: [&str; 2] = ["auto", "landlock"];
const KEY: &str = "real-key-8c1f2d7e5b";

/// What a server answers, the fault that this is, and how many attempts it gets.
type Failure = (fn() -> server::Reply, &'static str, usize);

/// A contract of one case `a`.
fn case(input: &str, expect: &str) -> String {
    format!("[[case]]\nid = \"a\"\ninput = {input}\nexpect = [{expect}]\n")
}

fn says_yes() -> String {
    case("\"ask\"", "{ equals = \"yes\" }")
}

/// Runs a project that must end in this fault and no other, and returns the suite's result.
#[track_caller]
fn faults(project: &Project, class: &str) -> Value {
    let suite = project.suite(2);
    let classes: Vec<_> = suite["faults"].as_object().unwrap().keys().collect();
    assert_eq!(classes, [class], "{suite:#}");
    assert_eq!(suite["cases"][0]["failed"], 0, "{suite:#}");
    suite
}

/// All that the runs of a project stored.
fn stored(project: &Project) -> String {
    let files = project.runs().into_iter().flat_map(|run| {
        ignore::WalkBuilder::new(run)
            .standard_filters(false)
            .build()
    });
    files
        .filter_map(|file| fs::read_to_string(file.unwrap().path()).ok())
        .collect()
}

/// Puts the program of `stand_in.rs` in the project as `./stand-in`.
fn with_stand_in(project: Project) -> Project {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        let name = format!(
            "stand-in-{}",
            hex::encode(&Sha256::digest(include_str!("stand_in.rs"))[..6])
        );
        let built = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
        if !built.exists() {
            let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
            let mut rustc = Command::new("rustc");
            rustc.args([
                "--edition=2024",
                "-Cstrip=symbols",
                "tests/e2e/adapters/stand_in.rs",
                "--out-dir",
            ]);
            assert!(
                rustc
                    .arg(folder.path())
                    .current_dir(repository())
                    .status()
                    .unwrap()
                    .success()
            );
            fs::rename(folder.path().join("stand_in"), &built).unwrap();
        }
        built
    });
    fs::copy(&*BUILT, project.path("stand-in")).unwrap();
    project
}
