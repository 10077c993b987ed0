//! One trial's turns with a target, and what is done around them for every adapter: timing, pricing, and collecting
//! the effects on the workspace.

use serde_json::Value;

use super::{
    context::SessionContext,
    support::faults::{launch_fault, with_usage},
    target::{BoxedSession, Target},
};
use crate::{
    format::{Answer, Denial, Fault, Observation, Obstacle, Usage, WorkspaceChanges},
    manifest::Prices,
    policy::Policy,
    sandbox::Workspace,
};

/// One trial's turns. The suite's timeout covers them all.
pub struct Conversation<'a> {
    target: &'a dyn Target,
    prices: Option<Prices>,
    context: SessionContext<'a>,
    /// A fault closes the session, and leaves `None` here.
    session: Option<BoxedSession<'a>>,
    /// The total usage of the turns that were answered.
    spent: Option<Usage>,
}

impl<'a> Conversation<'a> {
    pub(super) fn start(
        target: &'a dyn Target,
        prices: Option<Prices>,
        context: SessionContext<'a>,
    ) -> Result<Self, Fault> {
        Ok(Self {
            target,
            prices,
            session: Some(target.open(context.clone())?),
            context,
            spent: None,
        })
    }

    /// Takes one turn. `input` is what `http`, `mcp` and argument templates use; the others send `prompt`.
    ///
    /// A crash is an `Answer`: the scorer decides whether it is a fault. A fault ends the conversation,
    /// and carries all that the trial spent and was refused.
    pub fn send(&mut self, prompt: &str, input: &Value) -> Result<Answer, Fault> {
        let session = self.session.as_mut().ok_or_else(already_ended)?;
        let started = self.context.clock.elapsed();
        let mut answer = match session.send(prompt, input) {
            Ok(answer) => answer,
            Err(fault) => return Err(self.end_with(fault)),
        };
        answer.usage = answer.usage.map(|usage| priced(usage, self.prices));
        if self.prices.is_some() {
            mark_partial_cost(&mut answer);
        }
        answer.duration_ms = self
            .context
            .clock
            .elapsed()
            .saturating_sub(started)
            .as_millis() as u64;
        self.spent = Usage::total([self.spent, answer.usage]);
        Ok(answer)
    }

    /// What the turns so far have done to the files, where that can be seen without stopping a service.
    pub fn changes(&mut self) -> Result<Option<WorkspaceChanges>, Fault> {
        let session = self.session.as_mut();
        let Some(workspace) = session.and_then(|session| session.idle_workspace()) else {
            return Ok(None);
        };
        let effects = self.context.clock.paused(|| workspace.effects());
        let effects = effects.map_err(|fault| with_usage(fault, self.spent))?;
        Ok(Some(WorkspaceChanges {
            files: effects.files,
            deleted: effects.deleted,
        }))
    }

    /// Does work between two turns that is not the target's, with its clock stopped. A fault ends the conversation.
    pub fn between_turns<T>(
        &mut self,
        work: impl FnOnce() -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let outcome = self.context.clock.paused(work);
        outcome.map_err(|fault| self.end_with(fault))
    }

    /// Ends the trial, and records in `observation` how long it took, and which files were changed, refused and opened.
    pub fn finish(mut self, observation: &mut Observation) -> Result<Option<Workspace<'a>>, Fault> {
        observation.duration_ms = self.context.clock.elapsed().as_millis() as u64;
        let ms = self.context.clock.suspended_ms();
        if ms > 0 {
            observation.obstacles.push(Obstacle::Suspension { ms });
        }
        let session = self.session.take().ok_or_else(already_ended)?;
        let sent_files = session.sent_files();
        let Some(mut workspace) = session.close() else {
            observation.opened = Some(sent_files);
            return self.untouched_workspace();
        };
        let effects = workspace
            .effects()
            .map_err(|fault| with_usage(fault, self.spent))?;
        observation.files = effects.files;
        observation.deleted = effects.deleted;
        observation.denied = effects.denied;
        observation.opened = effects.opened;
        self.drop_harness_denials(&mut observation.denied);
        for turn in &observation.turns {
            if turn.crashed() || turn.only_complained() {
                let found = workspace
                    .obstacles(turn)
                    .map_err(|fault| with_usage(fault, self.spent))?;
                observation.obstacles.extend(found);
            }
        }
        observation.obstacles.sort();
        observation.obstacles.dedup();
        Ok(Some(workspace))
    }

    /// Closes the session, and adds to `fault` what the whole trial was refused and spent.
    fn end_with(&mut self, mut fault: Fault) -> Fault {
        if let Some(session) = self.session.take()
            && let Some(mut workspace) = session.close()
            && let Ok(effects) = workspace.effects()
        {
            fault.denied.extend(effects.denied);
            self.drop_harness_denials(&mut fault.denied);
            fault.denied.sort();
            fault.denied.dedup();
        }
        let last_turn = fault.usage.take().map(|usage| priced(*usage, self.prices));
        with_usage(fault, Usage::total([self.spent, last_turn]))
    }

    fn drop_harness_denials(&self, denied: &mut Vec<Denial>) {
        denied.retain(|denial| !self.target.is_harness_denial(denial));
    }

    /// Makes a fresh workspace if the contract's programs need one and the adapter made none.
    fn untouched_workspace(&self) -> Result<Option<Workspace<'a>>, Fault> {
        let Some(trial) = self.context.trial.filter(|trial| trial.keep_workspace) else {
            return Ok(None);
        };
        // Nothing runs in it: each program gets a copy, under its own policy.
        match self
            .context
            .sandbox
            .workspace(trial.layer(), &Policy::default())
        {
            Ok(workspace) => Ok(Some(workspace)),
            Err(fault) => Err(with_usage(fault, self.spent)),
        }
    }
}

/// Sets the cost from the declared prices, if tokens were counted. Declared prices win over a reported cost, because a
/// CLI that is pointed at another provider guesses its own.
fn priced(mut usage: Usage, prices: Option<Prices>) -> Usage {
    if let Some(prices) = prices
        && has_tokens(&usage)
    {
        usage.cost = Some(prices.cost_of(&usage));
    }
    usage
}

/// A cost that was priced from only the input, or only the output, is too low.
fn mark_partial_cost(answer: &mut Answer) {
    let is_priced = answer.usage.as_ref().is_some_and(has_tokens);
    let mut counts = ["usage.input_tokens", "usage.output_tokens"].into_iter();
    if is_priced && let Some(lacking) = counts.find(|path| answer.unmeasured.contains_key(*path)) {
        let cause = format!("`prices` need `{lacking}`, and the runner reported none");
        answer.unmeasured.insert("usage.cost".into(), cause);
    }
}

fn has_tokens(usage: &Usage) -> bool {
    usage.input_tokens > 0 || usage.output_tokens > 0
}

fn already_ended() -> Fault {
    launch_fault("the trial has already ended in a fault")
}
