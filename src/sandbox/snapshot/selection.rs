//! Which of a project's files a target may see, and where those that it may not see are.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::screen::FileScreen;
use crate::sandbox::{dependencies::DependencyFolder, errors::with_path, files::recursive};

/// Which of the root's files a target may see.
#[derive(Clone, Default)]
pub struct FileSelection {
    pub root: PathBuf,
    /// Globs of the paths to leave out.
    pub exclude: Vec<String>,
    /// Ignored files and folders that are shown after all. The folders are not copied.
    pub provision: Vec<String>,
    /// The programs that runners start, by which a virtual environment outside the root may be found.
    pub programs: Vec<PathBuf>,
    /// Absolute paths of files and folders, inside the root or not. `.trialrun` and the real git
    /// history are always withheld.
    pub withheld: BTreeSet<PathBuf>,
    pub screen: Option<Arc<dyn FileScreen>>,
}

/// Where the project lies on this host. All paths are canonical.
#[derive(Debug, Default)]
pub struct ProjectLocation {
    pub root: PathBuf,
    pub withheld: BTreeSet<PathBuf>,
    /// The top of the git work tree that the root is in, if there is one.
    pub work_tree: Option<PathBuf>,
    /// The folders that hold the real git history. There are none outside a repository.
    pub history: Vec<PathBuf>,
    /// Workspace paths of the provisioned folders that exist, apart from `dependencies`.
    pub provision: Vec<String>,
    pub dependencies: Vec<DependencyFolder>,
    /// Workspace paths of the files and folders that are ignored or excluded.
    pub left_out: BTreeSet<String>,
}

impl ProjectLocation {
    pub fn of(selection: &FileSelection) -> io::Result<Self> {
        let root = selection.root.canonicalize();
        let root = root.map_err(with_path(&selection.root))?;
        let mut withheld = BTreeSet::from([root.join(".trialrun")]);
        for path in &selection.withheld {
            // A link is withheld together with what it leads to.
            withheld.insert(with_canonical_parent(path).unwrap_or_else(|| path.clone()));
            withheld.extend(path.canonicalize());
        }
        let mut provision = Vec::new();
        let mut dependencies = Vec::new();
        for folder in &selection.provision {
            if let Some(installed) = DependencyFolder::at(&root, folder) {
                dependencies.push(installed);
            } else if root.join(folder).is_dir() {
                provision.push(folder.to_owned());
            }
        }
        let work_tree = root.ancestors().find(|folder| folder.join(".git").exists());
        let history = work_tree.map(history_folders).unwrap_or_default();
        // Another work tree of the repository has all the evaluation's files again.
        let other_work_trees = history.iter().flat_map(|folder| linked_work_trees(folder));
        withheld.extend(other_work_trees.filter(|tree| tree.starts_with(&root) && *tree != root));
        Ok(Self {
            history,
            work_tree: work_tree.map(Path::to_owned),
            root,
            withheld,
            provision,
            dependencies,
            left_out: BTreeSet::new(),
        })
    }

    /// Whether a canonical host path is at or below something that no target may read.
    pub fn withholds(&self, path: &Path) -> bool {
        path.ancestors().any(|above| {
            self.withheld.contains(above) || self.history.iter().any(|history| history == above)
        })
    }

    /// Whether a workspace path is at or below a provisioned folder.
    pub fn is_provisioned(&self, path: &Path) -> bool {
        self.provision.iter().any(|folder| path.starts_with(folder))
    }

    /// Whether a workspace path is at or below one that is ignored or excluded.
    pub fn is_below_left_out(&self, path: &Path) -> bool {
        let mut ancestors = path.ancestors().filter_map(Path::to_str);
        ancestors.any(|above| self.left_out.contains(above))
    }

    /// Whether the project has something at this workspace path that is ignored or excluded, and not withheld.
    pub fn leaves_out(&self, path: &Path) -> bool {
        if !self.is_below_left_out(path)
            || self.shared_paths().any(|folder| path.starts_with(folder))
        {
            return false;
        }
        let on_host = self.root.join(path);
        on_host.exists() && !self.withholds(&on_host)
    }

    /// Lists the host's folders that a workspace leads to: those that are provisioned, and the dependencies.
    pub fn shared_folders(&self) -> impl Iterator<Item = PathBuf> {
        let provisioned = self.provision.iter().map(|folder| self.root.join(folder));
        provisioned.chain(self.dependencies.iter().map(|folder| folder.source.clone()))
    }

    /// Lists the workspace paths of the same folders.
    pub fn shared_paths(&self) -> impl Iterator<Item = &String> {
        self.provision
            .iter()
            .chain(self.dependencies.iter().map(|folder| &folder.path))
    }
}

fn with_canonical_parent(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?;
    Some(path.parent()?.canonicalize().ok()?.join(name))
}

/// In a linked work tree or a submodule, `.git` is a file that says where the history is.
fn history_folders(work_tree: &Path) -> Vec<PathBuf> {
    let dot_git = work_tree.join(".git");
    let mut folders = Vec::from_iter(dot_git.canonicalize());
    if let Some(git_dir) = read_path_file(&dot_git, "gitdir:") {
        let common_dir = read_path_file(&git_dir.join("commondir"), "");
        folders.push(git_dir);
        folders.extend(common_dir);
    }
    folders
}

fn linked_work_trees(history: &Path) -> impl Iterator<Item = PathBuf> {
    recursive::readable_entries(history.join("worktrees")).filter_map(|record| {
        let dot_git = read_path_file(&record.path().join("gitdir"), "")?;
        Some(dot_git.parent()?.to_owned())
    })
}

/// Reads a file that holds `prefix` and then a path, which may be relative to the file.
fn read_path_file(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = fs::read_to_string(file).ok()?;
    let target = text.strip_prefix(prefix)?.trim();
    file.parent()?.join(target).canonicalize().ok()
}
