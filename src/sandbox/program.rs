//! Turns a launch into the file to execute, its environment, and the interpreters that it needs.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::{
    dependencies::jvm,
    dirs::TrialDirs,
    files::Folder,
    interpreter::interpreters,
    launch::Launch,
    lookup::is_executable,
    snapshot::Snapshot,
    toolchain::{Toolchains, workspace_path},
};
use crate::format::{Allow, Confinement};

/// An unconfined program gets trialrun's own values of these.
const PROXY_VARIABLES: &[&str] = &[
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

/// Every view shows the programs and loaders in these.
const ALWAYS_SHOWN: &[&str] = &["/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib"];

/// The most files that are asked for their interpreter, since scripts may name each other in a circle.
const MAX_INTERPRETED: usize = 8;

/// The `LANG` that every program gets.
pub fn locale() -> OsString {
    env::var_os("LANG").unwrap_or_else(|| "C.UTF-8".into())
}

/// The surroundings in which a launch is resolved.
pub struct ProgramResolver<'a> {
    pub toolchains: &'a Toolchains,
    pub tier: Confinement,
    pub snapshot: &'a Snapshot,
    /// The trial's folders as the target sees them.
    pub dirs: &'a TrialDirs,
    pub work: &'a Folder,
    /// The suite's `capabilities.exec`.
    pub exec: &'a Allow,
}

impl ProgramResolver<'_> {
    pub fn resolve(&self, launch: &Launch) -> io::Result<Program> {
        let name = program_name(launch)?;
        let search_path = self.search_path(launch, name);
        let mut program = Program {
            file: PathBuf::new(),
            argv: launch.argv.clone(),
            env: self.environment(launch, &search_path)?,
            exec_chain: Vec::new(),
            provided: Vec::new(),
            search_path,
            work_as_seen: self.dirs.work.clone(),
            work_on_host: self.work.path(),
        };
        let Some(file) = program.look_up(&self.prefer_workspace(Path::new(name))) else {
            let message = format!("cannot start `{name}`: it is not on PATH");
            return Err(io::Error::other(message));
        };
        program.exec_chain = program.with_interpreters(file.clone());
        program.file = file;
        Ok(program)
    }

    /// The workspace's version of a project's program is the one that probes edit, so that one runs.
    fn prefer_workspace(&self, path: &Path) -> PathBuf {
        match workspace_path(self.snapshot, path) {
            Some(relative) => self.dirs.work.join(relative),
            None => path.to_owned(),
        }
    }

    fn search_path(&self, launch: &Launch, name: &String) -> Vec<PathBuf> {
        let mut folders: Vec<_> = match launch.env.get("PATH") {
            Some(path) => env::split_paths(path)
                .map(|folder| self.prefer_workspace(&folder))
                .collect(),
            None => (self.toolchains.search_path.iter())
                .map(|folder| self.prefer_workspace(folder))
                .collect(),
        };
        if let Allow::Only(allowed) = self.exec {
            let names = allowed.iter().chain([name]);
            self.toolchains.bypass_shims(&mut folders, names);
        }
        folders
    }

    fn environment(
        &self,
        launch: &Launch,
        search_path: &[PathBuf],
    ) -> io::Result<BTreeMap<OsString, OsString>> {
        let mut variables = BTreeMap::<OsString, OsString>::new();
        variables.insert("LANG".into(), locale());
        variables.insert("HOME".into(), self.dirs.home.clone().into());
        variables.insert("TMPDIR".into(), self.dirs.temp.clone().into());
        for (name, value) in &self.toolchains.variables {
            variables.insert(name.into(), self.prefer_workspace(value.as_ref()).into());
        }
        if self.toolchains.is_jvm_project {
            variables.insert(jvm::OPTIONS_VARIABLE.into(), jvm::options(self.dirs).into());
        }
        if self.tier == Confinement::Off {
            for name in PROXY_VARIABLES {
                if let Some(value) = env::var_os(name) {
                    variables.insert(name.into(), value);
                }
            }
        }
        for (name, value) in &launch.env {
            variables.insert(name.into(), value.into());
        }
        let path = env::join_paths(search_path).map_err(io::Error::other)?;
        variables.insert("PATH".into(), path);
        Ok(variables)
    }
}

/// Returns the first argument, after checking that a program can be given this launch at all.
fn program_name(launch: &Launch) -> io::Result<&String> {
    let Some(name) = launch.argv.first() else {
        return Err(io::Error::other("the command is empty"));
    };
    let variables = launch.env.keys().chain(launch.env.values());
    let mut texts = launch.argv.iter().chain(variables);
    if texts.any(|text| text.contains('\0')) {
        return Err(io::Error::other(
            "an argument or a variable holds a NUL character, which no program can be given",
        ));
    }
    Ok(name)
}

/// A program that is ready to execute. Its paths are as the target sees them.
pub struct Program {
    pub file: PathBuf,
    pub argv: Vec<String>,
    pub env: BTreeMap<OsString, OsString>,
    /// The file, followed by the interpreters that run in order to run it.
    pub exec_chain: Vec<PathBuf>,
    /// What it may run whatever `capabilities.exec` says.
    provided: Vec<PathBuf>,
    search_path: Vec<PathBuf>,
    work_as_seen: PathBuf,
    /// The path by which trialrun reaches the workspace.
    work_on_host: PathBuf,
}

impl Program {
    /// Adds those of `variables` that the launch did not set itself.
    pub fn add_default_variables(&mut self, variables: Vec<(&str, String)>) {
        for (name, value) in variables {
            self.env.entry(name.into()).or_insert(value.into());
        }
    }

    /// Lets it run `files`, and puts `folder` first on its `PATH`.
    pub fn provide(&mut self, files: &[PathBuf], folder: &Path) -> io::Result<()> {
        let folders = [folder]
            .into_iter()
            .chain(self.search_path.iter().map(PathBuf::as_path));
        let path = env::join_paths(folders).map_err(io::Error::other)?;
        self.env.insert("PATH".into(), path);
        self.provided = files.to_vec();
        Ok(())
    }

    /// Lists what a view has to add: the files of the chain, and the folders of the launch's own `PATH`, that are in
    /// neither the workspace nor a toolchain.
    pub fn files_to_grant(&self, toolchains: &Toolchains) -> Vec<PathBuf> {
        let own_folders = self
            .search_path
            .iter()
            .filter(|folder| folder.is_absolute() && !toolchains.search_path.contains(folder));
        let mut files = Vec::new();
        for file in self.exec_chain.iter().chain(own_folders) {
            let in_workspace = file.starts_with(&self.work_as_seen);
            let in_system = ALWAYS_SHOWN.iter().any(|folder| file.starts_with(folder));
            if !in_workspace && !in_system && !is_on_granted_path(file, toolchains) {
                files.push(file.clone());
            }
        }
        files
    }

    /// Lists what `capabilities.exec` lets run: every program of one of `names`, this one, and their
    /// interpreters.
    pub fn allowed_executables(&self, names: &[String]) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for name in names.iter().map(Path::new) {
            for file in self.look_up(name).into_iter().chain(self.all_on_path(name)) {
                files.extend(self.with_interpreters(file));
            }
        }
        files.extend(self.exec_chain.iter().chain(&self.provided).cloned());
        files
    }

    /// Translates a path that the target sees into one by which trialrun finds the same file.
    fn host_path(&self, path: &Path) -> PathBuf {
        match path.strip_prefix(&self.work_as_seen) {
            Ok(relative) => self.work_on_host.join(relative),
            Err(_) => path.to_owned(),
        }
    }

    /// Finds a program as a shell in the workspace would.
    fn look_up(&self, name: &Path) -> Option<PathBuf> {
        if name.as_os_str().as_bytes().contains(&b'/') {
            return Some(self.work_as_seen.join(name).components().collect());
        }
        self.all_on_path(name).next()
    }

    fn all_on_path(&self, name: &Path) -> impl Iterator<Item = PathBuf> {
        self.search_path
            .iter()
            .map(move |folder| self.work_as_seen.join(folder).join(name))
            .filter(|path| is_executable(&self.host_path(path)))
    }

    fn with_interpreters(&self, file: PathBuf) -> Vec<PathBuf> {
        let mut chain = vec![file];
        let mut next = 0;
        while next < chain.len().min(MAX_INTERPRETED) {
            for name in interpreters(&self.host_path(&chain[next])).unwrap_or_default() {
                chain.extend(self.look_up(&name));
            }
            next += 1;
        }
        chain
    }
}

fn is_on_granted_path(file: &Path, toolchains: &Toolchains) -> bool {
    let Some(folder) = file.parent() else {
        return false;
    };
    toolchains.search_path.iter().any(|entry| entry == folder) && toolchains.grants.contains(folder)
}
