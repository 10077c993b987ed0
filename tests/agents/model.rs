//! A scripted model that speaks each vendor's streaming API.

use serde_json::{Value, json};

use crate::server::Reply;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Vendor {
    Claude,
    Codex,
    Gemini,
}

pub enum Move {
    Say(String),
    Shell(String),
    Write(&'static str),
    Skill(&'static str),
    /// Any tool, with its input. For Codex the name may be `namespace.name`, and an input of text makes a custom call.
    Call(&'static str, Value),
}

/// A tool with its input, or else the text to say.
type Said = Result<(&'static str, Value), String>;

impl Vendor {
    pub fn runner(self) -> &'static str {
        match self {
            Self::Claude => "adapter = \"claude\"\nmodel = \"claude-sonnet-4-5\"",
            Self::Codex => "adapter = \"codex\"\nmodel = \"gpt-5\"",
            Self::Gemini => "adapter = \"gemini\"\nmodel = \"gemini-2.5-pro\"",
        }
    }

    /// The key's variable and header.
    pub fn key(self) -> (&'static str, &'static str) {
        match self {
            Self::Claude => ("ANTHROPIC_API_KEY", "x-api-key"),
            Self::Codex => ("CODEX_API_KEY", "authorization"),
            Self::Gemini => ("GEMINI_API_KEY", "x-goog-api-key"),
        }
    }

    /// How many tool results a request holds, which tells the script how far it has come.
    pub fn results(self, body: &str) -> usize {
        let marker = match self {
            Self::Claude => "\"type\":\"tool_result\"",
            Self::Codex => "_call_output\",",
            Self::Gemini => "\"functionResponse\":",
        };
        body.matches(marker).count()
    }

    pub fn reply(self, number: usize, next: Move) -> Reply {
        Reply::events(&self.events(number, next))
    }

    /// Every reply takes 100 tokens in, 40 of them cached, and gives 10 out.
    pub fn events(self, number: usize, next: Move) -> Vec<Value> {
        let id = format!("call_{number}");
        let said = self.tool(next);
        match self {
            Self::Claude => claude_events(&id, said),
            Self::Codex => codex_events(&id, said),
            Self::Gemini => gemini_events(said),
        }
    }

    /// A reply that says `text`, and then stops for this reason in the vendor's own words.
    pub fn stopped(self, number: usize, text: &str, reason: &str) -> Reply {
        let mut events = self.events(number, Move::Say(text.into()));
        match self {
            Self::Claude => events[4]["delta"]["stop_reason"] = reason.into(),
            Self::Codex => {
                events[2]["type"] = "response.incomplete".into();
                events[2]["response"]["incomplete_details"] = json!({ "reason": reason });
            }
            Self::Gemini => events[1]["candidates"][0]["finishReason"] = reason.into(),
        }
        Reply::events(&events)
    }

    fn tool(self, next: Move) -> Said {
        Ok(match (self, next) {
            (_, Move::Say(text)) => return Err(text),
            (_, Move::Call(name, input)) => (name, input),
            (Self::Claude, Move::Shell(line)) => ("Bash", json!({ "command": line })),
            (Self::Claude, Move::Write(path)) => {
                ("Write", json!({"file_path": path, "content": "noted\n"}))
            }
            (Self::Claude, Move::Skill(name)) => ("Skill", json!({ "skill": name })),
            (Self::Codex, Move::Shell(line)) => ("exec_command", json!({ "cmd": line })),
            (Self::Codex, Move::Write(path)) => {
                let patch = format!("*** Begin Patch\n*** Add File: {path}\n+noted\n*** End Patch");
                return self.tool(Move::Shell(format!("apply_patch <<'END'\n{patch}\nEND")));
            }
            (Self::Codex, Move::Skill(name)) => {
                return self.tool(Move::Shell(format!("cat ~/.agents/skills/{name}/SKILL.md")));
            }
            (Self::Gemini, Move::Shell(line)) => ("run_shell_command", json!({ "command": line })),
            (Self::Gemini, Move::Write(path)) => (
                "write_file",
                json!({"file_path": path, "content": "noted\n"}),
            ),
            (Self::Gemini, Move::Skill(name)) => ("activate_skill", json!({ "name": name })),
        })
    }
}

fn claude_events(id: &str, said: Said) -> Vec<Value> {
    let (block, delta, reason) = match said {
        Ok((name, input)) => (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        Err(text) => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
    };
    let usage = json!({"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 1});
    let message = json!({"id": id, "type": "message", "role": "assistant", "model": "served", "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 10}}),
        json!({"type": "message_stop"}),
    ]
}

fn codex_events(id: &str, said: Said) -> Vec<Value> {
    let item = match said {
        Ok((name, Value::String(input))) => {
            json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": input})
        }
        Ok((name, input)) => {
            let mut item = json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()});
            if let Some((namespace, name)) = name.split_once('.') {
                item["namespace"] = namespace.into();
                item["name"] = name.into();
            }
            item
        }
        Err(text) => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
    };
    let cached = json!({"cached_tokens": 40});
    let usage = json!({"input_tokens": 100, "input_tokens_details": cached, "output_tokens": 10, "total_tokens": 110});
    vec![
        json!({"type": "response.created", "response": {"id": id, "model": "served"}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}

fn gemini_events(said: Said) -> Vec<Value> {
    let parts = match said {
        Ok((name, args)) => {
            json!([{"text": "One moment."}, {"functionCall": {"name": name, "args": args}}])
        }
        Err(text) => json!([{ "text": text }]),
    };
    let usage = json!({
        "promptTokenCount": 100, "cachedContentTokenCount": 40, "candidatesTokenCount": 6, "totalTokenCount": 110,
    });
    let end =
        json!({"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": "STOP"});
    vec![
        json!({"candidates": [{"content": {"role": "model", "parts": parts}}], "modelVersion": "served"}),
        json!({"candidates": [end], "modelVersion": "served", "usageMetadata": usage}),
    ]
}
