//! Notices edits to a project by polling, and tells them from trialrun's own output.

use std::{
    collections::{BTreeSet, HashMap},
    fs::File,
    io::{Read, Seek, SeekFrom},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use crate::{
    cli::options::on_signal,
    manifest::Project,
    store::Store,
    text::{count, inert},
};

const POLL: Duration = Duration::from_millis(200);

/// Paths are from the root, for files below it.
#[derive(Default)]
pub struct Edits {
    pub paths: BTreeSet<String>,
    /// A file came or went.
    pub of_layout: bool,
    pub of_manifest: bool,
}

impl Edits {
    pub fn describe(&self) -> String {
        match self.paths.first().filter(|_| self.paths.len() == 1) {
            Some(path) => inert(path),
            None => count(self.paths.len(), "file"),
        }
    }
}

/// A file's change time, size and inode. No edit keeps all three.
type Stamps = HashMap<PathBuf, (i64, i64, u64, u64)>;

pub struct Watcher {
    root: PathBuf,
    manifest: PathBuf,
    /// Files of the evaluation, which may be ignored by git or lie outside the root.
    named: BTreeSet<PathBuf>,
    /// It begins our own lines, and so tells a file that they are being sent to.
    pub mark: String,
    logs: BTreeSet<PathBuf>,
    stamps: Stamps,
}

impl Watcher {
    pub fn new(project: &Project, patch: Option<&Path>) -> Self {
        let mut watcher = Self {
            root: project.root.clone(),
            manifest: project.manifest_path.clone(),
            named: patch
                .and_then(|patch| patch.canonicalize().ok())
                .into_iter()
                .chain(project.withheld.clone())
                .collect(),
            mark: format!("[watch {}]", std::process::id()),
            logs: BTreeSet::new(),
            stamps: Stamps::new(),
        };
        watcher.stamps = watcher.scan();
        watcher
    }

    pub fn include(&mut self, project: &Project) {
        self.named.extend(project.withheld.iter().cloned());
    }

    fn scan(&self) -> Stamps {
        let mut walk = ignore::WalkBuilder::new(&self.root);
        walk.hidden(false)
            .ignore(false)
            .parents(false)
            .git_global(false)
            .git_exclude(false)
            .require_git(false);
        walk.filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != ".trialrun");
        let stamp = |path: PathBuf| {
            let found = path.metadata().ok().filter(|found| found.is_file())?;
            Some((
                path,
                (found.ctime(), found.ctime_nsec(), found.len(), found.ino()),
            ))
        };
        walk.build()
            .flatten()
            .map(|entry| entry.into_path())
            .chain(self.named.iter().cloned())
            .filter_map(stamp)
            .collect()
    }

    /// Adds to `edits` until there is one and a poll brings no more. False if the user interrupts.
    pub fn wait(&mut self, edits: &mut Edits) -> bool {
        let (interrupt, mut any, mut rest) = (on_signal(), false, POLL);
        loop {
            let until = Instant::now() + rest;
            while Instant::now() < until && !interrupt.is_set() {
                std::thread::sleep(POLL / 4);
            }
            if interrupt.is_set() {
                return false;
            }
            let began = Instant::now();
            let more = self.poll(edits);
            if any && !more {
                return true;
            }
            // A large project is polled less often, so that waiting takes a small share of one core.
            (any, rest) = (more, POLL.max(began.elapsed() * 5));
        }
    }

    fn poll(&mut self, edits: &mut Edits) -> bool {
        let now = self.scan();
        let before = std::mem::replace(&mut self.stamps, now);
        let gone = before
            .keys()
            .filter(|path| !self.stamps.contains_key(*path));
        let changed = self
            .stamps
            .iter()
            .filter(|(path, stamp)| before.get(*path) != Some(stamp))
            .map(|(path, _)| path);
        let (reports, mut any) = (Store::at(&self.root).reports(), false);
        for path in changed.chain(gone).filter(|path| !reports.contains(*path)) {
            if self.logs.contains(path) || ends_with_mark(path, &self.mark).unwrap_or(false) {
                self.logs.insert(path.clone());
                continue;
            }
            any = true;
            edits.paths.insert(
                path.strip_prefix(&self.root)
                    .unwrap_or(path)
                    .to_string_lossy()
                    .into(),
            );
            edits.of_layout |= before.contains_key(path) != self.stamps.contains_key(path);
            edits.of_manifest |= *path == self.manifest;
        }
        any
    }
}

fn ends_with_mark(path: &Path, mark: &str) -> std::io::Result<bool> {
    let (mut file, mut tail) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(
        file.metadata()?.len().saturating_sub(1 << 16),
    ))?;
    file.take(1 << 16).read_to_end(&mut tail)?;
    Ok(String::from_utf8_lossy(&tail).contains(mark))
}
