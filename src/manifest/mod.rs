//! Turns the manifest, contracts and case files into typed, located values.
#![allow(unused_variables, dead_code)]

mod contract;
mod suite;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

pub use contract::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use suite::*;

use crate::{
    digest::Digest,
    layer::{Change, Layer},
};

/// Where something was written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Place {
    /// Relative to the root.
    pub file: Arc<str>,
    /// From 1.
    pub line: u32,
    /// Byte offset and length in the decoded text.
    #[serde(skip)]
    pub span: (u32, u32),
}

/// An authoring defect, or a warning.
#[derive(Clone, Debug, Serialize)]
pub struct Defect {
    pub place: Place,
    pub message: String,
    pub help: String,
    pub severity: Severity,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Error,
    /// Blocks `check` and sweeps; a targeted run only warns.
    Coverage,
    Warning,
}

impl Defect {
    pub fn new(place: &Place, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { place: place.clone(), message: message.into(), help: help.into(), severity: Severity::Error }
    }

    /// The miette diagnostic, with its source excerpt read from below `root`.
    pub fn render(&self, root: &Path, colour: bool) -> String {
        todo!()
    }
}

/// A manifest with all that it names.
pub struct Project {
    /// Absolute and canonical.
    pub root: PathBuf,
    /// Absolute.
    pub manifest_path: PathBuf,
    pub manifest: Manifest,
    /// By the path that suites give. A suite whose contract could not be read at all is left out of `manifest`.
    pub contracts: BTreeMap<String, Loaded>,
    /// Absolute paths of the manifest, the records, and every file that a contract names for the evaluation's own use.
    pub withheld: BTreeSet<PathBuf>,
    /// With any `Error`, the values above are only what could be salvaged, for finding more defects.
    pub defects: Vec<Defect>,
}

pub struct Loaded {
    pub contract: Arc<Contract>,
    /// Of the bytes of the contract and of every file in `withheld` on its behalf.
    pub digest: Digest,
    /// What `files` tables name, read once so that later edits do not reach the run. A folder has an entry per file below it.
    pub attachments: BTreeMap<String, Change>,
    /// Those of its withheld files that its own suites may see again as fixtures, probe targets or
    /// through `read()`: never the contract, case files or calibration.
    pub showable: BTreeSet<String>,
}

impl Loaded {
    /// The layer that a `files` table describes.
    pub fn layer(&self, files: &Files) -> Layer {
        todo!()
    }
}

/// The nearest `evals.toml` or `manifests/evals.toml` at or above `folder`.
pub fn find(folder: &Path) -> Option<PathBuf> {
    todo!()
}

/// Reads everything and finds every defect that needs no workspace. `Err` only if the manifest cannot be opened.
pub fn load(manifest: &Path, today: jiff::civil::Date) -> std::io::Result<Project> {
    todo!()
}

/// A probe's two arms.
#[derive(Clone, Debug, Default)]
pub struct Plant {
    pub wrong: Layer,
    /// Empty, but for `fixed_by`: the files as that commit left them.
    pub right: Layer,
}

/// Gives a workspace file, if there is one.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<Change>;

/// Works out the files that a probe changes. Empty for a hollow answer.
pub fn plant(project: &Project, probe: &Probe, lookup: Lookup) -> Result<Plant, Defect> {
    todo!()
}

/// Applies one edit, keeping the file's mode and line endings.
pub fn apply_edit(edit: &Edit, lookup: Lookup) -> Result<Layer, String> {
    todo!()
}

/// Applies a unified diff of any number of files.
pub fn apply_patch(diff: &str, lookup: Lookup) -> Result<Layer, String> {
    todo!()
}

/// Streams the rows of a JSONL, JSON, CSV or TSV file, gzipped or not, each with its line.
pub fn read_rows(root: &Path, path: &str, each: &mut dyn FnMut(Value, Place)) -> Result<(), Defect> {
    todo!()
}

/// Compiles globs with the one meaning that they have everywhere: `*` stays within a folder, and a folder matches all below it.
pub fn globs(patterns: &[String]) -> Result<globset::GlobSet, String> {
    todo!()
}
