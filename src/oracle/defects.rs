//! Authoring defects that show only when a contract's expressions meet its cases.

use super::{
    Scorer,
    evaluate::{Lack, View, applies, case_scope},
};
use crate::{
    expr::{EVERY_ITEM, Expr, ONE_ITEM},
    format::{Case, Instructions, Matcher, Observation, Place},
    manifest::Diagnostic,
};

const HELP: &str = "Give the case what the expression reads, or guard it with `has(…)` or `when`.";

impl Scorer<'_> {
    /// Whether anything holds this case's answers to account.
    pub(super) fn is_checked(&self, case: &Case) -> bool {
        let contract = self.contract;
        let counts = |when: &Option<Expr>| applies(when.as_ref(), case) != Ok(false);
        let has_threshold = |id: &Option<String>| {
            id.as_deref()
                .and_then(|id| self.gauges.get(id))
                .is_some_and(|gauge| gauge.gated)
        };
        contract.findings.is_some()
            || !contract.verify.is_empty()
            || !case.verify.is_empty()
            || contract.metrics.values().any(|metric| counts(&metric.when))
            || contract.oracles_for(case).any(|(_, oracle)| {
                (oracle.gate || has_threshold(&oracle.id)) && counts(&oracle.when)
            })
    }

    /// What would let this case pass unchecked, or fail it whatever the target does.
    pub fn case_defects(&self, case: &Case) -> Vec<Diagnostic> {
        let mut defects = Vec::new();
        let mut note = |place: &Place, why: String| {
            defects.push(Diagnostic::new(
                place,
                format!("for case `{}`, {why}", case.id),
                HELP,
            ))
        };
        let nothing = Observation::default();
        let view = View::new(self, case, &nothing);
        let needs_no_trial = |variables: &[String]| {
            variables
                .iter()
                .all(|name| name == "input" || name == "data")
        };
        for (step, oracle) in self.contract.oracles_for(case) {
            match (applies(oracle.when.as_ref(), case), &oracle.matcher) {
                (Err(why), _) => note(&oracle.place, why),
                (Ok(true), Matcher::Judge(judge)) if step.is_none() => {
                    if let Some(Instructions::Template(template)) = &judge.instructions
                        && needs_no_trial(template.variables())
                        && let Err(why) = template.render_without_files(&case_scope(case))
                    {
                        note(
                            &oracle.place,
                            format!("the judge's instructions cannot be rendered: {why}"),
                        );
                    }
                }
                (Ok(true), _) => {
                    let absent = oracle
                        .each
                        .iter()
                        .chain([&oracle.that])
                        .find_map(|expr| absent_truth(expr, case));
                    absent.into_iter().for_each(|why| note(&oracle.place, why));
                }
                _ => {}
            }
        }
        for (name, metric) in &self.contract.metrics {
            match applies(metric.when.as_ref(), case) {
                Err(why) => note(&metric.place, why),
                Ok(false) => {}
                Ok(true)
                    if let Some(why) = metric
                        .expressions()
                        .find_map(|expr| absent_truth(expr, case)) =>
                {
                    note(&metric.place, why);
                }
                Ok(true) => {
                    for expr in metric
                        .expressions()
                        .filter(|expr| needs_no_trial(expr.variables()))
                    {
                        if let Err(Lack::Unfit(why)) = view.number(expr) {
                            note(
                                &metric.place,
                                format!("metric `{name}` cannot be evaluated: {why}"),
                            );
                        }
                    }
                }
            }
        }
        if let Some(findings) = self
            .contract
            .findings
            .as_ref()
            .filter(|findings| needs_no_trial(findings.planted.variables()))
        {
            match view.list(&findings.planted) {
                Ok(planted) => {
                    let lacking = findings
                        .keys
                        .iter()
                        .find(|key| planted.iter().any(|item| item.get(key).is_none()));
                    let no_number = || {
                        findings
                            .near
                            .keys()
                            .find(|&key| planted.iter().any(|item| !item[key].is_number()))
                    };
                    if let Some(key) = lacking.or_else(no_number) {
                        note(
                            &findings.place,
                            format!(
                                "a planted finding has no usable `{key}`, so nothing can match it"
                            ),
                        );
                    }
                }
                Err(Lack::Unfit(why)) => note(
                    &findings.place,
                    format!("`planted` cannot be evaluated: {why}"),
                ),
                Err(Lack::Fault(_)) => {}
            }
        }
        if !self.is_checked(case) {
            let message = format!(
                "case `{}` would pass unchecked: no gating oracle or metric applies to it",
                case.id
            );
            defects.push(Diagnostic::new(
                &case.place,
                message,
                "Add an `expect` to it, or widen an oracle's `when`.",
            ));
        }
        defects
    }

    /// Calibration examples about which the judge would be asked nothing.
    pub fn example_defects(&self) -> Vec<Diagnostic> {
        let idle = self
            .examples()
            .iter()
            .enumerate()
            .filter(|&(index, _)| self.example_questions(index).is_empty());
        let help = "Name a `case` that has a judge oracle, and give the example all that this oracle reads.";
        idle.map(|(_, example)| {
            Diagnostic::new(
                &example.place,
                "no judge oracle can be asked about this example",
                help,
            )
        })
        .collect()
    }
}

/// A part of `data` that an expression with no guard reads and the case lacks. The target would get the blame for it.
fn absent_truth(expr: &Expr, case: &Case) -> Option<String> {
    if ["has(", "?", "||", "&&"]
        .iter()
        .any(|guard| expr.source().contains(guard))
    {
        return None;
    }
    expr.reads()
        .iter()
        .filter(|read| read.path[0] == "data")
        .find_map(|read| {
            let keys = read.path[1..]
                .iter()
                .take_while(|step| ![EVERY_ITEM, ONE_ITEM].contains(&step.as_str()));
            let absent = keys
                .clone()
                .try_fold(&case.data.value(), |value, key| value.get(key))
                .is_none();
            absent.then(|| {
                format!(
                    "there is no `data.{}`",
                    keys.cloned().collect::<Vec<_>>().join(".")
                )
            })
        })
}
