//! The two questions that every report answers apart: is the target good, and can this evaluation be trusted?
//!
//! Each suite's result already has both answers. Here they are only joined over the suites, and given their grounds.

use serde::Serialize;

use super::suites::{caught_probes, is_judge_miscalibrated, passed_trials};
use crate::{
    format::{
        Conformance,
        result::{Decision, ProbeState, RunResult, SuiteResult, Verdict},
    },
    report::input::Report,
    stage::score::{accepted_hollow_answer, has_only_blocked_probes},
    text::{count, inert},
};

/// One of the two questions, with the run's answer to it. The HTML page's script reads it as JSON.
#[derive(Serialize)]
pub struct AnsweredQuestion {
    pub question: &'static str,
    #[serde(rename = "standing")]
    pub conformance: Conformance,
    /// The answer as it is shown, such as `yes` or `not known`.
    pub word: &'static str,
    /// The counts and caveats behind the answer.
    pub basis: String,
}

/// The answer about the target, and then the one about the evaluation.
pub fn both(report: &Report) -> [AnsweredQuestion; 2] {
    [is_target_good(report), can_be_trusted(report)]
}

fn is_target_good(report: &Report) -> AnsweredQuestion {
    let result = report.result;
    let worst = WorstAnswer::of(report, |suite| suite.target);
    // Invalid evidence supports no claim about the target, good or bad.
    let conformance = if result.verdict == Verdict::Invalid {
        Conformance::Unmeasured
    } else {
        worst.conformance
    };

    let mut caveats = omissions(result);
    let word = if conformance == Conformance::Meets && !caveats.is_empty() {
        "yes, where measured"
    } else {
        answer_word(conformance)
    };
    let cases = result.suites.iter().flat_map(|suite| &suite.cases);
    let waived = cases.filter(|case| case.waived).count();
    if waived > 0 {
        caveats.push(format!("{} waived", count(waived, "case")));
    }

    let mut basis = describe_trials(&result.suites) + &worst.extent(report);
    if let Some(name) = result
        .suites
        .iter()
        .find_map(measure_missed_by_passing_trials)
    {
        basis += &format!(", but {} misses its threshold", inert(name));
    }
    for caveat in caveats {
        basis += &format!("; {caveat}");
    }
    AnsweredQuestion {
        question: "Is the target good?",
        conformance,
        word,
        basis,
    }
}

/// A measure that fails a suite in which no trial failed, so that the counts alone would read as a yes.
fn measure_missed_by_passing_trials(suite: &SuiteResult) -> Option<&str> {
    if suite.verdict != Verdict::Fail || suite.cases.iter().any(|case| case.failed > 0) {
        return None;
    }
    let mut measures = suite.measures.iter();
    let (name, _) =
        measures.find(|(_, measured)| measured.decision == Some(Conformance::DoesNotMeet))?;
    Some(name)
}

/// Counts the clean trials of all suites, such as `7 of 9 trials passed, 1 unmeasured`.
fn describe_trials(suites: &[SuiteResult]) -> String {
    let expected: usize = suites.iter().map(|suite| suite.trials.expected).sum();
    let completed: usize = suites.iter().map(|suite| suite.trials.completed).sum();
    let passed: usize = suites.iter().map(passed_trials).sum();
    if completed == 0 {
        return "no trial was measured".into();
    }
    let mut text = format!("{passed} of {} passed", count(expected, "trial"));
    if completed < expected {
        text += &format!(", {} unmeasured", expected - completed);
    }
    text
}

/// The parts of the project that the run left out, and of which a yes therefore says nothing.
pub fn omissions(result: &RunResult) -> Vec<String> {
    let mut omissions = Vec::new();
    let deferred = result
        .subjects
        .iter()
        .filter(|subject| subject.deferred)
        .count();
    if deferred > 0 {
        let subjects = count(result.subjects.len(), "subject");
        omissions.push(format!("{deferred} of {subjects} deferred"));
    }
    if !result.skipped.is_empty() {
        omissions.push(format!("{} skipped", count(result.skipped.len(), "suite")));
    }
    if result.partial {
        omissions.push("a partial run".into());
    }
    omissions
}

/// The answer is the worst `trust` of any suite. The suites' other fields only supply the words for its grounds.
fn can_be_trusted(report: &Report) -> AnsweredQuestion {
    let suites = &report.result.suites;
    let worst = WorstAnswer::of(report, |suite| suite.trust);

    let mut basis = describe_probes(suites);
    if suites
        .iter()
        .any(|suite| accepted_hollow_answer(suite).is_some())
    {
        basis += "; a hollow answer is accepted";
    }
    if suites.iter().any(is_judge_miscalibrated) {
        basis += "; a judge is out of calibration";
    }
    if suites.iter().any(has_only_blocked_probes) {
        basis += "; failing cases cannot show a defect";
    }
    let probes = suites.iter().flat_map(|suite| &suite.probes);
    let waived = probes.filter(|probe| probe.waived).count();
    if waived > 0 {
        basis += &format!("; {} waived", count(waived, "probe"));
    }
    if suites.iter().any(has_miss_without_floor) {
        basis += "; no floor is set";
    }
    basis += &worst.extent(report);

    AnsweredQuestion {
        question: "Can this evaluation be trusted?",
        conformance: worst.conformance,
        word: answer_word(worst.conformance),
        basis,
    }
}

/// Counts the probes of all suites, such as `2 of 3 planted defects caught`.
fn describe_probes(suites: &[SuiteResult]) -> String {
    let total: usize = suites.iter().map(|suite| suite.probes.len()).sum();
    let caught: usize = suites.iter().map(caught_probes).sum();
    let mut probes = suites.iter().flat_map(|suite| &suite.probes);
    if total == 0 {
        "no defect was planted".into()
    } else if probes.all(|probe| probe.state == ProbeState::Unmeasured) {
        "no planted defect was measured".into()
    } else {
        format!("{caught} of {total} planted defects caught")
    }
}

/// Whether a probe went uncaught in a class that has no floor, where it cannot fail the suite.
fn has_miss_without_floor(suite: &SuiteResult) -> bool {
    suite
        .strength
        .values()
        .any(|class| class.decision == Decision::Undeclared && class.caught < class.total)
}

/// The worst answer that any suite gives to one question.
struct WorstAnswer {
    conformance: Conformance,
    /// How many of the result's suites give it.
    suites: usize,
}

impl WorstAnswer {
    /// A run with no suites has measured nothing, and so its answer is not known.
    fn of(report: &Report, answer_of: fn(&SuiteResult) -> Conformance) -> Self {
        let all = &report.result.suites;
        for conformance in [
            Conformance::DoesNotMeet,
            Conformance::Unmeasured,
            Conformance::Meets,
        ] {
            let suites = all
                .iter()
                .filter(|suite| answer_of(suite) == conformance)
                .count();
            if suites > 0 {
                return Self {
                    conformance,
                    suites,
                };
            }
        }
        Self {
            conformance: Conformance::Unmeasured,
            suites: 0,
        }
    }

    /// Says how many suites give this answer, such as ` (no for 1 of 3 suites)`. It is empty if all do.
    fn extent(&self, report: &Report) -> String {
        let total = report.result.suites.len();
        if self.suites == total {
            return String::new();
        }
        let unit = if report.distinct_suites() == 1 {
            "runners"
        } else if report.distinct_suites() == total {
            "suites"
        } else {
            "pairs of suite and runner"
        };
        let word = answer_word(self.conformance);
        format!(" ({word} for {} of {total} {unit})", self.suites)
    }
}

fn answer_word(conformance: Conformance) -> &'static str {
    match conformance {
        Conformance::Meets => "yes",
        Conformance::DoesNotMeet => "no",
        Conformance::Unmeasured => "not known",
    }
}
