//! The traits that an adapter implements: a [`Target`] for the whole run, and a [`Session`] for each trial.
//!
//! An adapter's main duty is to tell an answer from a fault:
//!
//! - An `Answer` is evidence about the target, even if it is wrong or a crash. Oracles score it.
//! - A `Fault` says that the target had no fair chance, as with a refused key or a lost connection. Its class decides
//!   who is blamed, and its `retry_after` whether the trial is tried again.
//!
//! An adapter does not time its answers, apply `prices` or redact secrets. Its callers do all of that. It retries only
//! single calls to a model, through `ModelClient`.

use serde_json::Value;

use super::context::SessionContext;
use crate::{
    format::{Answer, Denial, Fault, RunnerIdentity},
    sandbox::Workspace,
};

/// A target as one runner configures it. It is built once, and shared by trials that run in parallel.
///
/// Its constructor should find whatever would make every trial fail, such as a missing program.
pub trait Target: Send + Sync {
    /// Starts a session for one trial, or for one question to a judge. Sessions share no state.
    fn open<'a>(&'a self, context: SessionContext<'a>) -> Result<BoxedSession<'a>, Fault>;

    /// Adds to `identity` what could change an answer and is not in the settings, such as a program's content.
    ///
    /// Stored runs hold the resulting digest, so an adapter must never change what it adds, or in which order.
    fn identify(&self, _identity: &mut RunnerIdentity) {}

    /// Whether the cost of its answers is known without `prices`.
    fn knows_cost(&self) -> bool {
        false
    }

    /// Whether the sandbox refused this to the harness around the target, so that it says nothing of the target.
    fn is_harness_denial(&self, _denial: &Denial) -> bool {
        false
    }

    /// Ends the calls in flight that are made from outside any sandbox. It is called from another thread.
    fn interrupt(&self) {}
}

/// A target's state during one trial, such as its workspace or the messages so far.
pub trait Session<'a> {
    /// Takes one turn. `input` is the step's input, and `prompt` the text that was rendered from it.
    ///
    /// It must return by the context's deadline. After a fault only [`Session::close`] is called, and the fault
    /// should carry the usage of this turn alone.
    fn send(&mut self, prompt: &str, input: &Value) -> Result<Answer, Fault>;

    /// The workspace, if nothing runs in it between turns, so that its files can be inspected after each step.
    fn idle_workspace(&mut self) -> Option<&mut Workspace<'a>> {
        None
    }

    /// The paths of the files that an adapter without a workspace has sent to the target.
    fn sent_files(&self) -> Vec<String> {
        Vec::new()
    }

    /// Ends the trial, and gives up the workspace if it had one.
    fn close(self: Box<Self>) -> Option<Workspace<'a>>;
}

pub type BoxedSession<'a> = Box<dyn Session<'a> + 'a>;
