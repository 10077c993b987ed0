//! Measures a running trial against its limits on memory, processes and writes.

use std::{
    fs,
    path::PathBuf,
    time::{Duration, Instant},
};

use bytesize::ByteSize;
use nix::{
    sys::{
        resource::{UsageWho, getrusage},
        statvfs::statvfs,
    },
    unistd::{SysconfVar, sysconf},
};

use super::folder;
use crate::format::{Fault, FaultClass, Limits};

/// Short trials are over before the first look, and quiet ones are looked at ever less often.
const SOONEST: Duration = Duration::from_millis(20);
const LATEST: Duration = Duration::from_millis(250);
/// With less than this free, a write has probably been refused.
const FULL: u64 = 256 << 10;

fn exceeded(message: String) -> Result<(), Fault> {
    Err(Fault::new(FaultClass::Resource, message))
}

pub struct Meter {
    limits: Limits,
    keeper: i32,
    /// Where the trial can write, and the bytes that were there before it.
    stores: Vec<PathBuf>,
    given: u64,
    pause: Duration,
    last: (usize, u64),
    pub due: Instant,
    writes_due: Instant,
}

impl Meter {
    pub fn new(limits: Limits, keeper: i32, stores: Vec<PathBuf>, given: u64) -> Self {
        let due = Instant::now() + SOONEST;
        Self {
            limits,
            keeper,
            stores,
            given,
            pause: SOONEST,
            last: (0, 0),
            due,
            writes_due: due,
        }
    }

    /// `added` is what trialrun itself has put there since, or `None` if the trial has written nothing.
    pub fn look(&mut self, added: Option<u64>) -> Result<(), Fault> {
        let processes = descendants(self.keeper, self.limits.processes);
        if processes.len() as u64 > self.limits.processes {
            return exceeded(format!(
                "more than {} processes were running",
                self.limits.processes
            ));
        }
        let resident = processes.iter().filter_map(|&pid| resident(pid)).sum();
        // That sum counts shared pages many times over. The true share is dearer to read.
        if resident > self.limits.memory
            && processes.iter().filter_map(|&pid| share(pid)).sum::<u64>() > self.limits.memory
        {
            return self.out_of_memory();
        }
        let growing = processes.len() > self.last.0 || resident > self.last.1 + (1 << 20);
        self.pause = if growing && self.last.0 > 0 {
            SOONEST
        } else {
            LATEST.min(self.pause * 3)
        };
        self.last = (processes.len(), resident);
        let now = Instant::now();
        self.due = now + self.pause;
        if let Some(added) = added.filter(|_| now >= self.writes_due) {
            self.check_writes(added)?;
            self.writes_due = now + now.elapsed() * 20;
        }
        Ok(())
    }

    fn out_of_memory(&self) -> Result<(), Fault> {
        exceeded(format!(
            "more than {} of memory was in use; the suite's `memory` sets the limit",
            ByteSize(self.limits.memory)
        ))
    }

    /// Catches a spike between two looks. A program's peak starts from trialrun's, so only a higher one is its own.
    pub fn check_peak(&self, peak: u64) -> Result<(), Fault> {
        let own = || {
            getrusage(UsageWho::RUSAGE_SELF).map_or(u64::MAX, |usage| usage.max_rss() as u64 * 1024)
        };
        if peak > self.limits.memory && peak > own().saturating_add(16 << 20) {
            self.out_of_memory()
        } else {
            Ok(())
        }
    }

    pub fn check_writes(&self, added: u64) -> Result<(), Fault> {
        let held = self
            .stores
            .iter()
            .map(|store| folder::bytes_below(store))
            .fold(0, u64::saturating_add);
        if held.saturating_sub(self.given + added) > self.limits.writes {
            return self.wrote_too_much();
        }
        let full = |disk: nix::sys::statvfs::Statvfs| {
            disk.blocks() > 0 && disk.blocks_available().saturating_mul(disk.fragment_size()) < FULL
                || disk.files() > 0 && disk.files_available() == 0
        };
        match self.stores.first() {
            Some(store) if statvfs(store).is_ok_and(full) => {
                exceeded("the disk that holds the temporary folder is full".into())
            }
            _ => Ok(()),
        }
    }

    pub fn wrote_too_much(&self) -> Result<(), Fault> {
        exceeded(format!(
            "more than {} was written to files",
            ByteSize(self.limits.writes)
        ))
    }
}

/// Stops once it has found more than `enough`.
pub fn descendants(ancestor: i32, enough: u64) -> Vec<i32> {
    let (mut found, mut next) = (vec![ancestor], 0);
    while next < found.len() && found.len() as u64 <= enough.saturating_add(1) {
        for thread in fs::read_dir(format!("/proc/{}/task", found[next]))
            .into_iter()
            .flatten()
            .flatten()
        {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            found.extend(
                children
                    .split_whitespace()
                    .filter_map(|pid| pid.parse::<i32>().ok()),
            );
        }
        next += 1;
    }
    found.split_off(1)
}

/// A process that has not reached `execve` yet still shares trialrun's memory, which is not the trial's.
fn is_unborn(pid: i32) -> bool {
    const FORKED_WITHOUT_EXEC: u64 = 0x40;
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let flags = stat
        .split_once("(keeper) ")
        .and_then(|(_, rest)| rest.split(' ').nth(6)?.parse::<u64>().ok());
    flags.is_some_and(|flags| flags & FORKED_WITHOUT_EXEC != 0)
}

fn resident(pid: i32) -> Option<u64> {
    let pages: u64 = fs::read_to_string(format!("/proc/{pid}/statm"))
        .ok()?
        .split(' ')
        .nth(1)?
        .parse()
        .ok()?;
    Some(pages * sysconf(SysconfVar::PAGE_SIZE).ok()?? as u64)
}

fn share(pid: i32) -> Option<u64> {
    if is_unborn(pid) {
        return None;
    }
    let Ok(rollup) = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")) else {
        return resident(pid);
    };
    let kilobytes: u64 = rollup
        .lines()
        .find_map(|line| line.strip_prefix("Pss:"))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()?;
    Some(kilobytes * 1024)
}
