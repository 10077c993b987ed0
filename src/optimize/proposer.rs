//! Calls the proposer, and keeps its replies.
//!
//! A search has no other state. With the same replies and the same trials it takes the same course, so `--resume` goes
//! through it again and pays only for what is new.

use std::{fs, path::PathBuf, sync::Arc, time::Duration};

use super::{budget::SearchBudget, goal::Goal};
use crate::{
    digest::Digest,
    error::Error,
    format::{Fault, split_thinking},
    runner::HashedSettings,
    stage::{check::PlannedRun, trials::Runners},
    store::{Store, write_whole},
};

/// The least time that a proposer gets. A suite's own timeout may be far too short for rewriting a file.
const LEAST_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Proposer<'a> {
    pub planned: &'a PlannedRun,
    pub goal: &'a Goal,
    /// These know the target's secrets too, so those are kept out of the prompts.
    pub runners: Arc<Runners>,
}

impl Proposer<'_> {
    /// The outer error is that of storing the reply.
    pub fn ask(
        &self,
        prompt: &str,
        budget: &mut SearchBudget,
    ) -> Result<Result<String, Fault>, Error> {
        let path = self.reply_path(prompt)?;
        if self.goal.resume
            && let Ok(reply) = fs::read_to_string(&path)
        {
            return Ok(Ok(reply));
        }
        let reply = self.call(prompt, budget);
        if let Ok(reply) = &reply {
            write_whole(&path, |file| file.write_all(reply.as_bytes()))?;
        }
        Ok(reply)
    }

    /// A proposer's own script is a file of the workspace, so a reply holds only while that is unchanged.
    fn reply_path(&self, prompt: &str) -> Result<PathBuf, Error> {
        let project = &self.planned.checked.project;
        let settings = HashedSettings::new(&project.manifest.runners[&self.goal.proposer]);
        let workspace = self.planned.plan.evaluations[0].digests.workspace;
        let key = Digest::of_json(&(
            &self.goal.proposer,
            settings.request_digest(),
            workspace,
            prompt,
        ));
        Ok(Store::at(&project.root).proposals()?.join(key.hex()))
    }

    /// The proposer starts in an empty workspace, and so knows only what the prompt tells it.
    fn call(&self, prompt: &str, budget: &mut SearchBudget) -> Result<String, Fault> {
        let name = &self.goal.proposer;
        let timeout = self.planned.plan.evaluations[0]
            .suite
            .timeout
            .max(LEAST_TIMEOUT);
        let is_live = self.planned.checked.project.manifest.runners[name].is_live();
        let secrets = &self.runners.secrets;
        let reply = self.runners.call(name, |runner, sandbox| {
            let reply = runner.ask(sandbox, &secrets.redact(prompt), &[], timeout);
            let usage = match &reply {
                Ok(reply) => reply.usage,
                Err(fault) => fault.usage.as_deref().copied(),
            };
            match usage.and_then(|usage| usage.cost) {
                Some(cost) => budget.charge_proposal(cost),
                None if is_live && reply.is_ok() => budget.note_unpriced_proposal(),
                None => {}
            }
            reply
        });
        secrets
            .scrub(reply)
            .map(|reply| split_thinking(&reply.text).1.to_owned())
    }
}
