use std::path::PathBuf;

use super::{Exit, Global, options::Launching, output::Reports};
use crate::{
    error::Error,
    report::progress::Progress,
    stage::{self, Options, manual::Index, result::RunResult},
};

/// Score the replies that were saved beside exported prompts
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun import bundles --model the-one-that-answered")]
pub struct Args {
    /// The folder that `export` wrote
    #[arg(value_name = "DIR", default_value = "bundles")]
    folder: PathBuf,
    /// The model that answered, for the record
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    launching: Launching,
    #[command(flatten)]
    reports: Reports,
}

impl Args {
    pub fn run(&self, global: &Global) -> Exit {
        self.reports.deliver(global, self.score(global))
    }

    fn score(&self, global: &Global) -> Result<RunResult, Error> {
        self.reports.withhold_if_any(global)?;
        let index = Index::read(&self.folder)?;
        let mut request = index.request.clone();
        request.model = self.model.clone().or(request.model);
        let given = index.replies(&stage::check(global.load()?, &request)?, &self.folder)?;
        let project = global.load()?;
        let options = Options {
            given,
            reveal: self.reports.reveal,
            ..self.launching.options(&project.root, &mut request)?
        };
        let progress = Progress::new(project.root.clone(), global.quiet);
        stage::run_with(project, &request, &options, &|event| {
            progress.observe(event)
        })
    }
}
