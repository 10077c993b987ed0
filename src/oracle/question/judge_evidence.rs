//! The evidence that a judge is shown, as blocks of text.

use serde_json::Value;

use crate::{expr::prompt_for, format::Rubric, oracle::view::TrialView};

#[derive(PartialEq)]
pub struct EvidenceBlock {
    pub tag: &'static str,
    pub text: String,
    /// The target produced it, so a quote from it says something about the target.
    pub is_from_target: bool,
}

impl EvidenceBlock {
    fn input(input: &Value) -> Self {
        Self {
            tag: "input",
            text: prompt_for(input),
            is_from_target: false,
        }
    }

    pub fn answer(answer: &Value) -> Self {
        Self::output("answer", prompt_for(answer))
    }

    fn simulated_user(said: &Value) -> Self {
        Self {
            tag: "simulated-user",
            ..Self::input(said)
        }
    }

    fn output(tag: &'static str, text: String) -> Self {
        Self {
            tag,
            text,
            is_from_target: true,
        }
    }
}

/// The input, earlier turns, tool calls, changed files and `answer`, in that order. For faithfulness, all that a
/// prompt told the target counts as input.
pub fn evidence_blocks(view: &TrialView, rubric: &Rubric, answer: &Value) -> Vec<EvidenceBlock> {
    let mut blocks = Vec::new();
    let has_user = view
        .observation
        .turns
        .iter()
        .any(|turn| turn.user.is_some());
    let is_first_turn = has_user && view.case.steps.is_empty();
    if !view.case.input.is_null() && !is_first_turn {
        blocks.push(EvidenceBlock::input(&view.case.input.value()));
    }
    if matches!(rubric, Rubric::Faithfulness) {
        for prompt in &view.observation.prompts {
            blocks.push(EvidenceBlock::input(&Value::from(prompt.as_str())));
        }
    }
    if !view.case.steps.is_empty() || has_user {
        add_conversation(&mut blocks, list_variable(view, "steps"));
    }
    for call in list_variable(view, "tools") {
        let name = prompt_for(&call["name"]);
        let input = prompt_for(&call["input"]);
        let output = prompt_for(&call["output"]);
        let text = format!("{name} {input}\nreturned: {output}");
        blocks.push(EvidenceBlock::output("tool-call", text));
    }
    if let Ok(Value::Object(files)) = view.scope.get("files") {
        for (path, content) in files {
            let text = format!("{path}\n{}", prompt_for(content));
            blocks.push(EvidenceBlock::output("file", text));
        }
    }
    for path in list_variable(view, "deleted") {
        blocks.push(EvidenceBlock::output("deleted-file", prompt_for(path)));
    }
    blocks.push(EvidenceBlock::answer(answer));
    blocks
}

/// Adds each step's input, and each answer but the last, which is the one to grade.
fn add_conversation(blocks: &mut Vec<EvidenceBlock>, steps: &[Value]) {
    for (index, step) in steps.iter().enumerate() {
        match step.get("input") {
            Some(input) if step["speaker"] == "user" => {
                blocks.push(EvidenceBlock::simulated_user(input))
            }
            Some(input) => blocks.push(EvidenceBlock::input(input)),
            None => {}
        }
        for asked in step["questions"].as_array().into_iter().flatten() {
            blocks.push(EvidenceBlock::output(
                "question-to-user",
                prompt_for(&asked["question"]),
            ));
            if !asked["answer"].is_null() {
                blocks.push(EvidenceBlock::simulated_user(&asked["answer"]));
            }
        }
        if index + 1 < steps.len() {
            let text = prompt_for(&step["text"]);
            blocks.push(EvidenceBlock::output("earlier-answer", text));
        }
    }
}

/// The items of a variable, or none if it has no value.
fn list_variable<'v>(view: &'v TrialView, name: &str) -> &'v [Value] {
    match view.scope.get(name) {
        Ok(Value::Array(items)) => items,
        _ => &[],
    }
}
