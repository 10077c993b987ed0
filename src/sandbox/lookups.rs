//! What a setup has seen of its workspace, and so which other files would have made a difference to it.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

/// The paths are relative to the workspace.
#[derive(Default)]
pub struct Lookups {
    /// All that some call named, whether or not it was there.
    named: HashSet<PathBuf>,
    /// The folders whose entries were read.
    pub listed: HashSet<PathBuf>,
    /// What got another name, under which all in it could be read.
    pub renamed: HashSet<PathBuf>,
    /// The workspace's repository has every file too: the names in its index, and the content in its objects.
    through_git: FileUse,
}

/// How much of a file a setup would see.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileUse {
    #[default]
    Unseen,
    /// It would learn that the file, or a folder above it, is there. Only a run with it can tell if it goes on to read it.
    Name,
    Content,
}

impl Lookups {
    pub fn note_named(&mut self, path: &Path) {
        let folder = path.parent().unwrap_or(path);
        if folder.parent() == Some(".git/objects".as_ref()) && !folder.ends_with("info") {
            self.through_git = FileUse::Content;
        } else if path == Path::new(".git/index") {
            self.through_git = self.through_git.max(FileUse::Name);
        }
        self.named.insert(path.to_owned());
    }

    /// `was_there` tells whether the setup started with something at a path.
    pub fn use_of(&self, file: &Path, was_there: impl Fn(&Path) -> bool) -> FileUse {
        if self.named.contains(file) || file.ancestors().any(|above| self.renamed.contains(above)) {
            return FileUse::Content;
        }
        for new in file.ancestors().take_while(|path| !was_there(path)) {
            let is_listed = new
                .parent()
                .is_some_and(|folder| self.listed.contains(folder));
            if is_listed || self.named.contains(new) {
                return self.through_git.max(FileUse::Name);
            }
        }
        self.through_git
    }
}
