//! What a result may show of held-out cases and probes.
//!
//! Scoring gives the whole result, and notes in [`super::HeldOutParts`] which parts of a suite's own fields are held out.
//! [`RunResult::conceal`] is the one place that removes anything, before a result is stored or given to a view.

use super::{
    Fault, FaultClass, HeldOutQuote, Split,
    result::{CaseResult, ProbeDetail, RunResult, SuiteResult},
};

const CONCEALED_FAULT: &str = "on a held-out case; `--reveal` shows the case's fault";

impl RunResult {
    /// Leaves held-out cases and probes only their id, class and outcome.
    pub fn conceal(&mut self) {
        self.suites.iter_mut().for_each(conceal_suite);
        for arm in self.lineups.iter_mut().flat_map(|lineup| &mut lineup.arms) {
            arm.held_out_tags.clear();
        }
    }
}

fn conceal_suite(suite: &mut SuiteResult) {
    for case in &mut suite.cases {
        if case.split == Split::HeldOut {
            conceal_case(case);
        }
    }
    for probe in &mut suite.probes {
        if probe.split == Split::HeldOut {
            probe.reason = None;
            probe.detail = ProbeDetail::default();
        }
    }

    let mut parts = std::mem::take(&mut suite.held_out);
    // A spent budget is the one fault that says nothing of its case. Any other can quote the case or its answer.
    if parts.first_fault
        && let Some(fault) = &mut suite.first_fault
        && fault.class != FaultClass::Budget
    {
        parts.quotes.push(HeldOutQuote {
            text: fault.message.clone(),
            stand_in: CONCEALED_FAULT.into(),
        });
        *fault = Fault::new(fault.class, CONCEALED_FAULT).with_basis(fault.basis);
    }
    for reason in &mut suite.reasons {
        replace_quote(&mut reason.message, &parts.quotes);
    }
    for concern in &mut suite.concerns {
        replace_quote(&mut concern.message, &parts.quotes);
    }
    for name in &parts.measures {
        suite.measures.remove(name);
        if let Some(against) = &mut suite.against {
            against.measures.remove(name);
        }
    }
    if let Some(skill) = &mut suite.skill {
        skill.instead.retain(|name, trials| {
            *trials = trials.saturating_sub(parts.skills_instead.get(name).copied().unwrap_or(0));
            *trials > 0
        });
    }
}

fn conceal_case(case: &mut CaseResult) {
    // Every field is named, so that a new one does not compile until it is decided whether it may be shown.
    let CaseResult {
        id: _,
        passed: _,
        failed: _,
        faults: _,
        skipped: _,
        follow_ups: _,
        split: _,
        waived: _,
        failure,
        fault,
        assertions,
        duration_ms,
    } = case;
    *failure = None;
    *fault = None;
    assertions.clear();
    *duration_ms = None;
}

/// One quote can end in another, as a concern does in its fault, so the longest is taken.
fn replace_quote(message: &mut String, quotes: &[HeldOutQuote]) {
    let longest = quotes
        .iter()
        .filter(|quote| !quote.text.is_empty() && message.ends_with(&quote.text))
        .max_by_key(|quote| quote.text.len());
    if let Some(quote) = longest {
        message.replace_range(message.len() - quote.text.len().., &quote.stand_in);
    }
}
