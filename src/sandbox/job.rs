//! Runs one program: feeds it, collects its output, answers its audited calls and holds it to its limits.

use std::{
    io::{self, PipeReader, PipeWriter, Read, Write},
    os::fd::{AsFd, AsRawFd, OwnedFd},
    sync::Arc,
    time::{Duration, Instant},
};

use bytesize::ByteSize;
use nix::{
    errno::Errno,
    fcntl::{FcntlArg, OFlag, fcntl},
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::eventfd::EventFd,
};

use super::{
    ProcessOutput, Termination, audit::Audit, broken, interrupted, jail::Jail, keeper::Script,
    limits::Meter,
};
use crate::format::{Fault, FaultClass};

pub struct Job {
    pub jail: Arc<Jail>,
    pub audit: Arc<Audit>,
    pub script: Script,
    /// Landlock rules that the script applies, in its order.
    pub rules: Vec<Arc<OwnedFd>>,
    pub meter: Meter,
    pub output_limit: u64,
    pub deadline: Instant,
    pub interrupt: Arc<EventFd>,
}

/// A pipe to the program whose near end never blocks.
pub fn input_pipe() -> io::Result<(PipeReader, PipeWriter)> {
    let (theirs, ours) = io::pipe()?;
    fcntl(&ours, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok((theirs, ours))
}

pub fn timeout_until(moment: Instant) -> PollTimeout {
    let left = moment.saturating_duration_since(Instant::now());
    PollTimeout::try_from(left + Duration::from_micros(999)).unwrap_or(PollTimeout::MAX)
}

pub fn timed_out() -> Fault {
    Fault::new(
        FaultClass::Timeout,
        "it was still running when its `timeout` ran out",
    )
}

/// What is left to send, with the pipe until that is done.
pub struct Feed<'a>(pub Option<PipeWriter>, pub &'a [u8]);

impl Feed<'_> {
    pub fn push(&mut self) {
        match self.0.as_mut().map(|pipe| pipe.write(self.1)) {
            Some(Ok(sent)) if sent < self.1.len() => self.1 = &self.1[sent..],
            Some(Err(error))
                if matches!(
                    error.kind(),
                    io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
                ) => {}
            // A program need not read its input.
            _ => self.0 = None,
        }
    }
}

struct Output {
    name: &'static str,
    pipe: Option<PipeReader>,
    bytes: Vec<u8>,
}

impl Output {
    fn new(name: &'static str) -> io::Result<(Self, PipeWriter)> {
        let (ours, theirs) = io::pipe()?;
        fcntl(&ours, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok((
            Self {
                name,
                pipe: Some(ours),
                bytes: Vec::new(),
            },
            theirs,
        ))
    }

    /// Reads what is there now.
    fn pull(&mut self, limit: u64) -> Result<(), Fault> {
        let Some(pipe) = &self.pipe else {
            return Ok(());
        };
        match pipe
            .take(limit.saturating_add(1) - self.bytes.len() as u64)
            .read_to_end(&mut self.bytes)
        {
            Ok(_) => self.pipe = None,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(error) => return Err(broken(error)),
        }
        if self.bytes.len() as u64 > limit {
            return Err(Fault::new(
                FaultClass::Resource,
                format!("more than {} was written to {}", ByteSize(limit), self.name),
            ));
        }
        Ok(())
    }
}

impl Job {
    /// `stop` ends it early once it is readable or closed. `relay` sees stdout as it comes.
    pub fn run(
        mut self,
        stdin: PipeReader,
        feed: Feed,
        stop: Option<&PipeReader>,
        relay: &mut dyn FnMut(&[u8]),
    ) -> Result<ProcessOutput, Fault> {
        self.attend(stdin, feed, stop, relay)
            .map_err(|fault| Fault {
                denied: self.audit.denied(),
                ..fault
            })
    }

    fn attend(
        &mut self,
        stdin: PipeReader,
        mut feed: Feed,
        stop: Option<&PipeReader>,
        relay: &mut dyn FnMut(&[u8]),
    ) -> Result<ProcessOutput, Fault> {
        let (mut stdout, their_stdout) = Output::new("stdout").map_err(broken)?;
        let (mut stderr, their_stderr) = Output::new("stderr").map_err(broken)?;
        feed.push();
        let streams = [
            stdin.as_raw_fd(),
            their_stdout.as_raw_fd(),
            their_stderr.as_raw_fd(),
        ];
        let gifts: Vec<_> = streams
            .into_iter()
            .chain(self.rules.iter().map(|rules| rules.as_raw_fd()))
            .collect();
        let started = Instant::now();
        let mut launched = self
            .jail
            .keeper
            .launch(&self.script, &gifts)
            .map_err(broken)?;
        // The output pipes stay open here, so that the program's closing them does not wake this thread in vain.
        drop(stdin);
        let (mut relayed, mut excused) = (0, Duration::ZERO);
        loop {
            let sources = [
                Some(self.interrupt.as_fd()),
                stop.map(AsFd::as_fd),
                Some(launched.as_fd()),
                self.jail.listener.as_ref().map(AsFd::as_fd),
                stdout.pipe.as_ref().map(AsFd::as_fd),
                stderr.pipe.as_ref().map(AsFd::as_fd),
            ];
            let wanted = sources.map(|fd| fd.map(|fd| PollFd::new(fd, PollFlags::POLLIN)));
            let room = feed
                .0
                .as_ref()
                .map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLOUT));
            let mut watched: Vec<_> = wanted.into_iter().chain([room]).flatten().collect();
            match poll(
                &mut watched,
                timeout_until(self.meter.due.min(self.deadline + excused)),
            ) {
                Ok(_) | Err(Errno::EINTR) => {}
                Err(error) => return Err(broken(error.into())),
            }
            let mut events = watched.iter().map(|fd| fd.any() != Some(false));
            let [interrupt, stopped, ended, called, said, complained] =
                sources.map(|fd| fd.is_some() && events.next() == Some(true));
            let has_room = events.next() == Some(true);

            if interrupt || stopped {
                return Err(interrupted());
            }
            if called && !ended {
                excused += self.audit.answer(&self.jail)?;
            }
            if has_room {
                feed.push();
            }
            if said || ended {
                stdout.pull(self.output_limit)?;
                relay(&stdout.bytes[relayed..]);
                relayed = stdout.bytes.len();
            }
            if complained || ended {
                stderr.pull(self.output_limit)?;
            }
            if ended {
                break;
            }
            let now = Instant::now();
            if now >= self.deadline + excused {
                return Err(timed_out());
            }
            if now >= self.meter.due {
                self.meter.look(self.audit.writes())?;
            }
        }
        let report = launched.report().map_err(broken)?;
        let duration = started.elapsed().saturating_sub(excused);
        self.meter.check_peak(report.peak)?;
        self.audit
            .writes()
            .map_or(Ok(()), |added| self.meter.check_writes(added))?;
        let ending = match libc::WIFSIGNALED(report.status) {
            true => Termination::Signalled(libc::WTERMSIG(report.status)),
            false => Termination::Exited(libc::WEXITSTATUS(report.status)),
        };
        if ending == Termination::Signalled(libc::SIGXFSZ) {
            self.meter.wrote_too_much()?;
        }
        Ok(ProcessOutput {
            ending,
            stdout: stdout.bytes,
            stderr: stderr.bytes,
            duration,
        })
    }
}
