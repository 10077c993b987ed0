//! What the programs on `PATH` need to be able to read, found without opening the folders that they merely sit in.

use std::{
    collections::{BTreeSet, HashMap},
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Mutex,
};

use super::{Snapshot, locate, lock, view::SYSTEM};

/// What an installation keeps beside its `bin` or `shims`. Settings and logins, such as cargo's, are not among them.
const PARTS: &[&str] = &[
    "bin",
    "sbin",
    "shims",
    "lib",
    "lib32",
    "lib64",
    "libexec",
    "include",
    "share",
    "etc",
    "ssl",
    "conf",
    "pyvenv.cfg",
    "conda-meta",
    "x86_64-conda-linux-gnu",
    "aarch64-conda-linux-gnu",
    "versions",
    "version",
    "plugins",
    "pyenv.d",
    "rbenv.d",
    "completions",
    "installs",
    "tools",
    "Cellar",
    "opt",
    "jre",
    "jmods",
    "release",
    "boot",
];
/// A Go installation holds its standard library as source, and is known by this file.
const GO: (&str, &[&str]) = ("go.env", &["go.env", "VERSION", "src", "pkg"]);
/// Variables by which a version manager finds or picks its installation, with the default folder below the home folder.
const MANAGERS: &[(&str, Option<(&str, &str)>)] = &[
    ("RUSTUP_HOME", Some(("rustup", ".rustup"))),
    ("ASDF_DATA_DIR", Some(("asdf", ".asdf"))),
    ("VOLTA_HOME", Some(("volta", ".volta"))),
    ("RUSTUP_TOOLCHAIN", None),
    ("PYENV_VERSION", None),
    ("RBENV_VERSION", None),
];

pub struct Toolchains {
    /// The user's own.
    pub home: Option<PathBuf>,
    root: PathBuf,
    /// `PATH`.
    pub search: Vec<PathBuf>,
    pub grants: BTreeSet<PathBuf>,
    pub variables: Vec<(&'static str, OsString)>,
    behind_shims: Mutex<HashMap<PathBuf, Option<PathBuf>>>,
}

impl Toolchains {
    pub fn find(snapshot: &Snapshot) -> Self {
        let home = env::home_dir().and_then(|home| home.canonicalize().ok());
        let (root, search) = (snapshot.origin.root.clone(), search_path());
        let mut found = Self {
            home,
            root,
            search,
            grants: BTreeSet::new(),
            variables: Vec::new(),
            behind_shims: Mutex::default(),
        };
        let provisioned = snapshot
            .origin
            .provision
            .iter()
            .map(|folder| found.root.join(folder).join("bin"));
        let in_workspace = |folder: &PathBuf| in_snapshot(snapshot, folder).is_some();
        let folders: BTreeSet<_> = found
            .search
            .iter()
            .cloned()
            .chain(provisioned)
            .filter(|folder| !in_workspace(folder))
            .collect();
        let mut grants = BTreeSet::new();
        for folder in folders.iter().filter(|folder| folder.is_absolute()) {
            let Ok(real) = folder.canonicalize() else {
                continue;
            };
            if found.is_private(&real)
                || ["/usr/bin", "/usr/sbin", "/bin", "/sbin"]
                    .iter()
                    .any(|system| real == Path::new(system))
            {
                continue;
            }
            grants.insert(folder.clone());
            found.add_installation(&real, &mut grants);
            // Most links lead to a neighbour, as rustup's do.
            let leads_away =
                |link: &PathBuf| fs::read_link(link).is_ok_and(|target| target.iter().count() > 1);
            let entries = fs::read_dir(&real).into_iter().flatten().flatten();
            let links = entries
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
                .map(|link| link.path());
            links
                .filter(leads_away)
                .for_each(|link| found.add_program(&link, &mut grants));
        }
        for (name, default) in MANAGERS {
            let installed = default
                .filter(|(program, _)| folders.iter().any(|folder| folder.join(program).exists()));
            let folder = installed.and_then(|(_, folder)| {
                env::var_os(name)
                    .map(PathBuf::from)
                    .or(Some(found.home.as_ref()?.join(folder)))
            });
            let folder = folder.filter(|folder| {
                folder
                    .canonicalize()
                    .is_ok_and(|real| !found.is_private(&real))
            });
            let value = if default.is_some() {
                folder.clone().map(Into::into)
            } else {
                env::var_os(name)
            };
            found.variables.extend(value.map(|value| (*name, value)));
            grants.extend(folder);
        }
        Self { grants, ..found }
    }

    /// A version manager's shim runs a dozen helpers, which a list of allowed programs cannot be expected to name.
    /// So the folders that the shims of `names` lead to take the place of theirs.
    pub fn bypass_shims<'n>(
        &self,
        search: &mut Vec<PathBuf>,
        names: impl Iterator<Item = &'n String> + Clone,
    ) {
        let mut known = lock(&self.behind_shims);
        for folder in std::mem::take(search) {
            if !folder.ends_with("shims") || !self.search.contains(&folder) {
                search.push(folder);
                continue;
            }
            for shim in names
                .clone()
                .filter(|name| !name.contains('/'))
                .map(|name| folder.join(name))
                .filter(|shim| shim.exists())
            {
                search.extend(
                    known
                        .entry(shim)
                        .or_insert_with_key(|shim| self.folder_behind(shim))
                        .clone(),
                );
            }
        }
    }

    fn folder_behind(&self, shim: &Path) -> Option<PathBuf> {
        let manager = shim
            .ancestors()
            .nth(2)?
            .file_name()?
            .to_str()?
            .trim_start_matches('.');
        let manager =
            locate(manager).filter(|_| ["pyenv", "rbenv", "nodenv", "asdf"].contains(&manager))?;
        let answer = Command::new(manager)
            .arg("which")
            .arg(shim.file_name()?)
            .current_dir(&self.root)
            .output()
            .ok()?;
        Path::new(str::from_utf8(&answer.stdout).ok()?.trim())
            .parent()
            .map(Into::into)
    }

    /// Whether showing `folder` would show the home folder or the project.
    fn is_private(&self, folder: &Path) -> bool {
        self.home
            .iter()
            .chain([&self.root])
            .any(|private| private.starts_with(folder))
            || folder.parent().is_none()
    }

    /// Adds an executable file, and the installation that it belongs to.
    pub fn add_program(&self, program: &Path, grants: &mut BTreeSet<PathBuf>) {
        let Some(real) = program
            .canonicalize()
            .ok()
            .filter(|real| super::program::is_executable(real))
        else {
            return;
        };
        grants.insert(program.into());
        // A link may sit in an installation of its own, as a virtual environment's interpreter does.
        let linked_from = program
            .parent()
            .and_then(|folder| folder.canonicalize().ok());
        for folder in linked_from.as_deref().into_iter().chain(real.parent()) {
            self.add_installation(folder, grants);
        }
    }

    fn add_installation(&self, folder: &Path, grants: &mut BTreeSet<PathBuf>) {
        if SYSTEM.iter().any(|system| folder.starts_with(system))
            && !self
                .home
                .iter()
                .chain([&self.root])
                .any(|private| folder.starts_with(private))
        {
            return;
        }
        // Node finds a package's dependencies in any `node_modules` above it.
        grants.extend(
            folder
                .ancestors()
                .filter(|above| above.ends_with("node_modules"))
                .last()
                .map(Into::into),
        );
        let holds_programs = ["bin", "sbin", "shims", "condabin", "libexec"]
            .iter()
            .any(|name| folder.ends_with(name));
        let Some(prefix) = folder
            .parent()
            .filter(|prefix| holds_programs && !self.is_private(prefix))
        else {
            return;
        };
        if grants.contains(&prefix.join("lib")) {
            return;
        }
        // `~/.local` is shared with every application's data.
        let parts = if prefix.ends_with(".local") {
            &["lib"]
        } else {
            PARTS
        };
        let more = if prefix.join(GO.0).exists() {
            GO.1
        } else {
            &[]
        };
        let parts = parts
            .iter()
            .chain(more)
            .map(|part| prefix.join(part))
            .filter(|part| part.exists());
        grants.extend(parts.filter(|part| {
            part.canonicalize()
                .is_ok_and(|real| !self.is_private(&real))
        }));
    }
}

pub fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into()))
        .collect()
}

/// The workspace path of a host path that the snapshot has its own version of.
pub fn in_snapshot<'p>(snapshot: &Snapshot, path: &'p Path) -> Option<&'p str> {
    let relative = path
        .strip_prefix(&snapshot.origin.root)
        .ok()
        .filter(|_| path.is_absolute())?
        .to_str()?;
    let shown =
        relative.is_empty() || snapshot.entry(relative).is_some() || snapshot.has_folder(relative);
    // A virtual environment works only at the path where it was made.
    let in_environment = || {
        path.ancestors()
            .take(3)
            .any(|above| above.join("pyvenv.cfg").exists())
    };
    (shown && !in_environment()).then_some(relative)
}
