//! Turns the manifest, contracts and case files into typed, located values.
//!
//! A file becomes a `tree` of located values, `grammar` holds that tree to the tables in `keys`, and `read` builds
//! the values of `suite` and `contract` from what is left.

mod diagnostic;
mod document;
mod grammar;
mod history;
mod json;
mod keys;
mod paths;
mod plant;
mod read;
mod rows;
mod settings;
mod sheet;
mod text;
mod tree;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

pub use diagnostic::{Diagnostic, Severity};
pub use grammar::{Document, json_schema};
pub use paths::id_glob;
pub use plant::{Lookup, ProbeLayers, apply_edit, apply_patch, plant};
pub use read::load;
pub use rows::{default_id, read_rows};
pub use settings::{Manifest, Prices, RunnerSettings, WorkspaceSettings};

use crate::{
    digest::Digest,
    format::{Contract, Files},
    layer::{FileChange, Layer},
};

/// The newest `schema` that this version reads.
pub const SCHEMA: u64 = 1;

/// A manifest with all that it names.
#[derive(Clone)]
pub struct Project {
    /// Absolute and canonical.
    pub root: PathBuf,
    /// Absolute.
    pub manifest_path: PathBuf,
    pub manifest: Manifest,
    /// By `Suite::contract`. A suite whose contract could not be read at all is left out of `manifest`.
    pub contracts: BTreeMap<String, LoadedContract>,
    /// Absolute paths of the manifest, the records, and every file that a contract names for the evaluation's own use.
    pub withheld: BTreeSet<PathBuf>,
    /// With any `Error`, the values above are only what could be salvaged, for finding more defects.
    pub defects: Vec<Diagnostic>,
}

#[derive(Clone)]
pub struct LoadedContract {
    pub contract: Arc<Contract>,
    /// Of the bytes of the contract and of every file in `withheld` on its behalf.
    pub digest: Digest,
    /// What `files` tables and oracle commands name, read once so that later edits do not reach the run.
    /// A folder has an entry per file below it.
    pub attachments: BTreeMap<String, FileChange>,
    /// Those of its withheld files that its own suites may see again as fixtures, probe targets or
    /// through `read()`: never the contract, case files or calibration.
    pub showable: BTreeSet<String>,
}

impl LoadedContract {
    /// The layer that a `files` table describes.
    pub fn layer(&self, files: &Files) -> Layer {
        let mut layer = Layer::default();
        for (destination, source) in files {
            for (rest, change) in paths::at_or_below(&self.attachments, source) {
                let path = format!("{destination}{rest}");
                layer
                    .0
                    .insert(path.trim_start_matches('/').into(), change.clone());
            }
        }
        layer
    }

    /// The files that an oracle's `command` names, each at its own path.
    pub fn command_layer(&self, command: &[String]) -> Layer {
        let named = command
            .iter()
            .filter_map(|argument| paths::inside(argument).ok());
        Layer(
            named
                .filter_map(|path| self.attachments.get(&path).map(|file| (path, file.clone())))
                .collect(),
        )
    }
}

/// The nearest `evals.toml` or `manifests/evals.toml` at or above `folder`.
pub fn find(folder: &Path) -> Option<PathBuf> {
    let names = ["evals.toml", "manifests/evals.toml"];
    folder
        .ancestors()
        .flat_map(|above| names.map(|name| above.join(name)))
        .find(|path| path.is_file())
}
