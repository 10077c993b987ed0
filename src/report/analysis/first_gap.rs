//! Finds the first thing to mend in a run, a suite, a case or a probe.
//!
//! A red run usually has many symptoms, and a report names one. The search follows the verdict downwards, so that the
//! gap is always one that decided the exit code: from the run to the first suite with the same verdict, and from there
//! to the case or probe that best accounts for it. Where none does, the gap is the suite's deciding reason.

use super::{
    commands::{self, RerunScope},
    gap::{Culprit, Gap},
    repairs,
    second_arm::has_lost_by_a_metric,
    suites::is_judge_miscalibrated,
};
use crate::{
    format::{
        ChangeOutcome, EvaluationIndex, Fault, FaultClass, ProbeClass,
        result::{
            CaseResult, Decision, Mode, ProbeResult, ProbeState, Problem, SuiteResult, Verdict,
        },
    },
    report::input::{Report, is_red_run},
    stage::score::accepted_hollow_answer,
    text::word,
};

/// The gap that decided the run's exit code. A green run has none.
pub fn of_run<'a>(report: &Report<'a>) -> Option<Gap<'a>> {
    let result = report.result;
    if !is_red_run(result) {
        return None;
    }
    if let Some(problem) = result.problems.iter().find(|problem| problem.blocking) {
        return Some(of_blocking_problem(report, problem));
    }
    if result.verdict == Verdict::Interrupted {
        return Some(Gap::new(
            Culprit::Environment,
            "the run was interrupted",
            "finished trials are kept, so go on from there",
            commands::resume(report),
        ));
    }
    report
        .indexed_suites()
        .find(|(_, suite)| suite.verdict == result.verdict)
        .and_then(|(index, _)| SuiteGaps::new(report, index).first())
        .or_else(|| of_replayed_baseline(report))
}

/// As [`of_run`], but there is none where a comparison decides the exit code in place of the run.
pub fn behind_exit_code<'a>(report: &Report<'a>) -> Option<Gap<'a>> {
    if report.gate().is_some() {
        return None;
    }
    of_run(report)
}

/// The gap of a command that was refused, or that could not finish.
fn of_blocking_problem<'a>(report: &Report, problem: &Problem) -> Gap<'a> {
    let verdict = report.result.verdict;
    let (culprit, command) = match verdict {
        Verdict::Defective => (Culprit::Evaluation, "check"),
        _ => (Culprit::Environment, "run"),
    };
    let general_repair = match verdict {
        Verdict::Defective => "mend each authoring defect",
        Verdict::Invalid => "restore the evidence, or measure again",
        _ => "remove the cause, which kept the command from finishing",
    };
    let repair = problem.help.as_deref().unwrap_or(general_repair);
    Gap::new(
        culprit,
        &problem.message,
        repair,
        commands::with_run_flags(report, command),
    )
}

/// The gap in a skipped suite whose baseline, scored with today's oracles, gave the run its verdict.
fn of_replayed_baseline<'a>(report: &Report) -> Option<Gap<'a>> {
    for skipped in &report.result.skipped {
        if let Some(replay) = &skipped.replay
            && replay.verdict == report.result.verdict
        {
            return Some(Gap::new(
                Culprit::Evaluation,
                format!("`{}`: {}", skipped.suite, replay.message),
                "undo the change, or measure it again and `trialrun accept`",
                commands::with_run_flags(report, &format!("run {}", word(&skipped.suite))),
            ));
        }
    }
    None
}

/// Finds and describes the gaps of one suite on one runner.
pub struct SuiteGaps<'r, 'a> {
    report: &'r Report<'a>,
    index: EvaluationIndex,
    suite: &'a SuiteResult,
}

impl<'r, 'a> SuiteGaps<'r, 'a> {
    pub fn new(report: &'r Report<'a>, index: EvaluationIndex) -> Self {
        Self {
            report,
            index,
            suite: report.suite(index),
        }
    }

    /// The gap that decided the suite's verdict. In a suite that passed, it is what the thresholds and floors let through.
    pub fn first(&self) -> Option<Gap<'a>> {
        match self.suite.verdict {
            Verdict::Fail => Some(self.why_failed()),
            Verdict::Invalid => Some(self.why_invalid()),
            Verdict::Weak => Some(self.why_weak()),
            Verdict::Inconclusive => Some(self.why_inconclusive()),
            Verdict::Concerns => Some(self.of_deciding_reason(
                Culprit::Evaluation,
                "settle the concern, or waive it with a [[waiver]]",
            )),
            _ => match self.worst_failing_case() {
                Some(case) => Some(self.of_case(case)),
                None => Some(self.of_probe(self.worst_uncaught_probe(|_| true)?)),
            },
        }
    }

    /// A measure can miss its threshold though no case that counts has failed. The gap is then the measure.
    fn why_failed(&self) -> Gap<'a> {
        let is_worse_by_a_metric = self.suite.against.as_ref().is_some_and(|against| {
            against.outcome == ChangeOutcome::Worse && has_lost_by_a_metric(self.suite, against)
        });
        match self.regressed_case().or_else(|| self.worst_failing_case()) {
            Some(case) if !case.waived => self.of_case(case),
            _ if is_worse_by_a_metric => self.of_deciding_reason(
                Culprit::Target,
                "improve the target until the lost cases' own metrics meet their thresholds again",
            ),
            _ => self.of_deciding_reason(
                Culprit::Target,
                "improve the target until the measure meets its threshold",
            ),
        }
    }

    fn why_invalid(&self) -> Gap<'a> {
        // A breach or a failed witness makes a suite invalid too, and only the reason's text says which came first.
        let reason = self.deciding_reason();
        let canary = self.worst_uncaught_probe(|probe| {
            probe.class == ProbeClass::Canary && reason.contains(&format!("`{}`", probe.id))
        });
        match canary {
            Some(canary) => self.of_probe(canary),
            None => self.of_deciding_reason(
                Culprit::Evaluation,
                "trust nothing in this run: see that the runner passes each input on, and that the \
                 target keeps to its workspace",
            ),
        }
    }

    /// A judge that is out of calibration and an accepted hollow answer come first, since either can explain a missed probe.
    fn why_weak(&self) -> Gap<'a> {
        if is_judge_miscalibrated(self.suite) {
            return self.of_deciding_reason(
                Culprit::Evaluation,
                "sharpen the judge's instructions or rubric where it departs from the labels",
            );
        }
        if let Some(concern) = accepted_hollow_answer(self.suite) {
            return self.of_whole_suite(
                Culprit::Evaluation,
                &concern.message,
                "compare the answer or the files with what each case should give",
            );
        }
        if let Some(fault) = &self.suite.first_fault
            && fault.class == FaultClass::Verify
        {
            let rerun = commands::rerun(self.report, self.suite, RerunScope::Suite);
            return Gap {
                rerun,
                ..self.of_fault(fault)
            };
        }
        match self.worst_uncaught_probe(|probe| counts_against_suite(self.suite, probe)) {
            Some(probe) => self.of_probe(probe),
            None => self.of_deciding_reason(Culprit::Evaluation, "add a [[probe]] of that class"),
        }
    }

    /// With no fault and no missing trial, the thresholds had nothing to measure, which is the evaluation's to mend.
    fn why_inconclusive(&self) -> Gap<'a> {
        if let Some(fault) = &self.suite.first_fault {
            self.of_fault(fault)
        } else if self.suite.trials.completed < self.suite.trials.expected {
            self.of_deciding_reason(Culprit::Environment, repairs::MEASURE_MISSING_TRIALS)
        } else {
            self.of_deciding_reason(
                Culprit::Evaluation,
                "give the thresholds something to measure: more cases or repetitions",
            )
        }
    }

    /// The case that most surely does worse than in the second arm, if the suite does.
    fn regressed_case(&self) -> Option<&'a CaseResult> {
        let against = self.suite.against.as_ref()?;
        let lost = against
            .differ
            .first()
            .filter(|_| against.outcome == ChangeOutcome::Worse)?;
        self.suite
            .cases
            .iter()
            .find(|case| case.id == lost.case && case.failed > 0)
    }

    /// The failing case that passed least often. A waived one comes after all others.
    fn worst_failing_case(&self) -> Option<&'a CaseResult> {
        let failing = self.suite.cases.iter().filter(|case| case.failed > 0);
        failing.min_by_key(|case| (case.waived, case.passed))
    }

    /// Of the uncaught probes that are relevant, the one that says most about the evaluation.
    fn worst_uncaught_probe(
        &self,
        is_relevant: impl Fn(&ProbeResult) -> bool,
    ) -> Option<&'a ProbeResult> {
        let probes = &self.suite.probes;
        [
            ProbeState::Missed,
            ProbeState::Unqualified,
            ProbeState::Unmeasured,
        ]
        .into_iter()
        .find_map(|state| {
            probes
                .iter()
                .find(|probe| probe.state == state && is_relevant(probe))
        })
    }

    /// A result lists the reason that gave the suite its verdict first.
    fn deciding_reason(&self) -> &'a str {
        self.suite
            .reasons
            .first()
            .map_or("", |reason| &reason.message)
    }

    fn of_deciding_reason(&self, culprit: Culprit, repair: &str) -> Gap<'a> {
        self.of_whole_suite(culprit, self.deciding_reason(), repair)
    }

    fn of_whole_suite(&self, culprit: Culprit, finding: &str, repair: &str) -> Gap<'a> {
        let rerun = commands::rerun(self.report, self.suite, RerunScope::Suite);
        Gap {
            suite: Some(self.index),
            ..Gap::new(culprit, finding, repair, rerun)
        }
    }

    /// The gap names a case that met the fault, if any did, so that `explain` can show its trial.
    fn of_fault(&self, fault: &Fault) -> Gap<'a> {
        let repair = repairs::for_fault(fault);
        let mut gap = self.of_whole_suite(Culprit::of_fault(fault), &fault.to_string(), &repair);
        gap.case = self
            .suite
            .cases
            .iter()
            .find(|case| case.fault.as_deref() == Some(fault));
        // Replies that were pasted by hand can only be imported again.
        if self.suite.mode != Mode::Manual {
            gap.rerun = commands::resume(self.report);
        }
        gap
    }

    /// The gap in a case that did not pass every time.
    pub fn of_case(&self, case: &'a CaseResult) -> Gap<'a> {
        let id = &case.id;
        let trials = case.trials();
        let rerun = commands::rerun(self.report, self.suite, RerunScope::Case(case));
        let gap = if case.failed > 0 {
            let finding = format!("case `{id}` failed {} of {trials} trials", case.failed);
            Gap::new(
                Culprit::Target,
                finding,
                repairs::for_failed_case(case),
                rerun,
            )
        } else if let Some(fault) = &case.fault {
            let finding = format!("case `{id}` had a {fault}");
            Gap::new(
                Culprit::of_fault(fault),
                finding,
                repairs::for_fault(fault),
                rerun,
            )
        } else {
            let unmeasured = case.faults + case.skipped;
            let finding = format!("case `{id}` went unmeasured in {unmeasured} of {trials} trials");
            Gap::new(
                Culprit::Environment,
                finding,
                repairs::MEASURE_MISSING_TRIALS,
                rerun,
            )
        };
        Gap {
            suite: Some(self.index),
            case: Some(case),
            ..gap
        }
    }

    /// The gap in a probe that was not caught.
    pub fn of_probe(&self, probe: &'a ProbeResult) -> Gap<'a> {
        let mut finding = format!("probe `{}` is {}", probe.id, probe.state);
        if let Some(message) = &probe.detail.message {
            finding += &format!(": {message}");
        }
        Gap {
            culprit: repairs::probe_culprit(self.suite, probe),
            finding,
            repair: repairs::for_uncaught_probe(self.suite, probe),
            rerun: commands::rerun(self.report, self.suite, RerunScope::Probe(probe)),
            suite: Some(self.index),
            case: None,
            probe: Some(probe),
        }
    }
}

/// Whether a probe that was not caught counts against the suite: it is a canary, or its class missed the floor.
pub fn counts_against_suite(suite: &SuiteResult, probe: &ProbeResult) -> bool {
    let class_missed_floor = suite
        .strength
        .get(&probe.class)
        .is_some_and(|strength| strength.decision == Decision::DoesNotMeet);
    !probe.waived && (probe.class == ProbeClass::Canary || class_missed_floor)
}
