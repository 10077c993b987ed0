//! Runs one program: feeds it, collects its output, answers its audited calls and holds it to its limits.
//!
//! All of that happens in one `poll` loop on the calling thread, so a trial needs no thread of its own.

use std::{
    io::PipeReader,
    os::fd::{AsFd, BorrowedFd},
    sync::Arc,
    time::{Duration, Instant},
};

use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, poll},
    sys::signal::Signal,
};

use super::{
    audit::TrialAudit,
    backend::{ProcessTree, ProgramExit},
    background::InterruptFlag,
    errors::{interrupted, sandbox_fault, timed_out},
    launch::{ProcessOutput, Termination},
    limits::LimitMeter,
    pipes::{CapturedStream, PendingInput, timeout_until},
};
use crate::format::Fault;

/// How the caller takes part while a program runs.
pub struct SupervisorIo<'a> {
    /// What to send to the program's stdin, if the caller does not do that itself.
    pub input: PendingInput<'a>,
    /// The program is killed once this pipe is readable or closed.
    pub stop: Option<&'a PipeReader>,
    /// This is shown the program's stdout as it comes.
    pub on_stdout: &'a mut dyn FnMut(&[u8]),
}

struct ProgramStreams<'a> {
    caller: SupervisorIo<'a>,
    stdout: CapturedStream,
    stderr: CapturedStream,
}

/// What one `poll` found to be ready.
struct ReadyEvents {
    must_stop: bool,
    exited: bool,
    call_waits: bool,
    stdout: bool,
    stderr: bool,
    stdin: bool,
}

pub struct Supervisor {
    pub processes: Box<dyn ProcessTree>,
    pub audit: Arc<TrialAudit>,
    pub meter: LimitMeter,
    pub output_limit: u64,
    pub deadline: Instant,
    pub interrupt: Arc<InterruptFlag>,
}

impl Supervisor {
    /// Runs the program to its end. No process of it is left when this returns.
    pub fn run(mut self, stdin: PipeReader, caller: SupervisorIo) -> Result<ProcessOutput, Fault> {
        self.supervise(stdin, caller).map_err(|fault| Fault {
            denied: self.audit.denied(),
            ..fault
        })
    }

    fn supervise(
        &mut self,
        stdin: PipeReader,
        caller: SupervisorIo,
    ) -> Result<ProcessOutput, Fault> {
        let mut streams = ProgramStreams {
            caller,
            stdout: CapturedStream::new("stdout", self.output_limit).map_err(sandbox_fault)?,
            stderr: CapturedStream::new("stderr", self.output_limit).map_err(sandbox_fault)?,
        };
        streams.caller.input.send_some();
        let program_ends = [
            stdin.as_fd(),
            streams.stdout.program_end(),
            streams.stderr.program_end(),
        ];
        self.processes.start(program_ends).map_err(sandbox_fault)?;
        drop(stdin);

        if let Err(fault) = self.serve_until_exit(&mut streams) {
            self.processes.kill();
            return Err(fault);
        }
        let exit = self.processes.wait().map_err(sandbox_fault)?;
        self.check_final_usage(&exit)?;
        Ok(ProcessOutput {
            termination: exit.termination,
            stdout: streams.stdout.bytes,
            stderr: streams.stderr.bytes,
        })
    }

    fn serve_until_exit(&mut self, streams: &mut ProgramStreams) -> Result<(), Fault> {
        // Time that trialrun spent on the program's behalf does not count against its deadline.
        let mut excused = Duration::ZERO;
        loop {
            let wake_at = self.meter.next_sample.min(self.deadline + excused);
            let ready = self.wait_for_events(streams, wake_at)?;
            if ready.must_stop {
                return Err(interrupted());
            }
            if ready.call_waits && !ready.exited {
                excused += self.processes.answer_call()?;
            }
            if ready.stdin {
                streams.caller.input.send_some();
            }
            if ready.stdout || ready.exited {
                let bytes = streams.stdout.read_available()?;
                (streams.caller.on_stdout)(bytes);
            }
            if ready.stderr || ready.exited {
                streams.stderr.read_available()?;
            }
            if ready.exited {
                return Ok(());
            }
            let now = Instant::now();
            if now >= self.deadline + excused {
                return Err(timed_out());
            }
            if now >= self.meter.next_sample {
                let added = self.audit.writes();
                self.meter.check_sample(self.processes.usage(), added)?;
            }
        }
    }

    fn wait_for_events(
        &self,
        streams: &ProgramStreams,
        until: Instant,
    ) -> Result<ReadyEvents, Fault> {
        let sources = [
            (Some(self.interrupt.as_fd()), PollFlags::POLLIN),
            (streams.caller.stop.map(AsFd::as_fd), PollFlags::POLLIN),
            (Some(self.processes.exit_event()), PollFlags::POLLIN),
            (self.processes.call_event(), PollFlags::POLLIN),
            (streams.stdout.pipe(), PollFlags::POLLIN),
            (streams.stderr.pipe(), PollFlags::POLLIN),
            (streams.caller.input.pipe(), PollFlags::POLLOUT),
        ];
        let [interrupt, stop, exited, call_waits, stdout, stderr, stdin] =
            poll_present(sources, until)?;
        Ok(ReadyEvents {
            must_stop: interrupt || stop,
            exited,
            call_waits,
            stdout,
            stderr,
            stdin,
        })
    }

    /// Catches what happened after the last sample, or between two.
    fn check_final_usage(&self, exit: &ProgramExit) -> Result<(), Fault> {
        if exit.exceeded_memory {
            return Err(self.meter.memory_fault());
        }
        if let Some(added) = self.audit.writes() {
            self.meter.check_writes(added)?;
        }
        if exit.termination == Termination::Signalled(Signal::SIGXFSZ as i32) {
            return Err(self.meter.writes_fault());
        }
        Ok(())
    }
}

/// Polls the sources that have a descriptor, and returns for each source whether it is ready.
fn poll_present<const N: usize>(
    sources: [(Option<BorrowedFd>, PollFlags); N],
    until: Instant,
) -> Result<[bool; N], Fault> {
    let mut polled = Vec::with_capacity(N);
    for (fd, flags) in sources {
        if let Some(fd) = fd {
            polled.push(PollFd::new(fd, flags));
        }
    }
    match poll(&mut polled, timeout_until(until)) {
        Ok(_) | Err(Errno::EINTR) => {}
        Err(error) => return Err(sandbox_fault(error.into())),
    }
    let mut results = polled.iter().map(|fd| fd.any() != Some(false));
    Ok(sources.map(|(fd, _)| fd.is_some() && results.next() == Some(true)))
}
