//! A step's input as a tool call, and the server's response as an answer.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    format::{Answer, Fault, FaultClass, ToolCall},
    runner::support::{
        faults::{excerpt, launch_fault},
        json::{items, owned_string},
    },
};

/// A step's input. serde's error reaches the user, so `expecting` keeps its wording apart from the type's name.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "struct Call")]
pub struct McpCall {
    pub tool: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
}

pub fn answer_from(call: McpCall, response: &Value) -> Result<Answer, Fault> {
    let result = &response["result"];
    let error = &response["error"];
    if result["resultType"] == "input_required" {
        return Err(launch_fault(
            "the tool asks its user for more input, which a case cannot give",
        ));
    }
    let text = if error.is_object() {
        owned_string(&error["message"]).unwrap_or_default()
    } else {
        result_text(result).ok_or_else(|| {
            let quoted = excerpt(&response.to_string());
            let message = format!("the response is no tool result: {quoted}");
            Fault::new(FaultClass::Parser, message)
        })?
    };
    let output = if error.is_object() { error } else { result };
    let mut answer = Answer {
        structured: structured_content(result).cloned(),
        tools: Some(vec![ToolCall {
            tested: false,
            name: call.tool,
            kind: None,
            input: call.arguments.into(),
            output: output.clone(),
        }]),
        ..Answer::saying(text)
    };
    if error.is_object() || result["isError"] == true {
        // An error's text must not satisfy a negative check, so it fails unless `status` is read.
        answer.exit = Some(1);
    }
    Ok(answer)
}

/// A tool result's text, or its structured content as JSON if it has no text. It is `None` for any other value.
fn result_text(result: &Value) -> Option<String> {
    let texts: Vec<&str> = items(&result["content"])
        .iter()
        .filter_map(|part| part["text"].as_str().or(part["resource"]["text"].as_str()))
        .collect();
    match structured_content(result) {
        Some(content) if texts.is_empty() => Some(content.to_string()),
        None if !result["content"].is_array() => None,
        _ => Some(texts.join("\n")),
    }
}

fn structured_content(result: &Value) -> Option<&Value> {
    let content = result.get("structuredContent");
    content.filter(|content| !content.is_null())
}
