//! The relay's record of one trial's model calls.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use serde_json::Value;

use super::questions::QuestionChannel;
use crate::{
    format::{Fault, FaultClass, Usage},
    runner::{
        model_apis::{ModelCall, ModelReply, ModelRequest, ModelToolCall, ReplyEnding, ToolResult},
        support::json::texts_in,
    },
    sandbox::TargetClock,
};

/// What a session wants to know of the requests themselves.
pub trait RequestWatch: Send + Sync {
    /// Whether to keep this text of a request.
    fn is_marked(&self, text: &str) -> bool;

    /// Whether the turn has shown all that it was to show, so that the model need not be asked again.
    fn has_seen_enough(&self, calls: &RelayedCalls) -> bool;
}

/// One trial as the relay knows it. The threads that serve its requests share this with its session.
pub struct RelayedTrial {
    pub clock: TargetClock,
    pub questions: QuestionChannel,
    watch: Option<Arc<dyn RequestWatch>>,
    calls: Mutex<RelayedCalls>,
}

impl RelayedTrial {
    pub fn new(clock: TargetClock, watch: Option<Arc<dyn RequestWatch>>) -> Self {
        Self {
            clock,
            questions: QuestionChannel::default(),
            watch,
            calls: Mutex::default(),
        }
    }

    /// Records what a request brings, and returns whether it should be sent on.
    pub fn admit(&self, body: &Value, results: Vec<ToolResult>) -> bool {
        let mut calls = self.calls();
        calls.record_results(results);
        if let Some(watch) = &self.watch {
            let marked = texts_in(body)
                .into_iter()
                .filter(|text| watch.is_marked(text));
            calls.marked_texts.extend(marked.map(String::from));
            calls.was_cut_short = watch.has_seen_enough(&calls);
        }
        !calls.was_cut_short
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
    pub usage: Option<Usage>,
    /// Whether a reply came without its tokens, so that `usage` is too low.
    lacks_usage: bool,
    pub tool_calls: Vec<RelayedToolCall>,
    pub offered_tools: BTreeSet<String>,
    /// The texts of the requests that the watch asked for.
    pub marked_texts: BTreeSet<String>,
    /// Whether the watch ended the turn.
    pub was_cut_short: bool,
    /// How many times the CLI brought questions for the simulated user.
    pub posted_questions: usize,
    replies: Vec<RelayedReply>,
}

pub struct RelayedToolCall {
    pub call: ModelToolCall,
    /// What the CLI sent back, if it did.
    pub output: Option<Value>,
    pub is_error: bool,
}

pub struct RelayedReply {
    pub reply: ModelReply,
    /// The pieces that ended at the token limit, and that this reply goes on from.
    pub earlier_text: String,
    /// Whether the CLI asked for it for its own ends, as for a title.
    is_side_call: bool,
}

impl RelayedCalls {
    /// What the calls do not tell, each with its cause.
    pub fn unmeasured(&self) -> BTreeMap<String, String> {
        let mut unmeasured = BTreeMap::new();
        if self.lacks_usage {
            unmeasured.insert("usage".into(), "a model's reply came without it".into());
        }
        unmeasured
    }

    /// The safety stop that ended the turn, if one did. A CLI would try again, or turn to another model.
    pub fn block(&self) -> Option<&RelayedReply> {
        self.agent_replies()
            .find(|relayed| relayed.reply.is_blocked())
    }

    /// The reply that the CLI's final text came from. A sub-agent's may have come later.
    pub fn final_reply(&self, final_text: &str) -> Option<&RelayedReply> {
        let wanted = final_text.trim();
        let mut latest_first = self.agent_replies().rev();
        latest_first
            .find(|relayed| !wanted.is_empty() && relayed.reply.text.trim_end().ends_with(wanted))
            .or_else(|| self.agent_replies().next_back())
    }

    /// Whether the model last asked for a tool, and the CLI's final text is at most what it said on the way there.
    pub fn ended_on_tool_call(&self, final_text: &str) -> bool {
        let Some(RelayedReply { reply, .. }) = self.agent_replies().next_back() else {
            return false;
        };
        let final_text = final_text.trim();
        let preamble = reply.text.trim();
        let is_preamble = !preamble.is_empty() && final_text.ends_with(preamble);
        !reply.calls.is_empty() && (final_text.is_empty() || is_preamble)
    }

    /// If no request offers tools, as with a judge that has none, all are the agent's.
    fn agent_replies(&self) -> impl DoubleEndedIterator<Item = &RelayedReply> {
        let replies = self.replies.iter();
        replies.filter(|relayed| !relayed.is_side_call || self.offered_tools.is_empty())
    }

    fn record_results(&mut self, results: Vec<ToolResult>) {
        for ToolResult {
            call: name,
            output,
            is_error,
        } in results
        {
            let mut waiting = self
                .tool_calls
                .iter_mut()
                .filter(|relayed| relayed.output.is_none());
            if let Some(relayed) = waiting.find(|RelayedToolCall { call, .. }| {
                call.id == name || (call.id.is_empty() && call.name == name)
            }) {
                relayed.output = Some(output);
                relayed.is_error = is_error;
            }
        }
    }

    pub(super) fn record_call(&mut self, request: ModelRequest, call: &ModelCall) {
        self.usage = Usage::total([self.usage, call.usage]);
        let is_side_call = request.tools.is_empty();
        self.offered_tools.extend(request.tools);
        let reply = match call.outcome.clone() {
            Ok(reply) => reply,
            Err(fault) if is_rejection(&fault) => {
                self.rejection = Some(fault);
                return;
            }
            Err(fault) => {
                self.fault.get_or_insert(fault);
                return;
            }
        };
        // The API took this request, so the CLI has mended whatever was rejected before.
        self.rejection = None;
        self.lacks_usage |= call.usage.is_none();
        for call in reply.calls.iter().cloned() {
            self.tool_calls.push(RelayedToolCall {
                call,
                output: None,
                is_error: false,
            });
        }
        let earlier_text = self.text_continued_by(&request.last_answer);
        self.replies.push(RelayedReply {
            reply,
            earlier_text,
            is_side_call,
        });
    }

    fn text_continued_by(&self, last_answer: &str) -> String {
        let piece = self.replies.iter().rfind(|RelayedReply { reply, .. }| {
            reply.ending == Some(ReplyEnding::TokenLimit)
                && reply.calls.is_empty()
                && reply.text.trim() == last_answer.trim()
        });
        piece
            .map(|piece| format!("{}{}", piece.earlier_text, piece.reply.text))
            .unwrap_or_default()
    }
}

/// Whether the API objected to the request itself, as opposed to failing or turning the caller away.
pub fn is_rejection(fault: &Fault) -> bool {
    matches!(fault.class, FaultClass::Launch | FaultClass::Resource)
}
