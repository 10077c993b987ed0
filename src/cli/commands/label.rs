//! `trialrun label`: turns what a person marked in the HTML page into a judge's calibration examples.

use std::path::PathBuf;

use crate::{
    cli::{flags::GlobalFlags, output},
    error::Error,
    exit::Exit,
    history,
    text::{count, inert},
};

/// Add the labels that a report's page saved to the judge's calibration examples
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  trialrun label ~/Downloads/labels.jsonl && trialrun run --reuse"
)]
pub struct LabelArgs {
    /// The file that "Save labels" wrote
    file: PathBuf,
}

impl LabelArgs {
    pub fn run(&self, global: &GlobalFlags) -> Result<Exit, Error> {
        let project = global.load_project()?;
        let mut text = String::new();
        for outcome in history::add_labels(&project, &self.file)? {
            text += &format!(
                "{}: {} added, {} replaced\n",
                inert(&outcome.file),
                count(outcome.added, "label"),
                outcome.replaced
            );
        }
        text += "next: `trialrun run --reuse` holds the judge to them\n";
        output::print(&text)?;
        Ok(Exit::Success)
    }
}
