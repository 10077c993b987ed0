//! Finds on the host the executable that a command names, and the other files that decide what it does.

use std::{
    env, io,
    path::{Path, PathBuf},
};

use super::{faults::launch_fault, fingerprint::fingerprint};
use crate::{
    digest::Digest,
    format::Fault,
    sandbox::{self, is_executable},
};

/// Whether an argument of a command is a template, which each turn fills in.
pub fn is_template(argument: &str) -> bool {
    argument.contains("{{") || argument.contains("{%")
}

/// Where the program `name` is on the host, or `None` if only a trial's files or input can tell.
///
/// `search_path` is the runner's own `PATH`, if it sets one.
pub fn locate(
    name: &str,
    root: &Path,
    search_path: Option<&String>,
) -> Result<Option<PathBuf>, Fault> {
    if is_template(name) {
        return Ok(None);
    }
    if name.contains('/') {
        let path = root.join(name);
        if path.is_file() {
            return Ok(Some(path));
        }
        if name.starts_with('/') {
            return Err(launch_fault(format!("the program `{name}` does not exist")));
        }
        // A case's `files` may still supply it.
        return Ok(None);
    }
    let found = match search_path {
        Some(folders) => env::split_paths(folders)
            .map(|folder| root.join(folder).join(name))
            .find(|path| is_executable(path)),
        None => sandbox::find_program(name),
    };
    match found {
        Some(path) => Ok(Some(path)),
        None => Err(launch_fault(format!("the program `{name}` is not on PATH"))),
    }
}

/// The digest of what decides a command's behaviour beside its executable: its scripts, and which version of an
/// interpreter is chosen. It is part of the runner's identity.
pub fn scripts_digest(
    argv: &[String],
    executable: Option<&Path>,
    root: &Path,
    readable: &[PathBuf],
) -> io::Result<Digest> {
    let mut files = script_files(argv, root, readable);
    let mut chosen_version = None;
    // A shim of pyenv or rbenv stays the same when another version is chosen, by a file or by a variable.
    if let Some(manager) = executable.and_then(version_manager_folder) {
        let version_file = manager.join("version");
        if version_file.is_file() {
            files.push(version_file);
        }
        chosen_version = version_from_variable(manager);
    }
    let contents = fingerprint(&files, root)?;
    Ok(Digest::of_json(&(contents, chosen_version)))
}

/// The files that the arguments name, and all of a `read` folder outside the project that holds one of them: that is
/// where such a script keeps its modules.
fn script_files(argv: &[String], root: &Path, readable: &[PathBuf]) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for argument in &argv[1..] {
        let path = root.join(argument);
        if path.is_file() && !path.starts_with("/dev") && !path.starts_with("/proc") {
            files.push(path);
        }
    }
    for folder in readable {
        let holds_script = argv
            .iter()
            .any(|argument| Path::new(argument).starts_with(folder));
        if holds_script && !root.starts_with(folder) {
            files.extend(source_files_in(folder));
        }
    }
    files
}

/// The files below `folder` in a fixed order, without hidden ones and Python's caches.
pub fn source_files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    ignore::WalkBuilder::new(folder)
        .standard_filters(false)
        .hidden(true)
        .filter_entry(|entry| entry.file_name() != "__pycache__")
        .sort_by_file_name(Ord::cmp)
        .build()
        .flatten()
        .map(ignore::DirEntry::into_path)
        .filter(|path| path.is_file())
}

/// For a shim such as `~/.pyenv/shims/python`, the folder `~/.pyenv`.
fn version_manager_folder(executable: &Path) -> Option<&Path> {
    let shims = executable.parent()?;
    if shims.ends_with("shims") {
        shims.parent()
    } else {
        None
    }
}

/// For a folder such as `~/.pyenv`, the value of `PYENV_VERSION`.
fn version_from_variable(manager: &Path) -> Option<String> {
    let name = manager.file_name()?.to_str()?.trim_start_matches('.');
    env::var(format!("{}_VERSION", name.to_uppercase())).ok()
}
