//! Holds a running trial to its limits on memory, processes and writes, by sampling its usage.

use std::{
    path::Path,
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use bytesize::ByteSize;
use nix::sys::{
    resource::{Resource, getrlimit, setrlimit},
    statvfs::statvfs,
};

use super::{dirs::SlotDirs, files::recursive};
use crate::format::{Fault, FaultClass, Limits};

/// Short trials are over before the first sample, and quiet ones are sampled ever less often.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(20);
const LONGEST_INTERVAL: Duration = Duration::from_millis(250);

/// A trial whose memory has grown by more than this between samples is watched closely again.
const NOTABLE_GROWTH: u64 = 1 << 20;

/// Measuring the files is dear, so the pause after it is this many times as long as it took.
const WRITE_CHECK_BACKOFF: u32 = 20;

/// With fewer bytes free than this, a write has probably been refused.
const NEARLY_FULL: u64 = 256 << 10;

/// The soft and hard limit on open files that trialrun was started with, which programs get back.
pub static ORIGINAL_FILE_LIMIT: LazyLock<Option<(u64, u64)>> =
    LazyLock::new(|| getrlimit(Resource::RLIMIT_NOFILE).ok());

/// Each trial in flight takes about a dozen descriptors, and the usual soft limit is 1,024.
pub fn raise_file_limit() {
    if let Some((_soft, hard)) = *ORIGINAL_FILE_LIMIT {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    }
}

/// One sample of a program and its descendants.
#[derive(Clone, Copy, Default)]
pub struct TreeUsage {
    /// Once this is past the limit, counting may stop and memory need not be measured.
    pub processes: u64,
    /// The sum of their resident bytes, which counts shared pages many times over.
    pub resident: u64,
    /// Whether they are past the memory limit even with shared pages counted once.
    pub exceeds_memory: bool,
}

pub struct LimitMeter {
    limits: Limits,
    dirs: Arc<SlotDirs>,
    /// The bytes that were in the trial's folders before it, which do not count as its writes.
    initial_bytes: u64,
    interval: Duration,
    previous: TreeUsage,
    pub next_sample: Instant,
    next_write_check: Instant,
}

impl LimitMeter {
    pub fn new(limits: Limits, dirs: Arc<SlotDirs>, initial_bytes: u64) -> Self {
        let first_sample = Instant::now() + SHORTEST_INTERVAL;
        Self {
            limits,
            dirs,
            initial_bytes,
            interval: SHORTEST_INTERVAL,
            previous: TreeUsage::default(),
            next_sample: first_sample,
            next_write_check: first_sample,
        }
    }

    /// Checks one sample, and schedules the next.
    ///
    /// `added` is what trialrun itself has put in the folders since the trial began, or `None` if
    /// the trial has written nothing.
    pub fn check_sample(&mut self, usage: TreeUsage, added: Option<u64>) -> Result<(), Fault> {
        if usage.processes > self.limits.processes {
            let limit = self.limits.processes;
            let message = format!("more than {limit} processes were running");
            return Err(Fault::new(FaultClass::Resource, message));
        }
        if usage.exceeds_memory {
            return Err(self.memory_fault());
        }
        let is_growing = usage.processes > self.previous.processes
            || usage.resident > self.previous.resident + NOTABLE_GROWTH;
        self.interval = if is_growing && self.previous.processes > 0 {
            SHORTEST_INTERVAL
        } else {
            LONGEST_INTERVAL.min(self.interval * 3)
        };
        self.previous = usage;

        let now = Instant::now();
        self.next_sample = now + self.interval;
        if let Some(added) = added
            && now >= self.next_write_check
        {
            self.check_writes(added)?;
            self.next_write_check = now + now.elapsed() * WRITE_CHECK_BACKOFF;
        }
        Ok(())
    }

    /// Measures the trial's folders, of which `added` bytes are trialrun's own doing.
    pub fn check_writes(&self, added: u64) -> Result<(), Fault> {
        let mut total = 0u64;
        for folder in self.dirs.host.all() {
            total = total.saturating_add(recursive::bytes_below(folder));
        }
        if total.saturating_sub(self.initial_bytes + added) > self.limits.writes {
            return Err(self.writes_fault());
        }
        if is_disk_full(&self.dirs.host.work) {
            let message = "the disk that holds the temporary folder is full";
            return Err(Fault::new(FaultClass::Resource, message));
        }
        Ok(())
    }

    pub fn memory_fault(&self) -> Fault {
        let limit = ByteSize(self.limits.memory);
        let message =
            format!("more than {limit} of memory was in use; the suite's `memory` sets the limit");
        Fault::new(FaultClass::Resource, message)
    }

    pub fn writes_fault(&self) -> Fault {
        let limit = ByteSize(self.limits.writes);
        let message = format!("more than {limit} was written to files");
        Fault::new(FaultClass::Resource, message)
    }
}

fn is_disk_full(folder: &Path) -> bool {
    let Ok(disk) = statvfs(folder) else {
        return false;
    };
    // A file system that does not count blocks or inodes reports a total of zero.
    let free_bytes = u128::from(disk.blocks_available()) * u128::from(disk.fragment_size());
    let out_of_space = disk.blocks() > 0 && free_bytes < u128::from(NEARLY_FULL);
    let out_of_inodes = disk.files() > 0 && disk.files_available() == 0;
    out_of_space || out_of_inodes
}
