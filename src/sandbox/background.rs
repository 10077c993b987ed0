//! Ways to stop threads that wait in `poll`.

use std::{
    io::{self, PipeReader, PipeWriter, Write},
    os::fd::{AsFd, BorrowedFd},
    sync::atomic::{AtomicBool, Ordering},
    thread::{self, JoinHandle},
};

use super::errors::interrupted;
use crate::format::Fault;

/// A thread that is told to stop, and then joined, when this is dropped.
pub struct BackgroundThread {
    stop: Option<PipeWriter>,
    thread: Option<JoinHandle<()>>,
}

impl BackgroundThread {
    /// `work` must return once the pipe that it is given has been closed.
    pub fn spawn(work: impl FnOnce(&PipeReader) + Send + 'static) -> io::Result<Self> {
        let (stopped, stop) = io::pipe()?;
        let thread = thread::Builder::new().spawn(move || work(&stopped))?;
        Ok(Self {
            stop: Some(stop),
            thread: Some(thread),
        })
    }
}

impl Drop for BackgroundThread {
    fn drop(&mut self) {
        self.stop = None;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

/// A flag that stays set once it is raised, and that can be both tested and polled.
pub struct InterruptFlag {
    is_raised: AtomicBool,
    reader: PipeReader,
    writer: PipeWriter,
}

impl InterruptFlag {
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        Ok(Self {
            is_raised: AtomicBool::new(false),
            reader,
            writer,
        })
    }

    pub fn raise(&self) {
        if !self.is_raised.swap(true, Ordering::Relaxed) {
            // Nobody reads the byte, so it wakes every supervisor from now on.
            let _ = (&self.writer).write_all(&[1]);
        }
    }

    pub fn check(&self) -> Result<(), Fault> {
        if self.is_raised.load(Ordering::Relaxed) {
            return Err(interrupted());
        }
        Ok(())
    }
}

impl AsFd for InterruptFlag {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}
