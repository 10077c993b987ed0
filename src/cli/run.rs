use std::path::PathBuf;

use super::{
    Exit, Global,
    options::{Launching, Selection},
    output::Reports,
};
use crate::{
    report::progress::Progress,
    stage::{self, Error, Options, Purpose, result::RunResult},
};

/// Measure the target, and plant defects to show that the evaluation can fail
#[derive(clap::Args)]
#[command(after_help = "Examples:
  trialrun run
  trialrun run refund --case at-limit
  trialrun run --tier deterministic --junit junit.xml")]
pub struct Args {
    /// Make concerns exit 11
    #[arg(long)]
    strict: bool,
    /// Evaluate this unified diff without applying it
    #[arg(long, value_name = "FILE")]
    patch: Option<PathBuf>,
    /// Record a target with known defects, for comparison after the fix; no probe runs
    #[arg(long)]
    before_state: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    launching: Launching,
    #[command(flatten)]
    reports: Reports,
}

impl Args {
    pub fn run(&self, global: &Global) -> Exit {
        self.reports.deliver(global, self.measure(global))
    }

    fn measure(&self, global: &Global) -> Result<RunResult, Error> {
        let project = global.load()?;
        self.reports.withhold(&project.root)?;
        let mut request = self.selection.request();
        request.strict = self.strict;
        request.purpose = if self.before_state { Purpose::BeforeState } else { Purpose::Evaluation };
        let read = |path: &PathBuf| {
            std::fs::read_to_string(path)
                .map_err(|error| Error::Usage(format!("cannot read {}: {error}", path.display())))
        };
        request.patch = self.patch.as_ref().map(read).transpose()?;
        let options = Options { reveal: self.reports.reveal, ..self.launching.options(&project.root, &mut request)? };
        let progress = Progress::new(project.root.clone(), global.quiet);
        stage::run_with(project, &request, &options, &|event| progress.observe(event))
    }
}
