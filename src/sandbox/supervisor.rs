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
    clock::TargetClock,
    errors::{interrupted, sandbox_fault, timed_out},
    launch::{ProcessOutput, Termination},
    limits::LimitMeter,
    pipes::{CapturedStream, PendingInput, timeout_until},
};
use crate::format::{Fault, Printed};

/// How long the processes that a program left may go on writing, if they never come to rest.
const LONGEST_DRAIN: Duration = Duration::from_secs(2);
/// They are at rest if they are idle at both ends of a silence this long.
const SILENCE: Duration = Duration::from_millis(5);
/// If the supervisor wakes later than this, trialrun was suspended, and so was every call that waited for the audit.
const LONGEST_WAKE_DELAY: Duration = Duration::from_millis(250);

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

impl ProgramStreams<'_> {
    fn read_stdout(&mut self) -> Result<(), Fault> {
        let bytes = self.stdout.read_available()?;
        (self.caller.on_stdout)(bytes);
        Ok(())
    }
}

/// What one `poll` found to be ready.
#[derive(Default, PartialEq)]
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
    pub clock: TargetClock,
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

        let served = self.serve_until_exit(&mut streams);
        // The program's time ends with the program.
        let clock = self.clock.clone();
        clock.paused(|| self.finish(served, streams))
    }

    /// Collects the rest of the output, and kills what is left.
    fn finish(
        &mut self,
        served: Result<(), Fault>,
        mut streams: ProgramStreams,
    ) -> Result<ProcessOutput, Fault> {
        if let Err(fault) = served.and_then(|()| self.drain_leftovers(&mut streams)) {
            self.processes.kill();
            let printed = Printed {
                stdout: end_of(&streams.stdout),
                stderr: end_of(&streams.stderr),
            };
            return Err(Fault {
                printed: Some(printed.into()),
                ..fault
            });
        }
        let exit = self.processes.wait().map_err(sandbox_fault)?;
        streams.read_stdout()?;
        streams.stderr.read_available()?;
        self.check_final_usage(&exit)?;
        Ok(ProcessOutput {
            termination: exit.termination,
            stdout: streams.stdout.bytes,
            stderr: streams.stderr.bytes,
        })
    }

    fn serve_until_exit(&mut self, streams: &mut ProgramStreams) -> Result<(), Fault> {
        let mut turn_began = self.clock.elapsed();
        loop {
            let wake_at = self.meter.next_sample.min(self.clock.deadline());
            let longest_wait = wake_at.saturating_duration_since(Instant::now());
            let ready = self.wait_for_events(streams, wake_at)?;
            self.serve(streams, &ready)?;

            let mut elapsed = self.clock.elapsed();
            let delay = elapsed.saturating_sub(turn_began + longest_wait);
            if delay > LONGEST_WAKE_DELAY {
                self.clock.excuse_suspension(delay);
                elapsed -= delay;
            }
            turn_began = elapsed;
            if ready.exited {
                return Ok(());
            }
            if elapsed >= self.clock.timeout() {
                return Err(timed_out());
            }
            self.sample_usage_if_due(Instant::now())?;
        }
    }

    /// Lets the processes that the program left pass on its output, as `tee` does after `exec > >(tee log)`.
    ///
    /// A shell would wait until they have closed the streams, which a server in the background never does. So this
    /// also ends once they are at rest.
    fn drain_leftovers(&mut self, streams: &mut ProgramStreams) -> Result<(), Fault> {
        if !self.processes.take_exit_event().map_err(sandbox_fault)? {
            return Ok(());
        }
        streams.stdout.close_program_end();
        streams.stderr.close_program_end();
        streams.caller.input = PendingInput::default();
        let give_up_at = Instant::now() + LONGEST_DRAIN;
        let mut was_idle = false;
        while streams.stdout.pipe().is_some() || streams.stderr.pipe().is_some() {
            let ready = self.wait_for_events(streams, Instant::now() + SILENCE)?;
            self.serve(streams, &ready)?;
            let is_idle = ready == ReadyEvents::default() && self.processes.is_idle();
            let now = Instant::now();
            if ready.exited || (was_idle && is_idle) || now >= give_up_at {
                break;
            }
            was_idle = is_idle;
            self.sample_usage_if_due(now)?;
        }
        Ok(())
    }

    /// Deals with all that is ready but an exit.
    fn serve(&self, streams: &mut ProgramStreams, ready: &ReadyEvents) -> Result<(), Fault> {
        if ready.must_stop {
            return Err(interrupted());
        }
        if ready.call_waits && !ready.exited {
            self.clock.excuse(self.processes.answer_call()?);
        }
        if ready.stdin {
            streams.caller.input.send_some();
        }
        if ready.stdout {
            streams.read_stdout()?;
        }
        if ready.stderr {
            streams.stderr.read_available()?;
        }
        Ok(())
    }

    fn sample_usage_if_due(&mut self, now: Instant) -> Result<(), Fault> {
        if now >= self.meter.next_sample {
            let added = self.audit.writes();
            self.meter.check_sample(self.processes.usage(), added)?;
        }
        Ok(())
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

fn end_of(stream: &CapturedStream) -> String {
    let start = stream.bytes.len().saturating_sub(Printed::CAPTURED_BYTES);
    String::from_utf8_lossy(&stream.bytes[start..]).into_owned()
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
