use super::{Exit, Global, output::Reports};
use crate::{
    error::Error,
    format::Outline,
    history::{self, Comparison},
    manifest::Project,
    store::Store,
};

/// How many earlier runs are searched for loosened standards and stalls.
const LOOK_BACK: usize = 10;

/// Compare a run with the baseline or another run; a regression is exit 1, a lost catch exit 11
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  trialrun compare\n  trialrun compare NEW_RUN OLD_RUN")]
pub struct Args {
    /// The run to judge [default: the newest]
    run: Option<String>,
    /// The run to judge it against [default: the baselines]
    other: Option<String>,
    /// Exit 0 when no suite of the run has a baseline
    #[arg(long)]
    if_baseline: bool,
    #[command(flatten)]
    reports: Reports,
}

impl Args {
    pub fn run(&self, global: &Global) -> Exit {
        let open = || {
            let project = global.load()?;
            self.reports.withhold(&project.root)?;
            Ok((project, global.measurement(self.run.as_deref())?))
        };
        let (project, stored) = open().or_else(|error| self.reports.refuse(error))?;
        let compare = || {
            let scored = stored.read()?;
            Ok((
                self.compare(
                    global,
                    &project,
                    &history::outlines(&stored.plan, &scored.result),
                )?,
                scored,
            ))
        };
        let (comparison, scored) = compare().or_else(|error| self.reports.refuse(error))?;
        self.reports.deliver_comparison(global, scored, &comparison)
    }

    fn compare(
        &self,
        global: &Global,
        project: &Project,
        after: &[Outline],
    ) -> Result<Comparison, Error> {
        let before = match &self.other {
            Some(other) => {
                let stored = global.stored(Some(other))?;
                history::outlines(&stored.plan, &stored.read()?.result)
            }
            None => history::baselines(project, after)?,
        };
        let comparison = history::compare(
            &before,
            after,
            &history::recent_outlines(&Store::at(&project.root), LOOK_BACK),
        );
        if comparison.suites.is_empty() && !self.if_baseline {
            let lack = if self.other.is_some() {
                "the two runs share no suite"
            } else {
                "no suite of this run has a baseline: make one with `trialrun accept`"
            };
            return Err(Error::Usage(lack.into()));
        }
        Ok(comparison)
    }
}
