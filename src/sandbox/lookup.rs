//! Finds programs on the host.

use std::{
    env,
    path::{Path, PathBuf},
};

use nix::unistd::{AccessFlags, access};

/// Finds the absolute path of `program`, on this host's `PATH` unless the name has a slash.
pub fn find_program(program: &str) -> Option<PathBuf> {
    let folders = if program.contains('/') {
        vec![PathBuf::new()]
    } else {
        search_path()
    };
    let mut candidates = folders.iter().map(|folder| folder.join(program));
    let found = candidates.find(|path| is_executable(path))?;
    std::path::absolute(found).ok()
}

pub fn is_executable(path: &Path) -> bool {
    access(path, AccessFlags::X_OK).is_ok() && path.is_file()
}

/// Lists the folders of trialrun's own `PATH`.
pub fn search_path() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    env::split_paths(&path).collect()
}

/// Where a tool keeps something: each choice is a variable and a path below it, and the first that is set decides.
pub fn first_set(choices: &[(&str, &str)]) -> Option<PathBuf> {
    choices.iter().find_map(|(variable, below)| {
        let folder = env::var_os(variable).filter(|folder| !folder.is_empty())?;
        Some(Path::new(&folder).join(below))
    })
}
