//! `trialrun merge`: joins shards into one stored run.

use std::path::PathBuf;

use crate::{
    cli::{
        delivery::Delivery,
        flags::{GlobalFlags, ReportFlags},
        lazy_project::LazyProject,
    },
    error::Error,
    exit::Exit,
    history::{self, StoredRun},
    report::RunReference,
};

/// Join shards into one run, and apply the thresholds
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun merge shards/*")]
pub struct MergeArgs {
    /// Shards' run folders, or folders that hold them
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    reports: ReportFlags,
}

impl MergeArgs {
    pub fn run(&self, global: &GlobalFlags) -> Result<Exit, Error> {
        let mut project = LazyProject::new(global);
        let merged = self.reports.write_on_error(self.merge(&mut project))?;
        let scored = self.reports.write_on_error(merged.read())?;
        Delivery::new(global, &self.reports).stored_run(&mut project, scored, RunReference::Newest)
    }

    fn merge(&self, project: &mut LazyProject) -> Result<StoredRun, Error> {
        let root = &project.get()?.root;
        self.reports.withhold(root)?;
        history::merge(root, &self.folders)
    }
}
