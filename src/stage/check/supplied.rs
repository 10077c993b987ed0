//! Finds checks of a step's field, or of a figure of `usage`, that a runner will never give.

use std::collections::HashSet;

use crate::{
    expr::{EVERY_ITEM, Reads, TURN_VARIABLES, VariableRead},
    format::{Contract, Place, Usage},
    manifest::{self, Diagnostic, RunnerSettings},
    oracle::contract_reads,
    runner::may_report_cost,
    variables::USER_FIELDS,
};

/// Each place is reported once, since every row of a data set may share it.
pub fn diagnostics<'a>(
    runner: &'a RunnerSettings,
    contract: &'a Contract,
) -> impl Iterator<Item = Diagnostic> + 'a {
    let mut places = HashSet::new();
    contract_reads(contract)
        .filter_map(move |(place, reads)| {
            let mut parts = reads.parts().iter();
            parts
                .find_map(|read| {
                    step_field(runner, contract, place, read).or_else(|| usage_figure(place, read))
                })
                .or_else(|| cost(runner, place, &reads))
        })
        .filter(move |found| places.insert((found.place.file.clone(), found.place.line)))
}

pub fn needs_cost(reads: &Reads) -> bool {
    let cost = ["usage", "cost"];
    reads.needs(&cost) || reads.needs_of_steps(&cost)
}

fn step_field(
    runner: &RunnerSettings,
    contract: &Contract,
    place: &Place,
    read: &VariableRead,
) -> Option<Diagnostic> {
    if read.variable() != "steps" {
        return None;
    }
    let field = read.path.get(2)?.as_str();
    let mut fields = vec!["input"];
    let supplied = TURN_VARIABLES.iter().copied();
    fields.extend(supplied.filter(|name| manifest::supplies(runner, name)));
    if contract.user.is_some() {
        fields.extend(USER_FIELDS);
    }
    if fields.contains(&field) {
        return None;
    }
    if USER_FIELDS.contains(&field) {
        let message = format!("a step's `{field}` comes from [user], and the contract has none");
        return Some(Diagnostic::new(
            place,
            message,
            "add [user], or read something else",
        ));
    }
    let message = format!("a step of runner `{}` has no `{field}`", runner.name);
    let help = format!("read one of these: {}", fields.join(", "));
    Some(Diagnostic::new(place, message, help))
}

fn usage_figure(place: &Place, read: &VariableRead) -> Option<Diagnostic> {
    let [variable, figure, ..] = read.within_step() else {
        return None;
    };
    // A loop over the table names no figure.
    let is_loop = figure == EVERY_ITEM;
    if variable != "usage" || is_loop || Usage::FIGURES.contains(&figure.as_str()) {
        return None;
    }
    let help = format!("read one of these: {}", Usage::FIGURES.join(", "));
    Some(Diagnostic::new(
        place,
        format!("`usage` has no `{figure}`"),
        help,
    ))
}

fn cost(runner: &RunnerSettings, place: &Place, reads: &Reads) -> Option<Diagnostic> {
    // A runner with no usage at all is refused when the contract is read.
    let has_cost = runner.prices.is_some() || may_report_cost(runner);
    if has_cost || !manifest::supplies(runner, "usage") || !needs_cost(reads) {
        return None;
    }
    let message = format!(
        "this reads the cost, which runner `{}` does not report",
        runner.name
    );
    let help = "give the runner `prices`, as in prices = { input = 2, output = 10 }";
    Some(Diagnostic::new(place, message, help))
}
