//! Opens the files that authors name, and states how large they may be.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

/// The most bytes in a manifest, a contract, a schema or a patch.
pub const DOCUMENT_LIMIT: u64 = 64 << 20;
/// The most bytes in a file of rows once it is unzipped, and in all of one contract's attachments together.
pub const FILE_LIMIT: u64 = 512 << 20;
/// The most bytes in one row.
pub const ROW_LIMIT: u64 = 16 << 20;

/// Opens a regular file. Anything else, such as a pipe, could block for ever.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let file_type = path.metadata()?.file_type();
    if file_type.is_dir() {
        return Err(io::Error::other("it is a folder"));
    }
    if !file_type.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::open(path)
}

/// Whether a file can be read, and starts with these bytes.
pub fn starts_with(path: &Path, prefix: &[u8]) -> bool {
    let mut start = vec![0; prefix.len()];
    let read = open_regular(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == prefix
}

/// Opens a file as text: unzipped if its name ends in `.gz`, converted from UTF-16 if its byte-order mark says so,
/// and without that mark. The caller must still check that the bytes are UTF-8.
pub fn open_decoded(path: &Path) -> io::Result<Box<dyn BufRead>> {
    let file = open_regular(path)?;
    let is_gzipped = path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
    let bytes: Box<dyn Read> = if is_gzipped {
        Box::new(MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes);
    Ok(Box::new(BufReader::new(decoded)))
}
