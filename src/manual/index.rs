//! Writes an export folder, and reads its index back.

use std::{fs, path::Path};

use super::bundles;
use crate::{
    error::Error,
    format::{BundleIndex, FORMAT, migration::StoredKind},
    stage::check::PlannedRun,
    store,
};

/// The file of an export folder that lists its bundles.
pub const INDEX_FILE: &str = "bundles.json";

/// Writes the prompts and their index, and touches no reply.
pub fn export(planned: &PlannedRun, folder: &Path) -> Result<BundleIndex, Error> {
    let bundles = bundles::of_plan(planned, |bundle, prompt| {
        store::write_whole(&folder.join(&bundle.prompt), |file| {
            file.write_all(prompt.as_bytes())
        })
    })?;
    let index = BundleIndex {
        schema: FORMAT,
        request: planned.plan.request.clone(),
        bundles,
    };
    store::write_whole(&folder.join(INDEX_FILE), |file| {
        Ok(serde_json::to_writer_pretty(file, &index)?)
    })?;
    Ok(index)
}

pub fn read_index(folder: &Path) -> Result<BundleIndex, Error> {
    let path = folder.join(INDEX_FILE);
    let bytes = fs::read(&path).map_err(|error| {
        Error::Usage(format!(
            "cannot read {}: {error}; `trialrun export` writes it",
            path.display()
        ))
    })?;
    store::parse_stored(StoredKind::BundleIndex, &path, &bytes)
}
