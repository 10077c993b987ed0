//! Finds what stood in a failed program's way: all that it would have had in the user's own shell.
//!
//! The audit sees opens, but not `stat`, `getenv` or a search for a module. So the names that the program printed are
//! looked up as well. Each obstacle is a fact about the host, whether or not it has anything to do with the failure.

mod declared;
mod host_limits;
mod installed;
mod modules;

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use self::installed::PythonInstallation;
use super::{
    audit::{STOP_SIGNALS, TrialAudit},
    dirs::SlotDirs,
    files::Folder,
    program::Program,
    toolchain::Toolchains,
    view::HostView,
};
use crate::{
    command_line::script_of,
    format::{Answer, Confinement, DenialKind, Obstacle, signal_behind_exit},
    globs::normalize_path,
};

/// Only this much of the end of each stream is searched for names.
const SEARCHED_BYTES: usize = 32 << 10;
const MOST_OBSTACLES: usize = 64;

/// A workspace in which a program has ended.
pub struct ObstacleSearch<'a> {
    pub tier: Confinement,
    pub audit: &'a TrialAudit,
    pub program: &'a Program,
    pub view: &'a HostView,
    pub dirs: &'a SlotDirs,
    pub work: &'a Folder,
    pub toolchains: &'a Toolchains,
    pub writes_limit: u64,
}

impl ObstacleSearch<'_> {
    pub fn find(&self, ended: &Answer) -> Vec<Obstacle> {
        let mut found = BTreeSet::new();
        found.extend(self.outside_signal(ended));
        found.extend(self.absent_script());
        found.extend(host_limits::find(&self.dirs.host.work));
        for path in &self.audit.log().missed {
            found.insert(Obstacle::LeftOut { path: path.clone() });
        }
        for &feature in &self.audit.log().refused_features {
            found.insert(Obstacle::Unavailable { feature });
        }
        found.extend(self.long_temp_path());
        found.insert(Obstacle::WritesLimit {
            bytes: self.writes_limit,
        });
        for denial in self.audit.denied() {
            match denial.kind {
                DenialKind::Read => found.extend(self.unreadable(Path::new(&denial.what))),
                DenialKind::Write => found.extend(self.unwritable(denial.what)),
                DenialKind::Exec | DenialKind::Host | DenialKind::Withheld => {}
            }
        }
        let python = PythonInstallation {
            audit: self.audit,
            program: self.program,
            dirs: self.dirs,
            work: self.work,
            toolchains: self.toolchains,
        };
        for printed in [&ended.stderr, &ended.stdout] {
            let start = printed.ceil_char_boundary(printed.len().saturating_sub(SEARCHED_BYTES));
            found.extend(modules::find(&python, &printed[start..]));
            found.extend(self.paths_in(&printed[start..]));
            found.extend(self.variables_in(&printed[start..]));
        }
        found.into_iter().take(MOST_OBSTACLES).collect()
    }

    fn outside_signal(&self, ended: &Answer) -> Option<Obstacle> {
        let signal = ended.signal.or(ended.exit.map(signal_behind_exit))?;
        // Without an audit, nothing tells who sent it.
        let is_foreign = self.tier != Confinement::Off
            && STOP_SIGNALS.contains(&signal)
            && !self.audit.log().sent_signals.contains(&signal);
        is_foreign.then_some(Obstacle::OutsideSignal { signal })
    }

    fn long_temp_path(&self) -> Option<Obstacle> {
        let length = self.dirs.seen.temp.as_os_str().len();
        (length > env::temp_dir().as_os_str().len()).then_some(Obstacle::LongTempPath { length })
    }

    fn absent_script(&self) -> Option<Obstacle> {
        let script = script_of(&self.program.argv)?;
        let is_there = match self.workspace_path(script) {
            // After `python -m` comes a module's name.
            Some(path) => {
                self.work.contains(&path) || self.work.contains(&path.with_extension("py"))
            }
            None => Path::new(script).is_absolute() && Path::new(script).exists(),
        };
        (!is_there).then(|| Obstacle::AbsentScript {
            path: script.into(),
        })
    }

    /// The paths that a text names, and that the host has and the program had not.
    fn paths_in(&self, text: &str) -> Vec<Obstacle> {
        let mut found = Vec::new();
        let paths = words(text, |letter| {
            letter.is_alphanumeric() || "_@+.-/".contains(letter)
        });
        for word in paths.iter().filter(|word| word.contains(['.', '/'])) {
            match self.workspace_path(word) {
                Some(path) => found.extend(self.left_out(&path)),
                // A name such as `/home` or `/media` is more often a route than a folder.
                None if !word.trim_matches('/').contains('/') => {}
                None => found.extend(self.unreadable(Path::new(word))),
            }
        }
        found
    }

    /// The variables that a text names, and that the user's shell or the project's `.env` files have and the program had not.
    fn variables_in(&self, text: &str) -> Vec<Obstacle> {
        let in_files = self.left_out_variables();
        let mut found = Vec::new();
        for name in words(text, |letter| {
            letter.is_ascii_alphanumeric() || letter == '_'
        }) {
            let is_on_host = env::var_os(name).is_some();
            let file = if is_on_host { None } else { in_files.get(name) };
            if name.len() > 1
                && !self.program.env.contains_key(OsStr::new(name))
                && (is_on_host || file.is_some())
            {
                found.push(Obstacle::UnpassedVariable {
                    name: name.into(),
                    file: file.cloned(),
                });
            }
        }
        found
    }

    /// The names that the root's ignored `.env` files set, each with its file.
    fn left_out_variables(&self) -> BTreeMap<String, String> {
        let location = &self.audit.snapshot.location;
        let mut names = BTreeMap::new();
        for file in [".env.local", ".env"] {
            if location.leaves_out(Path::new(file))
                && let Ok(text) = fs::read_to_string(location.root.join(file))
            {
                let assignments = dotenvy::from_read_iter(text.as_bytes()).flatten();
                names.extend(assignments.map(|(name, _)| (name, file.to_owned())));
            }
        }
        names
    }

    /// The path below the workspace that a program in its top folder means, unless it means one outside.
    fn workspace_path(&self, written: &str) -> Option<PathBuf> {
        let work = &self.dirs.seen.work;
        let absolute = normalize_path(work.join(written).to_str()?);
        Some(Path::new(&absolute).strip_prefix(work).ok()?.to_owned())
    }

    fn left_out(&self, path: &Path) -> Option<Obstacle> {
        let is_missing = self.audit.snapshot.location.leaves_out(path) && !self.work.contains(path);
        is_missing.then(|| Obstacle::LeftOut {
            path: path.display().to_string(),
        })
    }

    fn unreadable(&self, path: &Path) -> Option<Obstacle> {
        let snapshot = &self.audit.snapshot;
        if self.tier == Confinement::Off || !path.is_absolute() || self.is_near_own_folder(path) {
            return None;
        }
        let on_host = path.canonicalize().ok()?;
        if self.view.shows(&on_host) || snapshot.location.withholds(&on_host) {
            return None;
        }
        if let Ok(relative) = on_host.strip_prefix(&snapshot.location.root)
            && self.work.contains(relative)
        {
            return Some(Obstacle::RealProjectFile {
                path: relative.display().to_string(),
            });
        }
        Some(Obstacle::UnreadablePath {
            path: path.display().to_string(),
        })
    }

    /// Whether the path leads to one of the trial's folders, or to something that is in one.
    fn is_near_own_folder(&self, path: &Path) -> bool {
        let mut folders = self.dirs.seen.all().zip(self.dirs.host.all());
        folders.any(|(seen, host)| {
            let below = path.strip_prefix(seen);
            seen.starts_with(path) || below.is_ok_and(|below| host.join(below).exists())
        })
    }

    /// What the suite's `capabilities` forbid is a rule of the task, and no obstacle.
    fn unwritable(&self, path: String) -> Option<Obstacle> {
        let location = &self.audit.snapshot.location;
        let whole = Path::new(&path);
        let relative = whole.strip_prefix(&location.root).unwrap_or(whole);
        if location.is_provisioned(relative)
            || location
                .shared_folders()
                .any(|folder| whole.starts_with(folder))
        {
            return Some(Obstacle::ProvisionedPath {
                path: relative.display().to_string(),
            });
        }
        whole
            .is_absolute()
            .then_some(Obstacle::UnwritablePath { path })
    }
}

/// The distinct runs of these letters in a text, without a full stop at their end.
fn words(text: &str, is_letter: impl Fn(char) -> bool) -> BTreeSet<&str> {
    text.split(|letter| !is_letter(letter))
        .map(|word| word.trim_end_matches('.'))
        .filter(|word| !word.is_empty())
        .collect()
}
