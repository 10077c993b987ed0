//! One program in a jail: the steps that start it, and what its supervisor asks about it.

use std::{
    io,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    sync::Arc,
    time::Duration,
};

use nix::sys::{
    resource::{Resource, UsageWho, getrusage},
    stat::fstat,
};

use super::{
    audit,
    init::{CStringArray, InitChild, LaunchOp, c_path},
    jail::Jail,
    procfs,
};
use crate::{
    format::{Confinement, Fault, Limits},
    sandbox::{
        audit::TrialAudit,
        backend::{ProcessTree, ProgramExit},
        launch::Termination,
        limits::{ORIGINAL_FILE_LIMIT, TreeUsage},
        program::Program,
    },
};

/// The kernel's limit on tasks counts threads too, so it is this many times the limit on processes.
const TASKS_PER_PROCESS: u64 = 8;

/// A program's peak memory is its own only if it is above trialrun's by more than this.
const PEAK_MARGIN: u64 = 16 << 20;

pub struct JailedProgram {
    child: InitChild,
    jail: Arc<Jail>,
    audit: Arc<TrialAudit>,
    limits: Limits,
    /// The Landlock rules for the suite's `capabilities`, if those restrict anything.
    capability_rules: Option<OwnedFd>,
    /// Identifies the pipe that the program was given as stdin.
    stdin_inode: u64,
}

impl JailedProgram {
    pub fn new(
        jail: Arc<Jail>,
        program: &Program,
        limits: Limits,
        audit: Arc<TrialAudit>,
    ) -> io::Result<Self> {
        let capability_rules = audit::begin_program(&jail, &audit, program)?;
        let rule_sets = jail.view_rules.iter().chain(&capability_rules).count();
        let ops = launch_ops(&jail, program, &limits, rule_sets);
        Ok(Self {
            child: InitChild::new(jail.init.clone(), ops),
            jail,
            audit,
            limits,
            capability_rules,
            stdin_inode: 0,
        })
    }

    /// A program's peak starts from trialrun's, whose memory it shared, so only a higher one is its own.
    fn is_over_memory_limit(&self, peak: u64) -> bool {
        if peak <= self.limits.memory {
            return false;
        }
        getrusage(UsageWho::RUSAGE_SELF)
            .is_ok_and(|own| peak > (own.max_rss() as u64 * 1024).saturating_add(PEAK_MARGIN))
    }
}

impl ProcessTree for JailedProgram {
    fn start(&mut self, streams: [BorrowedFd<'_>; 3]) -> io::Result<()> {
        self.stdin_inode = fstat(streams[0])?.st_ino;
        let rule_sets = self.jail.view_rules.iter().chain(&self.capability_rules);
        let all = streams.into_iter().chain(rule_sets.map(AsFd::as_fd));
        let fds: Vec<_> = all.map(|fd| fd.as_raw_fd()).collect();
        self.child.start(&fds)
    }

    fn exit_event(&self) -> BorrowedFd<'_> {
        self.child.exit_event()
    }

    fn take_exit_event(&mut self) -> io::Result<bool> {
        self.child.read_report()
    }

    fn is_idle(&self) -> bool {
        let processes = procfs::descendants(self.jail.init.pid(), self.limits.processes);
        !processes
            .into_iter()
            .any(|pid| procfs::is_busy(pid) || procfs::reads_closed_pipe(pid, self.stdin_inode))
    }

    fn call_event(&self) -> Option<BorrowedFd<'_>> {
        self.jail.listener.as_ref().map(AsFd::as_fd)
    }

    fn answer_call(&self) -> Result<Duration, Fault> {
        audit::answer_call(&self.jail, &self.audit)
    }

    fn usage(&self) -> TreeUsage {
        procfs::tree_usage(self.jail.init.pid(), &self.limits)
    }

    fn wait(&mut self) -> io::Result<ProgramExit> {
        let report = self.child.wait()?;
        let status = report.wait_status;
        let termination = if libc::WIFSIGNALED(status) {
            Termination::Signalled(libc::WTERMSIG(status))
        } else {
            Termination::Exited(libc::WEXITSTATUS(status))
        };
        Ok(ProgramExit {
            termination,
            exceeded_memory: self.is_over_memory_limit(report.peak_memory),
        })
    }

    fn kill(&mut self) {
        self.child.kill();
    }
}

/// Lists the steps from a new process to the program. Those that need capabilities come before
/// these are dropped.
fn launch_ops(jail: &Jail, program: &Program, limits: &Limits, rule_sets: usize) -> Vec<LaunchOp> {
    let mut ops = Vec::with_capacity(16);
    ops.push(LaunchOp::ConnectStreams);
    ops.push(LaunchOp::NewSession);
    if let Some(root) = &jail.mount_root {
        ops.push(LaunchOp::ChangeRoot(c_path(root)));
    }
    ops.push(LaunchOp::EnterWorkspace(c_path(jail.work_path())));

    ops.push(fixed_limit(Resource::RLIMIT_CORE, 0));
    // One byte past the limit on writes is enough for the meter to see that it was broken.
    let file_size = limits.writes.saturating_add(1);
    ops.push(fixed_limit(Resource::RLIMIT_FSIZE, file_size));
    if let Some((soft, hard)) = *ORIGINAL_FILE_LIMIT {
        ops.push(LaunchOp::SetLimit {
            resource: Resource::RLIMIT_NOFILE,
            soft,
            hard,
        });
    }
    // Only a user namespace counts the trial's tasks apart from the user's.
    if jail.tier == Confinement::Namespaces {
        let tasks = limits.processes.saturating_mul(TASKS_PER_PROCESS);
        ops.push(fixed_limit(Resource::RLIMIT_NPROC, tasks));
    }

    if jail.tier != Confinement::Off {
        ops.push(LaunchOp::DropCapabilities);
    }
    ops.extend((0..rule_sets).map(LaunchOp::ApplyLandlockRules));
    ops.push(LaunchOp::DieWithParent);
    ops.push(LaunchOp::UnblockSignals);
    ops.push(execute(program));
    ops
}

/// Sets a limit that the program cannot raise again.
fn fixed_limit(resource: Resource, limit: u64) -> LaunchOp {
    LaunchOp::SetLimit {
        resource,
        soft: limit,
        hard: limit,
    }
}

fn execute(program: &Program) -> LaunchOp {
    let variables = program.env.iter();
    let assignments =
        variables.map(|(name, value)| [name.as_bytes(), value.as_bytes()].join(&b'='));
    LaunchOp::Execute {
        file: c_path(&program.file),
        argv: CStringArray::new(program.argv.iter().map(String::as_str)),
        env: CStringArray::new(assignments),
    }
}
