use super::{Exit, Global, output::Reports};
use crate::stage::{Error, result::RunResult};

/// Verify a stored run and score it again, launching nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  trialrun score\n  trialrun score --current")]
pub struct Args {
    /// A run's id or folder [default: the newest]
    run: Option<String>,
    /// Use today's oracles and thresholds in place of the sealed ones
    #[arg(long)]
    current: bool,
    #[command(flatten)]
    reports: Reports,
}

impl Args {
    pub fn run(&self, global: &Global) -> Exit {
        self.reports.deliver(global, self.score(global))
    }

    fn score(&self, global: &Global) -> Result<RunResult, Error> {
        let stored = global.stored(self.run.as_deref())?;
        if self.current {
            return Ok(stored.score_under(&stored.current_plan(global.load()?)?)?.1);
        }
        Ok(stored.score()?.1)
    }
}
