//! `evidence.jsonl`: a run's append-only log, with one JSON record on each line.
//!
//! The lines form a hash chain. Each starts with `"chain"`, the digest of the previous line's chain and of the rest
//! of this line; the first line follows from the digest of the sealed plan. The result stores the last link. So an
//! edit to the plan, or a line that is changed, moved, added or removed, shows when the run is read.
//!
//! The chain has a fixed length and place. That lets a writer serialise and hash a record before it takes the lock,
//! and a reader parse and hash many lines in parallel and only then walk the chain.

use std::{
    fs::File,
    io::{BufRead, BufReader, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::Mutex,
};

use rayon::prelude::*;

use super::{
    BinaryFiles,
    files::{failed_to, unreadable},
    syncer::Syncer,
};
use crate::{
    digest::{Digest, Hasher},
    error::Error,
    format::{
        FORMAT, Record,
        migration::{self, StoredKind},
    },
};

const OPENING: &[u8] = b"{\"chain\":\"";
/// The length of `{"chain":"sha256:…",`, which takes the place of the record's own opening brace.
const PREFIX: usize = OPENING.len() + "sha256:".len() + 64 + "\",".len();
/// Lines are parsed in parallel in batches of about this many bytes.
const BATCH_BYTES: u64 = 1 << 20;

fn link(previous: Digest, body: Digest) -> Digest {
    Hasher::default().field(previous.0).field(body.0).finish()
}

/// Where a record's line starts in its log.
#[derive(Clone, Copy, Debug, Default)]
pub struct LogOffset(u64);

/// Where the log's whole lines end.
#[derive(Clone, Copy, Debug)]
pub struct LogTail {
    pub chain: Digest,
    length: u64,
    /// Part of a line follows, as after a kill in mid-write.
    pub torn: bool,
}

/// A log that is open for appending. It is shared between threads.
pub struct Log {
    path: PathBuf,
    file: File,
    tail: Mutex<LogTail>,
    syncer: Syncer,
}

impl Log {
    /// Opens the log to go on from `tail`, dropping a torn line. It cannot be read back without `prerequisites`.
    pub(super) fn open(
        path: PathBuf,
        tail: LogTail,
        prerequisites: Vec<PathBuf>,
    ) -> Result<Self, Error> {
        let opened = File::options().append(true).create(true).open(&path);
        let file = opened.map_err(failed_to("write", &path))?;
        if tail.torn {
            file.set_len(tail.length)
                .map_err(failed_to("write", &path))?;
        }
        let syncer = Syncer::new(&file, &path, prerequisites)?;
        Ok(Self {
            path,
            file,
            tail: Mutex::new(tail),
            syncer,
        })
    }

    pub fn binary_files(&self) -> BinaryFiles {
        BinaryFiles::beside(&self.path)
    }

    /// Adds a record. Once this returns, the record survives the death of the process.
    pub fn append(&self, record: &Record) -> Result<LogOffset, Error> {
        // The record's opening brace lands on the last byte of the prefix, which is written over it.
        let mut line = Vec::with_capacity(1024);
        line.resize(PREFIX - 1, 0);
        serde_json::to_writer(&mut line, record).expect("plain data serialises");
        line.push(b'\n');
        let body = Digest::of(&line[PREFIX..]);

        let mut tail = self.tail.lock().expect("appending does not panic");
        let chain = link(tail.chain, body);
        line[..PREFIX].copy_from_slice(format!("{{\"chain\":\"{chain}\",").as_bytes());
        if let Err(error) = (&self.file).write_all(&line) {
            // A later line must not follow half of this one.
            let _ = self.file.set_len(tail.length);
            return Err(failed_to("write", &self.path)(error));
        }
        let offset = tail.length;
        *tail = LogTail {
            chain,
            length: offset + line.len() as u64,
            torn: false,
        };
        Ok(LogOffset(offset))
    }

    /// Makes what was appended survive the death of the machine too.
    pub fn sync(&self) -> Result<(), Error> {
        self.syncer.sync()
    }

    /// As [`Log::sync`], but on another thread, so that a trial's slot does not wait for the disk.
    pub fn sync_soon(&self) -> Result<(), Error> {
        self.syncer.sync_soon()
    }

    /// Waits for what [`Log::sync_soon`] began, and fails if any sync has.
    pub fn finish_syncing(&self) -> Result<(), Error> {
        self.syncer.finish()
    }

    /// The last link of the chain so far.
    pub fn chain(&self) -> Digest {
        self.tail.lock().expect("appending does not panic").chain
    }
}

#[derive(Clone, Debug)]
pub struct LogReader {
    pub(super) path: PathBuf,
    /// The digest of the sealed plan, from which the chain starts.
    pub(super) origin: Digest,
    /// The format of the sealed plan, which the records share.
    pub(super) format: u32,
}

/// A line that has been parsed, and not yet held to the chain.
struct LogLine<T> {
    stated_chain: Digest,
    body: Digest,
    content: T,
}

impl LogReader {
    pub fn binary_files(&self) -> BinaryFiles {
        BinaryFiles::beside(&self.path)
    }

    /// The tail of this log before its first record.
    pub fn start(&self) -> LogTail {
        LogTail {
            chain: self.origin,
            length: 0,
            torn: false,
        }
    }

    /// Whether this release can append to the log. One log never mixes formats.
    pub fn is_current_format(&self) -> bool {
        self.format == FORMAT
    }

    /// Verifies the chain and visits every record. `prepare` runs in parallel; `visit` gets its results in order.
    pub fn read<T: Send>(
        &self,
        prepare: impl Fn(LogOffset, Record) -> T + Sync,
        mut visit: impl FnMut(T) -> Result<(), Error>,
    ) -> Result<LogTail, Error> {
        let file = File::open(&self.path).map_err(unreadable(&self.path))?;
        let mut reader = BufReader::with_capacity(1 << 16, file);
        let mut tail = self.start();
        let mut line_number = 0;
        loop {
            let batch = self.next_batch(&mut reader, &mut tail)?;
            if batch.is_empty() {
                return Ok(tail);
            }
            let parsed: Vec<_> = batch
                .into_par_iter()
                .map(|(offset, bytes)| self.parse(bytes, |record| prepare(offset, record)))
                .collect();
            for line in parsed {
                line_number += 1;
                match line {
                    Some(line) if line.stated_chain == link(tail.chain, line.body) => {
                        tail.chain = line.stated_chain;
                        visit(line.content)?;
                    }
                    _ => return Err(altered(&self.path, line_number)),
                }
            }
        }
    }

    /// The record at an offset that `read` or `append` gave.
    pub fn at(&self, offset: LogOffset) -> Result<Record, Error> {
        let mut file = File::open(&self.path).map_err(unreadable(&self.path))?;
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(offset.0))
            .and_then(|_| BufReader::new(file).read_until(b'\n', &mut bytes))
            .map_err(failed_to("read", &self.path))?;
        match self.parse(bytes, |record| record) {
            Some(line) => Ok(line.content),
            None => Err(Error::Invalid(format!(
                "{} changed while it was being read",
                self.path.display()
            ))),
        }
    }

    /// The next whole lines, each with its offset. It moves the length in `tail` past them.
    fn next_batch(
        &self,
        reader: &mut impl BufRead,
        tail: &mut LogTail,
    ) -> Result<Vec<(LogOffset, Vec<u8>)>, Error> {
        let start = tail.length;
        let mut batch = Vec::new();
        while tail.length - start < BATCH_BYTES {
            let mut line = Vec::new();
            let length = reader
                .read_until(b'\n', &mut line)
                .map_err(failed_to("read", &self.path))?;
            if !line.ends_with(b"\n") {
                tail.torn |= length > 0;
                break;
            }
            batch.push((LogOffset(tail.length), line));
            tail.length += length as u64;
        }
        Ok(batch)
    }

    fn parse<T>(&self, mut line: Vec<u8>, prepare: impl FnOnce(Record) -> T) -> Option<LogLine<T>> {
        let stated = line
            .get(..PREFIX)?
            .strip_prefix(OPENING)?
            .strip_suffix(b"\",")?;
        let stated_chain = str::from_utf8(stated).ok()?.parse().ok()?;
        let body = Digest::of(&line[PREFIX..]);
        line[PREFIX - 1] = b'{';
        let record = migration::read(StoredKind::Record, self.format, &line[PREFIX - 1..]).ok()?;
        drop(line);
        Some(LogLine {
            stated_chain,
            body,
            content: prepare(record),
        })
    }
}

fn altered(path: &Path, line: usize) -> Error {
    let before = if line == 1 {
        "the sealed plan"
    } else {
        "the line before"
    };
    Error::Invalid(format!(
        "{} was altered: line {line} does not follow from {before}",
        path.display()
    ))
}
