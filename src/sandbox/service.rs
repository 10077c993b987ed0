//! A program that lives across steps, attended by a thread of its own.

use std::{
    collections::VecDeque,
    io::{self, PipeWriter},
    os::fd::AsFd,
    sync::mpsc::{Receiver, RecvTimeoutError, channel},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use nix::poll::{PollFd, PollFlags, poll};

use super::{
    ProcessOutput,
    job::{Feed, Job, input_pipe, timed_out, timeout_until},
};
use crate::format::Fault;

enum Event {
    Said(Vec<u8>),
    Ended(Result<ProcessOutput, Fault>),
}

/// A running program. The launch's deadline and the policy's limits hold for it too.
pub struct Service {
    stdin: Option<PipeWriter>,
    deadline: Instant,
    events: Receiver<Event>,
    unread: VecDeque<u8>,
    outcome: Option<Result<ProcessOutput, Fault>>,
}

/// The workspace's hold on a service. Dropping it kills the program.
pub(super) struct Attendant(Option<(PipeWriter, JoinHandle<()>)>);

impl Drop for Attendant {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

impl Service {
    pub(super) fn start(job: Job) -> io::Result<(Self, Attendant)> {
        let ((theirs, stdin), (stopped, stop)) = (input_pipe()?, io::pipe()?);
        let ((sender, events), deadline) = (channel(), job.deadline);
        let thread = thread::Builder::new().spawn(move || {
            let mut relay = |bytes: &[u8]| drop(sender.send(Event::Said(bytes.into())));
            let outcome = job.run(theirs, Feed(None, &[]), Some(&stopped), &mut relay);
            let _ = sender.send(Event::Ended(outcome));
        })?;
        let service = Self {
            stdin: Some(stdin),
            deadline,
            events,
            unread: VecDeque::new(),
            outcome: None,
        };
        Ok((service, Attendant(Some((stop, thread)))))
    }

    /// What a program that has ended cannot take is dropped: `read_line` and `ended` tell of its end.
    pub fn send(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        let mut feed = Feed(
            self.stdin
                .as_ref()
                .map(PipeWriter::try_clone)
                .transpose()
                .map_err(super::broken)?,
            bytes,
        );
        while let Some(pipe) = &feed.0 {
            if poll(
                &mut [PollFd::new(pipe.as_fd(), PollFlags::POLLOUT)],
                timeout_until(self.deadline),
            ) == Ok(0)
            {
                return Err(timed_out());
            }
            feed.push();
        }
        Ok(())
    }

    /// The next line of its stdout, without the line feed; `None` once it has ended.
    pub fn read_line(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        let mut searched = 0;
        loop {
            if let Some(end) = self
                .unread
                .range(searched..)
                .position(|&byte| byte == b'\n')
            {
                let line = self.unread.drain(..searched + end).collect();
                self.unread.pop_front();
                return Ok(Some(line));
            }
            searched = self.unread.len();
            match &self.outcome {
                Some(Err(fault)) => return Err(fault.clone()),
                Some(Ok(_)) => return Ok((searched > 0).then(|| self.unread.drain(..).collect())),
                None => drop(self.hear(Duration::MAX)),
            }
        }
    }

    /// Waits up to `patience` for it to end by itself.
    pub fn ended(&mut self, patience: Duration) -> Result<Option<ProcessOutput>, Fault> {
        let started = Instant::now();
        while self.outcome.is_none() && self.hear(patience.saturating_sub(started.elapsed())) {}
        self.outcome.clone().transpose()
    }

    fn hear(&mut self, patience: Duration) -> bool {
        match self.events.recv_timeout(patience) {
            Ok(Event::Said(bytes)) => self.unread.extend(bytes),
            Ok(Event::Ended(outcome)) => self.outcome = Some(outcome),
            Err(RecvTimeoutError::Disconnected) => self.outcome = Some(Err(super::interrupted())),
            Err(RecvTimeoutError::Timeout) => return false,
        }
        true
    }
}
