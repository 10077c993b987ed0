use std::path::PathBuf;

use super::{Exit, Global, options::Selection, output};
use crate::{
    format::{Purpose, Request},
    manual,
    text::{count, word},
};

/// Write self-contained prompts, to be answered by hand
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun export refund --out bundles")]
pub struct Args {
    /// The folder for the bundles
    #[arg(long, value_name = "DIR", default_value = "bundles")]
    out: PathBuf,
    #[command(flatten)]
    selection: Selection,
}

impl Args {
    pub fn run(&self, global: &Global) -> Exit {
        let checked = crate::driver::plan(
            global.load()?,
            &Request {
                purpose: Purpose::Manual,
                ..self.selection.request()
            },
        )?;
        // Replies are answers, which no later target may find.
        let suites: Vec<_> = checked
            .plan
            .evaluations
            .iter()
            .map(|evaluation| self.out.join(&evaluation.suite.id))
            .collect();
        let index = manual::export(&checked, &self.out)?;
        output::withhold(
            &checked.checked.project.root,
            suites.iter().chain([&self.out.join(manual::INDEX)]),
        )?;
        let (written, folder) = (
            count(index.bundles.len(), "bundle"),
            word(&self.out.to_string_lossy()),
        );
        output::print(&format!(
            "wrote {written} to {folder}
next: give each NAME.prompt.md to a fresh conversation, and save the answer as NAME.reply.md
      (NAME.reply-1.md and so on for several messages, and any files that it made in NAME.files/);
      then `trialrun import {folder}`\n"
        ))?;
        Ok(0)
    }
}
