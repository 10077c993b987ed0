//! `trialrun compare`: judges a stored run against the baselines or another run.

use crate::{
    cli::{
        delivery::Delivery,
        flags::{GlobalFlags, ReportFlags},
        stored_runs,
    },
    error::Error,
    exit::Exit,
    format::Outline,
    history::{self, Comparison, StoredRun},
    manifest::Project,
    store::Store,
};

/// How many earlier runs are searched for loosened standards and stalls.
const LOOK_BACK: usize = 10;

/// Compare a run with the baseline or another run; a regression is exit 1, a lost catch exit 11
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  trialrun compare\n  trialrun compare NEW_RUN OLD_RUN")]
pub struct CompareArgs {
    /// The run to judge [default: the newest]
    run: Option<String>,
    /// The run to judge it against [default: the baselines]
    other: Option<String>,
    /// Exit 0 when no suite of the run has a baseline
    #[arg(long)]
    if_baseline: bool,
    #[command(flatten)]
    reports: ReportFlags,
}

impl CompareArgs {
    pub fn run(&self, global: &GlobalFlags) -> Result<Exit, Error> {
        let project = self.reports.write_on_error(global.load_project())?;
        let stored = self.reports.write_on_error(self.open_run(&project))?;
        let scored = self.reports.write_on_error(stored.read())?;
        let after = history::outlines(&stored.plan, &scored.result);
        let comparison = self
            .reports
            .write_on_error(self.compare(&project, &after))?;
        Delivery::new(global, &self.reports).comparison(scored, comparison)
    }

    fn open_run(&self, project: &Project) -> Result<StoredRun, Error> {
        self.reports.withhold(&project.root)?;
        stored_runs::open_measurement(&project.root, self.run.as_deref())
    }

    fn compare(&self, project: &Project, after: &[Outline]) -> Result<Comparison, Error> {
        let earlier = history::recent_outlines(&Store::at(&project.root), LOOK_BACK);
        let mut comparison;
        if let Some(name) = &self.other {
            let other = StoredRun::open(stored_runs::find(&project.root, name)?)?;
            let scored = other.read()?;
            let before = history::outlines(&other.plan, &scored.result);
            comparison = history::compare(&before, after, &earlier);
            history::add_answers_of_run(&mut comparison, &scored.ledger);
        } else {
            comparison = history::compare(&history::baselines(project, after)?, after, &earlier);
            history::add_answers_of_baselines(&mut comparison, project)?;
        }
        if comparison.suites.is_empty() && !self.if_baseline {
            let reason = match self.other {
                Some(_) => "the two runs share no suite",
                None => "no suite of this run has a baseline: make one with `trialrun accept`",
            };
            return Err(Error::Usage(reason.into()));
        }
        Ok(comparison)
    }
}
