//! The first thing to mend, whose turn it is, and how to try again.

use serde::Serialize;

use super::Report;
use crate::{
    format::{
        Conformance, Fault, FaultClass, ProbeClass, Purpose, Split,
        result::{
            CaseResult, Decision, Mode, ProbeResult, ProbeState, SuiteResult, Unqualified, Verdict,
        },
    },
    text::word,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Target,
    Evaluation,
    Environment,
}

crate::display_as_serialized!(Kind);

/// `finding` may quote a target, and is not yet inert.
#[derive(Serialize)]
pub struct Gap<'a> {
    pub kind: Kind,
    pub finding: String,
    pub repair: String,
    pub rerun: String,
    /// Its position among the result's suites.
    pub suite: Option<usize>,
    pub case: Option<&'a CaseResult>,
    pub probe: Option<&'a ProbeResult>,
}

impl Gap<'_> {
    fn new(
        kind: Kind,
        finding: impl Into<String>,
        repair: impl Into<String>,
        rerun: String,
    ) -> Self {
        Self {
            kind,
            finding: finding.into(),
            repair: repair.into(),
            rerun,
            suite: None,
            case: None,
            probe: None,
        }
    }

    pub fn advice(&self) -> &'static str {
        match self.kind {
            Kind::Target => "fix the target",
            Kind::Evaluation => "fix the evaluation",
            Kind::Environment => "fix the environment",
        }
    }
}

impl<'a> Report<'a> {
    /// What decided the exit code.
    pub(super) fn gap(&self) -> Option<Gap<'a>> {
        let result = self.result;
        if result.exit == 0 {
            return None;
        }
        let command = |name: &str| format!("trialrun {name}{}", self.flags);
        if let Some(problem) = result.problems.iter().find(|problem| problem.blocking) {
            let (kind, repair) = match result.verdict {
                Verdict::Defective => (Kind::Evaluation, "mend each authoring defect"),
                Verdict::Invalid => (Kind::Environment, "restore the evidence, or measure again"),
                _ => (
                    Kind::Environment,
                    "remove the cause, which kept the command from finishing",
                ),
            };
            let rerun = command(if kind == Kind::Evaluation {
                "check"
            } else {
                "run"
            });
            return Some(Gap::new(
                kind,
                &problem.message,
                problem.help.as_deref().unwrap_or(repair),
                rerun,
            ));
        }
        if result.verdict == Verdict::Interrupted {
            let repair = "finished trials are kept, so go on from there";
            return Some(Gap::new(
                Kind::Environment,
                "the run was interrupted",
                repair,
                self.resume(),
            ));
        }
        let replayed = || {
            let mut replays = result
                .skipped
                .iter()
                .filter_map(|skipped| Some((skipped, skipped.replay.as_ref()?)));
            let (skipped, replay) = replays.find(|(_, replay)| replay.verdict == result.verdict)?;
            let finding = format!("`{}`: {}", skipped.suite, replay.message);
            let repair = "undo the change to its oracles or baseline, or measure it again and `trialrun accept`";
            Some(Gap::new(
                Kind::Evaluation,
                finding,
                repair,
                command(&format!("run {}", word(&skipped.suite))),
            ))
        };
        let deciding = result
            .suites
            .iter()
            .position(|suite| suite.verdict == result.verdict);
        deciding
            .and_then(|index| self.suite_gap(index))
            .or_else(replayed)
    }

    /// What decided the suite's verdict; in one that passed, what its thresholds and floors let through.
    pub(super) fn suite_gap(&self, index: usize) -> Option<Gap<'a>> {
        let suite = &self.result.suites[index];
        let reason = suite.reasons.first().map_or("", |reason| &reason.message);
        let whole = |kind, finding: &str, repair: &str| Gap {
            suite: Some(index),
            ..Gap::new(kind, finding, repair, self.rerun(suite, String::new()))
        };
        let failing = || {
            let case = suite
                .cases
                .iter()
                .filter(|case| case.failed > 0)
                .min_by_key(|case| (case.waived, case.passed));
            case.map(|case| self.case_gap(index, case))
        };
        let loose = |gates: &dyn Fn(&ProbeResult) -> bool| {
            let probes = suite
                .probes
                .iter()
                .filter(|probe| probe.state != ProbeState::Caught && gates(probe));
            let rank = |probe: &&ProbeResult| {
                (
                    probe.state == ProbeState::Unmeasured,
                    probe.state != ProbeState::Missed,
                )
            };
            probes
                .min_by_key(rank)
                .map(|probe| self.probe_gap(index, probe))
        };
        let hollow = crate::stage::score::accepted_hollow_answer(suite);
        Some(match suite.verdict {
            Verdict::Fail => failing().filter(|gap| gap.case.is_some_and(|case| !case.waived)).unwrap_or_else(|| {
                whole(Kind::Target, reason, "improve the target until the measure meets its threshold")
            }),
            Verdict::Invalid => loose(&|probe| {
                probe.class == ProbeClass::Canary && reason.contains(&format!("`{}`", probe.id))
            })
            .unwrap_or_else(|| {
                let repair = "trust nothing in this run: see that the runner passes each input on, and that the \
                                  target keeps to its workspace";
                whole(Kind::Evaluation, reason, repair)
            }),
            Verdict::Weak
                if suite.calibration.as_ref().is_some_and(|found| found.decision == Conformance::DoesNotMeet) =>
            {
                whole(
                    Kind::Evaluation,
                    reason,
                    "sharpen the judge's instructions or rubric where it departs from the labels",
                )
            }
            Verdict::Weak if let Some(hollow) = hollow => whole(
                Kind::Evaluation,
                &hollow.message,
                "compare the answer or the files with what each case should give",
            ),
            Verdict::Weak => loose(&|probe| gates(suite, probe))
                .unwrap_or_else(|| whole(Kind::Evaluation, reason, "add a [[probe]] of that class")),
            Verdict::Inconclusive => match &suite.first_fault {
                Some(fault) => {
                    let case = suite.cases.iter().find(|case| case.fault.as_deref() == Some(fault));
                    let rerun =
                        if suite.mode == Mode::Manual { self.rerun(suite, String::new()) } else { self.resume() };
                    Gap { case, rerun, ..whole(Kind::Environment, &fault.to_string(), &fault_repair(fault)) }
                }
                None if suite.trials.completed < suite.trials.expected => {
                    whole(Kind::Environment, reason, "measure the trials that are missing")
                }
                None => whole(
                    Kind::Evaluation,
                    reason,
                    "give the thresholds something to measure: more cases or repetitions",
                ),
            },
            Verdict::Concerns => whole(Kind::Evaluation, reason, "settle the concern, or waive it with a [[waiver]]"),
            _ => failing().or_else(|| loose(&|_| true))?,
        })
    }

    /// For a case that did not pass every time.
    pub(super) fn case_gap(&self, index: usize, case: &'a CaseResult) -> Gap<'a> {
        let suite = &self.result.suites[index];
        let (id, of) = (&case.id, suite.repetitions);
        let failed = format!("case `{id}` failed {} of {of} trials", case.failed);
        let (kind, finding, repair) = match (&case.failure, &case.fault) {
            (Some(check), _) if case.passed > 0 => {
                let repair = format!(
                    "it passes only at times: find what varies, so that in every trial `{}` {}",
                    check.oracle, check.expected
                );
                (Kind::Target, failed, repair)
            }
            (Some(check), _) => (
                Kind::Target,
                failed,
                match check.oracle.as_str() {
                    "the target" => format!("change the target so that it {}", check.expected),
                    oracle => format!("change the target so that `{oracle}` {}", check.expected),
                },
            ),
            (None, _) if case.failed > 0 => (
                Kind::Target,
                failed,
                "it is held out: improve the target on the development cases".into(),
            ),
            (None, Some(fault)) => (
                Kind::Environment,
                format!("case `{id}` had a {fault}"),
                fault_repair(fault),
            ),
            (None, None) => {
                let finding = format!(
                    "case `{id}` went unmeasured in {} of {of} trials",
                    case.faults + case.skipped
                );
                (
                    Kind::Environment,
                    finding,
                    "measure the trials that are missing".into(),
                )
            }
        };
        let rerun = self.rerun(suite, selecting("case", id, case.split));
        Gap {
            suite: Some(index),
            case: Some(case),
            ..Gap::new(kind, finding, repair, rerun)
        }
    }

    /// For a probe that was not caught.
    pub(super) fn probe_gap(&self, index: usize, probe: &'a ProbeResult) -> Gap<'a> {
        let suite = &self.result.suites[index];
        let witness = probe.detail.witness.as_deref().unwrap_or_default();
        let file = probe.detail.file.as_deref().unwrap_or("the file");
        let (kind, repair) = match (probe.state, probe.reason, &probe.detail.answers) {
            (ProbeState::Unmeasured, ..) => (
                Kind::Environment,
                suite
                    .first_fault
                    .as_ref()
                    .map_or("measure it again".into(), fault_repair),
            ),
            _ if crate::stage::score::is_blocked(suite, probe) => {
                (Kind::Target, "make its cases pass first".into())
            }
            _ if probe.detail.message.is_none() => (
                Kind::Evaluation,
                "it is held out: strengthen the oracles against defects of its class".into(),
            ),
            (_, Some(Unqualified::Unread), _) => (
                Kind::Evaluation,
                format!(
                    "add a case that makes the target read {file}, or plant the defect in a file that it uses"
                ),
            ),
            (_, Some(Unqualified::NoEffect), _) => (
                Kind::Evaluation,
                "add a case whose right answer depends on what the probe changes".into(),
            ),
            (_, Some(Unqualified::CleanFails), _) => (
                Kind::Evaluation,
                "give the probe a case that passes without the defect".into(),
            ),
            _ if probe.detail.went_wrong.is_some() => (
                Kind::Evaluation,
                format!("`{witness}` shows the defect only at times: add a case that always does"),
            ),
            (.., Some(answers)) => (
                Kind::Evaluation,
                format!(
                    "add an oracle on `{}` to case `{witness}` that only the clean answer meets",
                    answers.part
                ),
            ),
            _ => (
                Kind::Evaluation,
                format!("add an oracle to case `{witness}` that only the clean answer meets"),
            ),
        };
        let message = probe
            .detail
            .message
            .as_ref()
            .map(|message| format!(": {message}"))
            .unwrap_or_default();
        let finding = format!("probe `{}` is {}{message}", probe.id, probe.state);
        let rerun = self.rerun(suite, selecting("probe", &probe.id, probe.split));
        Gap {
            suite: Some(index),
            probe: Some(probe),
            ..Gap::new(kind, finding, repair, rerun)
        }
    }

    fn rerun(&self, suite: &SuiteResult, selection: String) -> String {
        let runner = if self.has_rivals(suite) {
            format!(" --runner={}", word(&suite.runner.name))
        } else {
            String::new()
        };
        let command = match self.result.purpose {
            _ if self.only_checked() => "check".into(),
            Purpose::Manual => "import".into(),
            Purpose::Mutation if !selection.starts_with(" --case") => {
                format!("mutate {}{runner}{selection}", word(&suite.id))
            }
            _ => format!("run {}{runner}{selection}", word(&suite.id)),
        };
        format!("trialrun {command}{}", self.flags)
    }

    /// With no run named, `--resume` takes only one that `run` made.
    fn resume(&self) -> String {
        let run = self
            .result
            .run
            .as_ref()
            .filter(|_| !self.result.purpose.is_plain());
        format!(
            "trialrun run --resume{}{}",
            run.map(|run| format!(" {}", word(run))).unwrap_or_default(),
            self.locating
        )
    }
}

/// Whether a probe that was not caught counts against the suite.
pub fn gates(suite: &SuiteResult, probe: &ProbeResult) -> bool {
    let short = |class| {
        suite
            .strength
            .get(class)
            .is_some_and(|strength| strength.decision == Decision::DoesNotMeet)
    };
    !probe.waived && (probe.class == ProbeClass::Canary || short(&probe.class))
}

fn selecting(flag: &str, id: &str, split: Split) -> String {
    format!(
        " --{flag}={}{}",
        word(id),
        if split == Split::HeldOut {
            " --split held-out"
        } else {
            ""
        }
    )
}

fn fault_repair(fault: &Fault) -> String {
    if let Some(denial) = fault.denied.first() {
        return denial.to_string();
    }
    let or_own = |repair| {
        format!(
            "{repair}; if this is the target's own doing, add \"{}\" to `fail_on`",
            fault.class
        )
    };
    match fault.class {
        FaultClass::Launch => {
            "install what the runner needs, or mend its `command`; `trialrun doctor` checks this host".into()
        }
        FaultClass::Auth if fault.guessed => {
            "set or renew the runner's credentials, and name them in its `secrets`".into()
        }
        FaultClass::Auth => format!("give the runner valid credentials: {}", fault.message),
        FaultClass::RateLimit => "wait for the quota, or lower the runner's `concurrency`".into(),
        FaultClass::Transport => "see that the service is up, and that the runner's `egress` names it".into(),
        FaultClass::Timeout => or_own("raise the suite's `timeout`"),
        FaultClass::Resource => or_own("free the resource, or raise the suite's limit"),
        FaultClass::Parser => or_own("have the runner give the format that is promised"),
        FaultClass::MissingArtifact => or_own("have the runner leave what is promised"),
        FaultClass::Judge => "see that the judge or oracle program runs and gives a verdict".into(),
        FaultClass::Budget => "raise or drop --max-cost and --max-launches".into(),
    }
}
