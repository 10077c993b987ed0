//! Files to text: gzip and byte-order marks, within limits.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
    sync::Arc,
};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::Diagnostic;
pub use crate::format::DEPTH_LIMIT;
use crate::format::Place;

/// Bytes of a manifest, contract, schema or patch.
pub const DOCUMENT_LIMIT: u64 = 64 << 20;
/// Bytes of a file of rows once it is unzipped, and of all of one contract's attachments.
pub const FILE_LIMIT: u64 = 512 << 20;
/// Bytes of one row.
pub const ROW_LIMIT: u64 = 16 << 20;

/// Opens a regular file. Anything else could block for ever.
pub fn regular(path: &Path) -> io::Result<File> {
    let kind = path.metadata()?.file_type();
    if !kind.is_file() {
        return Err(io::Error::other(if kind.is_dir() {
            "it is a folder"
        } else {
            "it is not a regular file"
        }));
    }
    File::open(path)
}

/// The file as UTF-8, which is still to be validated.
pub fn open(path: &Path) -> io::Result<Box<dyn BufRead>> {
    let mut bytes: Box<dyn Read> = Box::new(regular(path)?);
    if path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
    {
        bytes = Box::new(flate2::read::MultiGzDecoder::new(bytes));
    }
    Ok(Box::new(BufReader::new(
        DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(bytes),
    )))
}

/// All of a file's text, with its line endings as they are.
pub fn read(root: &Path, file: &Arc<str>, limit: u64) -> Result<String, Diagnostic> {
    let mut bytes = Vec::new();
    open(&root.join(&**file))
        .and_then(|text| text.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| unreadable(&Place::line(file, 1), &error))?;
    if bytes.len() as u64 > limit {
        return Err(too_large(&Place::line(file, 1), "the file", limit));
    }
    validate(bytes, file, 1)
}

/// `bytes`, which start on line `first`, as text.
pub fn validate(bytes: Vec<u8>, file: &Arc<str>, first: usize) -> Result<String, Diagnostic> {
    let refuse = |before: &[u8]| {
        let place = Place::line(file, first + count_lines(before));
        let help = "save it as UTF-8 (\"CSV UTF-8\" in a spreadsheet); a gzipped file's name must end in .gz";
        Diagnostic::new(
            &place,
            "the file's encoding is neither UTF-8 nor UTF-16 with a byte-order mark",
            help,
        )
    };
    let text = String::from_utf8(bytes);
    let text =
        text.map_err(|error| refuse(&error.as_bytes()[..error.utf8_error().valid_up_to()]))?;
    match text.find('\0') {
        Some(offset) => Err(refuse(&text.as_bytes()[..offset])),
        None => Ok(text),
    }
}

/// The text with `\n` for every line ending, so that multi-line values are the same on every system.
pub fn with_line_feeds(text: String) -> String {
    match (text.contains('\r'), text.contains('\n')) {
        (false, _) => text,
        (true, true) => text.replace("\r\n", "\n"),
        (true, false) => text.replace('\r', "\n"),
    }
}

pub fn count_lines(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}

pub fn unreadable(place: &Place, error: &io::Error) -> Diagnostic {
    let help = "check that the file is there, whole and readable, and that only a gzipped file's name ends in .gz";
    Diagnostic::new(
        place,
        format!("cannot read `{}`: {error}", place.file),
        help,
    )
}

pub fn too_large(place: &Place, what: &str, limit: u64) -> Diagnostic {
    let message = format!("{what} is larger than the limit of {} MiB", limit >> 20);
    Diagnostic::new(
        place,
        message,
        "split it up: cases can go in several case files, and long inputs in a case's `files`",
    )
}

pub fn too_deep(place: &Place) -> Diagnostic {
    let message =
        format!("lists and tables are nested deeper than the limit of {DEPTH_LIMIT} levels");
    Diagnostic::new(place, message, "flatten the value, or give it as a string")
}
