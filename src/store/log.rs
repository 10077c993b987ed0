//! `evidence.jsonl`: append-only, each line chained to the one before, and the first to the sealed plan.

use std::{
    fs::File,
    io::{BufRead, BufReader, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::{
        Mutex, OnceLock,
        mpsc::{SyncSender, TrySendError, sync_channel},
    },
    thread::{self, JoinHandle},
};

use rayon::prelude::*;

use super::{Record, failed_to, unreadable};
use crate::{
    digest::{Digest, Hasher},
    error::Error,
};

const OPENING: &[u8] = b"{\"chain\":\"";
/// `{"chain":"sha256:…",` takes the place of the record's own opening brace.
const PREFIX: usize = OPENING.len() + "sha256:".len() + 64 + "\",".len();
/// Lines are parsed in parallel in batches of about this many bytes.
const BATCH: usize = 1 << 20;

fn link(previous: Digest, body: Digest) -> Digest {
    Hasher::default().field(previous.0).field(body.0).finish()
}

/// Where the log's whole lines end.
#[derive(Clone, Copy, Debug)]
pub struct Tail {
    pub chain: Digest,
    pub length: u64,
    /// A part of a line follows, as after a kill in mid-write.
    pub torn: bool,
}

pub struct Log {
    path: PathBuf,
    file: File,
    tail: Mutex<Tail>,
    syncer: OnceLock<Option<(SyncSender<()>, JoinHandle<()>)>>,
}

impl Drop for Log {
    fn drop(&mut self) {
        if let Some((requests, thread)) = self.syncer.take().flatten() {
            drop(requests);
            let _ = thread.join();
        }
    }
}

impl Log {
    /// Opens the log to go on from `tail`, dropping a torn line.
    pub(super) fn open(path: PathBuf, tail: Tail) -> Result<Self, Error> {
        let file = File::options()
            .append(true)
            .create(true)
            .open(&path)
            .map_err(failed_to("write", &path))?;
        if tail.torn {
            file.set_len(tail.length)
                .map_err(failed_to("write", &path))?;
        }
        Ok(Self {
            path,
            file,
            tail: Mutex::new(tail),
            syncer: OnceLock::new(),
        })
    }

    /// Returns the record's offset. Once this returns, the record survives the death of the process.
    pub fn append(&self, record: &Record) -> Result<u64, Error> {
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
        *tail = Tail {
            chain,
            length: offset + line.len() as u64,
            torn: false,
        };
        Ok(offset)
    }

    /// Makes what was appended survive the death of the machine too.
    pub fn sync(&self) -> Result<(), Error> {
        self.file
            .sync_data()
            .map_err(failed_to("write", &self.path))
    }

    /// As `sync`, without making a trial's slot wait for the disk. Requests that come meanwhile share the next one.
    pub fn sync_soon(&self) -> Result<(), Error> {
        let start = || {
            let (file, (requests, requested)) = (self.file.try_clone().ok()?, sync_channel(1));
            // It ends at an error, which the next request then meets for itself.
            let thread = thread::Builder::new()
                .spawn(move || _ = requested.iter().try_for_each(|()| file.sync_data()));
            Some((requests, thread.ok()?))
        };
        match self
            .syncer
            .get_or_init(start)
            .as_ref()
            .map(|(requests, _)| requests.try_send(()))
        {
            Some(Ok(()) | Err(TrySendError::Full(()))) => Ok(()),
            _ => self.sync(),
        }
    }

    pub fn chain(&self) -> Digest {
        self.tail.lock().expect("appending does not panic").chain
    }
}

#[derive(Clone, Debug)]
pub struct LogReader {
    pub(super) path: PathBuf,
    /// The digest of the sealed plan.
    pub(super) origin: Digest,
}

impl LogReader {
    /// Verifies the chain and visits every record. `prepare` runs in parallel; `visit` gets its results in order.
    pub fn read<T: Send>(
        &self,
        prepare: impl Fn(u64, Record) -> T + Sync,
        mut visit: impl FnMut(T) -> Result<(), Error>,
    ) -> Result<Tail, Error> {
        let mut lines = BufReader::with_capacity(
            1 << 16,
            File::open(&self.path).map_err(unreadable(&self.path))?,
        );
        let mut tail = Tail {
            chain: self.origin,
            length: 0,
            torn: false,
        };
        let mut number = 0;
        loop {
            let (mut batch, start) = (Vec::new(), tail.length);
            while tail.length - start < BATCH as u64 {
                let mut line = Vec::new();
                let length = lines
                    .read_until(b'\n', &mut line)
                    .map_err(failed_to("read", &self.path))?;
                if !line.ends_with(b"\n") {
                    tail.torn |= length > 0;
                    break;
                }
                batch.push((tail.length, line));
                tail.length += length as u64;
            }
            if batch.is_empty() {
                return Ok(tail);
            }
            let parse = |(offset, line): (u64, Vec<u8>)| {
                let (chain, body, record) = split(line)?;
                Some((chain, body, prepare(offset, record)))
            };
            for parsed in batch.into_par_iter().map(parse).collect::<Vec<_>>() {
                number += 1;
                let (chain, _, prepared) = parsed
                    .filter(|(chain, body, _)| *chain == link(tail.chain, *body))
                    .ok_or_else(|| altered(&self.path, number))?;
                tail.chain = chain;
                visit(prepared)?;
            }
        }
    }

    /// The record at an offset that `read` or `append` gave.
    pub fn at(&self, offset: u64) -> Result<Record, Error> {
        let mut file = File::open(&self.path).map_err(unreadable(&self.path))?;
        let mut line = Vec::new();
        file.seek(SeekFrom::Start(offset))
            .and_then(|_| BufReader::new(file).read_until(b'\n', &mut line))
            .map_err(failed_to("read", &self.path))?;
        let changed = || {
            Error::Invalid(format!(
                "{} changed while it was being read",
                self.path.display()
            ))
        };
        split(line).map(|(_, _, record)| record).ok_or_else(changed)
    }
}

/// A line's stated chain, the digest of its body, and its record.
fn split(mut line: Vec<u8>) -> Option<(Digest, Digest, Record)> {
    let stated = line
        .get(..PREFIX)?
        .strip_prefix(OPENING)?
        .strip_suffix(b"\",")?;
    let chain = str::from_utf8(stated).ok()?.parse().ok()?;
    let body = Digest::of(&line[PREFIX..]);
    line[PREFIX - 1] = b'{';
    Some((
        chain,
        body,
        serde_json::from_slice(&line[PREFIX - 1..]).ok()?,
    ))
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
