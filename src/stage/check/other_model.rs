//! `--model`: gives the selected runners another model, or a copy for each of several. Their `prices` were those of
//! their own model, so they go.

use super::{CheckedProject, select::SelectedSuite, supplied::needs_cost};
use crate::{
    digest::Digest,
    error::Error,
    format::{Adapter, Contract, MODEL_MARK, Request},
    manifest::{Diagnostic, RunnerSettings, Severity},
    oracle::contract_reads,
};

const HELP: &str = "to price that model, give it a runner of its own";

/// The most characters of a model that a runner's name has.
const NAME_LENGTH: usize = 64;

/// Gives the selection with the request's models.
pub fn with_models(
    checked: &mut CheckedProject,
    selection: Vec<SelectedSuite>,
    request: &Request,
) -> Result<Vec<SelectedSuite>, Error> {
    let models = request.models();
    if models.is_empty() {
        return Ok(selection);
    }
    let has_several = models.len() > 1;
    if has_several && request.purpose.rules().answered_by_hand {
        return Err(Error::Usage("answers by hand take one `--model`".into()));
    }
    let declared = checked.project.manifest.runners.clone();
    let mut with_models = Vec::new();
    for selected in selection {
        let runner = &declared[&selected.runner];
        // Recorded answers are the same whatever model is named.
        if has_several && runner.adapter == Adapter::Records {
            with_models.push(selected);
            continue;
        }
        for model in &models {
            let mut copy = runner.clone();
            if runner.model.as_deref() != Some(model) {
                drop_prices(checked, &selected, &mut copy, model)?;
                copy.model = Some(model.to_string());
                if has_several {
                    copy.name = name_with_model(runner, model);
                }
            }
            with_models.push(SelectedSuite {
                runner: copy.name.clone(),
                ..selected.clone()
            });
            let runners = &mut checked.project.manifest.runners;
            runners.insert(copy.name.clone(), copy);
        }
    }
    Ok(with_models)
}

/// It names the baseline's file, so it is safe on every file system, and no two models share one.
fn name_with_model(runner: &RunnerSettings, model: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    let mut name = model.to_lowercase().replace(|c| !is_plain(c), "-");
    name.truncate(NAME_LENGTH);
    if name != model {
        name += &format!("-{:08x}", Digest::of(model).number() as u32);
    }
    format!("{}{MODEL_MARK}{name}", runner.name)
}

fn drop_prices(
    checked: &mut CheckedProject,
    selected: &SelectedSuite,
    runner: &mut RunnerSettings,
    model: &str,
) -> Result<(), Error> {
    if runner.prices.take().is_none() {
        return Ok(());
    }
    let suite = &selected.suite;
    if reads_cost(&checked.project.contracts[&suite.contract].contract) {
        return Err(Error::Usage(format!(
            "suite `{}` checks the cost, and its `prices` are not those of `{model}`: {HELP}",
            suite.id
        )));
    }
    let message = format!(
        "the `prices` of runner `{}` are not those of `{model}`, and are not used",
        runner.name
    );
    if checked
        .warnings
        .iter()
        .all(|given| given.message != message)
    {
        checked.warnings.push(Diagnostic {
            severity: Severity::Warning,
            ..Diagnostic::new(&runner.place, message, HELP)
        });
    }
    Ok(())
}

/// Such a check could not be measured without a price.
fn reads_cost(contract: &Contract) -> bool {
    contract_reads(contract).any(|(_, reads)| needs_cost(&reads))
}
