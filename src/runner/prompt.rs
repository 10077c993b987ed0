//! Works out what each turn of a case sends to the target.

use serde_json::Value;

use super::support::faults::{launch_fault, with_usage};
use crate::{
    expr::{Reads, Scope, prompt_for},
    format::{Case, Contract, Fault, Observation, StepInput},
    sandbox::FileTree,
    variables::trial_scope,
};

/// What one turn sends. An adapter takes the prompt or the input, whichever suits its target.
pub struct Turn {
    pub prompt: String,
    pub input: Value,
    /// The paths of the files that a template read into the prompt.
    pub inlined: Vec<String>,
}

/// How many turns `case` takes. A case without steps takes one.
pub fn turn_count(case: &Case) -> usize {
    case.steps.len().max(1)
}

/// How many turns the case itself gives. With a simulated user, a case that has nothing to send gives none.
pub fn fixed_turn_count(contract: &Contract, case: &Case) -> usize {
    let has_input = !case.input.is_null() || contract.prompt.is_some();
    if contract.user_for(case).is_some() && !has_input {
        case.steps.len()
    } else {
        turn_count(case)
    }
}

/// The turn that sends a simulated user's `message`. Like a step's own prompt, it takes the place of the contract's,
/// unless `from` makes an input of it.
pub fn user_turn(
    contract: &Contract,
    case: &Case,
    so_far: &Observation,
    tree: &FileTree,
    message: &str,
) -> Result<Turn, String> {
    let input = Value::from(message);
    match contract.user.as_ref().and_then(|user| user.from.as_ref()) {
        Some(expression) => {
            let history = trial_scope(&case.input, &Value::Null, so_far).with("message", &input);
            turn_for_input(contract, expression.eval(&history)?, tree)
        }
        None => Ok(Turn {
            prompt: message.into(),
            input,
            inlined: Vec::new(),
        }),
    }
}

/// The turn that follows those in `so_far`.
pub fn next_turn(
    contract: &Contract,
    case: &Case,
    so_far: &Observation,
    tree: &FileTree,
) -> Result<Turn, String> {
    let Some(step) = case.steps.get(so_far.turns.len()) else {
        return turn_for_input(contract, case.input.value(), tree);
    };
    match &step.says {
        StepInput::Input(input) => turn_for_input(contract, input.clone(), tree),
        StepInput::From(expression) => {
            let history = trial_scope(&case.input, &Value::Null, so_far);
            turn_for_input(contract, expression.eval(&history)?, tree)
        }
        // A step's own prompt takes the place of the contract's.
        StepInput::Prompt(template) => {
            let history = trial_scope(&case.input, &Value::Null, so_far);
            let (prompt, inlined) = tree.render(template, &history)?;
            Ok(Turn {
                input: prompt.as_str().into(),
                prompt,
                inlined,
            })
        }
    }
}

/// Fails if the next turn is built from something that the runner did not measure, which is not the target's doing.
pub fn require_measured(case: &Case, so_far: &Observation) -> Result<(), Fault> {
    let reads = match case.steps.get(so_far.turns.len()).map(|step| &step.says) {
        Some(StepInput::From(expression)) => Reads::of(expression),
        Some(StepInput::Prompt(template)) => Reads::of_template(template),
        Some(StepInput::Input(_)) | None => return Ok(()),
    };
    match reads.unmeasured_in(&trial_scope(&case.input, &Value::Null, so_far)) {
        Some(why) => Err(with_usage(launch_fault(why), so_far.usage())),
        None => Ok(()),
    }
}

/// Renders the contract's prompt over `input`, or the default prompt if it has none.
fn turn_for_input(contract: &Contract, input: Value, tree: &FileTree) -> Result<Turn, String> {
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
