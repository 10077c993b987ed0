//! Checks what a contract promises of every answer: `output = "json"` and `artifacts`.

use std::slice;

use globset::GlobSet;

use crate::{
    format::{Answer, Fault, FaultClass, FileState, Observation},
    globs::path_glob_set,
    oracle::{quote::quote_text, view::TrialView},
};

/// One entry of a contract's `artifacts`: a path, or a glob that some written file must match.
pub struct PromisedArtifact<'a> {
    path: &'a str,
    /// `None` if the path is not a valid glob, in which case it matches only itself.
    glob: Option<GlobSet>,
}

impl<'a> PromisedArtifact<'a> {
    pub fn new(path: &'a String) -> Self {
        Self {
            path,
            glob: path_glob_set(slice::from_ref(path)).ok(),
        }
    }

    /// A link or a special file has no content, so it does not count.
    fn was_written(&self, observation: &Observation) -> bool {
        observation.files.iter().any(|(path, state)| {
            !matches!(state, FileState::Link(_) | FileState::Special) && self.matches(path)
        })
    }

    fn matches(&self, path: &str) -> bool {
        path == self.path || self.glob.as_ref().is_some_and(|glob| glob.is_match(path))
    }
}

/// The fault for the first promise that the trial breaks. `last` is its last answer.
pub fn broken_promise(
    view: &TrialView,
    last: &Answer,
    artifacts: &[PromisedArtifact],
) -> Option<Fault> {
    if view.contract.json_output
        && let Err(why) = view.scope.get("json")
    {
        let message = format!("{why}: {}", quote_text(last.text()));
        return Some(Fault::new(FaultClass::Parser, message));
    }
    let missing = artifacts
        .iter()
        .find(|artifact| !artifact.was_written(view.observation))?;
    let message = format!("the target did not write the file {}", missing.path);
    Some(Fault::new(FaultClass::MissingArtifact, message))
}
