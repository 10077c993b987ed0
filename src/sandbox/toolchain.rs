//! Finds what the programs on `PATH` need to be able to read.
//!
//! A program needs its installation: the libraries and data beside its `bin` folder. But the folder
//! that an installation sits in may hold logins too, or be the home folder. So only the well-known
//! parts of an installation are granted, and never a folder that contains the home or the project.

use std::{
    collections::{BTreeSet, HashMap},
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
};

use nix::unistd::geteuid;

use super::{
    dependencies::{OfflineCaches, has_file_named, jvm},
    files::recursive,
    locking::lock,
    lookup::{find_program, is_executable, search_path},
    snapshot::Snapshot,
    system_paths::SYSTEM_FOLDERS,
};

/// What an installation keeps beside its `bin` or `shims`. Settings and logins, such as cargo's, are
/// not among them.
const INSTALLATION_PARTS: &[&str] = &[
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
const GO_MARKER: &str = "go.env";
const GO_PARTS: &[&str] = &["go.env", "VERSION", "src", "pkg"];

/// A folder of one of these names is taken to belong to an installation in its parent.
const PROGRAM_FOLDER_NAMES: &[&str] = &["bin", "sbin", "shims", "condabin", "libexec"];
const SYSTEM_PROGRAM_FOLDERS: &[&str] = &["/usr/bin", "/usr/sbin", "/bin", "/sbin"];

/// A version manager that finds its installation through `HOME`, which differs in a trial.
struct VersionManager {
    program: &'static str,
    /// The variable that names the installation instead.
    variable: &'static str,
    /// The default installation, below the home folder.
    folder: &'static str,
}

const VERSION_MANAGERS: &[VersionManager] = &[
    VersionManager {
        program: "rustup",
        variable: "RUSTUP_HOME",
        folder: ".rustup",
    },
    VersionManager {
        program: "asdf",
        variable: "ASDF_DATA_DIR",
        folder: ".asdf",
    },
    VersionManager {
        program: "volta",
        variable: "VOLTA_HOME",
        folder: ".volta",
    },
];

/// The variables by which a version manager picks a version. They pass through.
const VERSION_VARIABLES: &[&str] = &[
    "RUSTUP_TOOLCHAIN",
    "PYENV_VERSION",
    "RBENV_VERSION",
    "VIRTUAL_ENV",
];

/// The variables by which uv is told what to leave uninstalled. They pass through.
const SYNC_VARIABLES: &[&str] = &["UV_NO_SYNC", "UV_FROZEN", "UV_NO_DEV"];

/// The variables by which programs are told to trust other authorities. They pass through, with what they name.
const CERTIFICATE_VARIABLES: &[&str] = &[
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
];

/// These tell where a shim leads when run as `MANAGER which NAME`.
const SHIM_MANAGERS: &[&str] = &["pyenv", "rbenv", "nodenv", "asdf"];

pub struct Toolchains {
    /// The user's own home folder.
    pub home: Option<PathBuf>,
    project_root: PathBuf,
    /// The folders of trialrun's own `PATH`.
    pub search_path: Vec<PathBuf>,
    /// The paths that every trial may read for the sake of these programs.
    pub grants: BTreeSet<PathBuf>,
    /// The variables that every program gets so that version managers and other tools work.
    pub variables: Vec<(&'static str, OsString)>,
    pub caches: Arc<OfflineCaches>,
    pub is_jvm_project: bool,
    is_node_project: bool,
    /// For each shim that has been asked about, the folder of the program behind it.
    shim_targets: Mutex<HashMap<PathBuf, Option<PathBuf>>>,
}

impl Toolchains {
    pub fn find(snapshot: &Snapshot) -> Self {
        let mut toolchains = Self {
            home: env::home_dir().and_then(|home| home.canonicalize().ok()),
            project_root: snapshot.location.root.clone(),
            search_path: search_path(),
            grants: BTreeSet::new(),
            variables: Vec::new(),
            caches: Arc::new(OfflineCaches::find(snapshot)),
            is_jvm_project: jvm::is_jvm_project(snapshot),
            is_node_project: has_file_named(snapshot, "package.json"),
            shim_targets: Mutex::default(),
        };
        let mut folders: BTreeSet<_> = toolchains.search_path.iter().cloned().collect();
        folders.retain(|folder| workspace_path(snapshot, folder).is_none());
        folders.extend(
            snapshot
                .location
                .shared_folders()
                .map(|folder| folder.join("bin")),
        );

        let caches = toolchains.caches.sources();
        let mut grants: BTreeSet<_> = caches
            .filter(|cache| toolchains.is_grantable(cache))
            .cloned()
            .collect();
        for folder in folders.iter().filter(|folder| folder.is_absolute()) {
            toolchains.grant_program_folder(folder, &mut grants);
        }
        for manager in VERSION_MANAGERS {
            if let Some(installation) = toolchains.installation_of(manager, &folders) {
                let value = installation.clone().into();
                toolchains.variables.push((manager.variable, value));
                grants.insert(installation);
            }
        }
        for &name in CERTIFICATE_VARIABLES {
            if let Some(Ok(path)) = env::var_os(name).map(fs::canonicalize)
                && toolchains.is_grantable(&path)
            {
                toolchains.variables.push((name, path.clone().into()));
                grants.insert(path);
            }
        }
        toolchains.variables.extend(tool_settings());
        toolchains.grants = grants;
        toolchains
    }

    /// The variables that keep tools from asking whether what they have is still current. That would be refused, and
    /// the refusal taken for the cause of any crash.
    pub fn offline_settings(&self) -> Vec<(&'static str, String)> {
        let mut variables = self.caches.offline_settings();
        if self.is_node_project {
            variables.push(("npm_config_update_notifier", "false".into()));
        }
        variables
    }

    /// Lists the home folder and the project, which are never shown as a whole.
    pub fn private_folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.home.iter().chain([&self.project_root])
    }

    /// Whether showing the canonical `folder` would show the home folder or the project.
    fn exposes_private(&self, folder: &Path) -> bool {
        let mut private = self.private_folders();
        private.any(|private| private.starts_with(folder)) || folder.parent().is_none()
    }

    /// Whether `path` exists and leads to something that may be shown.
    fn is_grantable(&self, path: &Path) -> bool {
        let real = path.canonicalize();
        real.is_ok_and(|real| !self.exposes_private(&real))
    }

    /// Finds the folder of a version manager, if its program is in one of `folders`.
    fn installation_of(
        &self,
        manager: &VersionManager,
        folders: &BTreeSet<PathBuf>,
    ) -> Option<PathBuf> {
        let mut candidates = folders.iter().map(|folder| folder.join(manager.program));
        if !candidates.any(|program| program.exists()) {
            return None;
        }
        let default = self.home.as_ref()?.join(manager.folder);
        let installation = env::var_os(manager.variable).map_or(default, PathBuf::from);
        self.is_grantable(&installation).then_some(installation)
    }

    /// Grants a folder on `PATH`, its installation, and the programs that its links lead to.
    pub fn grant_program_folder(&self, folder: &Path, grants: &mut BTreeSet<PathBuf>) {
        let Ok(real) = folder.canonicalize() else {
            return;
        };
        let mut system = SYSTEM_PROGRAM_FOLDERS.iter().map(Path::new);
        if self.exposes_private(&real) || system.any(|system| real == system) {
            return;
        }
        grants.insert(folder.to_owned());
        self.grant_installation(&real, grants);
        for entry in recursive::readable_entries(&real) {
            if !entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                continue;
            }
            // Most links lead to a neighbour, as rustup's do, and so need nothing more.
            let link = entry.path();
            if fs::read_link(&link).is_ok_and(|target| target.iter().count() > 1) {
                self.grant_program(&link, grants);
            }
        }
    }

    /// Grants an executable file, and the installation that it belongs to.
    pub fn grant_program(&self, program: &Path, grants: &mut BTreeSet<PathBuf>) {
        let Ok(real) = program.canonicalize() else {
            return;
        };
        if !is_executable(&real) {
            return;
        }
        grants.insert(program.to_owned());
        // A link may sit in an installation of its own, as a virtual environment's interpreter does.
        if let Some(Ok(link_folder)) = program.parent().map(Path::canonicalize) {
            self.grant_installation(&link_folder, grants);
        }
        if let Some(real_folder) = real.parent() {
            self.grant_installation(real_folder, grants);
        }
    }

    /// Grants the installation that the programs in the canonical `folder` belong to.
    fn grant_installation(&self, folder: &Path, grants: &mut BTreeSet<PathBuf>) {
        let in_system = SYSTEM_FOLDERS.iter().any(|path| folder.starts_with(path));
        let in_private = self.private_folders().any(|path| folder.starts_with(path));
        if in_system && !in_private {
            return;
        }
        // Node finds a package's dependencies in any `node_modules` above it.
        let node_modules = folder
            .ancestors()
            .filter(|above| above.ends_with("node_modules"));
        if let Some(outermost) = node_modules.last() {
            grants.insert(outermost.to_owned());
        }

        let mut names = PROGRAM_FOLDER_NAMES.iter();
        if !names.any(|name| folder.ends_with(name)) {
            return;
        }
        let Some(prefix) = folder.parent() else {
            return;
        };
        let is_granted_already = grants.contains(&prefix.join("lib"));
        if self.exposes_private(prefix) || is_granted_already {
            return;
        }
        for name in installation_parts(prefix) {
            let part = prefix.join(name);
            if part.exists() && self.is_grantable(&part) {
                grants.insert(part);
            }
        }
    }

    /// Replaces each folder of shims in `search_path` by the folders that the shims of `names` lead to.
    ///
    /// A version manager's shim runs a dozen helpers, which a list of allowed programs cannot be
    /// expected to name.
    pub fn bypass_shims<'n>(
        &self,
        search_path: &mut Vec<PathBuf>,
        names: impl Iterator<Item = &'n String> + Clone,
    ) {
        let mut targets = lock(&self.shim_targets);
        for folder in std::mem::take(search_path) {
            if !folder.ends_with("shims") || !self.search_path.contains(&folder) {
                search_path.push(folder);
                continue;
            }
            for name in names.clone().filter(|name| !name.contains('/')) {
                let shim = folder.join(name);
                if shim.exists() {
                    let target = targets
                        .entry(shim)
                        .or_insert_with_key(|shim| self.folder_behind_shim(shim));
                    search_path.extend(target.clone());
                }
            }
        }
    }

    /// Asks the version manager, which is known by the path: `~/.pyenv/shims/python` is pyenv's.
    fn folder_behind_shim(&self, shim: &Path) -> Option<PathBuf> {
        let installation = shim.ancestors().nth(2)?;
        let manager = installation.file_name()?.to_str()?.trim_start_matches('.');
        if !SHIM_MANAGERS.contains(&manager) {
            return None;
        }
        let output = Command::new(find_program(manager)?)
            .arg("which")
            .arg(shim.file_name()?)
            .current_dir(&self.project_root)
            .output()
            .ok()?;
        let program = str::from_utf8(&output.stdout).ok()?.trim();
        Path::new(program).parent().map(Path::to_owned)
    }
}

/// The variables that keep tools doing in a trial what they do in the user's shell.
fn tool_settings() -> Vec<(&'static str, OsString)> {
    let mut variables = Vec::new();
    for &name in VERSION_VARIABLES.iter().chain(SYNC_VARIABLES) {
        if let Some(value) = env::var_os(name) {
            variables.push((name, value));
        }
    }
    // As root, GNU tar gives files their stored owners, which takes a capability that no trial has.
    if geteuid().is_root() {
        variables.push(("TAR_OPTIONS", "--no-same-owner".into()));
    }
    variables
}

fn installation_parts(prefix: &Path) -> Vec<&'static str> {
    // `~/.local` is shared with every application's data.
    let mut parts = if prefix.ends_with(".local") {
        vec!["lib"]
    } else {
        INSTALLATION_PARTS.to_vec()
    };
    if prefix.join(GO_MARKER).exists() {
        parts.extend(GO_PARTS);
    }
    parts
}

/// Finds the workspace path of a host path that a workspace has its own version of.
pub fn workspace_path(snapshot: &Snapshot, path: &Path) -> Option<PathBuf> {
    if !path.is_absolute() {
        return None;
    }
    for folder in &snapshot.location.dependencies {
        if let Ok(below) = path.strip_prefix(&folder.source) {
            return Some(Path::new(&folder.path).iter().chain(below).collect());
        }
    }
    let relative = path.strip_prefix(&snapshot.location.root).ok()?.to_str()?;
    let is_in_snapshot =
        relative.is_empty() || snapshot.entry(relative).is_some() || snapshot.has_folder(relative);
    is_in_snapshot.then(|| relative.into())
}
