//! What the project's own tools have installed, in the project or elsewhere, and how a trial gets it.

mod caches;
pub mod jvm;
mod maven;
mod mirror;
mod uv;
mod virtual_environments;

use std::path::{Path, PathBuf};

use self::virtual_environments::is_virtual_environment;
pub use self::{
    caches::{CacheUse, OfflineCaches, has_file_named},
    mirror::Mirror,
    virtual_environments::site_packages,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DependencyKind {
    NodeModules,
    VirtualEnvironment,
}

/// A folder of installed packages. A workspace has a [`Mirror`] of it.
#[derive(Clone, Debug)]
pub struct DependencyFolder {
    pub kind: DependencyKind,
    /// Its workspace path.
    pub path: String,
    /// Its canonical path on the host.
    pub source: PathBuf,
}

impl DependencyFolder {
    /// Returns `None` if the project has something else at this workspace path.
    pub fn at(root: &Path, path: &str) -> Option<Self> {
        let folder = root.join(path);
        let kind = if folder.ends_with("node_modules") && folder.is_dir() {
            DependencyKind::NodeModules
        } else if is_virtual_environment(&folder) {
            DependencyKind::VirtualEnvironment
        } else {
            return None;
        };
        // A link must not show the project itself, or the folders around it.
        let source = folder
            .canonicalize()
            .ok()
            .filter(|source| !root.starts_with(source))?;
        Some(Self {
            kind,
            path: path.into(),
            source,
        })
    }

    /// Adds the project's virtual environments that lie outside it, each under a name that the project does not use.
    pub fn add_outside(folders: &mut Vec<Self>, root: &Path, programs: &[PathBuf]) {
        // uv and Poetry both take up a `.venv` unasked.
        let numbered = (2..).map(|number| format!(".venv-{number}"));
        let names = [".venv".to_owned()].into_iter().chain(numbered);
        let free_names = names.filter(|name| root.join(name).symlink_metadata().is_err());
        let mut sources = virtual_environments::outside(root, programs);
        sources.retain(|source| !folders.iter().any(|folder| folder.source == *source));
        for (source, path) in sources.into_iter().zip(free_names) {
            folders.push(Self {
                kind: DependencyKind::VirtualEnvironment,
                path,
                source,
            });
        }
    }
}
