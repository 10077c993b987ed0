//! The flags that choose which suites, cases and probes take part.

use super::shard::parse_shard;
use crate::format::{Request, Shard, SplitChoice, Stage, Tier};

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct SelectionFlags {
    /// Suite ids or globs [default: the full sweep]
    #[arg(value_name = "SUITE")]
    suites: Vec<String>,
    /// Only these cases, by id or glob, and the probes that need no other
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<String>,
    /// Only cases with this tag
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// Only these probes, and the cases that could witness them
    #[arg(long = "probe", value_name = "ID")]
    probes: Vec<String>,
    /// Only this one of each suite's runners
    #[arg(long = "runner", value_name = "NAME")]
    runners: Vec<String>,
    /// Use this model in place of the runner's; repeat it to compare models
    #[arg(long = "model", value_name = "MODEL")]
    models: Vec<String>,
    /// Which cases and probes [default: dev; all with --tier full]
    #[arg(long)]
    split: Option<SplitChoice>,
    /// Launch only what this tier pays for
    #[arg(long)]
    tier: Option<Tier>,
    /// Also measure a second arm, and compare: `none` (no subject), `baseline`, or a git revision
    #[arg(long, value_name = "WHAT")]
    against: Option<String>,
    /// Only the suites that a change since this git revision can reach
    #[arg(long, value_name = "REV")]
    since: Option<String>,
    /// Stop after this stage
    #[arg(long, value_name = "STAGE")]
    until: Option<Stage>,
    /// One part of the work, as I/N, or `auto` under Slurm and Kubernetes
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    shard: Option<Shard>,
}

impl SelectionFlags {
    pub fn request(&self) -> Request {
        Request {
            suites: self.suites.clone(),
            cases: self.cases.clone(),
            tags: self.tags.clone(),
            probes: self.probes.clone(),
            runners: self.runners.clone(),
            model: self.models.first().cloned(),
            more_models: self.models.iter().skip(1).cloned().collect(),
            split: self.split,
            tier: self.tier,
            // To stop after the last stage is to make a whole run.
            until: self.until.filter(|stage| *stage != Stage::Aggregate),
            shard: self.shard,
            against: self.against.clone(),
            since: self.since.clone(),
            ..Request::default()
        }
    }
}
