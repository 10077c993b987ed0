//! The project's files as one arm sees them, without a workspace.

use std::{collections::BTreeMap, sync::Arc};

use super::Snapshot;
use crate::{
    expr::{FileReader, Scope, Template},
    layer::{FileChange, Layer},
};

const EARLIER_PER_FILE: usize = 256 << 10;

const EARLIER_PER_TRIAL: usize = 1 << 20;

/// The snapshot under a layer.
#[derive(Clone)]
pub struct FileTree {
    pub snapshot: Arc<Snapshot>,
    pub layer: Arc<Layer>,
}

impl FileTree {
    pub fn under(&self, upper: &Layer) -> Self {
        if upper.is_empty() {
            return self.clone();
        }
        // Writing to a link changes the file behind it, under every name that it has.
        let place = |(path, change): (&String, &FileChange)| match change {
            FileChange::Write { .. } => (self.real_path(path), change.clone()),
            _ => (path.clone(), change.clone()),
        };
        let layer = self
            .layer
            .under(&Layer(upper.0.iter().map(place).collect()));
        Self {
            snapshot: self.snapshot.clone(),
            layer: Arc::new(layer),
        }
    }

    /// Behind the project's links, as the audit names it.
    pub fn real_path(&self, path: &str) -> String {
        self.snapshot.resolve(path).unwrap_or_else(|| path.into())
    }

    pub fn file(&self, path: &str) -> Option<FileChange> {
        let path = path.trim_start_matches("./");
        match self
            .layer
            .0
            .get(path)
            .or_else(|| self.layer.0.get(&self.real_path(path)))
        {
            Some(FileChange::Remove) => None,
            Some(change) => Some(change.clone()),
            None => self.snapshot.read(path).ok().flatten(),
        }
    }

    pub fn text(&self, path: &str) -> Result<String, String> {
        let Some(FileChange::Write { bytes, .. }) = self.file(path) else {
            return Err(format!(
                "the workspace has no file `{path}`: it is absent, ignored, excluded or withheld"
            ));
        };
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => Ok(text.into_owned()),
            _ => Err(format!("`{path}` is not UTF-8 text")),
        }
    }

    /// Of those of `paths` that are text files here, as far as a diff is worth its room in the evidence.
    pub fn earlier_texts<'a>(
        &self,
        paths: impl Iterator<Item = &'a String>,
    ) -> BTreeMap<String, String> {
        let mut room = EARLIER_PER_TRIAL;
        let texts = paths.filter_map(|path| Some((path.clone(), self.text(path).ok()?)));
        let small = texts.filter(|(_, text)| text.len() <= EARLIER_PER_FILE);
        small
            .take_while(|(_, text)| {
                room.checked_sub(text.len())
                    .map(|left| room = left)
                    .is_some()
            })
            .collect()
    }

    /// The text, and the files that it inlined.
    pub fn render(
        &self,
        template: &Template,
        scope: &Scope,
    ) -> Result<(String, Vec<String>), String> {
        let tree = self.clone();
        let read: FileReader = Arc::new(move |path| tree.text(path));
        template.render(scope, read)
    }
}
