//! A runner that is ready for use: its adapter, its identity and its retry state.

use std::{path::Path, time::Duration};

use serde_json::Value;

use super::{
    adapters,
    adapters::message_with_images,
    context::{SessionContext, TrialSetup},
    conversation::Conversation,
    identity,
    support::{
        environment::RunnerEnvironment, faults::with_usage, process_output::describe_exit,
        retry::Retrier,
    },
    target::Target,
};
use crate::{
    expr::prompt_for,
    format::{Answer, Fault, FaultClass, Reply, RunnerIdentity},
    manifest::{Prices, RunnerSettings},
    sandbox::Sandbox,
};

/// One `[runner.NAME]`, ready for use. It is shared between threads.
pub struct Runner {
    target: Box<dyn Target>,
    identity: RunnerIdentity,
    secrets: Vec<String>,
    prices: Option<Prices>,
    retrier: Retrier,
}

/// Whether a runner is only ever launched in a trial, or is also asked questions as a judge or a proposer.
#[derive(Clone, Copy, PartialEq)]
pub enum RunnerRole {
    Target,
    Respondent,
}

impl Runner {
    /// Builds the runner. `Err` is a fault that every launch would meet, such as an unset secret or a missing program.
    pub fn prepare(
        settings: &RunnerSettings,
        root: &Path,
        sandbox: &Sandbox,
        role: RunnerRole,
    ) -> Result<Self, Fault> {
        let mut environment = RunnerEnvironment::gather(settings)?;
        // An agent CLI is asked for its version as a judge is asked a question.
        if role == RunnerRole::Respondent || settings.adapter.is_agent() {
            environment.read_own_files(&settings.command, root)?;
        }
        // The target comes before the identity, because it may find that a variable is a secret.
        let target = adapters::build(settings, root, &mut environment, sandbox)?;
        let mut identity = identity::from_settings(settings, &environment);
        target.identify(&mut identity);
        Ok(Self {
            target,
            identity,
            secrets: environment.secrets,
            prices: settings.prices,
            retrier: Retrier::new(settings.retries),
        })
    }

    pub fn identity(&self) -> &RunnerIdentity {
        &self.identity
    }

    /// The values to redact, those in `home` files included.
    pub fn secrets(&self) -> Vec<String> {
        self.secrets.clone()
    }

    /// Whether its answers are known to carry a cost, reported or priced.
    pub fn is_priced(&self) -> bool {
        self.prices.is_some() || self.target.knows_cost()
    }

    /// Begins one trial.
    pub fn open<'a>(
        &'a self,
        sandbox: &'a Sandbox,
        trial: TrialSetup<'a>,
    ) -> Result<Conversation<'a>, Fault> {
        let context = SessionContext::for_trial(sandbox, trial);
        Conversation::start(self.target.as_ref(), self.prices, context)
    }

    /// Asks a judge or a proposer one self-contained question, with nothing of the project in view.
    /// Only a `chat` runner takes `images`.
    pub fn ask(
        &self,
        sandbox: &Sandbox,
        prompt: &str,
        images: &[Vec<u8>],
        timeout: Duration,
    ) -> Result<Reply, Fault> {
        let input = if images.is_empty() {
            Value::from(prompt)
        } else {
            message_with_images(prompt, images)
        };
        let context = SessionContext::for_question(sandbox, timeout);
        let answer = Conversation::start(self.target.as_ref(), self.prices, context)?
            .send(&prompt_for(&input), &input)
            .map_err(blame_judge)?;
        if let Some(fault) = answer.status_fault {
            return Err(*fault);
        }
        if let Some(failure) = describe_failure(&answer) {
            let message = format!("runner `{}` {failure}", self.identity.name);
            let fault = Fault::new(FaultClass::Judge, message);
            return Err(with_usage(fault, answer.usage));
        }
        Ok(Reply {
            text: answer.stdout,
            usage: answer.usage,
        })
    }

    /// Calls `attempt` until it needs no retry or `retries` are spent. It backs off, honours `Retry-After`,
    /// and holds back this runner's other callers after a rate limit.
    pub fn retrying<T>(&self, attempt: impl FnMut() -> Result<T, Fault>) -> Result<T, Fault> {
        self.retrier.retrying(None, attempt)
    }

    /// Ends every wait and call in flight.
    pub fn interrupt(&self) {
        self.retrier.interrupt();
        self.target.interrupt();
    }
}

/// Reclassifies the faults that `fail_on` could make the target's failure, since the target has no part in a question.
fn blame_judge(mut fault: Fault) -> Fault {
    if fault.class.can_be_the_targets() {
        fault.class = FaultClass::Judge;
    }
    fault
}

/// Says why `answer` cannot serve as the reply to a question, if it cannot.
fn describe_failure(answer: &Answer) -> Option<String> {
    if let Some(head) = &answer.http
        && head.status >= 300
    {
        return Some(format!("answered with HTTP {}", head.status));
    }
    answer.crashed().then(|| describe_exit(answer))
}
