//! The main loop of the init process.
//!
//! It shares trialrun's memory but is none of its threads, so nothing here may allocate, lock, panic
//! or touch thread-local storage. The parent module explains why.

use std::{os::fd::RawFd, ptr, slice};

use libc::pid_t;

use super::{
    launch_op::LaunchOp,
    operation::apply_all,
    protocol::{
        CHILD_SIGNAL_FD, CONTROL_FD, FIRST_REQUEST_FD, InitReply, InitRequest, PROCESS_NAME,
        RequestKind,
    },
    raw,
    setup_op::SetupOp,
    syscalls::{ChildEvent, Syscalls},
};

/// What trialrun tells a new init process.
#[derive(Clone, Copy)]
pub struct InitConfig {
    /// Its ends of the control socket and the report pipe, by their numbers in trialrun.
    pub control: RawFd,
    pub reports: RawFd,
    /// Whether it is the first process of a PID namespace.
    pub owns_pid_namespace: bool,
    pub filter_token: u64,
    /// The top of the stack that each program uses until its `execve`.
    pub program_stack: *mut u8,
}

/// # Safety
/// This must be the start of a new process. `config` must live until the first reply, and its stack
/// for programs as long as the process.
pub unsafe extern "C" fn main(config: *mut InitConfig) -> ! {
    // SAFETY: the creator keeps it alive until the first reply.
    let config = unsafe { *config };
    let mut init = InitProcess {
        // SAFETY: this is a process of its own, with its own descriptors.
        sys: unsafe { Syscalls::new(config.filter_token) },
        config,
        program: None,
        pending_report: None,
    };
    init.start_up();
    init.serve()
}

/// What the init process shares with a child that has not reached `execve` yet.
struct LaunchFrame<'a> {
    sys: Syscalls,
    ops: &'a [LaunchOp],
    /// The child writes this if a step fails.
    failure: InitReply,
}

/// # Safety
/// This must be the start of a new process, whose parent leaves `frame` alone until it ends or calls `execve`.
unsafe extern "C" fn become_program(frame: *mut LaunchFrame) -> ! {
    // SAFETY: the init process is suspended until this process ends or calls `execve`.
    let frame = unsafe { &mut *frame };
    let failure = apply_all(frame.ops, frame.sys);
    // SAFETY: it is a valid place. The write is volatile since only another process reads it.
    unsafe { ptr::write_volatile(&raw mut frame.failure, failure) };
    frame.sys.exit(127)
}

struct InitProcess {
    sys: Syscalls,
    config: InitConfig,
    program: Option<pid_t>,
    /// How the program ended, while processes that it left still run.
    pending_report: Option<InitReply>,
}

impl InitProcess {
    /// Sheds all that came from trialrun: descriptors, signal handlers, terminal and name.
    fn start_up(&self) {
        self.arrange_descriptors();
        self.sys.reset_signal_handlers();
        self.sys.new_session();
        self.sys.set_umask(0o022);
        self.sys.set_name(PROCESS_NAME);
        self.reply(InitReply::of(self.sys.adopt_orphans()), None);
    }

    /// Leaves exactly the descriptors up to `CHILD_SIGNAL_FD` open, with the numbers of the protocol.
    fn arrange_descriptors(&self) {
        let sys = self.sys;
        let config = &self.config;
        // The two that are needed move out of the way first, since they may have any number.
        let unused = config.control.max(config.reports).max(FIRST_REQUEST_FD) + 1;
        sys.close_from(unused);
        let control = sys.duplicate_above(config.control, unused);
        let reports = sys.duplicate_above(config.reports, unused);
        // The standard streams become copies of the report pipe, only so that their numbers are taken.
        for fd in 0..CHILD_SIGNAL_FD {
            let source = if fd == CONTROL_FD { control } else { reports };
            if sys.duplicate_to(source, fd, libc::O_CLOEXEC) != fd as isize {
                sys.exit(1);
            }
        }
        sys.close_from(CHILD_SIGNAL_FD);
        if sys.open_child_signals() != CHILD_SIGNAL_FD {
            sys.exit(1);
        }
    }

    fn serve(&mut self) -> ! {
        loop {
            let [has_request, child_ended] = self.sys.wait_readable([CONTROL_FD, CHILD_SIGNAL_FD]);
            if child_ended {
                self.sys.read(CHILD_SIGNAL_FD, &mut [0; 256]);
                self.reap_children();
            }
            if has_request {
                let Some(request) = self.sys.receive_request() else {
                    // trialrun has dropped this init process, or is dead.
                    self.kill_descendants();
                    self.sys.exit(0)
                };
                // SAFETY: `Init` sends the list that the kind calls for, and keeps it until the answer.
                unsafe { self.handle(request) };
            }
        }
    }

    /// # Safety
    /// The request must point at a live list of the operations that its kind calls for.
    unsafe fn handle(&mut self, request: InitRequest) {
        let InitRequest {
            kind,
            ops,
            op_count,
        } = request;
        match kind {
            RequestKind::Apply | RequestKind::Fetch => {
                // SAFETY: the caller vouches for the list.
                let ops = unsafe { slice::from_raw_parts(ops.cast::<SetupOp>(), op_count) };
                let reply = apply_all(ops, self.sys);
                let has_fd = kind == RequestKind::Fetch && !reply.is_failure();
                self.reply(reply, has_fd.then_some(reply.result as RawFd));
            }
            RequestKind::Launch => {
                // SAFETY: the caller vouches for the list.
                let ops = unsafe { slice::from_raw_parts(ops.cast::<LaunchOp>(), op_count) };
                self.program = self.launch(ops);
            }
            RequestKind::Kill => {
                if let Some(program) = self.program {
                    self.sys.kill(program);
                } else if let Some(report) = self.pending_report.take() {
                    self.kill_descendants();
                    self.sys.send_report(report);
                }
            }
        }
    }

    fn reply(&self, reply: InitReply, attached: Option<RawFd>) {
        if !self.sys.send_reply(reply, attached) {
            self.kill_descendants();
            self.sys.exit(1);
        }
        self.sys.close_from(FIRST_REQUEST_FD);
    }

    /// Returns the program's process id. If it did not start, that has been reported.
    fn launch(&self, ops: &[LaunchOp]) -> Option<pid_t> {
        let mut frame = LaunchFrame {
            sys: self.sys,
            ops,
            failure: InitReply::default(),
        };
        let flags = libc::CLONE_VFORK | libc::SIGCHLD;
        let stack = self.config.program_stack;
        // SAFETY: with CLONE_VFORK this frame outlives the child's use of it, and the stack has one user.
        let pid = unsafe { raw::clone(flags, stack, become_program, &raw mut frame) };
        self.sys.close_from(FIRST_REQUEST_FD);
        let outcome = if pid < 0 {
            InitReply::of(pid)
        } else {
            // SAFETY: it is a valid place, and the child is done with it.
            unsafe { ptr::read_volatile(&raw const frame.failure) }
        };
        if outcome.is_failure() {
            self.kill_descendants();
            self.sys.send_report(outcome);
            return None;
        }
        Some(pid as pid_t)
    }

    /// The program's end is reported only after all that it left is gone.
    fn reap_children(&mut self) {
        let was_running = self.program.is_some();
        let has_children = loop {
            match self.sys.try_reap() {
                ChildEvent::Ended { pid, report } if self.program == Some(pid) => {
                    self.program = None;
                    self.pending_report = Some(report);
                }
                ChildEvent::Ended { .. } => {}
                ChildEvent::AllRunning => break true,
                ChildEvent::NoChildren => break false,
            }
        };
        let Some(report) = self.pending_report else {
            return;
        };
        if !has_children {
            self.pending_report = None;
            self.sys.send_report(report);
        } else if was_running {
            self.sys.send_report(InitReply::LEFTOVERS);
        }
    }

    /// Kills every descendant and waits for it. Orphans come here, so no child means no descendant.
    fn kill_descendants(&self) {
        loop {
            match self.sys.try_reap() {
                ChildEvent::Ended { .. } => {}
                ChildEvent::NoChildren => return,
                ChildEvent::AllRunning => {
                    if !self.kill_children() {
                        return;
                    }
                    self.sys.reap();
                }
            }
        }
    }

    /// Returns whether any was killed.
    fn kill_children(&self) -> bool {
        const ALL_OTHERS_IN_NAMESPACE: pid_t = -1;
        if self.config.owns_pid_namespace {
            return self.sys.kill(ALL_OTHERS_IN_NAMESPACE);
        }
        // Each id in the list is followed by a space, so one that is cut off waits for the next round.
        let mut list = [0u8; 4096];
        let length = self.sys.read_file(c"/proc/thread-self/children", &mut list);
        let own_group = self.sys.process_group(0);
        let mut child: pid_t = 0;
        let mut killed_any = false;
        for &byte in list.iter().take(length) {
            if byte.is_ascii_digit() {
                child = child.wrapping_mul(10).wrapping_add((byte - b'0').into());
            } else if child > 1 {
                // A signal to a group also catches a fork in progress.
                let group = self.sys.process_group(child);
                if group > 1 && group != own_group {
                    self.sys.kill(-group);
                }
                killed_any |= self.sys.kill(child);
                child = 0;
            }
        }
        killed_any
    }
}
