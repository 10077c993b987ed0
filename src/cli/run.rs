mod edits;
mod impact;
mod watch;

use std::path::PathBuf;

use super::{
    Exit, Global,
    options::{Launching, Selection},
    output::Reports,
};
use crate::{
    error::Error,
    format::{Purpose, Request, result::RunResult},
    manifest::Project,
    report::progress::Progress,
    run::Options,
};

/// Measure the target, and plant defects to show that the evaluation can fail
#[derive(clap::Args)]
#[command(after_help = "Examples:
  trialrun run
  trialrun run refund --case at-limit
  trialrun run --watch --html report.html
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
    /// Stay, and after each edit rerun the suites that it affects
    #[arg(long, conflicts_with_all = ["resume", "shard"])]
    watch: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    launching: Launching,
    #[command(flatten)]
    reports: Reports,
}

impl Args {
    pub fn run(&self, global: &Global) -> Exit {
        if self.watch {
            return watch::watch(self, global);
        }
        let measure = || {
            let project = self.load(global)?;
            self.measure(global, project, self.request()?)
        };
        self.deliver(global, measure())
    }

    fn load(&self, global: &Global) -> Result<Project, Error> {
        let project = global.load()?;
        self.reports.withhold(&project.root)?;
        Ok(project)
    }

    fn request(&self) -> Result<Request, Error> {
        let read = |path: &PathBuf| {
            std::fs::read_to_string(path)
                .map_err(|error| Error::Usage(format!("cannot read {}: {error}", path.display())))
        };
        Ok(Request {
            strict: self.strict,
            purpose: if self.before_state {
                Purpose::BeforeState
            } else {
                Purpose::Evaluation
            },
            patch: self.patch.as_ref().map(read).transpose()?,
            ..self.selection.request()
        })
    }

    fn measure(
        &self,
        global: &Global,
        project: Project,
        mut request: Request,
    ) -> Result<RunResult, Error> {
        let options = Options {
            reveal: self.reports.reveal,
            ..self.launching.options(&project.root, &mut request)?
        };
        let progress = Progress::new(project.root.clone(), global.quiet);
        crate::driver::run(project, &request, &options, &|event| {
            progress.observe(event)
        })
    }

    fn deliver(&self, global: &Global, outcome: Result<RunResult, Error>) -> Exit {
        self.reports
            .deliver_with(global, outcome, self.selection.request().model.as_deref())
    }
}
