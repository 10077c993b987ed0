//! The flags that every command takes, and the project that they point to.

use std::{env, path::PathBuf};

use crate::{
    api,
    error::Error,
    manifest::{self, Project},
    report::Verbosity,
};

#[derive(clap::Args)]
pub struct GlobalFlags {
    /// The manifest [default: the nearest evals.toml or manifests/evals.toml]
    #[arg(long, global = true, value_name = "PATH", display_order = 900)]
    pub manifest: Option<PathBuf>,
    /// Show no progress, and only the last line of a summary
    #[arg(long, short, global = true, display_order = 901)]
    pub quiet: bool,
}

impl GlobalFlags {
    pub fn verbosity(&self) -> Verbosity {
        if self.quiet {
            Verbosity::Quiet
        } else {
            Verbosity::Normal
        }
    }

    /// The manifest that `--manifest` names, or else the nearest one at or above the current folder.
    pub fn manifest_path(&self) -> Result<PathBuf, Error> {
        if let Some(path) = &self.manifest {
            return Ok(path.clone());
        }
        if let Ok(here) = env::current_dir()
            && let Some(nearest) = manifest::find_manifest(&here)
        {
            return Ok(nearest);
        }
        Err(Error::Usage(
            "there is no evals.toml here or above: write one with `trialrun init`, or name it with --manifest".into(),
        ))
    }

    /// Reads the project. Authoring defects are no error here, so stored runs open even when today's manifest has some.
    pub fn load_project(&self) -> Result<Project, Error> {
        api::load(self.manifest_path()?)
    }
}
