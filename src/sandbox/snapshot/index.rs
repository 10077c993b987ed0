//! The stored list of what a frozen copy holds.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::Path,
};

use super::Entry;
use crate::{digest::Digest, sandbox::stamp::Stamp};

const START: &[u8] = b"trialrun index 1\n";
const END: &[u8] = b"end\n";

pub fn write(path: &Path, entries: &[Entry]) -> io::Result<()> {
    let draft = path.with_extension("new");
    let mut out = BufWriter::with_capacity(1 << 16, File::create(&draft)?);
    out.write_all(START)?;
    for Entry {
        path,
        stamp,
        digest,
        settled,
        frozen,
    } in entries
    {
        let (modified, changed, frozen) =
            (stamp.modified as u64, stamp.changed as u64, *frozen as u64);
        let flags = u64::from(stamp.mode) << 1 | u64::from(*settled);
        for number in [
            path.len() as u64,
            stamp.inode,
            stamp.size,
            modified,
            changed,
            frozen,
            flags,
        ] {
            out.write_all(&number.to_le_bytes())?;
        }
        out.write_all(&digest.0)?;
        out.write_all(path.as_bytes())?;
    }
    out.write_all(END)?;
    out.flush()?;
    fs::rename(draft, path)
}

/// `None` if it is absent, cut short or of another version.
pub fn read(path: &Path) -> Option<Vec<Entry>> {
    let bytes = fs::read(path).ok()?;
    let mut rest = bytes.strip_prefix(START)?.strip_suffix(END)?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let mut numbers = [0; 7];
        for number in &mut numbers {
            *number = u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?);
        }
        let [length, inode, size, modified, changed, frozen, flags] = numbers;
        entries.push(Entry {
            digest: Digest(rest.split_off(..32)?.try_into().ok()?),
            path: str::from_utf8(rest.split_off(..length as usize)?)
                .ok()?
                .into(),
            stamp: Stamp {
                inode,
                size,
                modified: modified as i64,
                changed: changed as i64,
                mode: (flags >> 1) as u32,
            },
            settled: flags & 1 == 1,
            frozen: frozen as i64,
        });
    }
    Some(entries)
}
