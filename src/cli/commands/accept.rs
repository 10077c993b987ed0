//! `trialrun accept`: makes a stored run the baseline.

use crate::{
    cli::{flags::GlobalFlags, output, stored_runs},
    error::Error,
    exit::Exit,
    history,
    text::inert,
};

/// Make a run the baseline, one file per suite and runner, to be committed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun run && trialrun accept")]
pub struct AcceptArgs {
    /// A run's id or folder [default: the newest]
    run: Option<String>,
}

impl AcceptArgs {
    pub fn run(&self, global: &GlobalFlags) -> Result<Exit, Error> {
        let project = global.load_project()?;
        let stored = stored_runs::open_measurement(&project.root, self.run.as_deref())?;
        let written = history::accept(&project, &stored)?;

        let verdict = stored.folder.result()?.verdict;
        if verdict.exit_status() != Exit::Success {
            output::note(&format!(
                "this run's verdict is `{verdict}`, and later runs will be held only to that"
            ));
        }
        let mut text = String::new();
        for path in &written {
            let relative = path.strip_prefix(&project.root).unwrap_or(path);
            text += &format!("wrote {}\n", inert(&relative.to_string_lossy()));
        }
        output::print(&text)?;
        Ok(Exit::Success)
    }
}
