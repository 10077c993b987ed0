//! What led to the answer of a calibration example, so that a judge sees of it all that it sees of a trial.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Answer, MockCall, ToolCall, UserPart};

/// One turn of a calibration example. The last one's answer is the example's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExampleTurn {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<ToolCall>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mock_calls: Vec<MockCall>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub answer: String,
    /// A structured result that came beside the text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<Box<UserPart>>,
}

impl ExampleTurn {
    pub fn of(turn: &Answer) -> Self {
        Self {
            input: turn.input.clone(),
            tools: turn.tools.clone(),
            mock_calls: turn.mock_calls.clone(),
            answer: turn.stdout.clone(),
            json: turn.structured.clone(),
            user: turn.user.clone(),
        }
    }

    pub fn to_answer(&self) -> Answer {
        Answer {
            input: self.input.clone(),
            tools: self.tools.clone(),
            mock_calls: self.mock_calls.clone(),
            structured: self.json.clone(),
            user: self.user.clone(),
            ..Answer::saying(&self.answer)
        }
    }
}
