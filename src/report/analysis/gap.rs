//! A gap: one thing to mend, whose turn it is, and how to try again.

use serde::Serialize;

use crate::format::{
    Basis, EvaluationIndex, Fault, FaultClass,
    result::{CaseResult, ProbeResult},
};

/// What has to change for a gap to close.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Culprit {
    Target,
    Evaluation,
    Environment,
    /// A fault that the target may have caused itself.
    Unknown,
}

impl Culprit {
    pub fn of_fault(fault: &Fault) -> Self {
        if fault.class == FaultClass::Verify {
            Self::Evaluation
        } else if fault.basis == Basis::Guessed
            || fault.class.can_be_the_targets()
            || (fault.setup_failed && fault.denied.is_empty())
        {
            Self::Unknown
        } else {
            Self::Environment
        }
    }
}

/// The HTML page's script reads this as JSON.
#[derive(Serialize)]
pub struct Gap<'a> {
    #[serde(rename = "kind")]
    pub culprit: Culprit,
    /// What went wrong. It may quote a target, and is not yet inert.
    pub finding: String,
    /// What to do about it. It is not yet inert either.
    pub repair: String,
    /// The command that measures just this again.
    pub rerun: String,
    /// The suite that it is in, unless it is a gap of the whole run.
    pub suite: Option<EvaluationIndex>,
    pub case: Option<&'a CaseResult>,
    pub probe: Option<&'a ProbeResult>,
}

impl Gap<'_> {
    /// A gap that is in no one suite, case or probe.
    pub(super) fn new(
        culprit: Culprit,
        finding: impl Into<String>,
        repair: impl Into<String>,
        rerun: String,
    ) -> Self {
        Self {
            culprit,
            finding: finding.into(),
            repair: repair.into(),
            rerun,
            suite: None,
            case: None,
            probe: None,
        }
    }

    /// The next step in three words.
    pub fn advice(&self) -> &'static str {
        match self.culprit {
            Culprit::Target => "fix the target",
            Culprit::Evaluation => "fix the evaluation",
            Culprit::Environment => "fix the environment",
            Culprit::Unknown => "find the cause",
        }
    }
}
