//! The stored list of what a frozen copy holds.
//!
//! After a header comes the number of the criteria that its files were screened by. Up to a trailer, each entry is seven little-endian 64-bit numbers, a digest and
//! a path. The numbers are the path's length, the inode, size, modification and change time of the
//! original, the change time of the copy, and the mode shifted left over the bits `holds_secret` and `settled`.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::Path,
};

use super::entry::SnapshotEntry;
use crate::{digest::Digest, sandbox::files::FileStamp};

const HEADER: &[u8] = b"trialrun index 2\n";
const TRAILER: &[u8] = b"end\n";

/// Replaces the index at `path` in one step.
pub fn write(path: &Path, criteria: u32, entries: &[SnapshotEntry]) -> io::Result<()> {
    let draft = path.with_extension("new");
    let mut out = BufWriter::with_capacity(1 << 16, File::create(&draft)?);
    out.write_all(HEADER)?;
    out.write_all(&u64::from(criteria).to_le_bytes())?;
    for entry in entries {
        write_entry(&mut out, entry)?;
    }
    out.write_all(TRAILER)?;
    out.flush()?;
    fs::rename(draft, path)
}

fn write_entry(out: &mut impl Write, entry: &SnapshotEntry) -> io::Result<()> {
    let stamp = &entry.stamp;
    let numbers = [
        entry.path.len() as u64,
        stamp.inode,
        stamp.size,
        stamp.modified as u64,
        stamp.changed as u64,
        entry.copy_changed as u64,
        (u64::from(stamp.mode) << 2)
            | (u64::from(entry.holds_secret) << 1)
            | u64::from(entry.settled),
    ];
    for number in numbers {
        out.write_all(&number.to_le_bytes())?;
    }
    out.write_all(&entry.digest.0)?;
    out.write_all(entry.path.as_bytes())
}

/// Returns the criteria and the entries, or `None` if the index is absent, cut short or of another version.
pub fn read(path: &Path) -> Option<(u32, Vec<SnapshotEntry>)> {
    let bytes = fs::read(path).ok()?;
    let mut rest = bytes.strip_prefix(HEADER)?.strip_suffix(TRAILER)?;
    let criteria = take_number(&mut rest)? as u32;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        entries.push(take_entry(&mut rest)?);
    }
    Some((criteria, entries))
}

fn take_entry(rest: &mut &[u8]) -> Option<SnapshotEntry> {
    let path_length = take_number(rest)? as usize;
    let inode = take_number(rest)?;
    let size = take_number(rest)?;
    let modified = take_number(rest)? as i64;
    let changed = take_number(rest)? as i64;
    let copy_changed = take_number(rest)? as i64;
    let flags = take_number(rest)?;
    let digest = Digest(rest.split_off(..32)?.try_into().ok()?);
    let path = str::from_utf8(rest.split_off(..path_length)?).ok()?;
    Some(SnapshotEntry {
        path: path.to_owned(),
        stamp: FileStamp {
            inode,
            size,
            modified,
            changed,
            mode: (flags >> 2) as u32,
        },
        digest,
        holds_secret: flags & 2 == 2,
        settled: flags & 1 == 1,
        copy_changed,
    })
}

fn take_number(rest: &mut &[u8]) -> Option<u64> {
    Some(u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?))
}
