//! Notices edits to a project by polling, and tells them from trialrun's own output.
//!
//! That output must not count as an edit, or each run would cause the next. The store is not scanned, and it lists the
//! reports that were written. That leaves a file to which the shell sends our stdout or stderr, which is known by the
//! prefix that this process's lines begin with.

use std::{
    collections::{BTreeSet, HashMap},
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    mem,
    ops::ControlFlow,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process, thread,
    time::{Duration, Instant},
};

use ignore::WalkBuilder;

use super::changes::FileChanges;
use crate::{manifest::Project, run::Interrupt, store::Store};

/// The shortest pause between two polls.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// How often a pause looks for an interruption.
const INTERRUPT_CHECK_INTERVAL: Duration = Duration::from_millis(50);
/// A large project is polled less often, so that waiting takes a small share of one core.
const PAUSE_PER_POLL_TIME: u32 = 5;
/// How much of a file's end is searched for this process's lines.
const TAIL_BYTES: u64 = 1 << 16;

/// A file's change time, size and inode. No edit keeps all three.
#[derive(PartialEq)]
struct FileVersion {
    change_seconds: i64,
    change_nanoseconds: i64,
    size: u64,
    inode: u64,
}

impl FileVersion {
    /// Gives `None` for anything but a regular file or a link to one.
    fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        if !metadata.is_file() {
            return None;
        }
        Some(Self {
            change_seconds: metadata.ctime(),
            change_nanoseconds: metadata.ctime_nsec(),
            size: metadata.len(),
            inode: metadata.ino(),
        })
    }
}

pub struct FileWatcher {
    root: PathBuf,
    manifest: PathBuf,
    /// The evaluation's own files, which are watched even if git ignores them or they lie outside the root.
    extra_files: BTreeSet<PathBuf>,
    line_prefix: String,
    /// The files that were found to receive this process's output.
    own_logs: BTreeSet<PathBuf>,
    /// What the last scan found.
    versions: HashMap<PathBuf, FileVersion>,
}

impl FileWatcher {
    /// Starts to watch the project, and the file of `--patch` if there is one.
    pub fn new(project: &Project, patch: Option<&Path>) -> Self {
        let mut watcher = Self {
            root: project.root.clone(),
            manifest: project.manifest_path.clone(),
            extra_files: BTreeSet::new(),
            line_prefix: format!("[watch {}]", process::id()),
            own_logs: BTreeSet::new(),
            versions: HashMap::new(),
        };
        if let Some(patch) = patch
            && let Ok(patch) = patch.canonicalize()
        {
            watcher.extra_files.insert(patch);
        }
        watcher.add_files_of(project);
        watcher.versions = watcher.scan();
        watcher
    }

    /// What the caller's status lines must begin with, so that a file to which they are sent is not taken for an edit.
    pub fn line_prefix(&self) -> &str {
        &self.line_prefix
    }

    /// Also watches the evaluation's files that `project` names, since an edit may have named new ones.
    pub fn add_files_of(&mut self, project: &Project) {
        self.extra_files.extend(project.withheld.iter().cloned());
    }

    /// Adds to `changes` until there is one and a poll brings no more. It breaks if the user interrupts.
    pub fn wait(&mut self, changes: &mut FileChanges, interrupt: &Interrupt) -> ControlFlow<()> {
        let mut has_seen_edit = false;
        let mut pause = POLL_INTERVAL;
        loop {
            sleep_unless_interrupted(pause, interrupt)?;
            let began = Instant::now();
            if self.poll(changes) {
                has_seen_edit = true;
            } else if has_seen_edit {
                return ControlFlow::Continue(());
            }
            pause = POLL_INTERVAL.max(began.elapsed() * PAUSE_PER_POLL_TIME);
        }
    }

    /// Adds the edits since the last scan to `changes`, and returns whether there were any.
    fn poll(&mut self, changes: &mut FileChanges) -> bool {
        let now = self.scan();
        let before = mem::replace(&mut self.versions, now);
        let reports = Store::at(&self.root).reports();

        let mut found_edit = false;
        for path in differing_paths(&before, &self.versions) {
            if reports.contains(&path) || self.is_own_log(&path) {
                continue;
            }
            found_edit = true;
            let from_root = path.strip_prefix(&self.root).unwrap_or(&path);
            changes.paths.insert(from_root.to_string_lossy().into());
            if before.contains_key(&path) != self.versions.contains_key(&path) {
                changes.added_or_removed = true;
            }
            if path == self.manifest {
                changes.manifest_changed = true;
            }
        }
        found_edit
    }

    /// Whether the file receives this process's output. That is remembered, since a long summary may hide the prefix.
    fn is_own_log(&mut self, path: &Path) -> bool {
        if self.own_logs.contains(path) {
            return true;
        }
        let has_our_lines = read_tail(path).is_ok_and(|tail| tail.contains(&self.line_prefix));
        if has_our_lines {
            self.own_logs.insert(path.to_owned());
        }
        has_our_lines
    }

    /// Finds the extra files, and every file below the root that the project's own `.gitignore` files do not exclude.
    fn scan(&self) -> HashMap<PathBuf, FileVersion> {
        let walk = WalkBuilder::new(&self.root)
            .hidden(false)
            .ignore(false)
            .parents(false)
            .git_global(false)
            .git_exclude(false)
            .require_git(false)
            .filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != Store::NAME)
            .build();
        let below_root = walk.flatten().map(|entry| entry.into_path());

        let mut versions = HashMap::new();
        for path in below_root.chain(self.extra_files.iter().cloned()) {
            if let Some(version) = FileVersion::of(&path) {
                versions.insert(path, version);
            }
        }
        versions
    }
}

/// The files that were changed, added or removed between two scans.
fn differing_paths(
    before: &HashMap<PathBuf, FileVersion>,
    now: &HashMap<PathBuf, FileVersion>,
) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for (path, version) in now {
        if before.get(path) != Some(version) {
            paths.push(path.clone());
        }
    }
    for path in before.keys() {
        if !now.contains_key(path) {
            paths.push(path.clone());
        }
    }
    paths
}

fn sleep_unless_interrupted(duration: Duration, interrupt: &Interrupt) -> ControlFlow<()> {
    let deadline = Instant::now() + duration;
    while !interrupt.is_set() {
        if Instant::now() >= deadline {
            return ControlFlow::Continue(());
        }
        thread::sleep(INTERRUPT_CHECK_INTERVAL);
    }
    ControlFlow::Break(())
}

fn read_tail(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let start = file.metadata()?.len().saturating_sub(TAIL_BYTES);
    file.seek(SeekFrom::Start(start))?;
    let mut tail = Vec::new();
    file.take(TAIL_BYTES).read_to_end(&mut tail)?;
    Ok(String::from_utf8_lossy(&tail).into_owned())
}
