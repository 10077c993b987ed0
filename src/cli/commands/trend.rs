//! `trialrun trend`: shows stored runs over time.

use std::path::PathBuf;

use serde_json::json;

use crate::{
    cli::{flags::GlobalFlags, output},
    error::Error,
    exit::Exit,
    format::FORMAT,
    history, report,
    store::Store,
};

/// Show whole runs over time, like with like
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun trend refund --last 10")]
pub struct TrendArgs {
    /// Suite ids [default: all]
    #[arg(value_name = "SUITE")]
    suites: Vec<String>,
    /// How many runs to look at
    #[arg(long, value_name = "N", default_value_t = 30)]
    last: usize,
    /// Write the series as JSON; `-` is stdout
    #[arg(long, value_name = "PATH")]
    json: Option<PathBuf>,
}

impl TrendArgs {
    pub fn run(&self, global: &GlobalFlags) -> Result<Exit, Error> {
        let root = global.load_project()?.root;
        output::withhold(&root, &self.json)?;

        let mut outlines = history::recent_outlines(&Store::at(&root), self.last);
        if !self.suites.is_empty() {
            outlines.retain(|outline| self.suites.contains(&outline.suite));
        }
        if outlines.is_empty() {
            return Err(Error::Usage(
                "there is no whole run to show; partial and patched runs are left out".into(),
            ));
        }
        let series = history::trend(&outlines);
        let text = report::trend::render(&series);
        let json = json!({ "schema": FORMAT, "series": series });
        output::text_and_json(&text, self.json.as_deref(), &json)?;
        Ok(Exit::Success)
    }
}
