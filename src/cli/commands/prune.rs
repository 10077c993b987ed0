//! `trialrun prune`: frees the space that old runs take.

use bytesize::ByteSize;

use crate::{
    cli::{flags::GlobalFlags, output},
    error::Error,
    exit::Exit,
    sandbox::Snapshot,
    store::Store,
    text::count,
};

/// Remove old runs and frozen workspaces; baselines and runs in progress stay
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun prune --keep 5")]
pub struct PruneArgs {
    /// How many of the newest runs to keep
    #[arg(long, value_name = "N", default_value_t = 20)]
    keep: usize,
}

impl PruneArgs {
    pub fn run(&self, global: &GlobalFlags) -> Result<Exit, Error> {
        let store = Store::at(&global.load_project()?.root);
        let mut removed_runs = 0;
        for run in store.runs().into_iter().skip(self.keep) {
            // A run that is still going refuses to be removed, which must not spare the others.
            match run.remove() {
                Ok(()) => removed_runs += 1,
                Err(error) => output::note(&error.to_string()),
            }
        }
        let freed_bytes = Snapshot::prune(&store.cache())
            .map_err(|error| Error::Environment(format!("cannot prune the cache: {error}")))?;
        output::print(&format!(
            "removed {} and {} of frozen workspaces\n",
            count(removed_runs, "run"),
            ByteSize(freed_bytes)
        ))?;
        Ok(Exit::Success)
    }
}
