//! What to do about a failed check, an uncaught probe or a fault.

use super::gap::Culprit;
use crate::{
    format::{
        Basis, Check, Fault, FaultClass,
        result::{CaseResult, ProbeResult, ProbeState, SuiteResult, Unqualified},
    },
    stage::score::is_blocked,
};

pub const MEASURE_MISSING_TRIALS: &str = "measure the trials that are missing";

/// A case that failed and has no failed check to show was concealed.
pub fn for_failed_case(case: &CaseResult) -> String {
    let Some(check) = case.failure.as_deref() else {
        return "it is held out: improve the target on the development cases".into();
    };
    let Check {
        oracle, expected, ..
    } = check;
    if case.passed > 0 {
        format!(
            "it passes only at times: find what varies, so that in every trial `{oracle}` {expected}"
        )
    } else if oracle == Check::THE_TARGET {
        format!("change the target so that it {expected}")
    } else {
        format!("change the target so that `{oracle}` {expected}")
    }
}

/// Whose turn it is after a probe that was not caught.
pub fn probe_culprit(suite: &SuiteResult, probe: &ProbeResult) -> Culprit {
    if probe.state == ProbeState::Unmeasured {
        suite
            .first_fault
            .as_ref()
            .map_or(Culprit::Environment, Culprit::of_fault)
    } else if is_blocked(suite, probe) {
        Culprit::Target
    } else {
        Culprit::Evaluation
    }
}

/// The repair that goes with [`probe_culprit`].
pub fn for_uncaught_probe(suite: &SuiteResult, probe: &ProbeResult) -> String {
    match probe_culprit(suite, probe) {
        Culprit::Environment | Culprit::Unknown => match &suite.first_fault {
            Some(fault) => for_fault(fault),
            None => "measure it again".into(),
        },
        Culprit::Target => "make its cases pass first".into(),
        Culprit::Evaluation => strengthen_evaluation(probe),
    }
}

/// An unqualified probe needs a case that shows its defect, and a missed one an oracle that sees it.
fn strengthen_evaluation(probe: &ProbeResult) -> String {
    let detail = &probe.detail;
    let is_concealed = detail.message.is_none();
    if is_concealed {
        return "it is held out: strengthen the oracles against defects of its class".into();
    }
    let witness = detail.witness.as_deref().unwrap_or_default();
    let file = detail.file.as_deref().unwrap_or("the file");
    match probe.reason {
        Some(Unqualified::Unread) => format!(
            "add a case that makes the target read {file}, or plant the defect in a file that it uses"
        ),
        Some(Unqualified::NoEffect) => {
            "add a case whose right answer depends on what the probe changes".into()
        }
        Some(Unqualified::BreaksSetup) => "plant a defect that still builds".into(),
        Some(Unqualified::CleanFails) => {
            "give the probe a case that passes without the defect".into()
        }
        None if detail.went_wrong.is_some() => {
            format!("`{witness}` shows the defect only at times: add a case that always does")
        }
        None => match &detail.answers {
            Some(answers) => format!(
                "add an oracle on `{}` to case `{witness}` that only the clean answer meets",
                answers.part
            ),
            None => format!("add an oracle to case `{witness}` that only the clean answer meets"),
        },
    }
}

pub fn for_fault(fault: &Fault) -> String {
    // What the sandbox refused is the likeliest cause, and a denial's text has its own repair.
    if let Some(denial) = fault.denied.first() {
        return denial.to_string();
    }
    match fault.class {
        FaultClass::Launch if fault.setup_failed => {
            "run the `setup` in a shell; mend it or what it builds, or supply what it lacks".into()
        }
        FaultClass::Launch => {
            "supply what the fault names, or mend the runner's `command`; `trialrun doctor` checks this host".into()
        }
        FaultClass::Auth if fault.basis == Basis::Guessed => {
            "set or renew the runner's credentials, and name them in its `secrets`".into()
        }
        FaultClass::Auth => format!("give the runner valid credentials: {}", fault.message),
        FaultClass::RateLimit => "wait for the quota, or lower the runner's `concurrency`".into(),
        FaultClass::Transport => {
            "see that the service is up, and that the runner's `egress` names it".into()
        }
        FaultClass::Timeout => or_fail_on(fault, "raise the suite's `timeout`"),
        FaultClass::Resource => or_fail_on(fault, "free the resource, or raise the suite's limit"),
        FaultClass::Parser => or_fail_on(fault, "have the runner give the format that is promised"),
        FaultClass::MissingArtifact => or_fail_on(fault, "have the runner leave what is promised"),
        FaultClass::Judge => "see that the judge or oracle program runs and gives a verdict".into(),
        FaultClass::User => "see that the runner of [user] runs, and replies as its prompt asks".into(),
        FaultClass::Verify => "change the `verify` as the message says".into(),
        FaultClass::Budget => "raise or drop --max-cost and --max-launches".into(),
    }
}

/// Adds the other way out of a fault that the target itself can cause.
fn or_fail_on(fault: &Fault, repair: &str) -> String {
    let class = fault.class;
    format!("{repair}; if this is the target's own doing, add \"{class}\" to `fail_on`")
}
