//! What `stat` says of a file, as a stand-in for reading it again.

use std::{
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::PathBuf,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use crate::layer::FileMode;

const SECOND: i64 = 1_000_000_000;

// The file types in a mode. They are the same on every Unix, but libc's differ in width.
const TYPE_MASK: u32 = 0o170_000;
const TYPE_LINK: u32 = 0o120_000;
const TYPE_FILE: u32 = 0o100_000;
const TYPE_FOLDER: u32 = 0o040_000;
const TYPE_CHARACTER_DEVICE: u32 = 0o020_000;

/// A file's identity, size, mode and times, which are in nanoseconds since 1970.
///
/// No program can set `changed` back, so an edit shows even if it keeps the size and `modified`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FileStamp {
    pub inode: u64,
    pub size: u64,
    pub modified: i64,
    pub changed: i64,
    pub mode: u32,
}

impl FileStamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            size: metadata.len(),
            modified: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
            changed: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
            mode: metadata.mode(),
        }
    }

    /// A stamp that says only that something is a folder.
    pub fn any_folder() -> Self {
        Self {
            mode: TYPE_FOLDER,
            ..Self::default()
        }
    }

    /// Whether every edit after `moment` must give another stamp.
    ///
    /// File systems keep time in ticks, so a second edit within the tick of the first looks like
    /// none. A time without a fraction suggests a file system with coarse ticks.
    pub fn settled_by(&self, moment: i64) -> bool {
        let tick = if self.changed % SECOND == 0 {
            2 * SECOND
        } else {
            SECOND / 40
        };
        self.changed.saturating_add(tick) < moment
    }

    pub fn is_folder(&self) -> bool {
        self.mode & TYPE_MASK == TYPE_FOLDER
    }

    pub fn is_file(&self) -> bool {
        self.mode & TYPE_MASK == TYPE_FILE
    }

    pub fn is_link(&self) -> bool {
        self.mode & TYPE_MASK == TYPE_LINK
    }

    pub fn is_character_device(&self) -> bool {
        self.mode & TYPE_MASK == TYPE_CHARACTER_DEVICE
    }

    pub fn file_mode(&self) -> FileMode {
        if self.is_file() {
            FileMode::of_permissions(self.mode)
        } else {
            FileMode::Plain
        }
    }

    /// The permissions for a copy of this folder. Its owner must be able to fill it and to empty it.
    pub fn folder_permissions(&self) -> u32 {
        self.mode & 0o7777 | 0o700
    }

    pub fn modified_time(&self) -> SystemTime {
        system_time(self.modified)
    }

    /// Picks a time for the file that replaces this one. Make wants it later than every build
    /// product, and Python's cache wants another whole second.
    pub fn successor_time(&self) -> SystemTime {
        let next_second = (self.modified / SECOND).saturating_add(1);
        system_time(now().max(nanoseconds(next_second, 0)))
    }
}

pub fn nanoseconds(seconds: i64, fraction: i64) -> i64 {
    seconds.saturating_mul(SECOND).saturating_add(fraction)
}

fn system_time(nanoseconds: i64) -> SystemTime {
    UNIX_EPOCH + Duration::from_nanos(nanoseconds.max(0).unsigned_abs())
}

/// The present time, in the unit of a stamp.
pub fn now() -> i64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
    elapsed.map_or(0, |elapsed| elapsed.as_nanos() as i64)
}

/// Finds when anything at or below these paths was last made, changed, moved or removed.
pub fn last_change(paths: &[PathBuf]) -> SystemTime {
    let mut latest = 0;
    for path in paths {
        let walk = ignore::WalkBuilder::new(path)
            .standard_filters(false)
            .filter_entry(|entry| entry.file_name() != ".trialrun")
            .build();
        let below = walk.flatten().filter_map(|entry| entry.metadata().ok());
        for metadata in below.chain(path.symlink_metadata()) {
            latest = latest.max(FileStamp::of(&metadata).changed);
        }
    }
    system_time(latest)
}
