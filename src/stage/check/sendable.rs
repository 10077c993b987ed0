//! Finds what a case has for a runner without a workspace, and that runner cannot be sent.

use crate::{
    expr::Scope,
    format::{Adapter, Case, Contract, Observation, StepInput},
    layer::FileChange,
    manifest::{Diagnostic, LoadedContract, RunnerSettings, Severity},
    runner::{prompt::next_turn, unsendable_file, unsendable_input},
    sandbox::FileTree,
};

pub fn diagnostics<'a>(
    runner: &'a RunnerSettings,
    loaded: &'a LoadedContract,
    tree: &'a FileTree,
) -> impl Iterator<Item = Diagnostic> + 'a {
    let is_remote = matches!(runner.adapter, Adapter::Chat | Adapter::Http | Adapter::Mcp)
        && runner.command.is_empty();
    let cases = if is_remote {
        &loaded.contract.cases[..]
    } else {
        &[]
    };
    cases.iter().filter_map(move |case| {
        let tree = tree.with_layer(&loaded.layer(&case.files));
        messages(runner, &loaded.contract, case)
            .or_else(|| system_prompt(runner, &loaded.contract, case, &tree))
            .or_else(|| files(runner, loaded, case, &tree))
    })
}

fn messages(runner: &RunnerSettings, contract: &Contract, case: &Case) -> Option<Diagnostic> {
    if runner.adapter != Adapter::Chat || contract.prompt.is_some() {
        return None;
    }
    let mut inputs = vec![case.input.value()];
    for step in &case.steps {
        if let StepInput::Input(input) = &step.says {
            inputs.push(input.clone());
        }
    }
    let why = inputs
        .iter()
        .find_map(|input| unsendable_input(input, runner.api))?;
    let message = format!("the messages of case `{}` cannot be sent: {why}", case.id);
    Some(Diagnostic::new(
        &case.place,
        message,
        "mend them, or turn the input into text with `prompt`",
    ))
}

fn system_prompt(
    runner: &RunnerSettings,
    contract: &Contract,
    case: &Case,
    tree: &FileTree,
) -> Option<Diagnostic> {
    let template = runner.system.as_ref()?;
    let input = next_turn(contract, case, &Observation::default(), tree)
        .ok()?
        .input;
    let why = tree
        .render(template, &Scope::default().with("input", &input))
        .err()?;
    let message = format!(
        "the system prompt of runner `{}` cannot be rendered: {why}",
        runner.name
    );
    Some(Diagnostic::new(
        &runner.place,
        message,
        "mend the template, or give each case what it reads",
    ))
}

/// A file may be there for a prompt to inline, or for a `verify` program.
fn files(
    runner: &RunnerSettings,
    loaded: &LoadedContract,
    case: &Case,
    tree: &FileTree,
) -> Option<Diagnostic> {
    let contract = &loaded.contract;
    if case.files.is_empty() || contract.verify_for(case).next().is_some() {
        return None;
    }
    let name = &runner.name;
    if runner.adapter != Adapter::Chat {
        let first = next_turn(contract, case, &Observation::default(), tree).ok()?;
        let message = format!(
            "the `files` of case `{}` never reach runner `{name}`, which has no workspace",
            case.id
        );
        let warning = Diagnostic::new(
            &case.place,
            message,
            "inline them with read() in the `prompt`",
        );
        return first.inlined.is_empty().then_some(Diagnostic {
            severity: Severity::Warning,
            ..warning
        });
    }
    let layer = loaded.layer(&case.files);
    let (path, _) = layer.0.iter().find(
        |(_, file)| matches!(file, FileChange::Write { bytes, .. } if unsendable_file(bytes)),
    )?;
    let message = format!(
        "runner `{name}` cannot be sent `{path}`, a file of case `{}`",
        case.id
    );
    let help = "a model takes text, PDF, PNG, JPEG, GIF and WebP; for other files, use an agent";
    Some(Diagnostic::new(&case.place, message, help))
}
