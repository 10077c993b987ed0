//! Watches every process of a trial: what it opens, and what confinement refuses it.
//!
//! For files the audit only observes, while mounts and Landlock enforce. Where they cannot, as with connections,
//! it makes the call itself from its own copy of the arguments, so that the caller cannot swap them after the check.

mod attributes;
mod call;
mod devices;
mod files;
mod net;
mod paths;
mod ports;
mod rename;
mod signals;

use std::{
    collections::BTreeSet,
    io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use nix::errno::Errno;

use self::{
    call::{Answer, Call},
    ports::Ports,
};
use super::{
    Sandbox, Snapshot, broken,
    cell::Cell,
    git::{self, Repositories},
    jail::{Jail, Trap, capability_rules, inside},
    lock,
    program::Program,
};
use crate::{
    format::{Allow, Capabilities, Confinement, Denial, DenialKind, Fault},
    layer::Layer,
    policy::{Endpoint, Policy},
};

/// Of each kind. A search of the whole disk would otherwise fill the evidence.
const MOST_DENIALS: usize = 32;

pub struct Audit {
    snapshot: Arc<Snapshot>,
    layer: Arc<Layer>,
    is_overlay: bool,
    repositories: Arc<Repositories>,
    capabilities: Capabilities,
    egress: Vec<Endpoint>,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    opened: BTreeSet<String>,
    /// Some call could not be read, or there is no filter.
    incomplete: bool,
    denied: BTreeSet<Denial>,
    /// Set from the kind of call alone, which a caller cannot change after the fact.
    wrote: bool,
    wore_jail: bool,
    awaits_git: bool,
    /// Bytes and time that building the repository took, which are not the target's.
    git_bytes: u64,
    git_time: Duration,
    /// Trouble of the audit's own, which ends the trial as a fault.
    trouble: Option<io::Error>,
    /// As the trial sees them. `None` allows all.
    writable: Option<Vec<PathBuf>>,
    runnable: Option<Vec<PathBuf>>,
    ports: Ports,
}

impl Record {
    fn deny(&mut self, kind: DenialKind, what: String) {
        if self
            .denied
            .iter()
            .filter(|denial| denial.kind == kind)
            .count()
            < MOST_DENIALS
        {
            self.denied.insert(Denial { kind, what });
        }
    }
}

/// All that is needed to decide one call.
struct Hearing<'a> {
    audit: &'a Audit,
    jail: &'a Jail,
    record: &'a mut Record,
}

impl Audit {
    pub fn new(sandbox: &Sandbox, cell: &Cell, policy: &Policy) -> Self {
        let (ground, unwatched) = (&cell.ground, sandbox.confinement == Confinement::Off);
        let awaits_git = git::is_wanted(&ground.snapshot);
        Self {
            snapshot: ground.snapshot.clone(),
            layer: ground.layer.clone(),
            is_overlay: ground.is_overlay,
            repositories: sandbox.repositories.clone(),
            capabilities: policy.capabilities.clone(),
            egress: policy.egress.clone(),
            record: Mutex::new(Record {
                incomplete: unwatched,
                wrote: unwatched,
                awaits_git,
                ..Record::default()
            }),
        }
    }

    /// A fork gets its original's repository with its other files.
    pub fn inherit(&self, original: &Self) {
        lock(&self.record).awaits_git = lock(&original.record).awaits_git;
    }

    /// Gets ready for a program, and gives the Landlock rules that it must start under.
    pub fn begin(&self, jail: &Jail, program: &Program) -> io::Result<Vec<Arc<OwnedFd>>> {
        let mut hearing = Hearing {
            audit: self,
            jail,
            record: &mut lock(&self.record),
        };
        let real = |path: &Path| paths::resolve(jail, None, jail.seen.work.clone(), path, true);
        // Its own `execve` does not pass the filter, and the kernel opens interpreters by itself.
        program
            .chain
            .iter()
            .for_each(|file| hearing.note_run(&real(file)));
        if jail.tier == Confinement::Off {
            hearing.install_git();
        }
        if let Some(trouble) = hearing.record.trouble.take() {
            return Err(trouble);
        }
        let record = hearing.record;
        record.git_time = Duration::ZERO;
        if jail.tier == Confinement::Off || self.capabilities == Capabilities::default() {
            return Ok(jail.rules.iter().cloned().collect());
        }
        if let (Allow::Only(folders), None) = (&self.capabilities.write, &record.writable) {
            let folders: Vec<_> = folders
                .iter()
                .map(|folder| real(folder.as_ref()))
                .filter(|folder| folder.starts_with(&jail.seen.work))
                .collect();
            for absent in folders
                .iter()
                .filter(|folder| jail.root.handle(inside(folder)).is_err())
            {
                record.wrote = true;
                jail.root.make(inside(absent))?;
            }
            record.writable = Some(
                folders
                    .into_iter()
                    .chain(jail.seen.private().cloned())
                    .collect(),
            );
        }
        if let Allow::Only(names) = &self.capabilities.exec {
            let named = names.iter().flat_map(|name| {
                program
                    .look_up(name.as_ref())
                    .into_iter()
                    .chain(program.candidates(name.as_ref()))
            });
            let files = named
                .flat_map(|file| program.with_interpreters(file))
                .chain(program.chain.iter().cloned());
            record.runnable = Some(files.map(|file| real(&file)).collect());
        }
        let rules = capability_rules(
            &jail.root.path(),
            record.writable.as_deref(),
            record.runnable.as_deref(),
        )?;
        Ok(jail
            .rules
            .iter()
            .cloned()
            .chain([Arc::new(rules)])
            .collect())
    }

    /// Answers the call that is waiting, and gives any time that should not count against the target.
    pub fn answer(&self, jail: &Jail) -> Result<Duration, Fault> {
        let Some(call) = jail.listener.as_ref().and_then(Call::receive) else {
            return Ok(Duration::ZERO);
        };
        let mut hearing = Hearing {
            audit: self,
            jail,
            record: &mut lock(&self.record),
        };
        let answer =
            Trap::of(call.number).map_or(Err(Errno::ENOSYS), |trap| hearing.decide(&call, trap));
        call.answer(answer);
        hearing.record.trouble.take().map_or(
            Ok(std::mem::take(&mut hearing.record.git_time)),
            |trouble| Err(broken(trouble)),
        )
    }

    pub fn deny_host(&self, endpoint: String) {
        lock(&self.record).deny(DenialKind::Host, endpoint);
    }

    pub fn denied(&self) -> Vec<Denial> {
        let record = lock(&self.record);
        let ports = record.ports.refused().map(|address| Denial {
            kind: DenialKind::Host,
            what: address.to_string(),
        });
        let denied: BTreeSet<_> = ports
            .take(MOST_DENIALS)
            .chain(record.denied.iter().cloned())
            .collect();
        denied.into_iter().collect()
    }

    pub fn opened(&self) -> Option<Vec<String>> {
        let record = lock(&self.record);
        (!record.incomplete).then(|| record.opened.iter().cloned().collect())
    }

    /// `None` if no file can have changed; else the bytes that trialrun added itself.
    pub fn writes(&self) -> Option<u64> {
        let record = lock(&self.record);
        record.wrote.then_some(record.git_bytes)
    }

    pub fn wore_jail(&self) -> bool {
        lock(&self.record).wore_jail
    }
}

impl Hearing<'_> {
    fn decide(&mut self, call: &Call, trap: Trap) -> nix::Result<Answer> {
        match trap {
            Trap::File(access) => self.file(call, access),
            Trap::Attribute(attribute, named, value, flags) => {
                self.attribute(call, attribute, named, value, flags)
            }
            Trap::Bind => self.bind(call),
            Trap::Listen => self.listen(call),
            Trap::Connect => self.connect(call),
            Trap::OwnAddress => self.own_address(call),
            Trap::Signal => signals::keep_within_trial(self.jail, call),
            Trap::Lasting => {
                self.record.wore_jail = true;
                Ok(Answer::Proceed)
            }
            Trap::Regroup => Ok(Answer::Proceed),
            Trap::ChildHandler => {
                let _ = signals::restart_after_children(call);
                Ok(Answer::Proceed)
            }
        }
    }

    fn install_git(&mut self) {
        if std::mem::take(&mut self.record.awaits_git) {
            let started = Instant::now();
            self.record.wrote = true;
            match self
                .jail
                .work()
                .and_then(|work| self.audit.repositories.install(&self.audit.layer, &work))
            {
                Ok(bytes) => self.record.git_bytes = bytes,
                Err(error) => {
                    self.record.trouble =
                        Some(super::folder::at("the workspace's git repository")(error))
                }
            }
            self.record.git_time = started.elapsed();
        }
    }
}
