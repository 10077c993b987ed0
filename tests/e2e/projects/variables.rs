//! The variables that a target's tools need: a runner's `env_file` and `PATH`, and those that trialrun sets.

use crate::{
    blame::{GOOD, LIVE, ends},
    project::Project,
};

const KEY: &str = "made-up-5f2a9c71";

fn with_env_file(script: &str, content: impl AsRef<[u8]>) -> Project {
    Project::shell_with(script, "env_file = '.env'", LIVE, GOOD)
        .file(".gitignore", ".env")
        .file(".env", content)
}

#[test]
fn a_file_gives_the_same_variables_however_it_was_saved() {
    let clean = "# A note\nexport CITY=\"São Paulo\"\n\nPRICE='$5' # each\nEMPTY=\n";
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [
        clean.as_bytes(),
        clean.trim_end().as_bytes(),
        windows.as_bytes(),
        clean.replace('\n', "\r").as_bytes(),
        &utf16,
    ] {
        let project = with_env_file(
            "[ \"$CITY|$PRICE|${EMPTY-unset}\" = 'São Paulo|$5|' ] && echo good",
            content,
        );
        project.trialrun("run").exits(0);
    }
}

#[test]
fn a_file_that_cannot_be_read_is_a_fault_that_quotes_no_value() {
    let project = with_env_file("echo good", format!("A=1\nKEY={KEY} more"));
    project
        .trialrun("run")
        .exits(2)
        .says("the entry after A")
        .never_says(KEY);
    std::fs::remove_file(project.path(".env")).unwrap();
    project
        .trialrun("run")
        .exits(2)
        .says("`env_file` cannot read");
}

#[test]
fn its_credentials_are_secrets_and_its_other_values_are_settings() {
    let content = format!(
        "API_KEY={KEY}\nDB=postgres://app:hunter22@db/main\nBASE=https://api.example.com/v1\n"
    );
    let project = with_env_file(
        "echo $API_KEY $DB $BASE >&2; [ ${#API_KEY} = 16 ] && echo good",
        content,
    );
    let verify = "[[verify]]\nid = 'v'\ncommand = ['sh', '-c', '[ -n \"$BASE\" ] && [ -z \"$API_KEY$DB\" ]']\n[[case]]";
    project.replace("suite.toml", "[[case]]", verify);
    project.trialrun("run").exits(0);
    let evidence = std::fs::read_to_string(project.runs()[0].join("evidence.jsonl")).unwrap();
    assert!(
        evidence.contains("[redacted] [redacted] https://api.example.com/v1"),
        "{evidence}"
    );

    project.replace(".env", "5f2a", "0000");
    project.trialrun("run --reuse").exits(0).says("reused");
    project.replace(".env", "/v1", "/v2");
    project
        .trialrun("run --reuse")
        .exits(0)
        .never_says("reused");
}

#[test]
fn a_declared_secret_may_come_from_the_file_and_the_manifest_and_the_host_outweigh_it() {
    let project = with_env_file(
        "[ \"$A $B $PIN\" = 'manifest host 1234' ] && echo good",
        "A=file\nB=file\nPIN=1234",
    )
    .env("B", "host");
    project.replace(
        "evals.toml",
        "env_file",
        "env = { A = 'manifest' }\npass_env = ['B']\nsecrets = ['PIN']\nenv_file",
    );
    project.trialrun("run").exits(0);
}

#[test]
fn a_crash_for_want_of_a_variable_of_an_ignored_file_names_the_key() {
    let project = Project::shell("set -u; echo $APP_MODE", GOOD)
        .file(".gitignore", ".env")
        .file(".env", "APP_MODE=good");
    ends(&project, 2, "`env_file = \".env\"`");
}

#[test]
fn a_runners_path_may_extend_the_hosts() {
    let host = Project::empty()
        .executable("bin/tool", "#!/bin/sh\ncat ${0%/*}/../share/answer")
        .file("share/answer", "good");
    let runner = format!(
        "env = {{ PATH = '{}:${{PATH}}' }}",
        host.path("bin").display()
    );
    ends(
        &Project::shell_with("tool", &runner, "repetitions = 1", GOOD),
        0,
        "1/1",
    );
}

#[test]
fn tar_unpacks_the_files_of_another_owner() {
    let script =
        "echo good >a; tar cf a.tar --owner=1234 --group=1234 a; rm a; tar xf a.tar && cat a";
    ends(&Project::shell(script, GOOD), 0, "1/1");
}
