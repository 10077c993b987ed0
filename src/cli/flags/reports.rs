//! The flags that ask for report files, and the writing of those files.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use crate::{
    cli::output,
    error::Error,
    report::{Colour, Report, html, junit, markdown, trial_rows},
    stage::aggregate,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Reports")]
pub struct ReportFlags {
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
    /// Write one row for each trial, to a .csv or .jsonl file
    #[arg(long, value_name = "PATH", value_parser = parse_trials_path)]
    trials: Option<PathBuf>,
    /// Show the details of held-out cases and probes
    #[arg(long)]
    pub reveal: bool,
}

impl ReportFlags {
    /// Whether any report file is asked for.
    pub fn wants_any(&self) -> bool {
        self.paths().next().is_some()
    }

    /// Whether a report shows the trials themselves, which a result alone does not hold.
    pub fn needs_trials(&self) -> bool {
        self.html.is_some() || self.trials.is_some()
    }

    /// Hides the report files from targets. Call it before anything is launched.
    pub fn withhold(&self, root: &Path) -> Result<(), Error> {
        self.require_distinct_paths()?;
        output::withhold(root, self.paths())
    }

    pub fn require_distinct_paths(&self) -> Result<(), Error> {
        let mut seen = HashSet::new();
        for path in self.paths() {
            if !seen.insert(output::real_path(path)) {
                return Err(Error::Usage(format!(
                    "two reports cannot both go to {}",
                    path.display()
                )));
            }
        }
        Ok(())
    }

    /// Shows text that is meant for a person: on stdout, or on stderr when a report has taken stdout.
    pub fn show(&self, text: &str) -> Result<(), Error> {
        if self.takes_stdout() {
            output::eprint(text);
            Ok(())
        } else {
            output::print(text)
        }
    }

    /// Whether the stream that [`ReportFlags::show`] writes to takes colour.
    pub fn colour(&self) -> Colour {
        if self.takes_stdout() {
            Colour::for_stderr()
        } else {
            Colour::for_stdout()
        }
    }

    /// Writes every report that is asked for, even if one fails, and returns the first failure.
    pub fn write(&self, report: &Report) -> Result<(), Error> {
        let mut attempts = Vec::new();
        if let Some(path) = &self.json {
            attempts.push(match report.gate() {
                Some(comparison) => output::write_json(path, comparison),
                None => output::write_json(path, report.result),
            });
        }
        if let Some(path) = &self.junit {
            attempts.push(output::write_with(path, |sink| junit::write(report, sink)));
        }
        if let Some(path) = &self.markdown {
            attempts.push(output::write_text(path, &markdown::render(report)));
        }
        if let Some(path) = &self.html {
            attempts.push(output::write_with(path, |sink| html::write(report, sink)));
        }
        if let Some(path) = &self.trials {
            let write = if has_extension(path, "csv") {
                trial_rows::write_csv
            } else {
                trial_rows::write_jsonl
            };
            attempts.push(output::write_with(path, |sink| write(report, sink)));
        }
        attempts.into_iter().collect()
    }

    /// Passes `outcome` on. If it is an error, the reports say so, so that none is left from an earlier command.
    pub fn write_on_error<T>(&self, outcome: Result<T, Error>) -> Result<T, Error> {
        if let Err(error) = &outcome
            && self.require_distinct_paths().is_ok()
        {
            let result = aggregate::of_error(error);
            if let Err(write_error) = self.write(&Report::new(&result)) {
                output::print_error(&write_error);
            }
        }
        outcome
    }

    fn takes_stdout(&self) -> bool {
        self.paths().any(|path| output::is_stdout(path))
    }

    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        // There is no `..`, since a report that is missed here would not be hidden from targets.
        let Self {
            json,
            junit,
            markdown,
            html,
            trials,
            reveal: _,
        } = self;
        [json, junit, markdown, html, trials].into_iter().flatten()
    }
}

fn parse_trials_path(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    if output::is_stdout(&path) || has_extension(&path, "csv") || has_extension(&path, "jsonl") {
        Ok(path)
    } else {
        Err("give a name that ends in .csv or .jsonl, or `-` for JSONL on stdout")
    }
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}
