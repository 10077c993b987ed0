use std::path::PathBuf;

use super::{Exit, Global, output};
use crate::{error::Error, history, report, store::Store};

/// Show whole runs over time, like with like
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun trend refund --last 10")]
pub struct Args {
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

impl Args {
    pub fn run(&self, global: &Global) -> Exit {
        let root = global.root()?;
        output::withhold(&root, &self.json)?;
        let mut outlines = history::recent_outlines(&Store::at(&root), self.last);
        outlines.retain(|outline| self.suites.is_empty() || self.suites.contains(&outline.suite));
        if outlines.is_empty() {
            return Err(Error::Usage(
                "there is no whole run to show; partial and patched runs are left out".into(),
            ));
        }
        let series = history::trend(&outlines);
        let json = serde_json::json!({ "schema": 1, "series": series });
        output::text_and_json(
            &report::history::trend(&series),
            self.json.as_deref(),
            &json,
        )
        .map(|()| 0)
    }
}
