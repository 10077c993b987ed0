//! `trialrun explain`: shows the evidence behind one gap of a stored run.

use std::path::PathBuf;

use crate::{
    cli::{flags::GlobalFlags, lazy_project::LazyProject, made_files, output, stored_runs},
    error::Error,
    exit::Exit,
    history::ScoredRun,
    report::{
        Colour, Report,
        explain::{Focus, explain, quoted_trial},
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
    /// Write the files that the target made in the case's trial to a new folder
    #[arg(long, value_name = "DIR", requires = "case")]
    files: Option<PathBuf>,
    /// Show the details of held-out cases and probes
    #[arg(long)]
    reveal: bool,
}

impl ExplainArgs {
    pub fn run(self, global: &GlobalFlags) -> Result<Exit, Error> {
        let mut project = LazyProject::new(global);
        let stored = stored_runs::open(&mut project, self.run.as_deref())?;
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
        if let Some(folder) = &self.files {
            let trial = quoted_trial(&report, &ledger, &focus);
            let Some(Ok(observation)) = trial
                .as_ref()
                .map(|trial| trial.record.evidence.as_result())
            else {
                return Err(Error::Usage(
                    "there are no files to write: that trial left no answer, or is held out and needs --reveal".into(),
                ));
            };
            made_files::write(folder, observation, &stored.binary_files())?;
            if let Ok(project) = project.get() {
                output::withhold(&project.root, [folder])?;
            }
        }
        Ok(Exit::Success)
    }
}
