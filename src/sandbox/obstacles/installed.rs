//! Finds which distributions are installed for the Python that a trial ran.

use std::{
    collections::BTreeSet,
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use super::declared::normalized;
use crate::sandbox::{
    audit::{PYTHON_PACKAGE_FOLDERS, TrialAudit},
    dirs::SlotDirs,
    files::{Folder, recursive},
    program::Program,
    toolchain::Toolchains,
};

pub struct PythonInstallation<'a> {
    pub audit: &'a TrialAudit,
    pub program: &'a Program,
    pub dirs: &'a SlotDirs,
    pub work: &'a Folder,
    pub toolchains: &'a Toolchains,
}

impl PythonInstallation<'_> {
    /// Their normalized names, or `None` if the interpreter's packages cannot be found.
    pub fn distributions(&self) -> Option<BTreeSet<String>> {
        let searched = self.audit.log().python_package_folders.clone();
        let mut folders: Vec<_> = searched.iter().map(|seen| self.on_host(seen)).collect();
        if folders.is_empty() {
            folders = package_folders_of(&self.likely_interpreter()?);
        }
        if folders.is_empty() {
            return None;
        }
        let added = self.path_list("PYTHONPATH");
        folders.extend(added.iter().map(|seen| self.on_host(seen)));
        let entries = folders.iter().flat_map(recursive::readable_entries);
        let names = entries.filter_map(|entry| distribution_name(&entry.path()));
        Some(names.collect())
    }

    /// Without an audit, it is the command's own, or else the first on `PATH`.
    fn likely_interpreter(&self) -> Option<PathBuf> {
        let mut folders = self.path_list("PATH");
        let mut names = vec!["python3".to_owned(), "python".to_owned()];
        for file in &self.program.exec_chain {
            let name = file.file_name()?.to_string_lossy();
            if name.starts_with("python") {
                folders = vec![file.parent()?.to_owned()];
                names = vec![name.into_owned()];
                break;
            }
        }
        self.toolchains.bypass_shims(&mut folders, names.iter());
        folders
            .iter()
            .flat_map(|folder| names.iter().map(|name| self.on_host(&folder.join(name))))
            .find(|file| file.exists())
    }

    fn path_list(&self, variable: &str) -> Vec<PathBuf> {
        let list = self.program.env.get(OsStr::new(variable));
        list.into_iter().flat_map(env::split_paths).collect()
    }

    /// A trial sees its own folders, and those that the project shares with it, at paths that the host may not have.
    fn on_host(&self, seen: &Path) -> PathBuf {
        let work = &self.dirs.seen.work;
        let seen = work.join(seen);
        let location = &self.audit.snapshot.location;
        let shared = location.shared_paths().map(|path| work.join(path));
        let mut places: Vec<_> = shared.zip(location.shared_folders()).collect();
        places.push((work.clone(), self.work.path()));
        let private = self.dirs.seen.private().cloned();
        places.extend(private.zip(self.dirs.host.private().cloned()));
        places
            .iter()
            .filter_map(|(folder, host)| Some(host.join(seen.strip_prefix(folder).ok()?)))
            .find(|path| path.exists())
            .unwrap_or(seen)
    }
}

fn package_folders_of(interpreter: &Path) -> Vec<PathBuf> {
    let mut prefixes = vec![prefix_of(interpreter)];
    let settings = fs::read_to_string(prefixes[0].join("pyvenv.cfg"));
    let is_isolated = settings.is_ok_and(|text| !text.contains("system-site-packages = true"));
    if !is_isolated && let Ok(real) = interpreter.canonicalize() {
        prefixes.extend([prefix_of(&real), prefix_of(&real).join("local")]);
    }
    prefixes
        .iter()
        .flat_map(|prefix| recursive::readable_entries(prefix.join("lib")))
        .flat_map(|python| PYTHON_PACKAGE_FOLDERS.map(|name| python.path().join(name)))
        .filter(|folder| folder.is_dir())
        .collect()
}

fn prefix_of(interpreter: &Path) -> PathBuf {
    interpreter.ancestors().nth(2).unwrap_or(interpreter).into()
}

/// An installer leaves a record such as `PyYAML-6.0.dist-info` beside the modules.
fn distribution_name(record: &Path) -> Option<String> {
    let kind = record.extension()?.to_str()?;
    if !["dist-info", "egg-info", "egg-link", "egg"].contains(&kind) {
        return None;
    }
    let parts = record.file_stem()?.to_str()?.split('-');
    let mut name = Vec::new();
    for part in parts {
        if !name.is_empty() && part.starts_with(|first: char| first.is_ascii_digit()) {
            break;
        }
        name.push(part);
    }
    Some(normalized(&name.join("-")))
}
