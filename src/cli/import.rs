use std::path::PathBuf;

use super::{Exit, Global, options::Launching, output::Reports};
use crate::{
    driver, error::Error, format::result::RunResult, manual, report::progress::Progress,
    run::Options,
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
        let index = manual::read_index(&self.folder)?;
        let mut request = index.request.clone();
        request.model = self.model.clone().or(request.model);
        let project = global.load()?;
        let options = Options {
            reveal: self.reports.reveal,
            ..self.launching.options(&project.root, &mut request)?
        };
        let progress = Progress::new(project.root.clone(), global.quiet);
        let mut planned = driver::prepare(project, &request)?;
        planned.given_answers = manual::saved_replies(&index, &planned, &self.folder)?;
        driver::start(planned, &options, &|event| progress.observe(event))
    }
}
