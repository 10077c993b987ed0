//! The real agent CLIs and the official MCP SDK, against servers on loopback. `.ci/agents` installs them
//! and runs these tests.

mod clis;
mod mcp;
mod model;
#[path = "../e2e/project.rs"]
mod project;
#[path = "../e2e/adapters/server.rs"]
#[expect(dead_code)]
mod server;

use std::{env, path::PathBuf};

use project::{Project, repository};

/// Where `.ci/agents` installs.
fn modules() -> PathBuf {
    let folder = repository().join("target/tools/node_modules");
    folder
        .canonicalize()
        .unwrap_or_else(|_| panic!("{} is missing: run .ci/agents", folder.display()))
}

fn with_tools(project: Project) -> Project {
    // Only confinement keeps these programs from every network but loopback.
    let tier = project.result("doctor", 0)["auto"].take();
    assert!(
        tier == "namespaces" || tier == "landlock",
        "this host confines nothing: {tier}"
    );
    project.env(
        "PATH",
        format!("{}/.bin:{}", modules().display(), env::var("PATH").unwrap()),
    )
}
