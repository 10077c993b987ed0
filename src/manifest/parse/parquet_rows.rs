//! Reads the rows of a Parquet file. Where other formats have a line, a row has its number, counted from 1.

use std::{
    fs::File,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::Arc,
};

use parquet::{
    errors::ParquetError,
    file::reader::{FileReader, SerializedFileReader},
};

use super::{
    row_format::{FileRow, RowSink},
    text,
};
use crate::{
    format::{DEPTH_LIMIT, Place, nests_within},
    manifest::{
        diagnostic::Diagnostic,
        files::{self, FILE_LIMIT, ROW_LIMIT},
    },
};

pub fn read(root: &Path, file: &Arc<str>, sink: RowSink) -> Result<(), Diagnostic> {
    let start = Place::line(file, 1);
    let reader = open(root, &start)?;
    let mut rows = guarded(&start, || reader.get_row_iter(None))?;
    let mut total_bytes = 0;
    for number in 1.. {
        let place = Place::line(file, number);
        let next = || Ok(rows.next().transpose()?.map(|row| row.to_json_value()));
        let Some(value) = guarded(&place, next)? else {
            break;
        };
        // A dictionary can make the rows far larger than the file says that they are.
        let bytes = value.to_string().len() as u64;
        total_bytes += bytes;
        if bytes > ROW_LIMIT {
            return Err(text::too_large(&place, "the row", ROW_LIMIT));
        }
        if total_bytes > FILE_LIMIT {
            return Err(text::too_large(&place, "the file", FILE_LIMIT));
        }
        if !nests_within(&value, DEPTH_LIMIT) {
            return Err(text::too_deep(&place));
        }
        if sink(Ok(FileRow { value, place })).is_break() {
            break;
        }
    }
    Ok(())
}

fn open(root: &Path, start: &Place) -> Result<SerializedFileReader<File>, Diagnostic> {
    let file = files::open_regular(&root.join(&*start.file))
        .map_err(|error| text::unreadable(start, &error))?;
    let reader = guarded(start, || SerializedFileReader::new(file))?;
    let groups = reader.metadata().row_groups().iter();
    let sizes = groups.map(|group| group.total_byte_size().unsigned_abs());
    if sizes.fold(0, u64::saturating_add) > FILE_LIMIT {
        return Err(text::too_large(start, "the file", FILE_LIMIT));
    }
    Ok(reader)
}

/// The library panics on some damaged files, and on types of column that it does not know.
fn guarded<T>(
    place: &Place,
    call: impl FnOnce() -> Result<T, ParquetError>,
) -> Result<T, Diagnostic> {
    let cause = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it is damaged, or has a column of an unknown type".into(),
    };
    let message = format!("cannot read row {} as Parquet: {cause}", place.line);
    let help = "check that the file is whole; it may be compressed with Snappy, Zstandard or gzip";
    Err(Diagnostic::new(place, message, help))
}
