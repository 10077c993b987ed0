//! Claude Code's `AskUserQuestion`, which a hook brings to the simulated user.

use serde_json::{Map, Value, json};

use super::common::add_arguments;
use crate::{
    format::Fault,
    runner::{
        adapters::agent::{cli::QuestionTool, relay::RelayedToolCall},
        context::AnswersQuestions,
        support::json::{items, text_or_empty},
    },
    sandbox::Launch,
};

pub struct AskUserQuestion;

const NAME: &str = "AskUserQuestion";
/// The user's own calls have a timeout, so this only has to be out of the way.
const HOOK_SECONDS: u32 = 86_400;

impl QuestionTool for AskUserQuestion {
    fn enable(&self, url: &str, launch: &mut Launch) {
        let hook = json!({"type": "http", "url": url, "timeout": HOOK_SECONDS});
        let settings = json!({"hooks": {"PreToolUse": [{"matcher": NAME, "hooks": [hook]}]}});
        add_arguments(launch, &["--settings", &settings.to_string()]);
        // The CLI offers the tool only if it has somewhere to send prompts. The hook answers before any is sent.
        add_arguments(launch, &["--permission-prompt-tool", "stdio"]);
        // That would bring plan mode too, which only a person's approval can end.
        add_arguments(launch, &["--disallowedTools", "EnterPlanMode,ExitPlanMode"]);
    }

    fn answer(&self, posted: &Value, user: &dyn AnswersQuestions) -> Result<Value, Fault> {
        let mut input = posted["tool_input"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        let mut answers = Map::new();
        for question in items(&posted["tool_input"]["questions"]) {
            let answer = user.answer(&with_options(question))?;
            answers.insert(text_or_empty(&question["question"]).into(), answer.into());
        }
        // These replace any answers that the model put there itself.
        input.insert("answers".into(), answers.into());
        let decision = json!({"hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": input});
        Ok(json!({ "hookSpecificOutput": decision }))
    }

    /// The CLI marks a call that it refused before any hook ran, as one with a malformed input.
    fn is_due_an_answer(&self, relayed: &RelayedToolCall) -> bool {
        let was_run = |output: &Value| !output.to_string().contains("<tool_use_error>");
        relayed.call.name == NAME && relayed.output.as_ref().is_some_and(was_run)
    }
}

fn with_options(question: &Value) -> String {
    let mut text = text_or_empty(&question["question"]).to_owned();
    for option in items(&question["options"]) {
        let label = text_or_empty(&option["label"]);
        text += &format!("\n- {label}: {}", text_or_empty(&option["description"]));
    }
    if question["multiSelect"] == true {
        text += "\nSeveral may be chosen.";
    }
    text
}
