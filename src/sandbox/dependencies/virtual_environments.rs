//! Finds the virtual environments that belong to a project and lie outside it.

use std::{
    env, fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::URL_SAFE};

use crate::{
    digest::Digest,
    sandbox::{
        files::recursive,
        lookup::{first_set, search_path},
    },
};

pub fn is_virtual_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file() && folder.join("bin/python").symlink_metadata().is_ok()
}

/// The folders in which an installation at `prefix` keeps its packages.
pub fn site_packages(prefix: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    recursive::readable_entries(prefix.join("lib"))
        .map(|python| python.path().join("site-packages"))
}

/// Whether a file of this name in `site-packages` can say where an editable install's source is.
pub fn may_locate_source(name: &str) -> bool {
    name.ends_with(".pth")
        || name.ends_with(".egg-link")
        || (name.contains("editable") && name.ends_with(".py"))
}

/// Those that a tool keeps for the project, and those in use that have it as an editable install. Any other on `PATH` is
/// just a toolchain. `programs` are the ones that runners start.
pub fn outside(root: &Path, programs: &[PathBuf]) -> Vec<PathBuf> {
    let program_folders = programs
        .iter()
        .filter_map(|program| program.parent())
        .map(Path::to_owned);
    let mut found: Vec<_> = program_folders
        .chain(search_path())
        .filter_map(|folder| Some(folder.parent()?.to_owned()))
        .chain(env::var_os("VIRTUAL_ENV").map(PathBuf::from))
        .filter(|folder| {
            folder.is_absolute()
                && is_virtual_environment(folder)
                && installs_editable(folder, root)
        })
        .collect();
    if root.join("uv.lock").exists() {
        found.extend(env::var_os("UV_PROJECT_ENVIRONMENT").map(|folder| root.join(folder)));
    }
    if root.join("poetry.lock").exists() {
        found.extend(kept_by_poetry(root));
    }
    let mut distinct = Vec::new();
    for folder in found.iter().filter_map(|folder| folder.canonicalize().ok()) {
        if is_virtual_environment(&folder)
            && !root.starts_with(&folder)
            && !distinct.contains(&folder)
        {
            distinct.push(folder);
        }
    }
    distinct
}

fn installs_editable(environment: &Path, root: &Path) -> bool {
    let mut files = site_packages(environment).flat_map(recursive::readable_entries);
    files.any(|file| {
        may_locate_source(&file.file_name().to_string_lossy())
            && fs::read_to_string(file.path()).is_ok_and(|text| {
                let mut words = text.split(['\n', '\r', '\'', '"']);
                words.any(|word| Path::new(word).starts_with(root))
            })
    })
}

/// Poetry names one `NAME-HASH-pyVERSION`, by a hash of the project's path. Of several, the newest is taken.
fn kept_by_poetry(root: &Path) -> Option<PathBuf> {
    let folder = first_set(&[
        ("POETRY_VIRTUALENVS_PATH", ""),
        ("POETRY_CACHE_DIR", "virtualenvs"),
        ("XDG_CACHE_HOME", "pypoetry/virtualenvs"),
        ("HOME", ".cache/pypoetry/virtualenvs"),
    ])?;
    let hash = URL_SAFE.encode(Digest::of(root.as_os_str().as_bytes()).0);
    let mark = format!("-{}-py", &hash[..8]);
    let own = recursive::readable_entries(folder)
        .filter(|entry| entry.file_name().to_string_lossy().contains(&mark));
    let newest = own.max_by_key(|entry| {
        entry
            .metadata()
            .and_then(|metadata| metadata.modified())
            .ok()
    })?;
    Some(newest.path())
}
