use super::{Exit, Global, output::Reports};
use crate::report::Origin;

/// Show a stored run again, or write its reports; exit 0 whatever its verdict was
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  trialrun report --html report.html\n  trialrun report --markdown - | gh pr comment --body-file -"
)]
pub struct Args {
    /// A run's id or folder [default: the newest]
    run: Option<String>,
    #[command(flatten)]
    reports: Reports,
}

impl Args {
    pub fn run(&self, global: &Global) -> Exit {
        let opened = self
            .reports
            .withhold_if_any(global)
            .and_then(|()| global.stored(self.run.as_deref()));
        let stored = opened.or_else(|error| self.reports.refuse(error))?;
        let scored = stored.read().or_else(|error| self.reports.refuse(error))?;
        self.reports
            .redeliver(
                global,
                scored,
                self.run.as_deref().map_or(Origin::Newest, Origin::Named),
            )
            .map(|()| 0)
    }
}
