//! Delivers a result: shows its summary, writes its reports, and settles the exit code.

use super::{
    flags::{GlobalFlags, ReportFlags},
    lazy_project::LazyProject,
    output, stored_runs,
};
use crate::{
    error::Error,
    exit::Exit,
    format::{Plan, Purpose, result::RunResult},
    history::{self, Comparison, ScoredRun, StoredRun},
    ledger::Ledger,
    manifest::Project,
    report::{self, Report, RunReference, terminal},
    run::FinishedRun,
    text::inert,
};

/// The flags that say where a result goes, and how much of it is shown.
pub struct Delivery<'a> {
    global: &'a GlobalFlags,
    reports: &'a ReportFlags,
    is_scored_again: bool,
}

/// What a report may show beside the result.
#[derive(Default)]
struct ReportExtras<'a> {
    ledger: Option<&'a Ledger<'a>>,
    comparison: Option<Comparison>,
    /// Whether the comparison decides the exit code, and is what `--json` writes. If not, it is only mentioned.
    comparison_gates: bool,
    /// The models that suggested commands must name to repeat the run.
    models: Vec<&'a str>,
    run_reference: RunReference<'a>,
}

impl<'a> Delivery<'a> {
    pub fn new(global: &'a GlobalFlags, reports: &'a ReportFlags) -> Self {
        Self {
            global,
            reports,
            is_scored_again: false,
        }
    }

    /// Has the reports say that this command launched nothing.
    pub fn scored_again(self) -> Self {
        Self {
            is_scored_again: true,
            ..self
        }
    }

    /// Delivers a run that has just been made, or the error that prevented it. `models` is what `--model` asked for.
    pub fn new_run(
        &self,
        outcome: Result<FinishedRun, Error>,
        models: Vec<&str>,
    ) -> Result<Exit, Error> {
        let FinishedRun {
            result,
            folder: _locked,
        } = self.reports.write_on_error(outcome)?;
        let exit = result.exit_status();
        let reopened = self
            .reports
            .write_on_error(self.reopen_if_needed(&result))?;

        let mut ledger = None;
        let mut comparison = None;
        if let Some((project, stored)) = &reopened {
            comparison = compare_with_baselines(project, &stored.plan, &result);
            if self.reports.needs_trials() {
                ledger = Some(self.reports.write_on_error(stored.read())?.ledger);
            }
        }
        let extras = ReportExtras {
            ledger: ledger.as_ref(),
            comparison,
            models,
            ..ReportExtras::default()
        };
        final_exit(exit, self.present(result, extras))
    }

    /// Delivers a stored run, and exits as its verdict says.
    pub fn stored_run(
        &self,
        project: &mut LazyProject,
        scored: ScoredRun,
        run_reference: RunReference,
    ) -> Result<Exit, Error> {
        let exit = scored.result.exit_status();
        final_exit(
            exit,
            self.present_stored_run(project, scored, run_reference),
        )
    }

    /// Shows a stored run and writes its reports, whatever its verdict.
    pub fn present_stored_run(
        &self,
        project: &mut LazyProject,
        scored: ScoredRun,
        run_reference: RunReference,
    ) -> Result<(), Error> {
        let ScoredRun { ledger, result } = scored;
        let mut comparison = None;
        if project.has_baselines()
            && let Ok(project) = project.get()
        {
            comparison = compare_with_baselines(project, ledger.plan, &result);
        }
        let extras = ReportExtras {
            ledger: Some(&ledger),
            comparison,
            comparison_gates: false,
            models: ledger.plan.request.models(),
            run_reference,
        };
        self.present(result, extras)
    }

    /// Delivers a stored run with the exit code and the JSON of `comparison`.
    pub fn comparison(&self, scored: ScoredRun, comparison: Comparison) -> Result<Exit, Error> {
        let exit = comparison.verdict.exit_status();
        let extras = ReportExtras {
            ledger: Some(&scored.ledger),
            comparison: Some(comparison),
            comparison_gates: true,
            ..ReportExtras::default()
        };
        final_exit(exit, self.present(scored.result, extras))
    }

    /// A run uses up its project and its plan. They are read again only if a report or a baseline needs them.
    fn reopen_if_needed(&self, result: &RunResult) -> Result<Option<(Project, StoredRun)>, Error> {
        let Some(run_id) = &result.run else {
            return Ok(None);
        };
        let mut project = LazyProject::new(self.global);
        if !self.reports.needs_trials() && !project.has_baselines() {
            return Ok(None);
        }
        let project = project.take()?;
        let stored = StoredRun::open(stored_runs::find(&project.root, run_id)?)?;
        Ok(Some((project, stored)))
    }

    /// Every view of a run is made here, so this is where held-out details are closed.
    fn present(&self, mut result: RunResult, mut extras: ReportExtras) -> Result<(), Error> {
        if !self.reports.reveal {
            result.conceal();
            if let Some(comparison) = &mut extras.comparison {
                comparison.keep_measures_of(&result);
            }
        }
        let mut report =
            Report::new(&result).with_flags(self.global.manifest.as_deref(), &extras.models);
        report.ledger = extras.ledger;
        report.reveal = self.reports.reveal;
        report.is_scored_again = self.is_scored_again;
        report.run_reference = extras.run_reference;
        let report = match &extras.comparison {
            Some(comparison) if extras.comparison_gates => report.gated_on(comparison),
            Some(comparison) => report.with_comparison(comparison),
            None => report,
        };
        // The reports are written even if the summary cannot be shown.
        let shown = self.reports.show(&self.summary(&report));
        self.reports.write(&report)?;
        shown
    }

    fn summary(&self, report: &Report) -> String {
        let colour = self.reports.colour();
        if let Some(comparison) = report.gate() {
            terminal::deferrals(report, colour)
                + &report::comparison::render(comparison, self.global.verbosity(), colour)
        } else if self.global.quiet {
            terminal::quiet_summary(report, colour)
        } else {
            terminal::summary(report, colour)
        }
    }
}

/// A report that cannot be written fails a green run, and does not hide the exit code of a red one.
fn final_exit(measured: Exit, presented: Result<(), Error>) -> Result<Exit, Error> {
    if let Err(error) = presented {
        if measured == Exit::Success {
            return Err(error);
        }
        output::print_error(&error);
    }
    Ok(measured)
}

/// Only `compare` gates on a baseline, so here one that cannot be read is no more than a note.
fn compare_with_baselines(
    project: &Project,
    plan: &Plan,
    result: &RunResult,
) -> Option<Comparison> {
    if result.purpose == Purpose::Mutation || result.shard.is_some() || result.until.is_some() {
        return None;
    }
    let after = history::outlines(plan, result);
    let compared = history::baselines(project, &after).and_then(|before| {
        let mut comparison = history::compare(&before, &after, &[]);
        history::add_answers_of_baselines(&mut comparison, project)?;
        Ok(comparison)
    });
    match compared {
        Ok(comparison) => Some(comparison),
        Err(error) => {
            let reason = inert(&error.to_string());
            output::note(&format!("no comparison with the baselines: {reason}"));
            None
        }
    }
}
