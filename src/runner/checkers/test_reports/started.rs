//! What the audit saw a `verify` program start.

use std::{collections::BTreeSet, path::Path};

use super::recognise::{commands_in_script, runner_arguments, runner_of};
use crate::{
    command_line::{script_of, words_of},
    format::TestRunner,
    globs::normalize_path,
    layer::FileChange,
    sandbox::Workspace,
};

/// Paths in the workspace are relative here, so that two workspaces can be compared.
#[derive(Clone, Default)]
pub struct StartedPrograms {
    /// The words of all their commands.
    pub words: BTreeSet<String>,
    /// Each test runner, with the arguments that it was given. A wrapper such as `npx` adds no second entry.
    pub test_runs: BTreeSet<(TestRunner, Vec<String>)>,
}

impl StartedPrograms {
    pub fn in_workspace(workspace: &Workspace, command: &[String]) -> Self {
        let mut commands = workspace
            .commands()
            .unwrap_or_else(|| commands_in_script(command));
        commands.push(command.to_vec());
        let folder = workspace.path().to_string_lossy();
        let mut started = Self::default();
        for mut command in commands {
            for argument in &mut command {
                *argument = argument.replace(&*folder, ".");
            }
            started.words.extend(words_of(&command));
            if let Some(runner) = started_runner(workspace, &command) {
                started
                    .test_runs
                    .insert((runner, runner_arguments(&command).to_vec()));
            }
        }
        started
    }

    pub fn runners(&self) -> BTreeSet<TestRunner> {
        self.test_runs.iter().map(|(runner, _)| *runner).collect()
    }

    /// How often it was started, at the least.
    pub fn runs_of(&self, runner: TestRunner) -> usize {
        self.test_runs
            .iter()
            .filter(|(started, _)| *started == runner)
            .count()
    }
}

/// The runner that a command is, or that its script calls.
pub fn started_runner(workspace: &Workspace, command: &[String]) -> Option<TestRunner> {
    runner_of(command).or_else(|| {
        let script = script_of(command)?;
        if script.ends_with(".py") {
            has_text(workspace, script, "unittest.main(").then_some(TestRunner::Unittest)
        } else {
            is_node_test(workspace, script).then_some(TestRunner::Node)
        }
    })
}

/// Whether the file is written for Node's test runner.
pub fn is_node_test(workspace: &Workspace, path: &str) -> bool {
    (path.ends_with("js") || path.ends_with("ts")) && has_text(workspace, path, "node:test")
}

/// Whether the workspace's file at a path, as a program wrote that, has this text in it.
fn has_text(workspace: &Workspace, path: &str, text: &str) -> bool {
    let relative = Path::new(path)
        .strip_prefix(workspace.path())
        .unwrap_or(Path::new(path));
    match workspace.read(&normalize_path(&relative.to_string_lossy())) {
        Ok(Some(FileChange::Write { bytes, .. })) => String::from_utf8_lossy(&bytes).contains(text),
        _ => false,
    }
}
