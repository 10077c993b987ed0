//! A CLI refuses no write that the suite allows.

use crate::{
    model::{Move, Vendor},
    setup::{done_and, for_each_cli, project, scripted},
};

/// Files that a CLI would ask its user about, since other programs run what they say.
const GUARDED: [&str; 9] = [
    ".npmrc",
    ".mcp.json",
    ".pre-commit-config.yaml",
    ".cargo/config.toml",
    ".claude/skills/draft/SKILL.md",
    ".devcontainer/devcontainer.json",
    ".github/workflows/test.yml",
    ".husky/pre-push",
    ".vscode/tasks.json",
];

fn files_of_settings_can_be_written(vendor: Vendor) {
    let server = scripted(vendor, || GUARDED.map(Move::Write).into());
    let contract = done_and(&format!(
        r#"{{ that = "files.map(path, path)", contains = {GUARDED:?} }}"#
    ));
    project(vendor, &server, "", "", &contract).suite(0);
}

fn the_sandbox_still_refuses_a_write_outside_the_list(vendor: Vendor) {
    let server = scripted(vendor, || vec![Move::Write(".npmrc"), Move::Write("out/a")]);
    let contract = done_and(r#"{ that = "files.map(path, path)", equals = ["out/a"] }"#);
    project(
        vendor,
        &server,
        "",
        "capabilities = { write = [\"out\"] }",
        &contract,
    )
    .file("out/keep", "")
    .suite(0);
}

for_each_cli!(
    files_of_settings_can_be_written,
    the_sandbox_still_refuses_a_write_outside_the_list
);
