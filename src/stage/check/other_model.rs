//! `--model`: gives the selected runners another model. Their `prices` were those of their own, so they go.

use super::{CheckedProject, select::SelectedSuite, supplied::needs_cost};
use crate::{
    error::Error,
    format::Contract,
    manifest::{Diagnostic, Severity},
    oracle::contract_reads,
};

const HELP: &str = "to price that model, give it a runner of its own";

pub fn replace_model(
    checked: &mut CheckedProject,
    selection: &[SelectedSuite],
    model: &str,
) -> Result<(), Error> {
    let project = &mut checked.project;
    for selected in selection {
        let runner = &project.manifest.runners[&selected.runner];
        let suite = &selected.suite;
        if runner.prices.is_some()
            && runner.model.as_deref() != Some(model)
            && reads_cost(&project.contracts[&suite.contract].contract)
        {
            return Err(Error::Usage(format!(
                "suite `{}` checks the cost, and its `prices` are not those of `{model}`: {HELP}",
                suite.id
            )));
        }
    }
    for selected in selection {
        let Some(runner) = project.manifest.runners.get_mut(&selected.runner) else {
            continue;
        };
        let earlier = runner.model.replace(model.into());
        if earlier.as_deref() != Some(model) && runner.prices.take().is_some() {
            let message = format!(
                "the `prices` of runner `{}` are not those of `{model}`, and are not used",
                runner.name
            );
            checked.warnings.push(Diagnostic {
                severity: Severity::Warning,
                ..Diagnostic::new(&runner.place, message, HELP)
            });
        }
    }
    Ok(())
}

/// Such a check could not be measured without a price.
fn reads_cost(contract: &Contract) -> bool {
    contract_reads(contract).any(|(_, reads)| needs_cost(&reads))
}
