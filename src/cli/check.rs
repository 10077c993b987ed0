use super::{Exit, Global, output::Reports};
use crate::{
    report::progress::Progress,
    stage::{self, Options, Request, Stage},
};

/// Find every authoring defect, launching nothing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun check --strict")]
pub struct Args {
    /// Make concerns exit 11
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    reports: Reports,
}

impl Args {
    pub fn run(&self, global: &Global) -> Exit {
        let project = global.load()?;
        self.reports.withhold(&project.root)?;
        let request = Request { until: Some(Stage::Check), strict: self.strict, ..Request::default() };
        let progress = Progress::new(project.root.clone(), true);
        let outcome = stage::run_with(project, &request, &Options::default(), &|event| progress.observe(event));
        self.reports.deliver(global, outcome)
    }
}
