use super::{Exit, Global, output};
use crate::{error::Error, sandbox::Snapshot, store::Store, text::count};

/// Remove old runs and frozen workspaces; baselines and runs in progress stay
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun prune --keep 5")]
pub struct Args {
    /// How many of the newest runs to keep
    #[arg(long, value_name = "N", default_value_t = 20)]
    keep: usize,
}

impl Args {
    pub fn run(&self, global: &Global) -> Exit {
        let store = Store::at(&global.root()?);
        let mut removed = 0;
        for run in store.runs().into_iter().skip(self.keep) {
            match run.remove() {
                Ok(()) => removed += 1,
                Err(error) => output::say(&format!("note: {error}\n")),
            }
        }
        let freed = Snapshot::prune(&store.cache())
            .map_err(|error| Error::Environment(format!("cannot prune the cache: {error}")))?;
        output::print(&format!(
            "removed {} and {} of frozen workspaces\n",
            count(removed, "run"),
            bytesize::ByteSize(freed)
        ))
        .map(|()| 0)
    }
}
