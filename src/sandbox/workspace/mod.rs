//! One trial's files and the programs that run among them.

mod home;
mod project_files;

use std::{
    collections::BTreeMap,
    io,
    net::{Ipv4Addr, TcpListener, TcpStream},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    audit::TrialAudit,
    background::BackgroundThread,
    dependencies::jvm,
    effects::{WorkspaceEffects, changed_files, deleted_files},
    egress::EgressProxy,
    errors::sandbox_fault,
    files::recursive,
    launch::{Launch, ProcessOutput},
    layers,
    limits::LimitMeter,
    obstacles::ObstacleSearch,
    pipes::{PendingInput, input_pipe},
    pool::SlotPool,
    program::{Program, ProgramResolver},
    service::Service,
    setup_output::SetupOutput,
    slot::{Dirty, Slot},
    snapshot::Snapshot,
    supervisor::{Supervisor, SupervisorIo},
    workspace_files::TouchedPaths,
};
use crate::{
    format::{Answer, Confinement, Denial, Fault, FaultClass, FileState, Obstacle},
    layer::{FileChange, Layer},
    policy::Policy,
};

/// The ports that a confined trial is offered count up from here.
const PORT_BASE: u16 = 18_000;

const SLOT_IS_HELD: &str = "held until the workspace is dropped";

/// A trial's own files. Dropping it kills what still runs and removes everything that it held.
///
/// It runs one program at a time: starting another ends a service that is still there.
pub struct Workspace<'s> {
    pool: &'s SlotPool,
    /// This is `None` only while the slot is being handed back.
    slot: Option<Slot>,
    policy: Policy,
    audit: Arc<TrialAudit>,
    /// The thread that supervises the running service. Dropping it kills the service.
    service_thread: Option<BackgroundThread>,
    egress: Option<EgressProxy>,
    dirty: Dirty,
    /// What `effects` found, which stays true until something runs again.
    touched: Option<TouchedPaths>,
    /// The bytes that trialrun put in the folders, which the limit on writes does not count.
    initial_bytes: u64,
    last_port: u16,
    last_program: Option<Program>,
    /// The scripts that trialrun has put in `HOME`, and their interpreters, as the target sees them.
    provided: Vec<PathBuf>,
}

impl<'s> Workspace<'s> {
    pub(super) fn new(
        pool: &'s SlotPool,
        snapshot: &Arc<Snapshot>,
        setup: Option<&Arc<SetupOutput>>,
        layer: &Layer,
        policy: &Policy,
    ) -> Result<Self, Fault> {
        let context = &pool.context;
        context.interrupt.check()?;
        let layer = layers::resolve_links(snapshot, layer).map_err(sandbox_fault)?;
        let layer = snapshot.secret_files.with_layer(&layer);
        let slot = pool
            .acquire(snapshot, setup, layer, &policy.read)
            .map_err(sandbox_fault)?;
        let audit = context.new_audit(&slot.files, policy);
        let mut workspace = Self {
            pool,
            initial_bytes: slot.files.initial_size(),
            slot: Some(slot),
            policy: policy.clone(),
            audit: Arc::new(audit),
            service_thread: None,
            egress: None,
            dirty: Dirty::default(),
            touched: None,
            last_port: PORT_BASE,
            last_program: None,
            provided: Vec::new(),
        };
        workspace.fill_home().map_err(sandbox_fault)?;
        Ok(workspace)
    }

    /// Moves what was done here out of the workspace, for other workspaces to start from.
    pub(super) fn into_setup_output(mut self) -> io::Result<SetupOutput> {
        self.service_thread = None;
        self.egress = None;
        let touched = self.touched_paths()?;
        let mut slot = self.slot.take().expect(SLOT_IS_HELD);
        let output = slot.save_output(&self.pool.context, &touched, &self.audit)?;
        self.pool.release(slot, &self.policy.read);
        Ok(output)
    }

    fn slot(&self) -> &Slot {
        self.slot.as_ref().expect(SLOT_IS_HELD)
    }

    /// The working folder as the target sees it.
    pub fn path(&self) -> &Path {
        &self.slot().dirs.seen.work
    }

    fn may_have_written(&self) -> bool {
        self.dirty.files || self.audit.writes().is_some()
    }

    /// Runs a program to its end and kills what it leaves. It may be called again for a later step.
    pub fn run(&mut self, launch: &Launch, stdin: &[u8]) -> Result<ProcessOutput, Fault> {
        let supervisor = self.next_program(launch)?;
        let (program_stdin, pipe) = input_pipe().map_err(sandbox_fault)?;
        let caller = SupervisorIo {
            input: PendingInput::new(pipe, stdin),
            stop: None,
            on_stdout: &mut |_| {},
        };
        let outcome = supervisor.run(program_stdin, caller);
        // Whatever went wrong, the next trial should not meet it.
        if let Err(fault) = &outcome
            && fault.class == FaultClass::Launch
        {
            self.dirty.enclosure = true;
        }
        let mut output = outcome?;
        if self.pool.context.toolchains.is_jvm_project {
            for stream in [&mut output.stdout, &mut output.stderr] {
                jvm::remove_notices(stream, &self.slot().dirs.seen);
            }
        }
        Ok(output)
    }

    /// Starts a program that lives across steps. If it cannot start, the service's first answer says so.
    pub fn start(&mut self, launch: &Launch) -> Result<Service, Fault> {
        let supervisor = self.next_program(launch)?;
        let (service, thread) = Service::start(supervisor).map_err(sandbox_fault)?;
        self.service_thread = Some(thread);
        self.dirty.enclosure = true;
        Ok(service)
    }

    /// Ends what still runs, and gets the program of `launch` ready to start.
    fn next_program(&mut self, launch: &Launch) -> Result<Supervisor, Fault> {
        self.pool.context.interrupt.check()?;
        self.service_thread = None;
        self.touched = None;
        let prepared = launch.clock.paused(|| self.prepare(launch));
        prepared.map_err(sandbox_fault)
    }

    fn prepare(&mut self, launch: &Launch) -> io::Result<Supervisor> {
        let context = &self.pool.context;
        let mut program = self.resolve(launch)?;
        self.enclose_for(&program)?;
        let enclosure = self.slot().enclosure()?.clone();
        if !self.provided.is_empty() {
            program.provide(&self.provided, &self.slot().dirs.seen.provided_commands())?;
        }
        let is_confined = context.tier != Confinement::Off;
        if is_confined && !self.audit.egress.is_empty() && self.egress.is_none() {
            self.egress = Some(EgressProxy::open(&*enclosure, &self.audit)?);
        }
        if is_confined && self.policy.egress.is_empty() {
            program.add_default_variables(context.toolchains.offline_settings());
        } else if let Some(egress) = &self.egress {
            program.add_default_variables(egress.variables());
        }
        let limits = self.policy.limits;
        let program = self.last_program.insert(program);
        Ok(Supervisor {
            processes: enclosure.prepare(program, limits, &self.audit)?,
            audit: self.audit.clone(),
            meter: LimitMeter::new(limits, self.slot().dirs.clone(), self.initial_bytes),
            output_limit: limits.output,
            clock: launch.clock.clone(),
            interrupt: context.interrupt.clone(),
        })
    }

    fn resolve(&self, launch: &Launch) -> io::Result<Program> {
        let slot = self.slot();
        let resolver = ProgramResolver {
            toolchains: &self.pool.context.toolchains,
            tier: self.pool.context.tier,
            snapshot: &slot.files.snapshot,
            dirs: &slot.dirs.seen,
            work: slot.work()?,
            exec: &self.policy.capabilities.exec,
        };
        resolver.resolve(launch)
    }

    /// Replaces the enclosure if its view is not the one that `program` needs.
    fn enclose_for(&mut self, program: &Program) -> io::Result<()> {
        let context = &self.pool.context;
        let slot = self.slot.as_mut().expect(SLOT_IS_HELD);
        let read = &self.policy.read;
        let programs = program.files_to_grant(&context.toolchains);
        let view = self.pool.view(read, &programs);
        if context.is_project(&slot.files.snapshot) {
            self.pool.note_latest_trial(read, &view);
        }
        if slot.has_enclosure(&view, self.policy.records_lookups) {
            return Ok(());
        }
        // The new enclosure would take what an earlier step left in the temporary folder for its own.
        if self.audit.writes().is_some() {
            self.dirty.enclosure = true;
        }
        self.egress = None;
        slot.enclose(context, &view, self.policy.records_lookups)
    }

    /// Picks a loopback port on which a program of this trial may listen.
    pub fn pick_port(&mut self) -> Result<u16, Fault> {
        if self.pool.context.tier == Confinement::Off {
            return free_host_port().map_err(sandbox_fault);
        }
        // A confined trial has all the ports to itself, but for those that lead to the host.
        loop {
            self.last_port += 1;
            let mut listed = self.audit.egress.iter();
            if listed.all(|endpoint| endpoint.port != self.last_port) {
                return Ok(self.last_port);
            }
        }
    }

    /// Connects to a loopback port of this trial.
    pub fn connect(&self, port: u16) -> io::Result<TcpStream> {
        self.slot().enclosure()?.connect(port)
    }

    fn touched_paths(&self) -> io::Result<TouchedPaths> {
        if !self.may_have_written() {
            return Ok(TouchedPaths::default());
        }
        let slot = self.slot();
        slot.files.touched_paths(slot.work()?)
    }

    /// Kills what still runs, and reports what the trial did so far.
    pub fn effects(&mut self) -> Result<WorkspaceEffects, Fault> {
        self.service_thread = None;
        let denied = self.audit.denied();
        let (touched, files) = match self.read_changes() {
            Ok(changes) => changes,
            Err(error) => {
                let fault = sandbox_fault(error);
                return Err(Fault { denied, ..fault });
            }
        };
        let effects = WorkspaceEffects {
            files,
            deleted: deleted_files(&self.slot().files, &touched),
            denied,
            opened: self.audit.opened(),
        };
        self.touched = Some(touched);
        Ok(effects)
    }

    fn read_changes(&self) -> io::Result<(TouchedPaths, BTreeMap<String, FileState>)> {
        let touched = self.touched_paths()?;
        if touched.is_empty() {
            return Ok((touched, BTreeMap::new()));
        }
        let slot = self.slot();
        let files = changed_files(&slot.files, &touched, slot.work()?)?;
        Ok((touched, files))
    }

    /// What its programs were refused so far.
    pub fn denied(&self) -> Vec<Denial> {
        self.audit.denied()
    }

    /// The commands that its programs have started, under a policy that records them, but for those that trialrun provided.
    /// `None` without an audit.
    pub fn commands(&self) -> Option<Vec<Vec<String>>> {
        let log = self.audit.log();
        (self.pool.context.tier != Confinement::Off).then(|| log.commands.iter().cloned().collect())
    }

    /// Lists the files that may have been written since the workspace was laid out.
    pub fn written_paths(&self) -> Result<Vec<String>, Fault> {
        let touched = self.touched_paths().map_err(sandbox_fault)?;
        let files = touched.changed.iter().filter(|(_, stamp)| stamp.is_file());
        Ok(files
            .map(|(path, _)| path.to_string_lossy().into_owned())
            .collect())
    }

    /// What may have stood in the way of a program that ended like this.
    pub fn obstacles(&self, ended: &Answer) -> Result<Vec<Obstacle>, Fault> {
        let Some(program) = &self.last_program else {
            return Ok(Vec::new());
        };
        let slot = self.slot();
        let search = ObstacleSearch {
            tier: self.pool.context.tier,
            audit: &self.audit,
            program,
            view: slot.view().map_err(sandbox_fault)?,
            dirs: &slot.dirs,
            work: slot.work().map_err(sandbox_fault)?,
            toolchains: &self.pool.context.toolchains,
            writes_limit: self.policy.limits.writes,
        };
        Ok(search.find(ended))
    }

    /// Reads a file as it is now, never through a link that leaves the workspace.
    pub fn read(&self, path: &str) -> Result<Option<FileChange>, Fault> {
        let work = self.slot().work().map_err(sandbox_fault)?;
        work.read(Path::new(path)).map_err(sandbox_fault)
    }

    /// Makes a copy of this workspace as it is now, with `layer` on top and a fresh `HOME`.
    pub fn fork(&self, layer: &Layer, policy: &Policy) -> Result<Workspace<'s>, Fault> {
        let files = &self.slot().files;
        let mut fork = Self::new(
            self.pool,
            &files.snapshot,
            files.setup.as_ref(),
            &files.layer,
            policy,
        )?;
        fork.dirty.files = true;
        fork.audit.inherit_git_state(&self.audit);
        self.copy_changes_to(&fork, layer).map_err(sandbox_fault)?;
        self.pool.context.backend.wait_until_executable();
        fork.initial_bytes = recursive::bytes_below(&fork.slot().dirs.host.work);
        Ok(fork)
    }

    fn copy_changes_to(&self, fork: &Self, layer: &Layer) -> io::Result<()> {
        let files = &self.slot().files;
        let work = self.slot().work()?;
        let fork_work = fork.slot().work()?;
        files.replay(&self.touched_paths()?, work, fork_work)?;
        layers::apply(&layers::resolve_links(&files.snapshot, layer)?, fork_work)
    }
}

impl Drop for Workspace<'_> {
    fn drop(&mut self) {
        self.service_thread = None;
        self.egress = None;
        let log = self.audit.log();
        self.dirty.files |= log.may_have_written;
        self.dirty.enclosure |= log.dirtied_enclosure;
        drop(log);
        // A slot that cannot be cleaned is dropped, so that no other trial gets it.
        if let Some(mut slot) = self.slot.take()
            && slot.clean(self.dirty, self.touched.take()).is_ok()
        {
            self.pool.release(slot, &self.policy.read);
        }
    }
}

fn free_host_port() -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    Ok(listener.local_addr()?.port())
}
