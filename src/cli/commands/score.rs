//! `trialrun score`: scores a stored run's evidence under today's rules.

use crate::{
    cli::{
        delivery::Delivery,
        flags::{GlobalFlags, ReportFlags},
        lazy_project::LazyProject,
        output, stored_runs,
    },
    driver,
    error::Error,
    exit::Exit,
    format::{Plan, result::RunResult},
    history::{self, StoredRun},
    report::RunReference,
    text::inert,
};

/// Verify a stored run and score it again, launching nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  trialrun score\n  trialrun score --current")]
pub struct ScoreArgs {
    /// A run's id or folder [default: the newest]
    run: Option<String>,
    /// Use today's oracles and thresholds in place of the sealed ones
    #[arg(long)]
    current: bool,
    #[command(flatten)]
    reports: ReportFlags,
}

impl ScoreArgs {
    pub fn run(&self, global: &GlobalFlags) -> Result<Exit, Error> {
        let mut project = LazyProject::new(global);
        let stored = self.reports.write_on_error(self.open_run(&mut project))?;
        let current_plan = self
            .reports
            .write_on_error(self.current_plan(&mut project, &stored))?;
        let outcome = match &current_plan {
            Some(plan) => history::score_under(&stored, plan),
            None => stored.score(),
        };
        let scored = self.reports.write_on_error(outcome)?;
        note_rescoring_warnings(&scored.result);
        Delivery::new(global, &self.reports)
            .scored_again()
            .stored_run(&mut project, scored, self.run_reference())
    }

    fn open_run(&self, project: &mut LazyProject) -> Result<StoredRun, Error> {
        project.withhold_reports(&self.reports)?;
        stored_runs::open(project, self.run.as_deref())
    }

    /// With `--current`, gives the stored run's plan with today's oracles and thresholds in it.
    fn current_plan(
        &self,
        project: &mut LazyProject,
        stored: &StoredRun,
    ) -> Result<Option<Plan>, Error> {
        if !self.current {
            return Ok(None);
        }
        // Which suites ran is settled, wherever the revision points today.
        let mut request = stored.plan.request.clone();
        request.since = None;
        let today = driver::plan(project.take()?, &request)?;
        history::current_plan(stored, today.plan).map(Some)
    }

    fn run_reference(&self) -> RunReference<'_> {
        if self.current {
            return RunReference::Rescored;
        }
        self.run
            .as_deref()
            .map_or(RunReference::Newest, RunReference::Named)
    }
}

/// The plan's own warnings each have a place, and were shown when it ran. Those without one come from scoring again.
fn note_rescoring_warnings(result: &RunResult) {
    for problem in &result.problems {
        if problem.place.is_none() {
            output::note(&inert(&problem.message));
        }
    }
}
