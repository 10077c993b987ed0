//! What loading gives: a manifest together with its contracts and the files that they name.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{diagnostic::Diagnostic, paths, settings::Manifest};
use crate::{
    digest::Digest,
    format::{Contract, Files},
    layer::{FileChange, Layer},
};

/// A manifest and every file that it names, as they were when it was loaded.
#[derive(Clone)]
pub struct Project {
    /// The absolute, canonical path of the folder from which the project's other paths start.
    pub root: PathBuf,
    /// The absolute path of the manifest.
    pub manifest_path: PathBuf,
    /// The manifest's values. A suite whose contract could not be read at all is left out.
    pub(crate) manifest: Manifest,
    /// The contracts, keyed by the path in `Suite::contract`.
    pub(crate) contracts: BTreeMap<String, LoadedContract>,
    /// The absolute paths of the files that trials do not see: the manifest, the records, and every file that a
    /// contract names for the evaluation's own use.
    pub(crate) withheld: BTreeSet<PathBuf>,
    /// Those of them that hold answers, and that nothing shows again: contracts, case files, calibration and records.
    pub(crate) answer_files: BTreeSet<PathBuf>,
    /// Every diagnostic found while loading. If one is an error, the other fields hold only what could be
    /// salvaged, and serve only to find more errors.
    pub(crate) diagnostics: Vec<Diagnostic>,
}

/// A contract with the files that it names.
#[derive(Clone)]
pub struct LoadedContract {
    pub contract: Arc<Contract>,
    /// The digest of the contract's bytes and of every file that is withheld on its behalf.
    pub digest: Digest,
    /// The files that `files` tables and oracle commands name, read once so that later edits do not reach the run.
    /// A folder has an entry for each file below it.
    pub attachments: BTreeMap<String, FileChange>,
    /// The withheld files that this contract's own suites may see again as fixtures, as probe targets or through
    /// `read()`. They never include the contract, its case files or its calibration.
    pub showable: BTreeSet<String>,
    /// The files, folders and globs that it was read from, itself included.
    pub sources: BTreeSet<String>,
}

impl LoadedContract {
    /// The layer that puts each source of a `files` table at its destination.
    pub fn layer(&self, files: &Files) -> Layer {
        let mut layer = Layer::default();
        for (destination, source) in files {
            for (suffix, file) in paths::at_or_below(&self.attachments, source) {
                // A folder may have the root, `""`, as its destination, which leaves a leading slash.
                let path = format!("{destination}{suffix}");
                layer
                    .0
                    .insert(path.trim_start_matches('/').into(), file.clone());
            }
        }
        layer
    }

    /// The layer that holds the files named by an oracle's `command`, each at its own path.
    pub fn command_layer(&self, command: &[String]) -> Layer {
        let mut layer = Layer::default();
        for argument in command {
            if let Ok(path) = paths::within_root(argument)
                && let Some(file) = self.attachments.get(&path)
            {
                layer.0.insert(path, file.clone());
            }
        }
        layer
    }
}

/// The folder of the baselines of the project with this manifest.
pub fn baselines_folder(manifest: &Path) -> PathBuf {
    manifest.with_file_name("baselines")
}
