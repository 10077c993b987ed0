//! The simulated user: how a contract declares it, and what it did in a trial.

use serde::{Deserialize, Serialize};

use super::{Case, Place};
use crate::expr::{Expr, Template};

/// The contract's `[user]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UserSettings {
    pub place: Place,
    pub runner: String,
    pub instructions: Template,
    /// The most messages and answers to questions that it may give in one trial.
    pub max_turns: u32,
    /// Builds the target's input from the user's `message`. Without it the message is sent as it is.
    pub from: Option<Expr>,
}

impl UserSettings {
    pub fn instructions_for(&self, case: &Case) -> Result<String, String> {
        self.instructions.render_without_files(&case.scope())
    }
}

/// The simulated user's part in one turn of the target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UserPart {
    /// What it said to begin the turn. It is `None` where the case gave the input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// What the target asked it with a tool during the turn.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<AskedQuestion>,
    /// Whether it ended the conversation with this turn.
    pub done: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AskedQuestion {
    pub question: String,
    /// It is `None` if the user's `max_turns` were spent.
    pub answer: Option<String>,
}
