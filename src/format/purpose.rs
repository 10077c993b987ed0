//! What a run is for, and what that means for the stages.
//!
//! Every command that launches is the same pipeline with another plan. The stages never ask which command that is:
//! they read [`PurposeRules`], so a new kind of run is one more row here.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a run is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    #[default]
    Evaluation,
    /// Records a target with known defects, without probes.
    BeforeState,
    /// Scores replies that were collected by hand.
    Manual,
    /// The contract's probes are generated edits.
    Mutation,
    /// Measures a proposed change, without probes.
    Candidate,
}

/// How the stages treat a run.
#[derive(Clone, Copy)]
pub struct PurposeRules {
    pub plants_probes: bool,
    /// The probes are generated edits, and not those that the contract declares.
    pub generates_probes: bool,
    /// A person supplies the answers, so the target is never launched and one runner is enough.
    pub answered_by_hand: bool,
    /// The evaluation itself is examined too, for concerns and with hollow answers.
    pub judges_strength: bool,
    /// The catch rate that a class of probes must reach if the suite declares no floor for it.
    pub default_floor: Option<f64>,
    /// A declared floor is missed if the contract has no probe of its class.
    pub floors_need_probes: bool,
    /// A probe is also tried on cases that did not open its file. That is too dear for hundreds of generated edits.
    pub tries_unread_cases: bool,
    /// One unmeasured probe makes the run inconclusive, whatever the floors say.
    pub needs_every_probe: bool,
    /// A live suite gets more than its `repetitions` where noise leaves something undecided.
    pub samples_further: bool,
    /// A suite's `against` is measured.
    pub has_second_arm: bool,
}

impl Purpose {
    pub(crate) fn rules(self) -> PurposeRules {
        let usual = PurposeRules {
            plants_probes: true,
            generates_probes: false,
            answered_by_hand: false,
            judges_strength: true,
            default_floor: Some(1.0),
            floors_need_probes: false,
            tries_unread_cases: true,
            needs_every_probe: false,
            samples_further: true,
            has_second_arm: false,
        };
        match self {
            Self::Evaluation => PurposeRules {
                floors_need_probes: true,
                has_second_arm: true,
                ..usual
            },
            Self::Manual => PurposeRules {
                answered_by_hand: true,
                ..usual
            },
            Self::BeforeState => PurposeRules {
                plants_probes: false,
                judges_strength: false,
                has_second_arm: true,
                ..usual
            },
            // Candidates are ranked by their counts, so all get the same trials.
            Self::Candidate => PurposeRules {
                plants_probes: false,
                judges_strength: false,
                samples_further: false,
                ..usual
            },
            Self::Mutation => PurposeRules {
                generates_probes: true,
                judges_strength: false,
                default_floor: None,
                tries_unread_cases: false,
                needs_every_probe: true,
                ..usual
            },
        }
    }

    /// Whether `trialrun run` makes such runs.
    pub fn is_plain(self) -> bool {
        matches!(self, Self::Evaluation | Self::BeforeState)
    }

    /// Whether such runs measure edits of the project, as `mutate` and `optimize` do, and not the project itself.
    pub(crate) fn is_experiment(self) -> bool {
        matches!(self, Self::Mutation | Self::Candidate)
    }
}
