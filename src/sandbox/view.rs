//! Which of the host's files a trial may read, as data that either tier can enforce.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
    sync::LazyLock,
};

use super::{Sandbox, scratch::Scratch};

pub const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/nix/store",
    "/gnu/store",
    "/sys/devices/system/cpu",
    "/sys/kernel/mm/transparent_hugepage",
];
pub const DEVICES: &[&str] = &[
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
];
/// Below the home folder. Only a `read` entry that names one, or something in it, shows it.
const CREDENTIALS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".git-credentials",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".config/gh",
    ".config/gcloud",
    ".config/git/credentials",
    ".local/share/keyrings",
    ".claude/.credentials.json",
    ".claude.json",
    ".codex/auth.json",
    ".gemini/oauth_creds.json",
];

/// What only root's ownership would let a target read in `/etc`: password hashes and private keys.
static ROOT_ONLY: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let (mut found, mut pending) = (Vec::new(), vec![(PathBuf::from("/etc"), 0)]);
    while let Some((folder, depth)) = pending.pop().filter(|_| nix::unistd::geteuid().is_root()) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry
                .file_type()
                .ok()
                .filter(|kind| !kind.is_symlink())
                .and_then(|_| entry.metadata().ok())
            {
                Some(metadata) if metadata.mode() & 0o004 == 0 => found.push(entry.path()),
                Some(metadata) if metadata.is_dir() && depth < 2 => {
                    pending.push((entry.path(), depth + 1))
                }
                _ => {}
            }
        }
    }
    found
});

#[derive(Debug, Default, PartialEq)]
pub struct View {
    /// Canonical paths, each shown or hidden with all below it. The nearest decides, and none repeats the one above.
    pub rules: BTreeMap<PathBuf, bool>,
    /// The links on the way to what is shown, with their targets.
    pub links: BTreeMap<PathBuf, PathBuf>,
}

impl View {
    pub fn new(sandbox: &Sandbox, read: &[PathBuf], programs: &[PathBuf]) -> Self {
        let (origin, toolchains) = (&sandbox.snapshot.origin, &sandbox.toolchains);
        let mut view = Self::default();
        let mut automatic: BTreeSet<_> = SYSTEM
            .iter()
            .map(PathBuf::from)
            .chain(toolchains.grants.iter().cloned())
            .collect();
        automatic.extend(
            origin
                .provision
                .iter()
                .map(|folder| origin.root.join(folder)),
        );
        programs
            .iter()
            .for_each(|program| toolchains.add_program(program, &mut automatic));
        let automatic: Vec<_> = automatic
            .iter()
            .filter_map(|path| view.follow(path, 0))
            .collect();
        let read: Vec<_> = read
            .iter()
            .filter_map(|path| view.follow(path, 0))
            .collect();

        // Later steps overrule earlier ones.
        let mut rules: BTreeMap<_, _> = automatic.into_iter().map(|path| (path, true)).collect();
        let private = toolchains
            .home
            .iter()
            .chain([&origin.root])
            .filter(|path| path.parent().is_some());
        rules.extend(
            private
                .filter(|path| !SYSTEM.iter().any(|system| Path::new(system) == *path))
                .map(|path| (path.clone(), false)),
        );
        let set = |rules: &mut BTreeMap<PathBuf, bool>, path: &Path, shown| {
            let below: Vec<_> = rules
                .range(path.to_owned()..)
                .map(|(rule, _)| rule.clone())
                .take_while(|rule| rule.starts_with(path))
                .collect();
            for rule in below {
                rules.remove(&rule);
            }
            rules.insert(path.into(), shown);
        };
        read.iter().for_each(|path| set(&mut rules, path, true));
        let logins = toolchains
            .home
            .iter()
            .flat_map(|home| CREDENTIALS.iter().map(|name| home.join(name)));
        for secret in logins
            .filter_map(|path| path.canonicalize().ok())
            .chain(ROOT_ONLY.iter().cloned())
        {
            set(&mut rules, &secret, false);
            read.iter()
                .filter(|path| path.starts_with(&secret))
                .for_each(|path| set(&mut rules, path, true));
        }
        let cache = sandbox.snapshot.frozen.iter().map(|(cache, _)| cache);
        let withheld = origin
            .withheld
            .iter()
            .chain(&origin.history)
            .chain(cache)
            .map(PathBuf::as_path);
        withheld
            .chain([sandbox.scratch.path()])
            .for_each(|path| set(&mut rules, path, false));
        if let Some(temp) = sandbox
            .scratch
            .path()
            .parent()
            .filter(|temp| decide(&rules, temp))
        {
            let others = fs::read_dir(temp)
                .into_iter()
                .flatten()
                .flatten()
                .filter(|entry| Scratch::is_name(&entry.file_name()));
            others.for_each(|other| set(&mut rules, &other.path(), false));
        }

        for (path, shown) in rules {
            if shown != view.shows(&path)
                && path
                    .symlink_metadata()
                    .is_ok_and(|metadata| !metadata.is_symlink())
            {
                view.rules.insert(path, shown);
            }
        }
        view
    }

    /// As `canonicalize`, noting the links on the way.
    fn follow(&mut self, path: &Path, depth: u32) -> Option<PathBuf> {
        let mut real = PathBuf::new();
        for part in path.components() {
            if part == Component::ParentDir {
                real.pop();
                continue;
            }
            real.push(part);
            if real.symlink_metadata().ok()?.is_symlink() {
                let target = fs::read_link(&real).ok().filter(|_| depth < 40)?;
                let next = real.parent()?.join(&target);
                self.links.insert(real, target);
                real = self.follow(&next, depth + 1)?;
            }
        }
        Some(real)
    }

    /// `path` must be canonical.
    pub fn shows(&self, path: &Path) -> bool {
        decide(&self.rules, path)
    }

    /// The rules strictly below `folder`.
    pub fn below<'v>(&'v self, folder: &'v Path) -> impl Iterator<Item = (&'v PathBuf, &'v bool)> {
        let after = self.rules.range::<Path, _>((
            std::ops::Bound::Excluded(folder),
            std::ops::Bound::Unbounded,
        ));
        after.take_while(move |(path, _)| path.starts_with(folder))
    }
}

fn decide(rules: &BTreeMap<PathBuf, bool>, path: &Path) -> bool {
    path.ancestors()
        .find_map(|above| rules.get(above))
        .is_some_and(|shown| *shown)
}
