//! `trialrun explain`: shows the evidence behind one gap of a stored run.

use crate::{
    cli::{flags::GlobalFlags, lazy_project::LazyProject, output, stored_runs},
    error::Error,
    exit::Exit,
    history::ScoredRun,
    report::{
        Colour, Report,
        explain::{Focus, explain},
    },
};

/// Show a run's first gap with its evidence, a repair, and the command that reruns it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  trialrun explain\n  trialrun explain --suite refund --case at-limit"
)]
pub struct ExplainArgs {
    /// A run's id or folder [default: the newest]
    run: Option<String>,
    /// Look only in this suite
    #[arg(long, value_name = "ID")]
    suite: Option<String>,
    /// Look only at this runner's trials
    #[arg(long, value_name = "NAME")]
    runner: Option<String>,
    /// Explain this case, whether or not it passed
    #[arg(long, value_name = "ID")]
    case: Option<String>,
    /// Explain this probe, whether or not it was caught
    #[arg(long, value_name = "ID", conflicts_with = "case")]
    probe: Option<String>,
    /// Show the details of held-out cases and probes
    #[arg(long)]
    reveal: bool,
}

impl ExplainArgs {
    pub fn run(self, global: &GlobalFlags) -> Result<Exit, Error> {
        let stored = stored_runs::open(&mut LazyProject::new(global), self.run.as_deref())?;
        let ScoredRun { ledger, mut result } = stored.read()?;
        if !self.reveal {
            result.conceal();
        }
        let models = stored.plan.request.models();
        let mut report = Report::new(&result).with_flags(global.manifest.as_deref(), &models);
        report.reveal = self.reveal;

        let focus = Focus {
            suite: self.suite,
            runner: self.runner,
            case: self.case,
            probe: self.probe,
        };
        let Some(text) = explain(&report, &ledger, &focus, Colour::for_stdout()) else {
            return Err(Error::Usage(format!(
                "run {} has no such suite, runner, case or probe",
                stored.folder.id()
            )));
        };
        output::print(&text)?;
        Ok(Exit::Success)
    }
}
