//! `trialrun report`: shows the result that a run stored.

use crate::{
    cli::{
        delivery::Delivery,
        flags::{GlobalFlags, ReportFlags},
        lazy_project::LazyProject,
        stored_runs,
    },
    error::Error,
    exit::Exit,
    history::StoredRun,
    report::RunReference,
};

/// Show a stored run again, or write its reports; exit 0 whatever its verdict was
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  trialrun report --html report.html\n  trialrun report --markdown - | gh pr comment --body-file -"
)]
pub struct ReportArgs {
    /// A run's id or folder [default: the newest]
    run: Option<String>,
    #[command(flatten)]
    reports: ReportFlags,
}

impl ReportArgs {
    pub fn run(&self, global: &GlobalFlags) -> Result<Exit, Error> {
        let mut project = LazyProject::new(global);
        let stored = self.reports.write_on_error(self.open_run(&mut project))?;
        let scored = self.reports.write_on_error(stored.read())?;
        let run_reference = self
            .run
            .as_deref()
            .map_or(RunReference::Newest, RunReference::Named);
        Delivery::new(global, &self.reports).present_stored_run(
            &mut project,
            scored,
            run_reference,
        )?;
        Ok(Exit::Success)
    }

    fn open_run(&self, project: &mut LazyProject) -> Result<StoredRun, Error> {
        project.withhold_reports(&self.reports)?;
        stored_runs::open(project, self.run.as_deref())
    }
}
