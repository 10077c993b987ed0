//! Finds the authoring errors that show only when a contract's expressions meet its cases.

use serde_json::Value;

use super::{
    calibration::{example_observation, example_questions, examples},
    case_values::for_case,
    conditions::{applies, is_case_variable, is_checked},
    decision::MissingValue,
    metric_table::MetricTable,
    quote::truncate,
    view::TrialView,
};
use crate::{
    command_line::fill_in,
    expr::{CaseFlaw, EVERY_ITEM, Expr, ONE_ITEM, VariableRead},
    format::{
        Case, Contract, Findings, Instructions, JudgeOracle, Matcher, Metric, Observation, Oracle,
        Place,
    },
    manifest::Diagnostic,
};

/// Finds what would let this case pass unchecked, or fail it whatever the target does.
pub fn case_diagnostics(
    contract: &Contract,
    metrics: &MetricTable,
    case: &Case,
) -> Vec<Diagnostic> {
    let no_trial = Observation::default();
    let mut linter = CaseLinter {
        view: TrialView::new(contract, case, &no_trial),
        diagnostics: Vec::new(),
    };
    for (step, oracle) in contract.oracles_for(case) {
        linter.check_oracle(step, oracle);
    }
    for (name, metric) in &contract.metrics {
        linter.check_metric(name, metric);
    }
    if let Some(findings) = &contract.findings {
        linter.check_findings(findings);
    }

    let mut diagnostics = linter.diagnostics;
    for verify in contract.verify_for(case) {
        if let Err(error) = fill_in(&verify.command, &case.scope()) {
            let message = format!(
                "the `command` cannot be filled in for case `{}`: {error}",
                case.id
            );
            diagnostics.push(Diagnostic::new(
                &verify.place,
                message,
                "Mend the template, or give the case what it reads.",
            ));
        }
    }
    if !is_checked(contract, metrics, case) {
        let message = format!(
            "case `{}` would pass unchecked: no gating oracle or metric applies to it",
            case.id
        );
        let help = "Add an `expect` to it, or widen an oracle's `when`.";
        diagnostics.push(Diagnostic::new(&case.place, message, help));
    }
    diagnostics
}

/// Finds the calibration examples about which the judge would be asked nothing.
pub fn example_diagnostics(contract: &Contract) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    for (index, example) in examples(contract).iter().enumerate() {
        if example_questions(contract, index, &example_observation(contract, index)).is_empty() {
            diagnostics.push(Diagnostic::new(
                &example.place,
                "no judge oracle can be asked about this example",
                "Name a `case` that has a judge oracle, and give the example all that this oracle reads.",
            ));
        }
    }
    diagnostics
}

/// Why an oracle cannot tell one answer to a case from another.
enum CaseProblem {
    Unusable(String),
    Blank(String),
}

/// Evaluates whatever can be evaluated for one case before any trial.
struct CaseLinter<'a> {
    /// The case, with no evidence.
    view: TrialView<'a>,
    diagnostics: Vec<Diagnostic>,
}

impl CaseLinter<'_> {
    fn report(&mut self, place: &Place, why: &str) {
        self.diagnostics.push(Diagnostic::new(
            place,
            format!("for case `{}`, {why}", self.view.case.id),
            "Give the case what the expression reads, or guard it with `has(…)` or `when`.",
        ));
    }

    /// Whether something applies to the case. A `when` that cannot be evaluated is reported.
    fn check_when(&mut self, when: Option<&Expr>, place: &Place) -> bool {
        applies(when, self.view.case).unwrap_or_else(|why| {
            self.report(place, &why);
            false
        })
    }

    fn check_oracle(&mut self, step: Option<usize>, oracle: &Oracle) {
        if !self.check_when(oracle.when.as_ref(), &oracle.place) {
            return;
        }
        let case = self.view.case;
        if let Err(why) = for_case(oracle, case) {
            self.report(&oracle.place, &why);
        }
        let problem = match &oracle.matcher {
            Matcher::Judge(judge) if step.is_none() => unrenderable_instructions(judge, case)
                .or_else(|| missing_data(oracle.expressions(), case))
                .map(CaseProblem::Unusable),
            Matcher::True | Matcher::Equals(Value::Bool(true)) => {
                match missing_data(oracle.each.iter(), case) {
                    Some(why) => Some(CaseProblem::Unusable(why)),
                    None => settled_condition(&oracle.that, case),
                }
            }
            _ => missing_data(oracle.expressions(), case).map(CaseProblem::Unusable),
        };
        match problem {
            Some(CaseProblem::Unusable(why)) => self.report(&oracle.place, &why),
            Some(CaseProblem::Blank(why)) => self.diagnostics.push(Diagnostic::new(
                &case.place,
                format!("for case `{}`, {why} ({})", case.id, oracle.place),
                "Fill in the value, or leave the case out of that oracle with `when`.",
            )),
            None => {}
        }
    }

    fn check_metric(&mut self, name: &str, metric: &Metric) {
        if !self.check_when(metric.when.as_ref(), &metric.place) {
            return;
        }
        if let Some(why) = missing_data(metric.expressions(), self.view.case) {
            self.report(&metric.place, &why);
            return;
        }
        for expr in metric.expressions() {
            if needs_no_trial(expr.variables())
                && let Err(MissingValue::BadEvidence(why)) = self.view.number(expr)
            {
                let why = format!("metric `{name}` cannot be evaluated: {why}");
                self.report(&metric.place, &why);
            }
        }
    }

    fn check_findings(&mut self, findings: &Findings) {
        if !needs_no_trial(findings.planted.variables()) {
            return;
        }
        let why = match self.view.list(&findings.planted) {
            Ok(planted) => match unusable_key(findings, &planted) {
                Some(key) => {
                    format!("a planted finding has no usable `{key}`, so nothing can match it")
                }
                None => return,
            },
            Err(MissingValue::BadEvidence(why)) => format!("`planted` cannot be evaluated: {why}"),
            Err(MissingValue::Fault(_)) => return,
        };
        self.report(&findings.place, &why);
    }
}

fn needs_no_trial(variables: &[String]) -> bool {
    variables.iter().all(|name| is_case_variable(name))
}

fn unrenderable_instructions(judge: &JudgeOracle, case: &Case) -> Option<String> {
    let Some(Instructions::Template(template)) = &judge.instructions else {
        return None;
    };
    if !needs_no_trial(template.variables()) {
        return None;
    }
    let why = template.render_without_files(&case.scope()).err()?;
    Some(format!(
        "the judge's instructions cannot be rendered: {why}"
    ))
}

/// A key of `match` that some planted item lacks, or else a key of `near` that is not a number in one.
fn unusable_key<'f>(findings: &'f Findings, planted: &[Value]) -> Option<&'f String> {
    for key in &findings.keys {
        if planted.iter().any(|item| item.get(key).is_none()) {
            return Some(key);
        }
    }
    let mut near_keys = findings.near.keys();
    near_keys.find(|&key| planted.iter().any(|item| !item[key].is_number()))
}

/// Says why the case leaves one of these expressions without a value, whatever the answer. The target would get the
/// blame for it.
fn missing_data<'e>(expressions: impl Iterator<Item = &'e Expr>, case: &Case) -> Option<String> {
    for expr in expressions {
        let foresight = expr.foresee(&case.scope());
        if foresight.has_no_value()
            && let Some(flaw) = &foresight.flaw
            && let Some(why) = describe_unusable(expr, case, flaw)
        {
            return Some(why);
        }
    }
    None
}

/// Says why the case makes a condition fail, or hold, whatever the answer.
fn settled_condition(condition: &Expr, case: &Case) -> Option<CaseProblem> {
    let foresight = condition.foresee(&case.scope());
    let outcome = match (foresight.can_be_true, foresight.can_be_false) {
        (true, true) => return None,
        (true, false) => "holds for",
        (false, _) => "fails on",
    };
    match foresight.flaw? {
        CaseFlaw::EmptySearch => Some(CaseProblem::Blank(format!(
            "`{}` searches for empty text, so it {outcome} every answer",
            truncate(condition.source())
        ))),
        // It can still hold, through an alternative that does not need the unusable part.
        _ if foresight.can_be_true => None,
        flaw => describe_unusable(condition, case, &flaw).map(CaseProblem::Unusable),
    }
}

/// A key of `data` that the case lacks is the likeliest cause, and is named in full.
///
/// Within a loop over the answer it is the only one that counts: `data.wanted[0]` of an empty list may be the case's
/// way of saying that it wants no items.
fn describe_unusable(expr: &Expr, case: &Case, flaw: &CaseFlaw) -> Option<String> {
    let data = case.data.value();
    let mut reads = expr.reads().iter().filter(|read| read.variable() == "data");
    let missing = reads.find_map(|read| missing_keys(read, &data));
    match flaw {
        CaseFlaw::Unusable(why) if missing.is_none() => Some(format!(
            "`{}` cannot be evaluated: {why}",
            truncate(expr.source())
        )),
        _ => missing,
    }
}

/// Follows the keys of a read as far as the first list.
fn missing_keys(read: &VariableRead, data: &Value) -> Option<String> {
    let steps = &read.path[1..];
    let first_list = steps
        .iter()
        .position(|step| step == EVERY_ITEM || step == ONE_ITEM);
    let keys = &steps[..first_list.unwrap_or(steps.len())];
    let mut value = data;
    for key in keys {
        match value.get(key) {
            Some(inner) => value = inner,
            None => return Some(format!("there is no `data.{}`", keys.join("."))),
        }
    }
    None
}
