//! Reading and writing one stored file, with errors that name it.

use std::{fs, io, path::Path};

use serde::de::DeserializeOwned;

use crate::{
    error::Error,
    format::migration::{self, FormatError, StoredKind},
};

/// For `map_err`: the host would not let us do something to `path`.
pub(super) fn failed_to(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Environment(format!("cannot {verb} {}: {source}", path.display()))
}

/// For `map_err` on opening evidence, whose absence makes the run invalid and is no fault of the host's.
pub(super) fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| match error.kind() {
        io::ErrorKind::NotFound => Error::Invalid(format!("{} is missing", path.display())),
        _ => failed_to("read", path)(error),
    }
}

/// Parses a stored file of any released format.
pub fn parse_stored<T: DeserializeOwned>(
    kind: StoredKind,
    path: &Path,
    bytes: &[u8],
) -> Result<T, Error> {
    let (value, _) = parse_with_format(kind, path, bytes)?;
    Ok(value)
}

/// As [`parse_stored`], with the format that the file is written in.
pub(super) fn parse_with_format<T: DeserializeOwned>(
    kind: StoredKind,
    path: &Path,
    bytes: &[u8],
) -> Result<(T, u32), Error> {
    let format = migration::stated_format(bytes).map_err(malformed(path))?;
    let value = migration::read(kind, format, bytes).map_err(malformed(path))?;
    Ok((value, format))
}

fn malformed(path: &Path) -> impl FnOnce(FormatError) -> Error {
    move |error| Error::Invalid(format!("{} {error}", path.display()))
}

/// Writes a file whole or not at all, by writing beside it and renaming.
pub fn write_whole(
    path: &Path,
    write: impl FnOnce(&mut dyn io::Write) -> io::Result<()>,
) -> Result<(), Error> {
    write_and_rename(path, write).map_err(failed_to("write", path))
}

fn write_and_rename(
    path: &Path,
    write: impl FnOnce(&mut dyn io::Write) -> io::Result<()>,
) -> io::Result<()> {
    let folder = match path.parent() {
        Some(folder) if !folder.as_os_str().is_empty() => folder,
        _ => Path::new("."),
    };
    fs::create_dir_all(folder)?;
    let draft = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    let mut buffered = io::BufWriter::with_capacity(1 << 16, draft);
    write(&mut buffered)?;
    buffered.into_inner()?.persist(path)?;
    Ok(())
}
