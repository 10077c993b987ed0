use super::{Exit, Global, output};
use crate::{history, text::inert};

/// Make a run the baseline, one file per suite and runner, to be committed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun run && trialrun accept")]
pub struct Args {
    /// A run's id or folder [default: the newest]
    run: Option<String>,
}

impl Args {
    pub fn run(&self, global: &Global) -> Exit {
        let project = global.load()?;
        let stored = global.measurement(self.run.as_deref())?;
        let paths = history::accept(&project, &stored)?;
        let verdict = stored.folder.result()?.verdict;
        if verdict.exit() != 0 {
            output::say(&format!(
                "note: this run's verdict is `{verdict}`, and later runs will be held only to that\n"
            ));
        }
        let lines = paths.iter().map(|path| {
            path.strip_prefix(&project.root)
                .unwrap_or(path)
                .to_string_lossy()
        });
        output::print(
            &lines
                .map(|path| format!("wrote {}\n", inert(&path)))
                .collect::<String>(),
        )
        .map(|()| 0)
    }
}
