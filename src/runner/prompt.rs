//! What the target is sent.

use serde_json::Value;

use crate::{
    expr::{Scope, prompt_for},
    format::{Case, Contract, Observation, StepInput},
    sandbox::FileTree,
    variables::trial_scope,
};

pub struct Turn {
    pub prompt: String,
    pub input: Value,
    pub inlined: Vec<String>,
}

pub fn turn_count(case: &Case) -> usize {
    case.steps.len().max(1)
}

/// The turn that follows those in `so_far`.
pub fn next_turn(
    contract: &Contract,
    case: &Case,
    so_far: &Observation,
    tree: &FileTree,
) -> Result<Turn, String> {
    let history = || trial_scope(&case.input, &Value::Null, so_far);
    let input = match case.steps.get(so_far.turns.len()).map(|step| &step.says) {
        None => case.input.value(),
        Some(StepInput::Input(input)) => input.clone(),
        Some(StepInput::From(expression)) => expression.eval(&history())?,
        Some(StepInput::Prompt(template)) => {
            let (prompt, inlined) = tree.render(template, &history())?;
            return Ok(Turn {
                input: prompt.as_str().into(),
                prompt,
                inlined,
            });
        }
    };
    let (prompt, inlined) = match &contract.prompt {
        Some(template) => tree.render(template, &Scope::default().with("input", &input))?,
        None => (prompt_for(&input), Vec::new()),
    };
    Ok(Turn {
        prompt,
        input,
        inlined,
    })
}
