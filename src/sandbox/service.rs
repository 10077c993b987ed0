//! A program that lives across steps, supervised by a thread of its own.

use std::{
    collections::VecDeque,
    io::{self, PipeWriter},
    sync::mpsc::{Receiver, RecvTimeoutError, channel},
    time::{Duration, Instant},
};

use nix::poll::{PollFd, PollFlags, poll};

use super::{
    background::BackgroundThread,
    clock::TargetClock,
    errors::{interrupted, sandbox_fault, timed_out},
    launch::ProcessOutput,
    pipes::{PendingInput, input_pipe, timeout_until},
    supervisor::{Supervisor, SupervisorIo},
};
use crate::format::Fault;

/// What the supervising thread tells the service's owner.
enum ServiceEvent {
    Stdout(Vec<u8>),
    Ended(Result<ProcessOutput, Fault>),
}

/// A running program. The launch's timeout and the policy's limits hold for it too.
pub struct Service {
    stdin: Option<PipeWriter>,
    clock: TargetClock,
    events: Receiver<ServiceEvent>,
    /// The stdout that has arrived but has not been returned as lines.
    unread: VecDeque<u8>,
    outcome: Option<Result<ProcessOutput, Fault>>,
}

impl Service {
    /// Starts the program. Dropping the thread that is returned kills it.
    pub(super) fn start(supervisor: Supervisor) -> io::Result<(Self, BackgroundThread)> {
        let (program_stdin, stdin) = input_pipe()?;
        let (sender, events) = channel();
        let clock = supervisor.clock.clone();
        let thread = BackgroundThread::spawn(move |stop| {
            let caller = SupervisorIo {
                input: PendingInput::default(),
                stop: Some(stop),
                on_stdout: &mut |bytes| {
                    let _ = sender.send(ServiceEvent::Stdout(bytes.to_vec()));
                },
            };
            let outcome = supervisor.run(program_stdin, caller);
            let _ = sender.send(ServiceEvent::Ended(outcome));
        })?;
        let service = Self {
            stdin: Some(stdin),
            clock,
            events,
            unread: VecDeque::new(),
            outcome: None,
        };
        Ok((service, thread))
    }

    /// Writes to its stdin. What a program that has ended cannot take is dropped: `read_line` and
    /// `ended` tell of its end.
    pub fn send(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        let Some(stdin) = &self.stdin else {
            return Ok(());
        };
        // The input closes its pipe when it is done, so it gets a duplicate.
        let pipe = stdin.try_clone().map_err(sandbox_fault)?;
        let mut input = PendingInput::new(pipe, bytes);
        while let Some(pipe) = input.pipe() {
            let mut polled = [PollFd::new(pipe, PollFlags::POLLOUT)];
            if poll(&mut polled, timeout_until(self.clock.deadline())) == Ok(0) {
                return Err(timed_out());
            }
            input.send_some();
        }
        Ok(())
    }

    pub fn close_input(&mut self) {
        self.stdin = None;
    }

    /// Reads the next line of its stdout, without the line feed. Returns `None` once it has ended.
    pub fn read_line(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        let mut searched = 0;
        loop {
            let mut unsearched = self.unread.range(searched..);
            if let Some(offset) = unsearched.position(|&byte| byte == b'\n') {
                let line = self.unread.drain(..searched + offset).collect();
                self.unread.pop_front();
                return Ok(Some(line));
            }
            searched = self.unread.len();
            match &self.outcome {
                Some(Err(fault)) => return Err(fault.clone()),
                Some(Ok(_)) if self.unread.is_empty() => return Ok(None),
                Some(Ok(_)) => return Ok(Some(self.unread.drain(..).collect())),
                None => {
                    self.receive_event(Duration::MAX);
                }
            }
        }
    }

    /// Waits up to `timeout` for it to end by itself.
    pub fn wait_timeout(&mut self, timeout: Duration) -> Result<Option<ProcessOutput>, Fault> {
        let started = Instant::now();
        while self.outcome.is_none() {
            if !self.receive_event(timeout.saturating_sub(started.elapsed())) {
                break;
            }
        }
        self.outcome.clone().transpose()
    }

    /// Returns false if nothing happened within `timeout`.
    fn receive_event(&mut self, timeout: Duration) -> bool {
        match self.events.recv_timeout(timeout) {
            Ok(ServiceEvent::Stdout(bytes)) => self.unread.extend(bytes),
            Ok(ServiceEvent::Ended(outcome)) => self.outcome = Some(outcome),
            Err(RecvTimeoutError::Disconnected) => self.outcome = Some(Err(interrupted())),
            Err(RecvTimeoutError::Timeout) => return false,
        }
        true
    }
}
