//! Which questions go to a judge in one call. A trial makes its calls by this, and `plan` counts them by it.

use crate::{
    format::{Adapter, Case, Contract, Matcher},
    oracle::conditions::may_apply,
};

/// The most verdicts that one call asks for, so that the reply stays well within a model's output.
const MOST_VERDICTS: usize = 20;

/// A question, or what is known of one before there is an answer.
pub trait Joinable {
    /// Whether one call of a judge can answer both. One that must be asked alone cannot even join itself.
    fn can_join(&self, other: &Self) -> bool;
}

/// Takes from `open` the questions of the call that asks the one at `index`.
pub fn take_call<Q: Joinable>(open: &mut Vec<Q>, index: usize, judge: Option<Adapter>) -> Vec<Q> {
    // A model reads a prompt that has several criteria. A program that judges is written for one verdict a call.
    let is_model = judge.is_some_and(|judge| judge == Adapter::Chat || judge.is_agent());
    let wanted = &open[index];
    if !is_model || !wanted.can_join(wanted) {
        return vec![open.remove(index)];
    }
    let joining: Vec<_> = open.iter().map(|other| other.can_join(wanted)).collect();
    let mut joining = joining.into_iter();
    open.extract_if(.., |_| joining.next() == Some(true))
        .take(MOST_VERDICTS)
        .collect()
}

/// How many calls it takes to decide all of a case's judge oracles. An oracle with `each` counts as if it had one item.
pub fn calls_for_case(contract: &Contract, case: &Case, judge: Option<Adapter>) -> usize {
    let mut open = Vec::new();
    for (step, oracle) in contract.oracles_for(case) {
        if let Matcher::Judge(settings) = &oracle.matcher
            && may_apply(oracle.when.as_ref(), case)
        {
            open.push(PlannedQuestion {
                is_alone: settings.brief || oracle.each.is_some(),
                step,
                answer: oracle.that.source(),
                shows_prompt: oracle.judges_faithfulness() && contract.prompt.is_some(),
            });
        }
    }
    let mut calls = 0;
    while !open.is_empty() {
        take_call(&mut open, 0, judge);
        calls += 1;
    }
    calls
}

/// All that decides which evidence a judge oracle will be shown.
#[derive(PartialEq)]
struct PlannedQuestion<'a> {
    is_alone: bool,
    step: Option<usize>,
    answer: &'a str,
    shows_prompt: bool,
}

impl Joinable for PlannedQuestion<'_> {
    fn can_join(&self, other: &Self) -> bool {
        !self.is_alone && self == other
    }
}
