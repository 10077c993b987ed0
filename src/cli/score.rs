use super::{Exit, Global, output::Reports};
use crate::{history, report::Origin};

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
                    .then(|| {
                        history::current_plan(
                            &stored,
                            crate::driver::plan(global.load()?, &stored.plan.request)?.plan,
                        )
                    })
                    .transpose()?,
                stored,
            ))
        };
        let (current, stored) = open().or_else(|error| self.reports.refuse(error))?;
        let scored = current.as_ref().map_or_else(
            || stored.score(),
            |plan| history::score_under(&stored, plan),
        );
        let scored = scored.or_else(|error| self.reports.refuse(error))?;
        // The plan's own warnings each have a place, and were shown when it ran.
        for warning in scored
            .result
            .problems
            .iter()
            .filter(|problem| problem.place.is_none())
        {
            super::output::say(&format!("note: {}\n", crate::text::inert(&warning.message)));
        }
        let origin = if self.current {
            Origin::Rescored
        } else {
            self.run.as_deref().map_or(Origin::Newest, Origin::Named)
        };
        self.reports.deliver_scored(global, scored, origin)
    }
}
