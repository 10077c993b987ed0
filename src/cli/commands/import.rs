//! `trialrun import`: scores the replies of a manual run.

use std::path::PathBuf;

use crate::{
    cli::{
        delivery::Delivery,
        flags::{GlobalFlags, LaunchFlags, ReportFlags},
        lazy_project::LazyProject,
    },
    driver,
    error::Error,
    exit::Exit,
    manual,
    report::progress::Progress,
    run::FinishedRun,
};

/// Score the replies that were saved beside exported prompts
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun import bundles --model the-one-that-answered")]
pub struct ImportArgs {
    /// The folder that `export` wrote
    #[arg(value_name = "DIR", default_value = "bundles")]
    folder: PathBuf,
    /// The model that answered, for the record
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    launching: LaunchFlags,
    #[command(flatten)]
    reports: ReportFlags,
}

impl ImportArgs {
    pub fn run(&self, global: &GlobalFlags) -> Result<Exit, Error> {
        let outcome = self.score_replies(global);
        Delivery::new(global, &self.reports).new_run(outcome, Vec::new())
    }

    fn score_replies(&self, global: &GlobalFlags) -> Result<FinishedRun, Error> {
        let mut project = LazyProject::new(global);
        project.withhold_reports(&self.reports)?;
        let index = manual::read_index(&self.folder)?;
        let project = project.take()?;

        let mut request = index.request.clone();
        if let Some(model) = &self.model {
            request.model = Some(model.clone());
        }
        let mut options = self.launching.options(&project.root, &mut request)?;
        options.reveal = self.reports.reveal;

        let progress = Progress::new(project.root.clone(), global.verbosity());
        let mut planned = driver::prepare(project, &request)?;
        planned.given_answers = manual::saved_replies(&index, &planned, &self.folder)?;
        driver::start(planned, &options, &|event| progress.observe(event))
    }
}
