use std::{env, path::PathBuf};

use super::{Exit, Global, output::Reports};
use crate::{
    format::{Request, Stage},
    report::{annotations, progress::Progress},
    run::Options,
    stage,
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
        let project = global.load().or_else(|error| self.reports.refuse(error))?;
        self.reports
            .withhold(&project.root)
            .or_else(|error| self.reports.refuse(error))?;
        let root = project.root.clone();
        let on_github = env::var_os("GITHUB_ACTIONS")
            .is_some_and(|value| !value.is_empty() && value != "false");
        let places = on_github.then(|| {
            project
                .manifest
                .suites
                .iter()
                .map(|suite| (suite.id.clone(), suite.place.clone()))
                .collect()
        });
        let request = Request {
            until: Some(Stage::Check),
            strict: self.strict,
            ..Request::default()
        };
        let progress = Progress::new(root.clone(), true);
        let outcome = crate::driver::run(project, &request, &Options::default(), &|event| {
            progress.observe(event)
        });
        if let Some(places) = places {
            let result = outcome
                .as_ref()
                .map_or_else(stage::aggregate::of_error, Clone::clone);
            let workspace = env::var_os("GITHUB_WORKSPACE").map(PathBuf::from);
            self.reports.show(&annotations::render(
                &result,
                &places,
                &root,
                workspace.as_deref(),
            ))?;
        }
        self.reports.deliver(global, outcome)
    }
}
