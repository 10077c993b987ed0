//! What a user asks to have measured. It is sealed with the plan, so that a resumed run asks the same.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    digest::Digest,
    format::{Confinement, Split, Tier},
    mutate,
};

/// The default is the full sweep over the development split.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// Ids or globs. Empty means all, here and in the next four.
    pub suites: Vec<String>,
    /// Ids or globs.
    pub cases: Vec<String>,
    /// Only cases with one of these.
    pub tags: Vec<String>,
    /// Ids or globs. Only these probes run, with the cases that could witness them.
    pub probes: Vec<String>,
    /// Only these of each suite's runners.
    pub runners: Vec<String>,
    /// In place of the runner's.
    pub model: Option<String>,
    /// By default `dev`, or all on the full tier.
    pub split: Option<SplitChoice>,
    /// By default every suite is launched.
    pub tier: Option<Tier>,
    /// The last stage to run.
    pub until: Option<Stage>,
    /// In place of the manifest's.
    pub confinement: Option<Confinement>,
    /// Concerns are exit 11.
    pub strict: bool,
    /// A unified diff to evaluate without applying it.
    pub patch: Option<String>,
    /// Only this part of the work.
    pub shard: Option<Shard>,
    pub purpose: Purpose,
    /// For `Purpose::Mutation`: the edits to generate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mutation: Option<mutate::Scope>,
    /// The share of those edits that must be caught.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_score: Option<f64>,
}

impl Request {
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

impl Purpose {
    /// Whether `trialrun run` makes such runs.
    pub fn is_plain(self) -> bool {
        matches!(self, Self::Evaluation | Self::BeforeState)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum SplitChoice {
    Dev,
    HeldOut,
    All,
}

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

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shard {
    /// From 1.
    pub index: u32,
    pub count: u32,
}

impl Shard {
    /// Which of `count` shards has the case or probe `id`. It depends on nothing else, so machines agree.
    pub fn owner(id: &str, count: u32) -> u32 {
        if count == 1 {
            1
        } else {
            (Digest::of(id).number() % u64::from(count)) as u32 + 1
        }
    }

    /// From a Slurm array task or a Kubernetes Indexed Job.
    pub fn from_environment(variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let number = |name: &str| {
            let text =
                variable(name).ok_or_else(|| format!("`--shard auto` needs {name} to be set"))?;
            text.trim()
                .parse::<u32>()
                .map_err(|_| format!("{name} is `{text}`, which is not a whole number"))
        };
        // A job that runs only some indexes again still says how many shards there are.
        let stated = variable("TRIALRUN_SHARD_COUNT").is_some();
        if variable("SLURM_ARRAY_TASK_ID").is_some() && stated {
            Self::new(
                number("SLURM_ARRAY_TASK_ID")?,
                number("TRIALRUN_SHARD_COUNT")?,
            )
        } else if variable("SLURM_ARRAY_TASK_ID").is_some() {
            let offset =
                number("SLURM_ARRAY_TASK_ID")?.saturating_sub(number("SLURM_ARRAY_TASK_MIN")?);
            Self::new(offset.saturating_add(1), number("SLURM_ARRAY_TASK_COUNT")?)
        } else if variable("JOB_COMPLETION_INDEX").is_some() {
            Self::new(
                number("JOB_COMPLETION_INDEX")?.saturating_add(1),
                number("TRIALRUN_SHARD_COUNT")?,
            )
        } else {
            Err("`--shard auto` found neither SLURM_ARRAY_TASK_ID nor JOB_COMPLETION_INDEX".into())
        }
    }

    fn new(index: u32, count: u32) -> Result<Self, String> {
        if (1..=count).contains(&index) {
            Ok(Self { index, count })
        } else {
            Err(format!(
                "there is no shard {index} of {count}: shards count from 1"
            ))
        }
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "auto" {
            return Self::from_environment(|name| std::env::var(name).ok());
        }
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        let (index, count) = numbers.ok_or("write it as I/N, such as 2/4, or as `auto`")?;
        Self::new(index, count)
    }
}
