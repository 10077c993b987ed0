//! Files that are written together or not at all, and never over another.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::find;
use crate::error::Error;

pub struct Draft<'a> {
    pub root: &'a Path,
    manifest: &'a str,
    /// `None` for one that is there already.
    files: BTreeMap<String, Option<String>>,
    /// Files that trials must be able to see.
    shown: Vec<String>,
}

/// Each path, and whether it is new. One that is not was left by an earlier `init`.
pub type Written = Vec<(String, bool)>;

impl<'a> Draft<'a> {
    pub fn new(root: &'a Path, manifest: &'a str) -> Self {
        Self {
            root,
            manifest,
            files: BTreeMap::new(),
            shown: Vec::new(),
        }
    }

    /// Places a contract at `stem.toml`, or the first free name like it. One there that has its opening line is
    /// about the same skill, and is kept with the author's edits.
    pub fn contract(&mut self, stem: &str, text: String) -> String {
        let mut paths = numbered(stem).map(|stem| stem + ".toml");
        let is_ours = |path: &str| {
            self.read(path)
                .is_some_and(|found| found.lines().any(|line| Some(line) == text.lines().next()))
        };
        let is_open = |path: &String| path != self.manifest && !self.files.contains_key(path);
        let path = paths
            .find(|path| is_open(path) && (self.is_free(path) || is_ours(path)))
            .unwrap_or_default();
        self.add(path.clone(), text);
        path
    }

    /// Places a contract and the files that its trials need in `folder`, or the first free name like it.
    /// Their texts call that folder `FOLDER`.
    pub fn folder(
        &mut self,
        folder: &str,
        contract: &dyn Fn(&str) -> String,
        shown: &[(&str, &str)],
    ) -> String {
        let files = |folder: &str| {
            let shown = shown
                .iter()
                .map(|(name, text)| (format!("{folder}/{name}"), text.replace("FOLDER", folder)));
            shown
                .chain([(format!("{folder}/contract.toml"), contract(folder))])
                .collect::<Vec<_>>()
        };
        let is_ours = |folder: &str| {
            files(folder)
                .iter()
                .all(|(path, text)| self.read(path).as_ref() == Some(text))
        };
        let folder = numbered(folder)
            .find(|folder| self.is_free(folder) || is_ours(folder))
            .unwrap_or_default();
        self.shown
            .extend(shown.iter().map(|(name, _)| format!("{folder}/{name}")));
        files(&folder)
            .into_iter()
            .for_each(|(path, text)| self.add(path, text));
        folder
    }

    fn add(&mut self, path: String, text: String) {
        let text = self.is_free(&path).then_some(text);
        self.files.insert(path, text);
    }

    fn is_free(&self, path: &str) -> bool {
        self.root.join(path).symlink_metadata().is_err()
    }

    fn read(&self, path: &str) -> Option<String> {
        Some(self.root.join(path))
            .filter(|path| path.is_file())
            .and_then(|path| fs::read_to_string(path).ok())
    }

    /// The manifest comes last, so that one never names a file that is not there.
    pub fn commit(self, manifest: String) -> Result<Written, Error> {
        let mut made = Vec::new();
        let mut write = |path: &str, text: &str| {
            create(&self.root.join(path), text, &mut made).map_err(|error| {
                Error::Environment(format!("cannot write {path}: {error}; nothing was written"))
            })
        };
        let mut fresh = self
            .files
            .iter()
            .filter_map(|(path, text)| Some((path, text.as_ref()?)));
        let outcome = fresh
            .try_for_each(|(path, text)| write(path, text))
            .and_then(|()| self.require_shown())
            .and_then(|()| write(self.manifest, &manifest));
        for path in made.iter().rev().filter(|_| outcome.is_err()) {
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
        }
        let files = self
            .files
            .into_iter()
            .map(|(path, text)| (path, text.is_some()));
        outcome.map(|()| {
            [(self.manifest.to_owned(), true)]
                .into_iter()
                .chain(files)
                .collect()
        })
    }

    fn require_shown(&self) -> Result<(), Error> {
        let seen = find::files(self.root)?;
        match self.shown.iter().find(|path| !seen.contains(*path)) {
            Some(path) => Err(Error::Usage(format!(
                "trials would not see {path}, which a .gitignore matches or a link leads to; nothing was written"
            ))),
            None => Ok(()),
        }
    }
}

/// `name`, `name-2`, `name-3` and so on.
pub fn numbered(name: &str) -> impl Iterator<Item = String> {
    [name.to_owned()]
        .into_iter()
        .chain((2..).map(move |number| format!("{name}-{number}")))
}

fn create(path: &Path, text: &str, made: &mut Vec<PathBuf>) -> io::Result<()> {
    let absent: Vec<_> = path
        .ancestors()
        .skip(1)
        .take_while(|folder| !folder.exists())
        .collect();
    for folder in absent.into_iter().rev() {
        fs::create_dir(folder)?;
        made.push(folder.into());
    }
    let mut file = fs::File::create_new(path)?;
    made.push(path.into());
    file.write_all(text.as_bytes())
}
