//! Sorts out, by their content, the files that no target may see and those that must not be stored.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use rayon::prelude::*;

use super::entry::{SnapshotEntry, file_digest};
use crate::{layer::Layer, sandbox::errors::with_path};

/// A file is judged by this much of its start.
pub const SCREENED_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileClass {
    Plain,
    /// Workspaces get it from memory, and the frozen copy has an empty file in its place.
    HoldsSecret,
    /// It gives answers away.
    Withheld,
}

pub trait FileScreen: Send + Sync {
    /// A number that changes whenever a file that is no suspect could get another class.
    fn criteria(&self) -> u32;

    /// Whether the file must be classified in every run, even if neither it nor the criteria have changed.
    fn is_suspect(&self, path: &str, size: u64) -> bool;

    fn classify(&self, path: &str, start: &[u8]) -> FileClass;
}

/// Moves what gives answers away from `entries` to `withheld`, and returns the files that hold secrets. `passed_before` tells the entries that are
/// known to be plain.
pub fn apply(
    screen: &dyn FileScreen,
    root: &Path,
    withheld: &mut BTreeSet<PathBuf>,
    entries: &mut Vec<SnapshotEntry>,
    passed_before: impl Fn(usize, &SnapshotEntry) -> bool + Sync,
) -> io::Result<Layer> {
    let classes = entries
        .par_iter()
        .enumerate()
        .map_init(Vec::new, |buffer, (position, entry)| {
            let is_known =
                passed_before(position, entry) && !screen.is_suspect(&entry.path, entry.stamp.size);
            if !entry.stamp.is_file() || is_known {
                return Ok(FileClass::Plain);
            }
            classify(screen, root, entry, buffer)
        });
    let classes: Vec<_> = classes.collect::<io::Result<_>>()?;

    let mut secret_files = Layer::default();
    for (entry, class) in entries.iter_mut().zip(&classes) {
        match class {
            FileClass::Plain => {}
            FileClass::Withheld => {
                withheld.insert(root.join(&entry.path));
            }
            FileClass::HoldsSecret => {
                let path = root.join(&entry.path);
                let bytes = fs::read(&path).map_err(with_path(&path))?;
                entry.digest = file_digest(&bytes[..], entry.stamp.file_mode())?;
                entry.holds_secret = true;
                secret_files.write(&entry.path, bytes, entry.stamp.file_mode());
            }
        }
    }
    let mut classes = classes.into_iter();
    entries.retain(|_| classes.next() != Some(FileClass::Withheld));
    Ok(secret_files)
}

fn classify(
    screen: &dyn FileScreen,
    root: &Path,
    entry: &SnapshotEntry,
    buffer: &mut Vec<u8>,
) -> io::Result<FileClass> {
    let path = root.join(&entry.path);
    buffer.clear();
    let file = File::open(&path).map_err(with_path(&path))?;
    file.take(SCREENED_BYTES)
        .read_to_end(buffer)
        .map_err(with_path(&path))?;
    Ok(screen.classify(&entry.path, buffer))
}
