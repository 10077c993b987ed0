//! The lines of the evidence log.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Denial, Fault, Observation, Usage};
use crate::digest::Digest;

/// One line of the log.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Record {
    /// An invocation began; a resumed run has several. The times are those of the first two stages.
    Opened { digest_ms: u64, check_ms: u64 },
    /// A trial ended, or got another reply. It replaces any earlier record of the same name.
    Trial(Box<TrialRecord>),
    /// An invocation ended, and its result follows.
    Closed { interrupted: bool, duration_ms: u64 },
}

/// One trial, with how it was come by and what it cost.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrialRecord {
    pub name: TrialName,
    /// The digest of everything that could change what the target did.
    pub identity: Digest,
    /// The digest of the judge and the oracle programs, where there are replies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub referee: Option<Digest>,
    /// The run that measured it, if not this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reused: Option<String>,
    /// Starts of the target for this record, retries included.
    pub launches: u32,
    /// What this record cost, retries and judges included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spent: Option<Usage>,
    /// What the simulated user cost, which is no part of `spent`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_spent: Option<Usage>,
    /// The times count from the start of the invocation.
    pub started_ms: u64,
    pub ended_ms: u64,
    pub evidence: Evidence,
}

/// What a trial showed of the target, or the fault that kept it from showing anything.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(clippy::large_enum_variant, reason = "the large one is the usual one")]
pub enum Evidence {
    Observed(Observation),
    Fault(Fault),
}

impl Evidence {
    /// What confinement refused during the trial.
    pub fn denied(&self) -> &[Denial] {
        match self {
            Self::Observed(observation) => &observation.denied,
            Self::Fault(fault) => &fault.denied,
        }
    }

    pub fn as_result(&self) -> Result<&Observation, &Fault> {
        match self {
            Self::Observed(observation) => Ok(observation),
            Self::Fault(fault) => Err(fault),
        }
    }
}

/// Says which trial of a run a record is of.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TrialName {
    pub suite: String,
    pub runner: String,
    /// The case's id or, for calibration, the example's number.
    pub case: String,
    pub arm: ArmKind,
    /// The probe, the hollow answer or the shard that the arm belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub of: Option<String>,
    /// Repetitions count from 1.
    pub repetition: u32,
}

/// The conditions under which a case is tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ArmKind {
    /// The target as it is. Only these count towards thresholds.
    Clean,
    /// The project without its subject, or at another commit, for the clean arm to be compared with.
    Against,
    /// A shard's own clean launch of a case that another shard scores.
    Survey,
    /// The first case of the contract's `witnesses`, sent again, to see that a local target repeats its answer.
    Repeat,
    /// With a probe's defect, in search of a witness.
    Edited,
    /// Without the defect again, on the witness.
    Restored,
    /// With the defect, on the witness. These fresh trials decide whether the probe is caught.
    Planted,
    /// A built-in hollow answer.
    Hollow,
    /// The case's `solution`, put to its `verify` programs.
    Solution,
    /// A labelled example, put to the judge.
    Calibration,
}

crate::display_as_serialized!(ArmKind);

impl fmt::Display for TrialName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}/{} #{} on {}",
            self.suite, self.case, self.repetition, self.runner
        )?;
        match (&self.of, self.arm) {
            (_, ArmKind::Clean) => Ok(()),
            (Some(of), arm) => write!(f, " ({arm}: {of})"),
            (None, arm) => write!(f, " ({arm})"),
        }
    }
}
