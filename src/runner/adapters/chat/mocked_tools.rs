//! Gives a model the case's mocks as its tools. A command is a tool that takes `args` and `stdin`.

use serde_json::{Map, Value, json};

use crate::{
    format::Callee,
    runner::{
        mocks::MockResponder,
        model_apis::{ChatApi, ModelToolCall},
        support::json::{into_text, items, text_or_empty},
    },
};

/// Adds them to a request's `tools`, but for those that the runner declares itself.
pub fn offer(mocks: &MockResponder, api: &dyn ChatApi, fields: &mut Map<String, Value>) {
    let mut tools = fields.get("tools").map_or(&[][..], items).to_vec();
    for offered in mocks.offered() {
        let name = offered.callee.function_name();
        let mut declared = tools.iter();
        if !declared.any(|tool| tool["name"] == name || tool["function"]["name"] == name) {
            tools.push(api.tool(&name, &offered.description, &offered.input_schema));
        }
    }
    fields.insert("tools".into(), tools.into());
}

/// The result that the model is sent for its call.
pub fn answer(mocks: &MockResponder, call: &ModelToolCall) -> String {
    let mut callees = mocks.callees().into_iter();
    let callee = match callees.find(|callee| callee.function_name() == call.name) {
        Some(callee) => callee.clone(),
        None => Callee {
            name: call.name.clone(),
            server: Some(String::new()),
        },
    };
    let input = call.input();
    let output = match input["args"].as_array() {
        Some(args) if callee.is_command() => {
            let words: Vec<_> = args.iter().cloned().map(into_text).collect();
            mocks.call(callee, json!(words), text_or_empty(&input["stdin"]).into())
        }
        _ => mocks.call(callee, input, String::new()),
    };
    if output.is_error || output.exit != 0 {
        format!("Error: {}", output.text)
    } else {
        output.text
    }
}
