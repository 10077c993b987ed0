//! `trialrun export`: writes the prompts of a manual run.

use std::path::PathBuf;

use crate::{
    cli::{
        flags::{GlobalFlags, SelectionFlags},
        output,
    },
    driver,
    error::Error,
    exit::Exit,
    format::{Purpose, Request},
    manual,
    stage::check::PlannedRun,
    text::{count, word},
};

/// Write self-contained prompts, to be answered by hand
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun export refund --out bundles")]
pub struct ExportArgs {
    /// The folder for the bundles
    #[arg(long, value_name = "DIR", default_value = "bundles")]
    out: PathBuf,
    #[command(flatten)]
    selection: SelectionFlags,
}

impl ExportArgs {
    pub fn run(&self, global: &GlobalFlags) -> Result<Exit, Error> {
        let request = Request {
            purpose: Purpose::Manual,
            ..self.selection.request()
        };
        let planned = driver::plan(global.load_project()?, &request)?;
        let index = manual::export(&planned, &self.out)?;
        self.withhold_bundles(&planned)?;

        let bundles = count(index.bundles.len(), "bundle");
        let folder = word(&self.out.to_string_lossy());
        output::print(&format!(
            "wrote {bundles} to {folder}
next: give each NAME.prompt.md to a fresh conversation, and save the answer as NAME.reply.md
      (NAME.reply-1.md and so on for several messages, and any files that it made in NAME.files/);
      then `trialrun import {folder}`\n"
        ))?;
        Ok(Exit::Success)
    }

    /// The replies that will be saved beside the prompts are answers, which no later target may find.
    fn withhold_bundles(&self, planned: &PlannedRun) -> Result<(), Error> {
        let mut paths = Vec::new();
        for evaluation in &planned.plan.evaluations {
            paths.push(self.out.join(&evaluation.suite.id));
        }
        paths.push(self.out.join(manual::INDEX_FILE));
        output::withhold(&planned.checked.project.root, &paths)
    }
}
