//! `trialrun run`: makes one run, or with `--watch` another after each edit.

use std::{fs, path::PathBuf};

use crate::{
    cli::{
        delivery::Delivery,
        flags::{GlobalFlags, LaunchFlags, ReportFlags, SelectionFlags},
        output, signals,
    },
    driver,
    error::Error,
    exit::Exit,
    format::{Purpose, Request},
    manifest::Project,
    report::progress::Progress,
    run::FinishedRun,
    text::brief,
    watch::{FileChanges, FileWatcher, SuiteDependencies},
};

/// A list of suites in a line of `--watch` is cut off at this length.
const MAX_SUITE_LIST_LENGTH: usize = 200;

/// Measure the target, and plant defects to show that the evaluation can fail
#[derive(clap::Args)]
#[command(after_help = "Examples:
  trialrun run
  trialrun run refund --case at-limit
  trialrun run --watch --html report.html
  trialrun run --tier deterministic --junit junit.xml")]
pub struct RunArgs {
    /// Make concerns and stale baselines exit 11
    #[arg(long)]
    strict: bool,
    /// Evaluate this unified diff without applying it
    #[arg(long, value_name = "FILE")]
    patch: Option<PathBuf>,
    /// Record a target with known defects, for comparison after the fix; no probe runs
    #[arg(long)]
    before_state: bool,
    /// Stay, and after each edit rerun the suites that it affects
    #[arg(long, conflicts_with_all = ["resume", "shard", "since"])]
    watch: bool,
    #[command(flatten)]
    selection: SelectionFlags,
    #[command(flatten)]
    launching: LaunchFlags,
    #[command(flatten)]
    reports: ReportFlags,
}

impl RunArgs {
    pub fn run(&self, global: &GlobalFlags) -> Result<Exit, Error> {
        if self.watch {
            return WatchSession::new(self, global)?.run();
        }
        let outcome = self.run_once(global);
        self.deliver(global, outcome)
    }

    fn run_once(&self, global: &GlobalFlags) -> Result<FinishedRun, Error> {
        let project = self.load_project(global)?;
        self.measure(global, project, self.request()?)
    }

    fn load_project(&self, global: &GlobalFlags) -> Result<Project, Error> {
        let project = global.load_project()?;
        self.reports.withhold(&project.root)?;
        Ok(project)
    }

    fn request(&self) -> Result<Request, Error> {
        let purpose = if self.before_state {
            Purpose::BeforeState
        } else {
            Purpose::Evaluation
        };
        Ok(Request {
            strict: self.strict,
            purpose,
            patch: self.read_patch()?,
            ..self.selection.request()
        })
    }

    fn read_patch(&self) -> Result<Option<String>, Error> {
        let Some(path) = &self.patch else {
            return Ok(None);
        };
        fs::read_to_string(path)
            .map(Some)
            .map_err(|error| Error::Usage(format!("cannot read {}: {error}", path.display())))
    }

    fn measure(
        &self,
        global: &GlobalFlags,
        project: Project,
        mut request: Request,
    ) -> Result<FinishedRun, Error> {
        let mut options = self.launching.options(&project.root, &mut request)?;
        options.reveal = self.reports.reveal;
        let progress = Progress::new(project.root.clone(), global.verbosity());
        driver::run(project, &request, &options, &|event| {
            progress.observe(event)
        })
    }

    fn deliver(
        &self,
        global: &GlobalFlags,
        outcome: Result<FinishedRun, Error>,
    ) -> Result<Exit, Error> {
        Delivery::new(global, &self.reports).new_run(outcome, self.selection.request().models())
    }
}

/// The loop of `--watch`: each round runs the suites that the edits since the last one could change.
struct WatchSession<'a> {
    args: &'a RunArgs,
    global: &'a GlobalFlags,
    watcher: FileWatcher,
    dependencies: SuiteDependencies,
    /// The edits that no round has dealt with yet.
    changes: FileChanges,
    is_first_round: bool,
}

impl<'a> WatchSession<'a> {
    /// The first round loads the project again, after the watcher's first scan, so that no edit falls between the two.
    fn new(args: &'a RunArgs, global: &'a GlobalFlags) -> Result<Self, Error> {
        let project = args.load_project(global)?;
        Ok(Self {
            args,
            global,
            watcher: FileWatcher::new(&project, args.patch.as_deref()),
            dependencies: SuiteDependencies::default(),
            changes: FileChanges::default(),
            is_first_round: true,
        })
    }

    fn run(mut self) -> Result<Exit, Error> {
        loop {
            match self.run_round() {
                Ok(()) => {}
                // At the start this is a wrong command line. Later it comes from an edit, which the next may undo.
                Err(error @ Error::Usage(_)) if self.is_first_round => return Err(error),
                Err(error) => {
                    output::print_error(&error);
                    output::eprint(&self.status_line("nothing ran"));
                }
            }
            self.is_first_round = false;

            self.args
                .reports
                .show(&self.status_line("waiting for edits; Ctrl-C ends it"))?;
            let interrupt = signals::interrupt();
            if self.watcher.wait(&mut self.changes, &interrupt).is_break() {
                return Ok(Exit::Interrupted);
            }
        }
    }

    fn run_round(&mut self) -> Result<(), Error> {
        let outcome = self.measure_affected_suites();
        // After an error nothing was measured, so the edits are still owed a run.
        if outcome.is_ok() {
            self.changes = FileChanges::default();
        }
        if let Some(outcome) = outcome.transpose() {
            self.args.deliver(self.global, outcome)?;
        } else {
            output::eprint(&self.status_line("no suite is affected"));
        }
        Ok(())
    }

    /// Gives `None` if the edits affect no suite.
    fn measure_affected_suites(&mut self) -> Result<Option<FinishedRun>, Error> {
        let project = self.args.load_project(self.global)?;
        let request = self.args.request()?;
        self.watcher.add_files_of(&project);
        let Some(request) = self.narrow_to_affected(&project, request)? else {
            return Ok(None);
        };
        if !self.is_first_round {
            self.announce(&request);
        }
        let finished = self.args.measure(self.global, project, request)?;
        if let Some(folder) = &finished.folder {
            self.dependencies.record_run(folder, &finished.result)?;
        }
        Ok(Some(finished))
    }

    fn narrow_to_affected(
        &self,
        project: &Project,
        request: Request,
    ) -> Result<Option<Request>, Error> {
        if self.dependencies.must_run_all(&self.changes) {
            return Ok(Some(request));
        }
        let planned = driver::plan(project.clone(), &request)?;
        Ok(self.dependencies.narrow(request, &planned, &self.changes))
    }

    fn announce(&self, request: &Request) {
        let suites = if request.suites.is_empty() {
            "all suites".into()
        } else {
            brief(&request.suites.join(", "), MAX_SUITE_LIST_LENGTH)
        };
        let status = format!("{} changed: running {suites}", self.changes.describe());
        output::eprint(&format!("\n{}", self.status_line(&status)));
    }

    fn status_line(&self, status: &str) -> String {
        format!("{} {status}\n", self.watcher.line_prefix())
    }
}
