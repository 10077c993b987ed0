//! Who plays the simulated user, and how.

use serde::{Deserialize, Serialize};

use super::Case;
use crate::{
    expr::{Expr, Template},
    format::Place,
};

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
