//! What `stat` says of a file, as a stand-in for reading it again.

use std::{
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::PathBuf,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

const SECOND: i64 = 1_000_000_000;

/// Times are in nanoseconds since 1970. No program can set `changed` back, so an edit shows even if it
/// keeps the size and `modified`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    pub inode: u64,
    pub size: u64,
    pub modified: i64,
    pub changed: i64,
    pub mode: u32,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let nanoseconds = |seconds: i64, rest| seconds.saturating_mul(SECOND).saturating_add(rest);
        Self {
            inode: metadata.ino(),
            size: metadata.len(),
            modified: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
            changed: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
            mode: metadata.mode(),
        }
    }

    /// Whether every edit after `moment` must give another stamp. File systems keep time in ticks, so a
    /// second edit within the tick of the first looks like none.
    pub fn settled_by(&self, moment: i64) -> bool {
        let tick = if self.changed % SECOND == 0 {
            2 * SECOND
        } else {
            SECOND / 40
        };
        self.changed.saturating_add(tick) < moment
    }

    pub fn is_folder(&self) -> bool {
        self.mode & libc::S_IFMT == libc::S_IFDIR
    }

    pub fn is_file(&self) -> bool {
        self.mode & libc::S_IFMT == libc::S_IFREG
    }

    pub fn is_link(&self) -> bool {
        self.mode & libc::S_IFMT == libc::S_IFLNK
    }

    pub fn is_executable(&self) -> bool {
        self.is_file() && self.mode & 0o100 != 0
    }

    pub fn modified_time(&self) -> SystemTime {
        time(self.modified)
    }

    /// A time for the file that replaces this one. Make wants it later than every build product, and
    /// Python's cache wants another whole second.
    pub fn successor_time(&self) -> SystemTime {
        time(
            now().max(
                (self.modified / SECOND)
                    .saturating_add(1)
                    .saturating_mul(SECOND),
            ),
        )
    }
}

fn time(nanoseconds: i64) -> SystemTime {
    UNIX_EPOCH + Duration::from_nanos(nanoseconds.max(0).unsigned_abs())
}

pub fn now() -> i64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_nanos() as i64)
}

/// When anything at or below these paths was last made, changed, moved or removed.
pub fn last_change(paths: &[PathBuf]) -> SystemTime {
    let below = |path: &PathBuf| {
        let mut walk = ignore::WalkBuilder::new(path);
        let entries = walk
            .standard_filters(false)
            .filter_entry(|entry| entry.file_name() != ".trialrun")
            .build();
        entries
            .flatten()
            .filter_map(|entry| entry.metadata().ok())
            .chain(path.symlink_metadata())
    };
    time(
        paths
            .iter()
            .flat_map(below)
            .map(|metadata| Stamp::of(&metadata).changed)
            .max()
            .unwrap_or(0),
    )
}
