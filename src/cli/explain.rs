use super::{Exit, Global, output};
use crate::{
    error::Error,
    report::{
        Report,
        explain::{Focus, explain},
    },
};

/// Show a run's first gap with its evidence, a repair, and the command that reruns it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  trialrun explain\n  trialrun explain --suite refund --case at-limit"
)]
pub struct Args {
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

impl Args {
    pub fn run(self, global: &Global) -> Exit {
        let stored = global.stored(self.run.as_deref())?;
        let crate::history::ScoredRun { ledger, mut result } = stored.read()?;
        if !self.reveal {
            result.conceal();
        }
        let mut report = Report::of(&result).asked_with(
            global.manifest.as_deref(),
            stored.plan.request.model.as_deref(),
        );
        report.reveal = self.reveal;
        let focus = Focus {
            suite: self.suite,
            runner: self.runner,
            case: self.case,
            probe: self.probe,
        };
        let absent = || {
            Error::Usage(format!(
                "run {} has no such suite, runner, case or probe",
                stored.folder.id()
            ))
        };
        output::print(
            &explain(&report, &ledger, &focus, console::colors_enabled()).ok_or_else(absent)?,
        )
        .map(|()| 0)
    }
}
