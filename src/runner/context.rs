//! What a session is told about the trial that it serves.

use std::time::Duration;

use crate::{
    format::{Capabilities, Case, Fault, Limits, Suite},
    layer::Layer,
    sandbox::{FileTree, Sandbox, TargetClock},
};

/// The simulated user, as an adapter sees it whose target can ask a question in the middle of a turn.
pub trait AnswersQuestions: Sync {
    /// Call it with the target's clock paused. A fault must become the fault of the turn.
    fn answer(&self, question: &str) -> Result<String, Fault>;
}

/// Which trial is to run, and on which files.
#[derive(Clone, Copy)]
pub struct TrialSetup<'a> {
    pub suite: &'a Suite,
    /// The project's files, under the case's own and the arm's edit.
    pub tree: &'a FileTree,
    pub case: &'a Case,
    /// For a `chat` model, the paths of the case's own files, less those that its first prompt inlines.
    pub case_files: &'a [String],
    pub repetition: u32,
    /// Whether `verify` or an oracle program will want the workspace, even if the adapter does not.
    pub keep_workspace: bool,
    /// All the workspace's files, if it is no copy of the project.
    pub own_workspace: Option<&'a Layer>,
    /// Whether the trial may end once the tested skill has loaded.
    pub ends_at_load: bool,
    pub user: Option<&'a dyn AnswersQuestions>,
}

impl<'a> TrialSetup<'a> {
    /// What the workspace has on top of the sandbox's files.
    pub fn layer(&self) -> &'a Layer {
        self.own_workspace.unwrap_or(&self.tree.layer)
    }
}

/// Where and for how long a session runs.
#[derive(Clone)]
pub struct SessionContext<'a> {
    pub sandbox: &'a Sandbox,
    /// This is `None` for a question to a judge or a proposer, which sees nothing of the project.
    pub trial: Option<TrialSetup<'a>>,
    /// All turns together must end by its deadline.
    pub clock: TargetClock,
}

impl<'a> SessionContext<'a> {
    pub fn for_trial(sandbox: &'a Sandbox, trial: TrialSetup<'a>) -> Self {
        Self {
            sandbox,
            trial: Some(trial),
            clock: TargetClock::start(trial.case.timeout(trial.suite.timeout)),
        }
    }

    pub fn for_question(sandbox: &'a Sandbox, timeout: Duration) -> Self {
        Self {
            sandbox,
            trial: None,
            clock: TargetClock::start(timeout),
        }
    }

    pub fn limits(&self) -> Limits {
        match self.trial {
            Some(trial) => trial.suite.limits,
            None => Limits::default(),
        }
    }

    pub fn capabilities(&self) -> Capabilities {
        match self.trial {
            Some(trial) => trial.suite.capabilities.clone(),
            None => Capabilities::default(),
        }
    }
}
