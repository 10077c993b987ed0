//! What a user asks to have measured. It is sealed with the plan, so that a resumed run asks the same.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Confinement, MutationScope, Purpose, ShardNumber, Split, Tier};
use crate::digest::Digest;

/// What to measure. The default is the full sweep over the development split.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// Suite ids or globs. An empty list means all, here and in the next four fields.
    pub suites: Vec<String>,
    /// Case ids or globs.
    pub cases: Vec<String>,
    /// Only cases with one of these tags are run.
    pub tags: Vec<String>,
    /// Probe ids or globs. Only these probes run, with the cases that could witness them.
    pub probes: Vec<String>,
    /// Only these of each suite's runners.
    pub runners: Vec<String>,
    /// The model to use in place of the runner's.
    pub model: Option<String>,
    /// More models beside `model`. Each runner is then evaluated once with each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub more_models: Vec<String>,
    /// By default `dev`, or all on the full tier.
    pub split: Option<SplitChoice>,
    /// By default every suite is launched.
    pub tier: Option<Tier>,
    /// The last stage to run.
    pub until: Option<Stage>,
    /// The tier of confinement to use in place of the manifest's.
    pub confinement: Option<Confinement>,
    /// Whether concerns give exit 11.
    pub strict: bool,
    /// A unified diff to evaluate without applying it.
    pub patch: Option<String>,
    /// The part of the work to do, where several machines share it.
    pub shard: Option<Shard>,
    pub purpose: Purpose,
    /// For `Purpose::Mutation`: the edits to generate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mutation: Option<MutationScope>,
    /// The share of those edits that must be caught.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_score: Option<f64>,
    /// A second arm for every suite, in place of its own `against`: `none`, `baseline` or a git revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub against: Option<String>,
    /// Only the suites that a change since this git revision can reach.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<String>,
}

impl Request {
    /// The models to use in place of the runner's, each once.
    pub fn models(&self) -> Vec<&str> {
        let mut models = Vec::new();
        for model in self.model.iter().chain(&self.more_models) {
            if !models.contains(&model.as_str()) {
                models.push(model.as_str());
            }
        }
        models
    }

    /// Whether the cases and probes of this split are asked for.
    pub fn includes(&self, split: Split) -> bool {
        let default = if self.tier == Some(Tier::Full) {
            SplitChoice::All
        } else {
            SplitChoice::Dev
        };
        match self.split.unwrap_or(default) {
            SplitChoice::Dev => split == Split::Dev,
            SplitChoice::HeldOut => split == Split::HeldOut,
            SplitChoice::All => true,
        }
    }

    /// Whether the run goes as far as this stage.
    pub fn reaches(&self, stage: Stage) -> bool {
        self.until.is_none_or(|last| stage <= last)
    }

    /// Whether only some of a suite's cases or probes are asked for.
    pub fn is_narrowed(&self) -> bool {
        !(self.cases.is_empty() && self.tags.is_empty() && self.probes.is_empty())
    }

    /// A sweep answers for the whole project, so gaps in coverage block it.
    pub fn is_sweep(&self) -> bool {
        self.suites.is_empty() && !self.is_narrowed()
    }
}

/// Which cases and probes to run: those for development, those held out, or both.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum SplitChoice {
    Dev,
    HeldOut,
    All,
}

/// The stages of a run, in order.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Digest,
    Check,
    Preflight,
    Qualify,
    Trials,
    Score,
    Aggregate,
}

crate::display_as_serialized!(Stage);

/// One of several parts of a run, which `merge` joins again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shard {
    /// Shards count from 1.
    pub index: u32,
    pub count: u32,
}

impl Shard {
    /// The number of the shard that does the work which belongs to no case or probe.
    pub(crate) const FIRST: ShardNumber = ShardNumber(1);

    pub(crate) fn new(index: u32, count: u32) -> Result<Self, String> {
        if (1..=count).contains(&index) {
            Ok(Self { index, count })
        } else {
            Err(format!(
                "there is no shard {index} of {count}: shards count from 1"
            ))
        }
    }

    pub(crate) fn number(self) -> ShardNumber {
        ShardNumber(self.index)
    }

    /// Which of `count` shards has the case or probe `id`. It depends on nothing else, so machines agree.
    pub fn owner(id: &str, count: u32) -> u32 {
        if count == 1 {
            return 1;
        }
        (Digest::of(id).number() % u64::from(count)) as u32 + 1
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = "write it as I/N, such as 2/4, or as `auto`";
        let (index, count) = text.split_once('/').ok_or(malformed)?;
        let index = index.parse().map_err(|_| malformed)?;
        let count = count.parse().map_err(|_| malformed)?;
        Self::new(index, count)
    }
}
