//! Whether the agent had the skill that a suite is about, and used it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const TRIGGER_RECALL: &str = "trigger_recall";
pub const FALSE_TRIGGER_RATE: &str = "false_trigger_rate";

/// What a case says about whether its prompt should load a skill.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    /// Without a name, it is the suite's subject.
    pub skill: Option<String>,
    pub should_load: bool,
    /// Whether the case asks nothing else.
    pub is_whole_case: bool,
}

/// What one trial did with the tested skill.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SkillUse {
    /// It is `None` where the model's requests were not seen.
    pub offered: Option<bool>,
    pub loaded: bool,
    /// The first other skill that was loaded, if the tested one was not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instead: Option<String>,
}

/// What the trials without a planted defect did with the suite's skill.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SkillResult {
    /// The trials that these counts are taken over.
    pub trials: u32,
    /// Those in which the model was told of the skill, or given it. It is `null` if some requests were not seen.
    pub offered: Option<u32>,
    /// Those in which the model was sent the skill's instructions.
    pub loaded: u32,
    /// The skills that were loaded where this one should have been, each with its number of trials.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub instead: BTreeMap<String, u32>,
}
