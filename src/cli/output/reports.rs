//! The report flags, and the delivery of a result to them.

use std::{
    collections::HashSet,
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::{complain, is_stdout, print, resolve, say, withhold, write_json, write_to};
use crate::{
    cli::{Exit, Global, options::find_run},
    error::Error,
    format::{Plan, result::RunResult},
    history::{self, Comparison, ScoredRun, StoredRun},
    ledger::Ledger,
    manifest::Project,
    report::{self, Origin, Report, terminal},
    stage, text,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Reports")]
pub struct Reports {
    /// Write the result as JSON; `-` is stdout
    #[arg(long, value_name = "PATH")]
    pub json: Option<PathBuf>,
    /// Write JUnit XML, for a CI service's test view
    #[arg(long, value_name = "PATH")]
    junit: Option<PathBuf>,
    /// Write a summary for a pull request
    #[arg(long, value_name = "PATH")]
    markdown: Option<PathBuf>,
    /// Write one self-contained page with every trial
    #[arg(long, value_name = "PATH")]
    html: Option<PathBuf>,
    /// Show the details of held-out cases and probes
    #[arg(long)]
    pub reveal: bool,
}

impl Reports {
    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.json, &self.junit, &self.markdown, &self.html]
            .into_iter()
            .flatten()
    }

    /// Call it before anything is launched.
    pub fn withhold(&self, root: &Path) -> Result<(), Error> {
        self.require_distinct()?;
        withhold(root, self.paths())
    }

    /// For a stored run, which may be read where there is no project.
    pub fn withhold_if_any(&self, global: &Global) -> Result<(), Error> {
        match self.paths().next().and_then(|_| global.root().ok()) {
            Some(root) => self.withhold(&root),
            None => self.require_distinct(),
        }
    }

    fn require_distinct(&self) -> Result<(), Error> {
        let mut seen = HashSet::new();
        match self.paths().find(|path| !seen.insert(resolve(path))) {
            Some(path) => Err(Error::Usage(format!(
                "two reports cannot both go to {}",
                path.display()
            ))),
            None => Ok(()),
        }
    }

    /// Shows the summary of a run of this project, and writes the reports.
    pub fn deliver(&self, global: &Global, outcome: Result<RunResult, Error>) -> Exit {
        self.deliver_with(global, outcome, None)
    }

    /// `model` is what `--model` asked for. The stored run is read only if a report or a baseline needs it.
    pub fn deliver_with(
        &self,
        global: &Global,
        outcome: Result<RunResult, Error>,
        model: Option<&str>,
    ) -> Exit {
        let result = outcome.or_else(|error| self.refuse(error))?;
        let Some(run) = result
            .run
            .clone()
            .filter(|_| self.html.is_some() || has_baselines(global))
        else {
            return exit(
                result.exit,
                self.present(
                    global,
                    result,
                    Beside {
                        model,
                        ..Beside::default()
                    },
                ),
            );
        };
        let attempt = || {
            let project = global.load()?;
            let stored = StoredRun::open(find_run(&project.root, Some(&run))?)?;
            Ok((change(&project, &stored.plan, &result), stored))
        };
        let (change, stored) = attempt().or_else(|error| self.refuse(error))?;
        let scored = self
            .html
            .as_ref()
            .map(|_| stored.read())
            .transpose()
            .or_else(|error| self.refuse(error))?;
        let ledger = scored.map(|scored| scored.ledger);
        let beside = Beside {
            ledger: ledger.as_ref(),
            change: change.as_ref(),
            model,
            ..Beside::default()
        };
        exit(result.exit, self.present(global, result, beside))
    }

    /// As `deliver`, for a stored run that has just been scored.
    pub fn deliver_scored(&self, global: &Global, scored: ScoredRun, origin: Origin) -> Exit {
        exit(
            scored.result.exit_status().code(),
            self.redeliver(global, scored, origin),
        )
    }

    /// As `deliver_scored`, whatever the verdict.
    pub fn redeliver(
        &self,
        global: &Global,
        ScoredRun { ledger, result }: ScoredRun,
        origin: Origin,
    ) -> Result<(), Error> {
        let project = has_baselines(global).then(|| global.load().ok()).flatten();
        let change = project.and_then(|project| change(&project, ledger.plan, &result));
        let model = ledger.plan.request.model.as_deref();
        self.present(
            global,
            result,
            Beside {
                ledger: Some(&ledger),
                change: change.as_ref(),
                gates: false,
                model,
                origin,
            },
        )
    }

    /// As `deliver_scored`, with the exit code and the JSON of `change`.
    pub fn deliver_comparison(
        &self,
        global: &Global,
        ScoredRun { ledger, result }: ScoredRun,
        change: &Comparison,
    ) -> Exit {
        let beside = Beside {
            ledger: Some(&ledger),
            change: Some(change),
            gates: true,
            ..Beside::default()
        };
        exit(change.exit, self.present(global, result, beside))
    }

    /// Writes the reports of a command that gave no result, so that none is left from an earlier one.
    pub fn refuse<T>(&self, error: Error) -> Result<T, Error> {
        if self.require_distinct().is_ok()
            && let Err(unwritten) = self.write(&Report::of(&stage::aggregate::of_error(&error)))
        {
            complain(&unwritten);
        }
        Err(error)
    }

    fn present(&self, global: &Global, mut result: RunResult, beside: Beside) -> Result<(), Error> {
        if !self.reveal {
            result.conceal();
        }
        let mut report = Report::of(&result).asked_with(global.manifest.as_deref(), beside.model);
        (report.ledger, report.reveal, report.origin) = (beside.ledger, self.reveal, beside.origin);
        let report = match beside.change {
            Some(change) if beside.gates => report.gated_on(change),
            Some(change) => report.beside(change),
            None => report,
        };
        let colour = if self.take_stdout() {
            console::colors_enabled_stderr()
        } else {
            console::colors_enabled()
        };
        let shown = self.show(&match report.gate() {
            Some(change) => {
                terminal::owed(&report, colour)
                    + &report::history::comparison(change, global.quiet, colour)
            }
            None if global.quiet => terminal::terse(&report, colour),
            None => terminal::summary(&report, colour),
        });
        self.write(&report).and(shown)
    }

    fn take_stdout(&self) -> bool {
        self.paths().any(|path| is_stdout(path))
    }

    /// To stdout, or to stderr when a report has that.
    pub fn show(&self, text: &str) -> Result<(), Error> {
        if !self.take_stdout() {
            return print(text);
        }
        say(text);
        Ok(())
    }

    /// Tries every report, whichever fails.
    fn write(&self, report: &Report) -> Result<(), Error> {
        let to = |path: &Option<PathBuf>, write: &dyn Fn(&mut dyn Write) -> io::Result<()>| {
            path.iter().try_for_each(|path| write_to(path, write))
        };
        let json = |path: &PathBuf| {
            report.gate().map_or_else(
                || write_json(path, report.result),
                |gate| write_json(path, gate),
            )
        };
        let attempts = [
            self.json.iter().try_for_each(json),
            to(&self.junit, &|sink| report::junit::write(report, sink)),
            to(&self.markdown, &|sink| {
                sink.write_all(report::markdown::render(report).as_bytes())
            }),
            to(&self.html, &|sink| report::html::write(report, sink)),
        ];
        attempts.into_iter().collect()
    }
}

/// What a report may show beside the result.
#[derive(Default)]
struct Beside<'a> {
    ledger: Option<&'a Ledger<'a>>,
    change: Option<&'a Comparison>,
    /// Whether `change` decides the exit code.
    gates: bool,
    model: Option<&'a str>,
    origin: Origin<'a>,
}

/// A report that cannot be written fails a green run, and does not hide the exit code of a red one.
fn exit(measured: u8, presented: Result<(), Error>) -> Exit {
    match presented {
        Err(error) if measured != 0 => {
            complain(&error);
            Ok(measured)
        }
        _ => presented.map(|()| measured),
    }
}

/// Known without loading the project.
fn has_baselines(global: &Global) -> bool {
    global
        .manifest_path()
        .is_ok_and(|manifest| manifest.with_file_name("baselines").is_dir())
}

/// Only `compare` gates on a baseline, so here one that cannot be read is no more than a note.
fn change(project: &Project, plan: &Plan, result: &RunResult) -> Option<Comparison> {
    if result.purpose == crate::format::Purpose::Mutation
        || result.shard.is_some()
        || result.until.is_some()
    {
        return None;
    }
    let after = history::outlines(plan, result);
    let note = |error: &Error| {
        say(&format!(
            "note: no comparison with the baselines: {}\n",
            text::inert(&error.to_string())
        ))
    };
    Some(history::compare(
        &history::baselines(project, &after).inspect_err(note).ok()?,
        &after,
        &[],
    ))
}
