//! What outlives a run: run folders, the evidence log and baselines.

mod log;
mod record;
mod runs;

use std::{fs, io, path::Path};

pub use log::{Log, LogReader, Tail};
pub use record::{ArmKind, Evidence, Record, TrialName, TrialRecord};
pub use runs::{RunFolder, Store};
use serde::de::DeserializeOwned;

use crate::error::Error;

/// The version of the run folder and of every file in it.
pub const FORMAT: u32 = 1;

/// For `map_err`.
fn failed_to(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Environment(format!("cannot {verb} {}: {source}", path.display()))
}

/// For `map_err` on opening evidence, whose absence is no fault of the host's.
fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| match error.kind() {
        io::ErrorKind::NotFound => Error::Invalid(format!("{} is missing", path.display())),
        _ => failed_to("read", path)(error),
    }
}

/// Parses a stored file. Its `schema` is read first, so that a newer format is refused by name.
pub fn parse_versioned<T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<T, Error> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        schema: u32,
    }
    let damaged = |error| Error::Invalid(format!("{} is damaged: {error}", path.display()));
    match serde_json::from_slice::<Versioned>(bytes)
        .map_err(damaged)?
        .schema
    {
        FORMAT => serde_json::from_slice(bytes).map_err(damaged),
        other => Err(Error::Invalid(format!(
            "{} has format {other}, and this trialrun reads format {FORMAT}: upgrade trialrun",
            path.display()
        ))),
    }
}

/// Writes a file whole or not at all.
pub fn write_whole(
    path: &Path,
    write: impl FnOnce(&mut dyn io::Write) -> io::Result<()>,
) -> Result<(), Error> {
    let attempt = || {
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let draft = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
        let mut buffered = io::BufWriter::with_capacity(1 << 16, draft);
        write(&mut buffered)?;
        buffered.into_inner()?.persist(path)?;
        Ok(())
    };
    attempt().map_err(failed_to("write", path))
}
