//! The project's files as one arm sees them, without a workspace.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::snapshot::{Snapshot, file_digest, link_digest};
use crate::{
    digest::Digest,
    expr::{FileReader, Scope, Template},
    layer::{FileChange, Layer},
};

/// The most text from before a trial that its evidence keeps for diffs, of one file and in all.
const MAX_EARLIER_PER_FILE: usize = 256 << 10;
const MAX_EARLIER_PER_TRIAL: usize = 1 << 20;

/// A snapshot with a layer on top.
#[derive(Clone)]
pub struct FileTree {
    pub snapshot: Arc<Snapshot>,
    pub layer: Arc<Layer>,
    inlines_removed_as_empty: bool,
}

impl FileTree {
    pub fn new(snapshot: Arc<Snapshot>) -> Self {
        Self {
            snapshot,
            layer: Arc::default(),
            inlines_removed_as_empty: false,
        }
    }

    /// A tree that holds these files, and none of the project's.
    pub fn of_layer(files: &Layer) -> Self {
        Self::new(Arc::default()).with_layer(files)
    }

    /// For an arm that goes without a file: a template that reads it gets no text, where it would else fail.
    pub fn inlining_removed_files_as_empty(self) -> Self {
        Self {
            inlines_removed_as_empty: true,
            ..self
        }
    }

    /// Returns this tree with `upper` on top of it.
    pub fn with_layer(&self, upper: &Layer) -> Self {
        if upper.is_empty() {
            return self.clone();
        }
        let mut resolved = Layer::default();
        for (path, change) in &upper.0 {
            // Writing to a link changes the file behind it, under every name that it has.
            let path = match change {
                FileChange::Write { .. } => self.real_path(path),
                FileChange::Link { .. } | FileChange::Remove => path.clone(),
            };
            resolved.0.insert(path, change.clone());
        }
        Self {
            layer: Arc::new(self.layer.with_layer(&resolved)),
            ..self.clone()
        }
    }

    /// Follows the project's links, to the path by which the audit names a file.
    pub fn real_path(&self, path: &str) -> String {
        self.snapshot.resolve(path).unwrap_or_else(|| path.into())
    }

    /// The paths of the snapshot's files, and then all that the layer changes.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let frozen = self.snapshot.files().map(|(path, _)| path);
        frozen.chain(self.layer.0.keys().map(String::as_str))
    }

    /// The files at or below `folder`, by their paths from there, each with its real path. Links are followed.
    pub fn files_below(&self, folder: &str) -> BTreeMap<String, String> {
        let mut files = BTreeMap::new();
        self.collect_files(&mut vec![self.real_path(folder)], Path::new(""), &mut files);
        files
    }

    /// `folders` are those that links have led through, the one to list last.
    fn collect_files(
        &self,
        folders: &mut Vec<String>,
        prefix: &Path,
        files: &mut BTreeMap<String, String>,
    ) {
        let folder = folders.last().cloned().unwrap_or_default();
        for path in self.paths() {
            let Ok(relative) = Path::new(path).strip_prefix(&folder) else {
                continue;
            };
            let relative: PathBuf = prefix.join(relative).components().collect();
            let Some(real) = self.snapshot.resolve(path) else {
                continue;
            };
            let is_file = match self.layer.0.get(path).or(self.layer.0.get(&real)) {
                Some(FileChange::Write { .. }) => true,
                Some(FileChange::Link { .. } | FileChange::Remove) => continue,
                None => self.snapshot.file_or_link(&real).is_some(),
            };
            if is_file {
                files.insert(relative.to_string_lossy().into(), real);
            } else if !Path::new(path).starts_with(&real) && !folders.contains(&real) {
                // It is a link to a folder, and not to one that leads back to it.
                folders.push(real);
                self.collect_files(folders, &relative, files);
                folders.pop();
            }
        }
    }

    /// Each file with the digest that it would have in a snapshot of this tree.
    pub fn digests(&self) -> BTreeMap<&str, Digest> {
        let mut digests: BTreeMap<_, _> = self.snapshot.files().collect();
        for (path, change) in &self.layer.0 {
            match change {
                FileChange::Write { bytes, mode } => {
                    let digest = file_digest(&bytes[..], *mode).expect("memory can be read");
                    digests.insert(path, digest)
                }
                FileChange::Link { target } => digests.insert(path, link_digest(target.as_ref())),
                FileChange::Remove => digests.remove(path.as_str()),
            };
        }
        digests
    }

    pub fn file(&self, path: &str) -> Option<FileChange> {
        let path = path.trim_start_matches("./");
        let changes = &self.layer.0;
        let change = changes
            .get(path)
            .or_else(|| changes.get(&self.real_path(path)));
        match change {
            Some(FileChange::Remove) => None,
            Some(change) => Some(change.clone()),
            None => self.snapshot.read(path).ok().flatten(),
        }
    }

    /// Reads a file as text, without its byte order mark. The error is a message for the user.
    pub fn text(&self, path: &str) -> Result<String, String> {
        let Some(FileChange::Write { bytes, .. }) = self.file(path) else {
            return Err(format!(
                "the workspace has no file `{path}`: it is absent, ignored, excluded or withheld"
            ));
        };
        let (text, _encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            return Err(format!("`{path}` is not UTF-8 text"));
        }
        Ok(text.into_owned())
    }

    /// Reads those of `paths` that are text files here, as far as a diff is worth its room in the evidence.
    pub fn earlier_texts<'a>(
        &self,
        paths: impl Iterator<Item = &'a String>,
    ) -> BTreeMap<String, String> {
        let mut texts = BTreeMap::new();
        let mut room = MAX_EARLIER_PER_TRIAL;
        for path in paths {
            let Ok(text) = self.text(path) else {
                continue;
            };
            if text.len() > MAX_EARLIER_PER_FILE {
                continue;
            }
            if text.len() > room {
                break;
            }
            room -= text.len();
            texts.insert(path.clone(), text);
        }
        texts
    }

    /// Renders a template over these files. Returns the text, and the paths that it inlined.
    pub fn render(
        &self,
        template: &Template,
        scope: &Scope,
    ) -> Result<(String, Vec<String>), String> {
        let tree = self.clone();
        let read: FileReader = Arc::new(move |path| {
            let real_path = tree.real_path(path.trim_start_matches("./"));
            if tree.inlines_removed_as_empty
                && tree.layer.0.get(&real_path) == Some(&FileChange::Remove)
            {
                return Ok(String::new());
            }
            tree.text(path)
        });
        template.render(scope, read)
    }
}
