//! `--model`: gives the selected runners another model. Their `prices` were those of their own, so they go.

use super::{CheckedProject, select::SelectedSuite};
use crate::{
    error::Error,
    format::{Contract, Metric, Oracle},
    manifest::{Diagnostic, Severity},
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

/// Such a check would fail the target for want of a price.
fn reads_cost(contract: &Contract) -> bool {
    let of_oracles = contract.all_oracles().flat_map(Oracle::expressions);
    let of_metrics = contract.metrics.values().flat_map(Metric::expressions);
    let mut reads = of_oracles
        .chain(of_metrics)
        .flat_map(|expression| expression.reads());
    reads.any(|read| read.path.ends_with(&["usage".into(), "cost".into()]))
}
