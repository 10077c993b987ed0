use super::{Exit, Global, output::Reports};
use crate::report::Origin;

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
        let open = || {
            self.reports.withhold_if_any(global)?;
            let stored = global.stored(self.run.as_deref())?;
            Ok((
                self.current
                    .then(|| stored.current_plan(global.load()?))
                    .transpose()?,
                stored,
            ))
        };
        let (current, stored) = open().or_else(|error| self.reports.refuse(error))?;
        let scored = current
            .as_ref()
            .map_or_else(|| stored.score(), |plan| stored.score_under(plan));
        let origin = if self.current {
            Origin::Rescored
        } else {
            self.run.as_deref().map_or(Origin::Newest, Origin::Named)
        };
        self.reports.deliver_scored(
            global,
            scored.or_else(|error| self.reports.refuse(error))?,
            origin,
        )
    }
}
