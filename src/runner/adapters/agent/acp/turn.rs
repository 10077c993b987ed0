//! Collects what an agent reports during one turn.

use serde_json::{Map, Value};

use crate::runner::support::json::text_or_empty;

#[derive(Default)]
pub struct AcpTurn {
    /// What it said after its last tool call. As with the other agents, what came before is not the answer.
    pub text: String,
    pub reasoning: String,
    /// Its tool calls in ACP's form, each with the latest value of every field.
    pub calls: Vec<Value>,
    /// What the whole session has cost so far, in US dollars.
    pub session_cost: Option<f64>,
}

impl AcpTurn {
    pub fn has_call(&self, id: &Value) -> bool {
        self.calls.iter().any(|call| call["toolCallId"] == *id)
    }

    pub fn observe(&mut self, update: &Value) {
        let text = text_or_empty(&update["content"]["text"]);
        match text_or_empty(&update["sessionUpdate"]) {
            "agent_message_chunk" => self.text += text,
            "agent_thought_chunk" => self.reasoning += text,
            "tool_call" | "tool_call_update" => self.observe_call(update),
            "usage_update" if update["cost"]["currency"] == "USD" => {
                self.session_cost = update["cost"]["amount"].as_f64();
            }
            _ => {}
        }
    }

    fn observe_call(&mut self, update: &Value) {
        let id = &update["toolCallId"];
        let known = self.calls.iter().position(|call| call["toolCallId"] == *id);
        let position = known.unwrap_or_else(|| {
            self.text.clear();
            self.calls.push(Map::new().into());
            self.calls.len() - 1
        });
        let call = &mut self.calls[position];
        // Most agents give no name, and the first title is the nearest to one.
        if call["name"].is_null() {
            call["name"] = update["title"].clone();
        }
        for (field, value) in update.as_object().into_iter().flatten() {
            if !value.is_null() {
                call[field] = value.clone();
            }
        }
    }
}
