use std::path::PathBuf;

use super::{Exit, Global, output};
use crate::{
    report,
    stage::{
        Error,
        history::{self, Outline},
    },
    store::Store,
};

/// How many earlier runs are searched for loosened standards and stalls.
const LOOK_BACK: usize = 10;

/// Compare a run with the baseline or another run; a regression is exit 1, a lost catch exit 11
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  trialrun compare\n  trialrun compare NEW_RUN OLD_RUN")]
pub struct Args {
    /// The run to judge [default: the newest]
    run: Option<String>,
    /// The run to judge it against [default: the baselines]
    other: Option<String>,
    /// Exit 0 when no suite of the run has a baseline
    #[arg(long)]
    if_baseline: bool,
    /// Write the comparison as JSON; `-` is stdout
    #[arg(long, value_name = "PATH")]
    json: Option<PathBuf>,
}

impl Args {
    pub fn run(&self, global: &Global) -> Exit {
        let project = global.load()?;
        let outlines = |run: Option<&str>| {
            let stored = global.stored(run)?;
            Ok::<_, Error>(Outline::all(&stored.plan, &stored.score()?.1))
        };
        let after = outlines(self.run.as_deref())?;
        let before = match &self.other {
            Some(other) => outlines(Some(other))?,
            None => history::baselines(&project, &after)?,
        };
        let comparison = history::compare(&before, &after, &Outline::history(&Store::at(&project.root), LOOK_BACK));
        if comparison.suites.is_empty() && !self.if_baseline {
            let lack = if self.other.is_some() {
                "the two runs share no suite"
            } else {
                "no suite of this run has a baseline: make one with `trialrun accept`"
            };
            return Err(Error::Usage(lack.into()));
        }
        output::text_and_json(&report::history::comparison(&comparison), self.json.as_deref(), &comparison)?;
        Ok(comparison.exit)
    }
}
