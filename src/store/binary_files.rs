//! The binary files that a run's targets made. The log has their digests, and each is stored once under that name.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::write_whole;
use crate::{digest::Digest, error::Error, format::Observation};

const FOLDER: &str = "files";

pub struct BinaryFiles {
    folder: PathBuf,
}

impl BinaryFiles {
    pub(super) fn beside(log: &Path) -> Self {
        Self {
            folder: log.with_file_name(FOLDER),
        }
    }

    pub fn has(&self, digest: Digest) -> bool {
        self.path(digest).is_file()
    }

    /// It is `None` for a file that was not kept, or has been altered.
    pub fn read(&self, digest: Digest) -> Option<Vec<u8>> {
        if !self.has(digest) {
            return None;
        }
        let bytes = fs::read(self.path(digest)).ok()?;
        (Digest::of(&bytes) == digest).then_some(bytes)
    }

    pub fn write(&self, digest: Digest, bytes: &[u8]) -> Result<(), Error> {
        write_whole(&self.path(digest), |file| file.write_all(bytes))
    }

    /// Takes over what another run kept of a trial.
    pub fn copy_from(&self, other: &Self, observation: &Observation) -> Result<(), Error> {
        for digest in observation.binary_digests() {
            if !self.has(digest)
                && let Some(bytes) = other.read(digest)
            {
                self.write(digest, &bytes)?;
            }
        }
        Ok(())
    }

    pub fn total_bytes(&self) -> u64 {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries
            .filter_map(|entry| Some(entry.metadata().ok()?.len()))
            .sum()
    }

    fn path(&self, digest: Digest) -> PathBuf {
        self.folder.join(digest.hex())
    }
}
