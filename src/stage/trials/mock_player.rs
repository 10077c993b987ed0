//! The contract's judge, as it makes up the answers of a mocked server.

use std::sync::{Mutex, PoisonError};

use super::{ask::ask_within_budget, trial::Trial};
use crate::{
    format::{Fault, FaultClass, Mock, RunnerIdentity, Usage},
    runner::PlaysServers,
};

pub struct MockPlayer<'a> {
    trial: &'a Trial<'a>,
    pub judge: &'a RunnerIdentity,
    spent: Mutex<Option<Usage>>,
}

impl<'a> MockPlayer<'a> {
    /// There is one only if the case has a mock to play.
    pub fn of(trial: &'a Trial<'a>) -> Option<Self> {
        let judge = trial.state.evaluation.judge.as_ref()?;
        trial.case.mocks.iter().any(Mock::is_played).then(|| Self {
            trial,
            judge,
            spent: Mutex::default(),
        })
    }

    pub fn spent(self) -> Option<Usage> {
        self.spent
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl PlaysServers for MockPlayer<'_> {
    fn reply(&self, prompt: &str) -> Result<String, Fault> {
        let runners = self.trial.context.runners;
        let prompt = runners.secrets.redact(prompt);
        let mut spent = self.spent.lock().unwrap_or_else(PoisonError::into_inner);
        let ask = || ask_within_budget(self.trial, &self.judge.name, &prompt, &mut spent);
        match runners.while_idle(&self.trial.runner().name, ask) {
            Ok(reply) => Ok(reply.text),
            Err(fault) if fault.class == FaultClass::Budget => Err(fault),
            // It is a new fault, so that neither `fail_on` nor the target's retries take it for the target's.
            Err(fault) => Err(Fault::new(
                FaultClass::Judge,
                format!(
                    "runner `{}` could not play a mocked server: {fault}",
                    self.judge.name
                ),
            )),
        }
    }
}
