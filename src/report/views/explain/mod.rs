//! `explain`: one gap, with all that it takes to mend it.
//!
//! This file chooses what to explain, and `writer` lays it out with its evidence.

mod writer;

use std::cmp::Reverse;

use self::writer::{ExplanationWriter, worst_repetition};
use super::{screen::Colour, terminal};
use crate::{
    format::{
        EvaluationIndex,
        result::{CaseResult, ProbeResult, ProbeState, SuiteResult},
    },
    ledger::{Ledger, TrialDetail},
    report::{
        analysis::{
            first_gap::{self, SuiteGaps},
            gap::Gap,
        },
        input::Report,
    },
};

/// How many bytes of a trial are quoted.
const QUOTED_BYTES: usize = 4_000;
/// How many are quoted of a case that was asked for by name.
const QUOTED_BYTES_OF_NAMED_CASE: usize = 1 << 20;

/// Narrows the search for a gap.
#[derive(Default)]
pub struct Focus {
    pub suite: Option<String>,
    pub runner: Option<String>,
    pub case: Option<String>,
    pub probe: Option<String>,
}

impl Focus {
    fn includes(&self, suite: &SuiteResult) -> bool {
        self.suite.as_ref().is_none_or(|id| *id == suite.id)
            && self
                .runner
                .as_ref()
                .is_none_or(|name| *name == suite.runner.name)
    }
}

/// Returns `None` if the run has nothing that `focus` names.
pub fn explain(report: &Report, ledger: &Ledger, focus: &Focus, colour: Colour) -> Option<String> {
    let topic = choose_topic(report, focus)?;
    let quoted_bytes = if focus.case.is_some() {
        QUOTED_BYTES_OF_NAMED_CASE
    } else {
        QUOTED_BYTES
    };
    let mut writer = ExplanationWriter::new(report, ledger, colour, quoted_bytes);
    match topic {
        ExplainTopic::Gap(gap) => writer.write_gap(&gap),
        ExplainTopic::PassingCase(index, case) => writer.write_passing_case(index, case),
        ExplainTopic::CaughtProbe(index, probe) => writer.write_caught_probe(index, probe),
        ExplainTopic::NoGap => writer.write_no_gap(),
    }
    let mut text = writer.finish();
    let deferrals = terminal::deferrals(report, colour);
    if !deferrals.is_empty() {
        text.push('\n');
        text += &deferrals;
    }
    Some(text)
}

/// The trial that the explanation of a case quotes, if it was made and may be shown.
pub fn quoted_trial<'l>(
    report: &Report,
    ledger: &'l Ledger<'l>,
    focus: &Focus,
) -> Option<TrialDetail<'l>> {
    let index = match choose_topic(report, focus)? {
        ExplainTopic::Gap(gap) => gap.suite?,
        ExplainTopic::PassingCase(index, _) => index,
        ExplainTopic::CaughtProbe(..) | ExplainTopic::NoGap => return None,
    };
    let state = ledger.evaluation(index);
    let case = state.find_case(focus.case.as_ref()?)?;
    report.visible_trial(ledger, state, worst_repetition(state, case)?)
}

/// What an explanation is about.
enum ExplainTopic<'a> {
    Gap(Gap<'a>),
    /// A case that was asked for by name, and that passed every trial.
    PassingCase(EvaluationIndex, &'a CaseResult),
    /// A probe that was asked for by name, and that was caught.
    CaughtProbe(EvaluationIndex, &'a ProbeResult),
    NoGap,
}

/// A named case or probe comes first. Next is the run's own gap, unless the search was narrowed to some suites, and
/// last the gap of the gravest suite that has one, which may be a suite that passed.
fn choose_topic<'a>(report: &Report<'a>, focus: &Focus) -> Option<ExplainTopic<'a>> {
    let suites = suites_in_focus(report, focus);
    if let Some(id) = &focus.case {
        return named_case(report, &suites, id);
    }
    if let Some(id) = &focus.probe {
        return named_probe(report, &suites, id);
    }
    if focus.suite.is_some() || focus.runner.is_some() {
        if suites.is_empty() {
            return None;
        }
    } else if let Some(gap) = first_gap::of_run(report) {
        return Some(ExplainTopic::Gap(gap));
    }
    let gap = suites
        .iter()
        .find_map(|&index| SuiteGaps::new(report, index).first());
    Some(gap.map_or(ExplainTopic::NoGap, ExplainTopic::Gap))
}

/// The suites to search, the gravest first.
fn suites_in_focus(report: &Report, focus: &Focus) -> Vec<EvaluationIndex> {
    let mut indexes: Vec<_> = report
        .indexed_suites()
        .filter(|(_, suite)| focus.includes(suite))
        .map(|(index, _)| index)
        .collect();
    indexes.sort_by_key(|&index| Reverse(report.suite(index).verdict));
    indexes
}

/// Several suites and runners may have a case of this id. One on which it did not always pass is preferred.
fn named_case<'a>(
    report: &Report<'a>,
    suites: &[EvaluationIndex],
    id: &str,
) -> Option<ExplainTopic<'a>> {
    let mut first_passing = None;
    for &index in suites {
        let suite = report.suite(index);
        let Some(case) = suite.cases.iter().find(|case| case.id == id) else {
            continue;
        };
        if case.passed != case.trials() {
            return Some(ExplainTopic::Gap(
                SuiteGaps::new(report, index).of_case(case),
            ));
        }
        first_passing.get_or_insert(ExplainTopic::PassingCase(index, case));
    }
    first_passing
}

/// Several suites and runners may have a probe of this id. One that did not catch it is preferred.
fn named_probe<'a>(
    report: &Report<'a>,
    suites: &[EvaluationIndex],
    id: &str,
) -> Option<ExplainTopic<'a>> {
    let mut first_caught = None;
    for &index in suites {
        let Some(probe) = report
            .suite(index)
            .probes
            .iter()
            .find(|probe| probe.id == id)
        else {
            continue;
        };
        if probe.state != ProbeState::Caught {
            return Some(ExplainTopic::Gap(
                SuiteGaps::new(report, index).of_probe(probe),
            ));
        }
        first_caught.get_or_insert(ExplainTopic::CaughtProbe(index, probe));
    }
    first_caught
}
