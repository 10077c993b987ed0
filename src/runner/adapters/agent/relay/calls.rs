//! The relay's record of how one trial's model calls went.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{
    format::{Fault, FaultClass, Usage},
    runner::adapters::agent::model_api::ModelReply,
    sandbox::TargetClock,
};

/// One trial as the relay knows it. The threads that serve its requests share this with its session.
pub struct RelayedTrial {
    pub clock: TargetClock,
    calls: Mutex<RelayedCalls>,
}

impl RelayedTrial {
    pub fn new(clock: TargetClock) -> Self {
        Self {
            clock,
            calls: Mutex::default(),
        }
    }

    pub fn calls(&self) -> MutexGuard<'_, RelayedCalls> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What the model calls of one turn came to.
#[derive(Default)]
pub struct RelayedCalls {
    /// The first failure of the environment. It spoils the trial, whatever the CLI does next.
    pub fault: Option<Fault>,
    /// The last request's own rejection, as for a prompt that is too long. A CLI may mend that and go on.
    pub rejection: Option<Fault>,
    /// Whether the last reply ended at the token limit.
    pub is_truncated: bool,
    pub usage: Option<Usage>,
    pub model: Option<String>,
}

impl RelayedCalls {
    pub(super) fn record_fault(&mut self, fault: Fault) {
        if is_rejection(&fault) {
            self.rejection = Some(fault);
        } else if self.fault.is_none() {
            self.fault = Some(fault);
        }
    }

    /// Adds what `reply` used, and takes its model for the turn's.
    pub(super) fn record_reply(&mut self, reply: &mut ModelReply) {
        self.usage = Usage::total([self.usage, reply.usage.take()]);
        self.is_truncated = reply.is_truncated;
        if let Some(model) = reply.model.take() {
            self.model = Some(model);
        }
    }
}

/// Whether the API objected to the request itself, as opposed to failing or turning the caller away.
pub fn is_rejection(fault: &Fault) -> bool {
    fault.class == FaultClass::Launch
}
