//! Which of the host's files a trial may read, as data that any tier can enforce.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    ops::Bound,
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
    sync::LazyLock,
};

use nix::unistd::geteuid;

use super::{
    files::{ScratchDir, recursive},
    snapshot::Snapshot,
    system_paths::{CREDENTIALS, MAX_SYMLINKS, SYSTEM_FOLDERS},
    toolchain::Toolchains,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PathVisibility {
    Shown,
    Hidden,
}

/// Canonical paths, each shown or hidden with all below it. The nearest rule above a path decides,
/// and a path with none is hidden.
#[derive(Debug, Default, PartialEq)]
struct VisibilityRules(BTreeMap<PathBuf, PathVisibility>);

impl VisibilityRules {
    fn visibility(&self, path: &Path) -> PathVisibility {
        let nearest = path.ancestors().find_map(|above| self.0.get(above));
        nearest.copied().unwrap_or(PathVisibility::Hidden)
    }

    fn below<'r>(&'r self, folder: &'r Path) -> impl Iterator<Item = (&'r Path, PathVisibility)> {
        self.0
            .range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded))
            .take_while(move |(path, _)| path.starts_with(folder))
            .map(|(path, visibility)| (path.as_path(), *visibility))
    }

    /// Adds a rule for `path`, and leaves the rules below it in force.
    fn insert(&mut self, path: PathBuf, visibility: PathVisibility) {
        self.0.insert(path, visibility);
    }

    /// Adds a rule for `path` that replaces all rules below it.
    fn overrule(&mut self, path: &Path, visibility: PathVisibility) {
        let below: Vec<_> = self.below(path).map(|(rule, _)| rule.to_owned()).collect();
        for rule in below {
            self.0.remove(&rule);
        }
        self.insert(path.to_owned(), visibility);
    }

    /// Drops the rules that repeat the one above them, and those for links or for what does not exist.
    fn simplified(self) -> Self {
        let mut kept = Self::default();
        for (path, visibility) in self.0 {
            if visibility != kept.visibility(&path)
                && path
                    .symlink_metadata()
                    .is_ok_and(|found| !found.is_symlink())
            {
                kept.insert(path, visibility);
            }
        }
        kept
    }
}

/// What a view is made from, beside the paths that one trial asks for.
pub struct ViewSources<'a> {
    pub snapshot: &'a Snapshot,
    pub toolchains: &'a Toolchains,
    pub scratch: &'a Path,
}

impl ViewSources<'_> {
    /// Collects what a trial may read without asking: the system, toolchains, dependencies and provisioned folders.
    fn automatic_paths(&self, programs: &[PathBuf]) -> BTreeSet<PathBuf> {
        let mut paths: BTreeSet<_> = SYSTEM_FOLDERS.iter().map(PathBuf::from).collect();
        paths.extend(self.toolchains.grants.iter().cloned());
        paths.extend(self.snapshot.location.shared_folders());
        for program in programs {
            if program.is_dir() {
                self.toolchains.grant_program_folder(program, &mut paths);
            } else {
                self.toolchains.grant_program(program, &mut paths);
            }
        }
        paths
    }

    /// The home folder and the project may lie in a system folder. Toolchains within them stay shown.
    fn hide_home_and_project(&self, rules: &mut VisibilityRules) {
        for folder in self.toolchains.private_folders() {
            let is_system = SYSTEM_FOLDERS.iter().any(|path| Path::new(path) == folder);
            if folder.parent().is_some() && !is_system {
                rules.insert(folder.clone(), PathVisibility::Hidden);
            }
        }
    }

    /// Hides logins and keys, but for what `read` names at or below one of them.
    fn hide_credentials(&self, rules: &mut VisibilityRules, read: &[PathBuf]) {
        let mut credentials = Vec::new();
        if let Some(home) = &self.toolchains.home {
            for name in CREDENTIALS {
                credentials.extend(home.join(name).canonicalize());
            }
        }
        for credential in credentials.iter().chain(ROOT_ONLY_FILES.iter()) {
            rules.overrule(credential, PathVisibility::Hidden);
            for path in read.iter().filter(|path| path.starts_with(credential)) {
                rules.overrule(path, PathVisibility::Shown);
            }
        }
    }

    /// Hides what no setting can show: the evaluation's own files, and those of other trials.
    fn hide_withheld(&self, rules: &mut VisibilityRules) {
        let location = &self.snapshot.location;
        for path in location.withheld.iter().chain(&location.history) {
            rules.overrule(path, PathVisibility::Hidden);
        }
        if let Some(copy) = &self.snapshot.frozen {
            rules.overrule(&copy.cache, PathVisibility::Hidden);
        }
        rules.overrule(self.scratch, PathVisibility::Hidden);
        if let Some(temp) = self.scratch.parent()
            && rules.visibility(temp) == PathVisibility::Shown
        {
            for other_run in ScratchDir::all_in(temp) {
                rules.overrule(&other_run.path(), PathVisibility::Hidden);
            }
        }
    }
}

/// The part of the host's file system that a trial may read.
#[derive(Debug, Default, PartialEq)]
pub struct HostView {
    /// No rule repeats the one above it.
    rules: VisibilityRules,
    /// The links on the way to what is shown, with their targets.
    pub links: BTreeMap<PathBuf, PathBuf>,
}

impl HostView {
    /// `read` is the runner's list, and `programs` are those to run, or folders of them, that lie outside all toolchains.
    pub fn new(sources: &ViewSources, read: &[PathBuf], programs: &[PathBuf]) -> Self {
        let mut view = Self::default();
        let mut rules = VisibilityRules::default();
        // The order of the steps matters, since later ones overrule earlier ones.
        for path in sources.automatic_paths(programs) {
            if let Some(real) = view.canonicalize(&path, 0) {
                rules.insert(real, PathVisibility::Shown);
            }
        }
        sources.hide_home_and_project(&mut rules);
        let read: Vec<_> = read
            .iter()
            .filter_map(|path| view.canonicalize(path, 0))
            .collect();
        for path in &read {
            rules.overrule(path, PathVisibility::Shown);
        }
        sources.hide_credentials(&mut rules, &read);
        sources.hide_withheld(&mut rules);
        view.rules = rules.simplified();
        view
    }

    /// As `Path::canonicalize`, and notes the links on the way.
    fn canonicalize(&mut self, path: &Path, depth: usize) -> Option<PathBuf> {
        let mut real = PathBuf::new();
        for part in path.components() {
            if part == Component::ParentDir {
                real.pop();
                continue;
            }
            real.push(part);
            if real.symlink_metadata().ok()?.is_symlink() {
                if depth >= MAX_SYMLINKS {
                    return None;
                }
                let target = fs::read_link(&real).ok()?;
                let next = real.parent()?.join(&target);
                self.links.insert(real, target);
                real = self.canonicalize(&next, depth + 1)?;
            }
        }
        Some(real)
    }

    /// `path` must be canonical.
    pub fn visibility(&self, path: &Path) -> PathVisibility {
        self.rules.visibility(path)
    }

    pub fn shows(&self, path: &Path) -> bool {
        self.visibility(path) == PathVisibility::Shown
    }

    pub fn has_rule_for(&self, path: &Path) -> bool {
        self.rules.0.contains_key(path)
    }

    /// Lists the rules in path order, so that a folder comes before what is in it.
    pub fn rules(&self) -> impl Iterator<Item = (&Path, PathVisibility)> {
        let rules = self.rules.0.iter();
        rules.map(|(path, visibility)| (path.as_path(), *visibility))
    }

    /// Lists the rules strictly below `folder`.
    pub fn rules_below<'v>(
        &'v self,
        folder: &'v Path,
    ) -> impl Iterator<Item = (&'v Path, PathVisibility)> {
        self.rules.below(folder)
    }
}

/// What only root's ownership would let a target read in `/etc`: password hashes and private keys.
static ROOT_ONLY_FILES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let mut found = Vec::new();
    if geteuid().is_root() {
        find_unshared(Path::new("/etc"), 2, &mut found);
    }
    found
});

/// Collects what is not world-readable in `folder`, and up to `depth` folders further down.
fn find_unshared(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    const OTHERS_READ: u32 = 0o004;
    for entry in recursive::readable_entries(folder) {
        if !entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
            continue;
        }
        let Ok(metadata) = entry.metadata() else {
            continue;
        };
        if metadata.mode() & OTHERS_READ == 0 {
            found.push(entry.path());
        } else if metadata.is_dir() && depth > 0 {
            find_unshared(&entry.path(), depth - 1, found);
        }
    }
}
