//! The pipes of a program's standard streams. trialrun's ends never block.

use std::{
    io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write},
    os::fd::{AsFd, BorrowedFd},
    time::{Duration, Instant},
};

use bytesize::ByteSize;
use nix::{
    fcntl::{FcntlArg, OFlag, fcntl},
    poll::PollTimeout,
};

use super::errors::sandbox_fault;
use crate::format::{Fault, FaultClass};

/// Makes a pipe for stdin, and returns the program's end and then trialrun's.
pub fn input_pipe() -> io::Result<(PipeReader, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    fcntl(&writer, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok((reader, writer))
}

/// Rounds up to a whole millisecond, so that `poll` never returns just before `moment`.
pub fn timeout_until(moment: Instant) -> PollTimeout {
    let left = moment.saturating_duration_since(Instant::now());
    PollTimeout::try_from(left + Duration::from_micros(999)).unwrap_or(PollTimeout::MAX)
}

/// Bytes on their way to a program's stdin. The pipe is closed as soon as they are all sent.
#[derive(Default)]
pub struct PendingInput<'a> {
    pipe: Option<PipeWriter>,
    unsent: &'a [u8],
}

impl<'a> PendingInput<'a> {
    pub fn new(pipe: PipeWriter, bytes: &'a [u8]) -> Self {
        Self {
            pipe: Some(pipe),
            unsent: bytes,
        }
    }

    /// Returns the pipe to wait on, or `None` when there is nothing more to send.
    pub fn pipe(&self) -> Option<BorrowedFd<'_>> {
        self.pipe.as_ref().map(AsFd::as_fd)
    }

    /// Sends as much as the pipe has room for.
    pub fn send_some(&mut self) {
        let Some(pipe) = &mut self.pipe else {
            return;
        };
        match pipe.write(self.unsent) {
            Ok(sent) if sent < self.unsent.len() => self.unsent = &self.unsent[sent..],
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            // An error is no fault, since a program need not read its input.
            Ok(_) | Err(_) => self.pipe = None,
        }
    }
}

/// What a program has written to stdout or stderr so far.
pub struct CapturedStream {
    name: &'static str,
    limit: u64,
    reader: Option<PipeReader>,
    /// This end stays open here while the program runs, so that its closing it does not wake trialrun in vain.
    writer: Option<PipeWriter>,
    pub bytes: Vec<u8>,
}

impl CapturedStream {
    pub fn new(name: &'static str, limit: u64) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok(Self {
            name,
            limit,
            reader: Some(reader),
            writer: Some(writer),
            bytes: Vec::new(),
        })
    }

    pub fn program_end(&self) -> BorrowedFd<'_> {
        let writer = self.writer.as_ref();
        writer.expect("the program has not ended yet").as_fd()
    }

    /// Lets the stream end once the last of the program's processes has closed it.
    pub fn close_program_end(&mut self) {
        self.writer = None;
    }

    /// Returns the pipe to wait on, or `None` once it has been read to its end.
    pub fn pipe(&self) -> Option<BorrowedFd<'_>> {
        self.reader.as_ref().map(AsFd::as_fd)
    }

    /// Reads what is there now, and returns the new bytes. Fails once the total is past the limit.
    pub fn read_available(&mut self) -> Result<&[u8], Fault> {
        let Some(reader) = &self.reader else {
            return Ok(&[]);
        };
        let start = self.bytes.len();
        let room = self.limit.saturating_add(1) - start as u64;
        match reader.take(room).read_to_end(&mut self.bytes) {
            Ok(_) => self.reader = None,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(sandbox_fault(error)),
        }
        if self.bytes.len() as u64 > self.limit {
            let limit = ByteSize(self.limit);
            let message = format!("more than {limit} was written to {}", self.name);
            return Err(Fault::new(FaultClass::Resource, message));
        }
        Ok(&self.bytes[start..])
    }
}
