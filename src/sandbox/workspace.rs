//! One trial's files and the programs that run among them.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read},
    net::{Ipv4Addr, TcpListener, TcpStream},
    path::Path,
    sync::Arc,
    time::SystemTime,
};

use super::{
    Launch, ProcessOutput, Sandbox, Service, Snapshot, WorkspaceEffects,
    audit::Audit,
    broken,
    cell::{Cell, Wear},
    egress::Egress,
    folder::{self, Folder, at},
    ground::{self, Touched},
    job::{Feed, Job, input_pipe},
    keeper,
    limits::Meter,
    program::Program,
    service::Attendant,
    stamp::Stamp,
};
use crate::{
    format::{Confinement, Fault, FaultClass},
    layer::{FileChange, Layer},
    policy::Policy,
};

/// Dropping it kills what still runs and removes everything that it held.
///
/// It runs one program at a time: starting another ends a service that is still there.
pub struct Workspace<'s> {
    sandbox: &'s Sandbox,
    /// Until it is handed back.
    cell: Option<Cell>,
    policy: Policy,
    audit: Arc<Audit>,
    attendant: Option<Attendant>,
    egress: Option<Egress>,
    wear: Wear,
    /// Known from `effects` until something runs again.
    touched: Option<Touched>,
    /// Bytes that trialrun put there, which the limit on writes does not count.
    given: u64,
    ports: u16,
}

impl<'s> Workspace<'s> {
    pub(super) fn new(
        sandbox: &'s Sandbox,
        snapshot: &Arc<Snapshot>,
        layer: &Layer,
        policy: &Policy,
    ) -> Result<Self, Fault> {
        sandbox.check_interrupt()?;
        let cell = ground::resolve(snapshot, layer)
            .and_then(|layer| sandbox.cell(snapshot, layer, policy))
            .map_err(broken)?;
        let (audit, given) = (
            Arc::new(Audit::new(sandbox, &cell, policy)),
            cell.ground.size(),
        );
        let (cell, policy, wear) = (Some(cell), policy.clone(), Wear::default());
        let mut workspace = Self {
            sandbox,
            cell,
            policy,
            audit,
            attendant: None,
            egress: None,
            wear,
            touched: None,
            given,
            ports: 0,
        };
        workspace.fill_home().map_err(broken)?;
        Ok(workspace)
    }

    fn cell(&self) -> &Cell {
        self.cell
            .as_ref()
            .expect("held until the workspace is dropped")
    }

    fn open_home(&mut self) -> io::Result<Folder> {
        self.wear.home = true;
        Folder::open(&self.cell().host.home)
    }

    fn fill_home(&mut self) -> io::Result<()> {
        for (destination, source) in self.policy.home.clone() {
            let (home, source) = (
                self.open_home()?,
                source.canonicalize().map_err(at(&source))?,
            );
            let mut copy = |to: &Path, from: &Path, metadata: &fs::Metadata| {
                if self.sandbox.snapshot.origin.withholds(from) {
                    return Ok(());
                }
                let stamp = Stamp::of(metadata);
                self.given += stamp.size;
                home.copy_in(to, from, &stamp, stamp.mode | 0o600)
            };
            copy(destination.as_ref(), &source, &source.metadata()?)?;
            if source.is_dir() {
                folder::visit(&source, &mut |path, metadata| {
                    copy(
                        &Path::new(&destination).join(path),
                        &source.join(path),
                        metadata,
                    )
                })?;
            }
        }
        Ok(())
    }

    /// The working folder as the target sees it.
    pub fn path(&self) -> &Path {
        &self.cell().seen.work
    }

    /// `HOME` as the target sees it.
    pub fn home(&self) -> &Path {
        &self.cell().seen.home
    }

    /// Writes a file below `HOME`, making its folders and replacing what was there.
    pub fn write_home(&mut self, relative: &str, bytes: &[u8]) -> Result<(), Fault> {
        self.given += bytes.len() as u64;
        self.open_home()
            .and_then(|home| home.write(relative.as_ref(), bytes, 0o600, SystemTime::now()))
            .map_err(broken)
    }

    /// As `write_home`, for a link to a path as the target sees it.
    pub fn link_home(&mut self, relative: &str, target: &Path) -> Result<(), Fault> {
        self.open_home()
            .and_then(|home| home.link(relative.as_ref(), target))
            .map_err(broken)
    }

    /// Reads and removes a plain file below `HOME`, never through a link.
    pub fn take_home(&mut self, relative: &str) -> Result<Option<Vec<u8>>, Fault> {
        if !self.wear.home && !self.wrote() {
            return Ok(None);
        }
        let home = Folder::open(&self.cell().host.home).map_err(broken)?;
        let Some((mut file, stamp)) = home.file(relative.as_ref(), false).map_err(broken)? else {
            return Ok(None);
        };
        if stamp.size > self.policy.limits.output {
            return Err(Fault::new(
                FaultClass::Resource,
                format!("~/{relative} is larger than the limit on output"),
            ));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)
            .and_then(|_| home.remove(relative.as_ref()))
            .map_err(broken)?;
        Ok(Some(bytes))
    }

    fn wrote(&self) -> bool {
        self.wear.files || self.audit.writes().is_some()
    }

    fn job(&mut self, launch: &Launch) -> Result<Job, Fault> {
        self.sandbox.check_interrupt()?;
        (self.attendant, self.touched) = (None, None);
        self.prepare(launch).map_err(broken)
    }

    fn prepare(&mut self, launch: &Launch) -> io::Result<Job> {
        let cell = self
            .cell
            .as_mut()
            .expect("held until the workspace is dropped");
        let mut program =
            Program::find(self.sandbox, cell, launch, &self.policy.capabilities.exec)?;
        let view = self
            .sandbox
            .view(&self.policy, &program.outside(self.sandbox));
        if Arc::ptr_eq(&cell.ground.snapshot, &self.sandbox.snapshot) {
            *super::lock(&self.sandbox.latest) = Some((self.policy.read.clone(), view.clone()));
        }
        if cell.jail()?.view != view {
            // The new jail would take what an earlier step left in the temporary folder for its own.
            self.wear.jail |= self.audit.writes().is_some();
            self.egress = None;
            cell.enclose(self.sandbox, &view)?;
        }
        let jail = cell.jail()?.clone();
        if self.egress.is_none()
            && !self.policy.egress.is_empty()
            && self.sandbox.confinement != Confinement::Off
        {
            self.egress = Some(Egress::open(&jail, &self.audit, &self.policy.egress)?);
        }
        program.inherit(
            self.egress
                .as_ref()
                .map(Egress::variables)
                .unwrap_or_default(),
        );
        let rules = self.audit.begin(&jail, &program)?;
        let script = jail.launch_script(&program, &self.policy.limits, rules.len());
        let stores = [cell.host.work.clone()]
            .into_iter()
            .chain(cell.host.private().cloned())
            .collect();
        Ok(Job {
            meter: Meter::new(self.policy.limits, jail.keeper.pid(), stores, self.given),
            jail,
            audit: self.audit.clone(),
            script,
            rules,
            output_limit: self.policy.limits.output,
            deadline: launch.deadline,
            interrupt: self.sandbox.interrupt.clone(),
        })
    }

    /// Runs a program to its end and kills what it leaves. It may be called again for a later step.
    pub fn run(&mut self, launch: &Launch, stdin: &[u8]) -> Result<ProcessOutput, Fault> {
        let (job, (theirs, ours)) = (self.job(launch)?, input_pipe().map_err(broken)?);
        let outcome = job.run(theirs, Feed(Some(ours), stdin), None, &mut |_| {});
        // Whatever went wrong, the next trial should not meet it.
        self.wear.jail |= outcome
            .as_ref()
            .is_err_and(|fault| fault.class == FaultClass::Launch);
        outcome
    }

    /// Starts a program that lives across steps. If it cannot start, the service's first answer says so.
    pub fn start(&mut self, launch: &Launch) -> Result<Service, Fault> {
        let (service, attendant) = Service::start(self.job(launch)?).map_err(broken)?;
        (self.attendant, self.wear.jail) = (Some(attendant), true);
        Ok(service)
    }

    /// A loopback port on which a program of this trial may listen.
    pub fn port(&mut self) -> Result<u16, Fault> {
        if self.sandbox.confinement == Confinement::Off {
            return TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
                .and_then(|free| Ok(free.local_addr()?.port()))
                .map_err(broken);
        }
        // A confined trial has all the ports to itself, but for those that lead to the host.
        loop {
            self.ports += 1;
            let port = 18_000 + self.ports;
            if self
                .policy
                .egress
                .iter()
                .all(|endpoint| endpoint.port != port)
            {
                return Ok(port);
            }
        }
    }

    /// Connects to a loopback port of this trial.
    pub fn connect(&self, port: u16) -> io::Result<TcpStream> {
        self.audit.connect(self.cell().jail()?, port)
    }

    fn look(&self) -> io::Result<Touched> {
        if self.wrote() {
            self.cell().ground.touched(self.cell().work()?)
        } else {
            Ok(Touched::default())
        }
    }

    /// Kills what still runs, and reports what the trial did so far.
    pub fn effects(&mut self) -> Result<WorkspaceEffects, Fault> {
        self.attendant = None;
        let (ground, denied) = (&self.cell().ground, self.audit.denied());
        let unreadable = |error| Fault {
            denied: denied.clone(),
            ..broken(error)
        };
        let touched = self.look().map_err(unreadable)?;
        let files = match touched.is_empty() {
            true => BTreeMap::new(),
            false => self
                .cell()
                .work()
                .and_then(|work| ground.files(&touched, work))
                .map_err(unreadable)?,
        };
        let effects = WorkspaceEffects {
            files,
            deleted: ground.deleted(&touched),
            denied,
            opened: self.audit.opened(),
        };
        self.touched = Some(touched);
        Ok(effects)
    }

    /// A file as it is now, never through a link that leaves the workspace.
    pub fn read(&self, path: &str) -> Result<Option<FileChange>, Fault> {
        self.cell()
            .work()
            .and_then(|work| work.read(path.as_ref()))
            .map_err(broken)
    }

    /// A copy of this workspace as it is now, with `layer` on top and a fresh `HOME`.
    pub fn fork(&self, layer: &Layer, policy: &Policy) -> Result<Workspace<'s>, Fault> {
        let ground = &self.cell().ground;
        let mut fork = Self::new(self.sandbox, &ground.snapshot, &ground.layer, policy)?;
        fork.wear.files = true;
        fork.audit.inherit(&self.audit);
        let copy = || {
            let (original, copy) = (self.cell().work()?, fork.cell().work()?);
            ground.replay(&self.look()?, original, copy)?;
            ground::apply(&ground::resolve(&ground.snapshot, layer)?, copy)
        };
        copy().map_err(broken)?;
        keeper::await_births();
        fork.given = folder::bytes_below(&fork.cell().host.work);
        Ok(fork)
    }
}

impl Drop for Workspace<'_> {
    fn drop(&mut self) {
        (self.attendant, self.egress) = (None, None);
        let wear = Wear {
            files: self.wrote(),
            jail: self.wear.jail || self.audit.wore_jail(),
            ..self.wear
        };
        if let Some(mut cell) = self.cell.take()
            && cell.clean(wear, self.touched.take()).is_ok()
        {
            self.sandbox.keep(cell, &self.policy);
        }
    }
}
