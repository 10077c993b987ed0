//! `trialrun check`: runs only the stages that launch nothing.

use std::{
    collections::HashMap,
    env,
    path::{Path, PathBuf},
};

use crate::{
    cli::{
        delivery::Delivery,
        flags::{GlobalFlags, ReportFlags},
    },
    driver,
    error::Error,
    exit::Exit,
    format::{Place, Request, Stage},
    manifest::Project,
    report::{Verbosity, annotations, progress::Progress},
    run::FinishedRun,
    run::Options,
    stage::aggregate,
};

/// Find every authoring defect, launching nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  trialrun check --strict\n  trialrun check pdf")]
pub struct CheckArgs {
    /// Suite ids or globs [default: all]
    #[arg(value_name = "SUITE")]
    suites: Vec<String>,
    /// Make concerns exit 11
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    reports: ReportFlags,
}

impl CheckArgs {
    pub fn run(&self, global: &GlobalFlags) -> Result<Exit, Error> {
        let project = self.reports.write_on_error(global.load_project())?;
        let root = project.root.clone();
        self.reports.write_on_error(self.reports.withhold(&root))?;

        // The check uses up the project, so what the annotations need of it is taken first.
        let suite_places = is_on_github().then(|| suite_places(&project));
        let outcome = self.check(project);
        if let Some(places) = &suite_places {
            self.reports
                .show(&github_annotations(&outcome, places, &root))?;
        }
        Delivery::new(global, &self.reports).new_run(outcome, Vec::new())
    }

    fn check(&self, project: Project) -> Result<FinishedRun, Error> {
        let request = Request {
            suites: self.suites.clone(),
            until: Some(Stage::Check),
            strict: self.strict,
            ..Request::default()
        };
        // There is no progress to show, but warnings still arrive as events.
        let progress = Progress::new(project.root.clone(), Verbosity::Quiet);
        driver::run(project, &request, &Options::default(), &|event| {
            progress.observe(event)
        })
    }
}

fn is_on_github() -> bool {
    env::var_os("GITHUB_ACTIONS").is_some_and(|value| !value.is_empty() && value != "false")
}

/// Where the manifest declares each suite, by the suite's id.
fn suite_places(project: &Project) -> HashMap<String, Place> {
    let suites = project.manifest.suites.iter();
    suites
        .map(|suite| (suite.id.clone(), suite.place.clone()))
        .collect()
}

fn github_annotations(
    outcome: &Result<FinishedRun, Error>,
    suite_places: &HashMap<String, Place>,
    root: &Path,
) -> String {
    let result = match outcome {
        Ok(finished) => &finished.result,
        Err(error) => &aggregate::of_error(error),
    };
    let workspace = env::var_os("GITHUB_WORKSPACE").map(PathBuf::from);
    annotations::render(result, suite_places, root, workspace.as_deref())
}
