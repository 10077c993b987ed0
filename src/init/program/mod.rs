//! For a project with no skill and a program: a suite that runs its tests, and one for its answers that is deferred.
//!
//! `init` reads the project and runs nothing in it, so it cannot know what a right answer is.

mod detected;
mod languages;
mod python;

use std::{collections::BTreeSet, path::Path};

use self::detected::{DetectedProgram, ProjectView};
use super::{
    agent_runner::LIVE_THRESHOLDS,
    pending_files::PendingFiles,
    summary::{FoundProgram, InitSummary},
    text::{commented_out, toml_string},
};

const TESTS_CONTRACT: &str = include_str!("../files/tests.toml");
const TEST_SCRIPT_CONTRACT: &str = include_str!("../files/test_script.toml");
const APP_CONTRACT: &str = include_str!("../files/app.toml");

/// Adds the contracts, and returns the manifest's tables. `None` if the project is of no known kind.
pub fn add(
    files: &BTreeSet<String>,
    owner: &str,
    pending: &mut PendingFiles,
    summary: &mut InitSummary,
) -> Option<String> {
    let root = pending.root();
    let program = languages::detect(&ProjectView { root, files })?;
    let mut tables = String::new();
    if !program.tests.is_empty() {
        let text = if program.tests_are_scripts {
            TEST_SCRIPT_CONTRACT
        } else {
            TESTS_CONTRACT
        };
        let contract = pending.add_contract("suites/tests", text.into());
        for (index, command) in program.tests.iter().enumerate() {
            let id = match index {
                0 => "tests".into(),
                _ => format!("tests-{}", index + 1),
            };
            tables += &tests_tables(&program, &id, command, &contract);
        }
    }
    let contract = pending.add_contract("suites/app", APP_CONTRACT.into());
    tables += &app_tables(&program, root, &contract, owner);
    let commands: Vec<_> = program.tests.iter().map(|words| words.join(" ")).collect();
    summary.program = Some(FoundProgram {
        language: program.language,
        test_command: (!commands.is_empty()).then(|| commands.join("; ")),
        contract,
    });
    Some(tables)
}

fn tests_tables(program: &DetectedProgram, id: &str, command: &[String], contract: &str) -> String {
    let command = if program.tests_are_scripts {
        toml_list(&saying_success(command))
    } else {
        toml_list(command)
    };
    let setup = setup_line(program);
    format!(
        "
# The project's own tests, in a confined copy of it.
[runner.{id}]
command = {command}

[[suite]]
id = \"{id}\"
contract = \"{contract}\"
runner = \"{id}\"
repetitions = 1
{setup}"
    )
}

/// A contract that took silence for success would accept an answer that did no work.
fn saying_success(script: &[String]) -> Vec<String> {
    let line = format!("{} && echo The test script succeeded.", script.join(" "));
    vec!["sh".into(), "-c".into(), line]
}

fn app_tables(program: &DetectedProgram, root: &Path, contract: &str, owner: &str) -> String {
    let command = match &program.run {
        Some(command) => toml_list(command),
        None => "[\"PROGRAM\"]    # no entry point was found".into(),
    };
    let env_file = if root.join(".env").is_file() {
        "env_file = \".env\"\n"
    } else {
        ""
    };
    let setup = setup_line(program);
    let suite = commented_out(&format!(
        "[runner.app]
command = {command}
{env_file}# egress = [\"api.example.com:443\"]    # the hosts that it calls

[[suite]]
id = \"app\"
contract = \"{contract}\"
runner = \"app\"
{setup}{LIVE_THRESHOLDS}"
    ));
    let owner = toml_string(owner);
    format!(
        "
# To measure the program's answers, write cases in {contract}, delete the deferral and uncomment the rest.
[[deferred]]
id = \"app\"
owner = {owner}
missing_evidence = \"No case says what the program must answer.\"
exit_condition = \"{contract} has cases that catch a planted defect.\"
{suite}"
    )
}

fn setup_line(program: &DetectedProgram) -> String {
    match &program.setup {
        Some(command) => format!("setup = {}\n", toml_list(command)),
        None => String::new(),
    }
}

fn toml_list(words: &[String]) -> String {
    toml::Value::from(words.to_vec()).to_string()
}
