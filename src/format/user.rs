//! What a simulated user did in a trial.

use serde::{Deserialize, Serialize};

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
