//! Why a trial measured nothing.

use std::{fmt, ops::Not, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Denial, Usage};

/// The reason why a trial measured nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fault {
    pub class: FaultClass,
    pub message: String,
    /// Set only where trialrun saw a passing cause itself, or `fault_exit_codes` declares one.
    /// It holds the wait that the other side asked for, else zero.
    #[serde(skip)]
    pub retry_after: Option<Duration>,
    /// Whether a server was there to give it, which shows that the runner is not simply set up wrong.
    #[serde(skip)]
    pub was_answered: bool,
    /// Whether every case would meet it, as with a missing program or a refused key.
    #[serde(skip)]
    pub is_shared: bool,
    /// Whether it was found in what a target answered, which it may then quote.
    #[serde(skip)]
    pub is_from_answer: bool,
    #[serde(flatten)]
    #[schemars(with = "BasisMarks")]
    pub basis: Basis,
    /// Whether the suite's `setup` ran to its end, and failed.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub setup_failed: bool,
    /// Whether the agent ran without ever being offered the suite's skill.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub skill_not_offered: bool,
    /// What confinement refused before the fault.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub denied: Vec<Denial>,
    /// What was spent before the fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Box<Usage>>,
}

impl Fault {
    /// A fault that trialrun observed.
    pub fn new(class: FaultClass, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            class,
            message,
            retry_after: None,
            was_answered: false,
            is_shared: false,
            is_from_answer: false,
            basis: Basis::Observed,
            setup_failed: false,
            skill_not_offered: false,
            denied: Vec::new(),
            usage: None,
        }
    }

    /// Whether it arose before the target could say anything about a case.
    pub fn is_about_the_host(&self) -> bool {
        !self.is_from_answer
            && self.basis != Basis::Guessed
            && matches!(
                self.class,
                FaultClass::Launch | FaultClass::Auth | FaultClass::Budget
            )
    }

    /// What was used before the fault, which still has to be paid for.
    pub(crate) fn spent(&self) -> Option<Usage> {
        self.usage.as_deref().copied()
    }

    pub fn with_basis(self, basis: Basis) -> Self {
        Self { basis, ..self }
    }

    pub fn shared(self) -> Self {
        Self {
            is_shared: true,
            ..self
        }
    }

    /// Marks trouble at a server that did answer, which is worth a retry.
    pub fn passing_trouble(self) -> Self {
        Self {
            was_answered: true,
            ..self.retry_after(Duration::ZERO)
        }
    }

    pub fn retry_after(self, wait: Duration) -> Self {
        Self {
            retry_after: Some(wait),
            ..self
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} fault: {}", self.class, self.message)
    }
}

/// How trialrun knows of a fault.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "BasisMarks", into = "BasisMarks")]
pub enum Basis {
    /// It saw the cause itself.
    Observed,
    /// The runner's `fault_exit_codes` say so.
    Declared,
    /// It read the cause from what a program printed. The target may still be to blame.
    Guessed,
    /// The fault was stored by 0.1.0, which marked only its guesses.
    Unstated,
}

/// How trialrun knows of the fault. One of these is set.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct BasisMarks {
    /// trialrun saw the cause itself.
    #[serde(skip_serializing_if = "Not::not")]
    observed: bool,
    /// The runner's `fault_exit_codes` say so.
    #[serde(skip_serializing_if = "Not::not")]
    declared: bool,
    /// The cause was read from what a program printed.
    #[serde(skip_serializing_if = "Not::not")]
    guessed: bool,
}

impl From<Basis> for BasisMarks {
    fn from(basis: Basis) -> Self {
        Self {
            observed: basis == Basis::Observed,
            declared: basis == Basis::Declared,
            guessed: basis == Basis::Guessed,
        }
    }
}

impl From<BasisMarks> for Basis {
    fn from(marks: BasisMarks) -> Self {
        match marks {
            BasisMarks { observed: true, .. } => Self::Observed,
            BasisMarks { declared: true, .. } => Self::Declared,
            BasisMarks { guessed: true, .. } => Self::Guessed,
            _ => Self::Unstated,
        }
    }
}

/// What kind of thing kept a trial from being measured.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum FaultClass {
    Launch,
    Auth,
    RateLimit,
    Transport,
    Timeout,
    Resource,
    Parser,
    MissingArtifact,
    Judge,
    Budget,
    /// A `verify` is written so that its result shows nothing, which makes the suite weak.
    Verify,
    /// The simulated user gave no reply that could be used.
    User,
}

crate::display_as_serialized!(FaultClass);

impl FaultClass {
    /// Whether the target itself can cause such a fault, so that a suite's `fail_on` may name it.
    pub fn can_be_the_targets(self) -> bool {
        matches!(
            self,
            Self::Timeout | Self::Resource | Self::Parser | Self::MissingArtifact
        )
    }
}
