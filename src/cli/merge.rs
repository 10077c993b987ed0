use std::path::PathBuf;

use super::{Exit, Global, output::Reports};
use crate::report::Origin;

/// Join shards into one run, and apply the thresholds
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun merge shards/*")]
pub struct Args {
    /// Shards' run folders, or folders that hold them
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    reports: Reports,
}

impl Args {
    pub fn run(&self, global: &Global) -> Exit {
        let merge = || {
            let root = global.root()?;
            self.reports.withhold(&root)?;
            crate::history::merge(&root, &self.folders)
        };
        let merged = merge().or_else(|error| self.reports.refuse(error))?;
        self.reports.deliver_scored(
            global,
            merged.score().or_else(|error| self.reports.refuse(error))?,
            Origin::Newest,
        )
    }
}
