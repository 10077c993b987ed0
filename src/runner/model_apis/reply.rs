//! One reply of a model, in the terms that all APIs share.

use serde_json::{Value, json};

use crate::format::{Answer, Fault, FaultClass, Usage};

#[derive(Clone, Default)]
pub struct ModelReply {
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<ModelToolCall>,
    /// This is `None` until the API has said how the reply ended.
    pub ending: Option<ReplyEnding>,
    /// An error that the API sent inside a response with a 2xx status.
    pub error: Option<Value>,
    pub usage: Option<Usage>,
    pub model: Option<String>,
    /// Why a streamed reply stops, where the API says so before its last event.
    pub(super) stop_reason: Option<String>,
}

#[derive(Clone, PartialEq)]
pub enum ReplyEnding {
    Finished,
    /// The model wrote a whole refusal in the place of an answer.
    Declined,
    /// The vendor stopped the reply on the model's behalf.
    Refused,
    /// A content filter or a moderator stopped the prompt or the reply.
    Filtered,
    TokenLimit,
    /// The server gave up for this reason, and may do better next time.
    Interrupted(String),
    /// It stopped short for any other reason, one that is not known here included.
    Unfinished(String),
}

impl ReplyEnding {
    /// Whether it is a safety stop. That is an answer to measure, and is never tried again.
    pub fn is_block(&self) -> bool {
        matches!(self, Self::Refused | Self::Filtered)
    }
}

#[derive(Clone, Default)]
pub struct ModelToolCall {
    /// This is empty where the API gives none.
    pub id: String,
    pub name: String,
    /// A table, or the text that the model wrote for one.
    pub arguments: Value,
}

impl ModelToolCall {
    /// The arguments as a table. Text that is not JSON, as for a custom tool, stays as it is.
    pub fn input(&self) -> Value {
        match &self.arguments {
            Value::Null => json!({}),
            Value::String(text) if text.trim().is_empty() => json!({}),
            Value::String(text) => {
                crate::expr::read_json(text).unwrap_or_else(|_| text.as_str().into())
            }
            table => table.clone(),
        }
    }
}

impl ModelReply {
    pub fn is_blocked(&self) -> bool {
        self.ending.as_ref().is_some_and(ReplyEnding::is_block)
    }

    /// The answer with this reply's text, status and reasoning, or the fault of a reply that did not finish.
    pub fn answer(&self) -> Result<Answer, Fault> {
        let status = match &self.ending {
            Some(ReplyEnding::Finished) => None,
            Some(ReplyEnding::Declined | ReplyEnding::Refused) => Some("refused".into()),
            Some(ReplyEnding::Filtered) => Some("filtered".into()),
            Some(ReplyEnding::TokenLimit) => {
                let message = "the model's reply was cut off at its limit on tokens, or at the end of its context window";
                return Err(Fault::new(FaultClass::Resource, message));
            }
            Some(ReplyEnding::Unfinished(reason)) => {
                let message = format!("the model's reply did not finish: it ended with `{reason}`");
                return Err(Fault::new(FaultClass::Parser, message));
            }
            Some(ReplyEnding::Interrupted(reason)) => {
                let message = format!("the server broke off the model's reply with `{reason}`");
                return Err(Fault::new(FaultClass::Transport, message).passing_trouble());
            }
            None => {
                return Err(
                    Fault::new(FaultClass::Transport, "the model's reply was cut off")
                        .passing_trouble(),
                );
            }
        };
        Ok(Answer {
            // What a block left must not satisfy a negative check, so it fails unless `status` is read.
            exit: Some(self.is_blocked().into()),
            reported_status: status,
            reasoning: self.reasoning.clone(),
            model: self.model.clone(),
            ..Answer::saying(&self.text)
        })
    }
}
