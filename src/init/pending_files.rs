//! The files that `init` will write. They are written together or not at all, and never over another.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::{project_files::visible_files, text::first_available_name};
use crate::error::Error;

/// The files so far, by their paths from the root. Nothing is written before [`PendingFiles::commit`].
pub struct PendingFiles<'a> {
    root: &'a Path,
    manifest: &'a str,
    files: BTreeMap<String, PendingContent>,
    /// The paths of the files that trials must be able to see.
    needed_by_trials: Vec<String>,
}

enum PendingContent {
    New(String),
    /// An earlier `init` left the file, and it is kept as it is.
    Existing,
}

/// A file that is built into trialrun. Its text says `FOLDER` for the folder that it will be written to.
pub struct BundledFile {
    pub name: &'static str,
    pub text: &'static str,
}

/// What is to be written to the manifest.
pub enum ManifestText {
    Whole(String),
    Addition(String),
}

/// What became of one file.
pub enum InitFile {
    Written(String),
    Kept(String),
    AddedTo(String),
}

impl<'a> PendingFiles<'a> {
    pub fn new(root: &'a Path, manifest: &'a str) -> Self {
        Self {
            root,
            manifest,
            files: BTreeMap::new(),
            needed_by_trials: Vec::new(),
        }
    }

    pub fn root(&self) -> &'a Path {
        self.root
    }

    /// Places a contract at `stem.toml`, or the first free name like it, and returns its path. A file there that has
    /// the contract's opening line is about the same skill, and is kept with the author's edits.
    pub fn add_contract(&mut self, stem: &str, text: String) -> String {
        let stem = first_available_name(stem, |stem| {
            let path = format!("{stem}.toml");
            let is_claimed = path == self.manifest || self.files.contains_key(&path);
            !is_claimed && (self.is_free(&path) || self.has_opening_line_of(&path, &text))
        });
        let path = format!("{stem}.toml");
        self.add(path.clone(), text);
        path
    }

    /// Whether an earlier `init` left this contract at `stem.toml`.
    pub fn has_contract(&self, stem: &str, text: &str) -> bool {
        self.has_opening_line_of(&format!("{stem}.toml"), text)
    }

    /// Places a contract and the files that its trials need in `folder`, or the first free name like it, and returns
    /// that folder. One that already has exactly these files is kept.
    ///
    /// `contract` says `FOLDER` as the bundled files do.
    pub fn add_folder(
        &mut self,
        folder: &str,
        contract: &str,
        trial_files: &[BundledFile],
    ) -> String {
        let folder = first_available_name(folder, |folder| {
            self.is_free(folder)
                || folder_contents(folder, contract, trial_files)
                    .iter()
                    .all(|(path, text)| self.read(path).as_ref() == Some(text))
        });
        for file in trial_files {
            let path = format!("{folder}/{}", file.name);
            self.needed_by_trials.push(path);
        }
        for (path, text) in folder_contents(&folder, contract, trial_files) {
            self.add(path, text);
        }
        folder
    }

    /// Places a file at a path that the caller knows to be free.
    pub fn add_new(&mut self, path: String, text: String) {
        self.files.insert(path, PendingContent::New(text));
    }

    /// Writes the files and the manifest. If anything fails, whatever was created is removed again.
    pub fn commit(self, manifest_text: &ManifestText) -> Result<Vec<InitFile>, Error> {
        let mut created = Vec::new();
        if let Err(error) = self.write_all(manifest_text, &mut created) {
            for path in created.iter().rev() {
                let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
            }
            return Err(error);
        }
        let mut outcomes = vec![match manifest_text {
            ManifestText::Whole(_) => InitFile::Written(self.manifest.into()),
            ManifestText::Addition(_) => InitFile::AddedTo(self.manifest.into()),
        }];
        for (path, content) in self.files {
            outcomes.push(match content {
                PendingContent::New(_) => InitFile::Written(path),
                PendingContent::Existing => InitFile::Kept(path),
            });
        }
        Ok(outcomes)
    }

    fn write_all(
        &self,
        manifest_text: &ManifestText,
        created: &mut Vec<PathBuf>,
    ) -> Result<(), Error> {
        for (path, content) in &self.files {
            if let PendingContent::New(text) = content {
                self.write(path, text, created)?;
            }
        }
        self.check_trials_see_their_files()?;
        // The manifest comes last, so that one never names a file that is not there.
        match manifest_text {
            ManifestText::Whole(text) => self.write(self.manifest, text, created),
            ManifestText::Addition(text) => append(&self.root.join(self.manifest), text)
                .map_err(|error| cannot_write(self.manifest, &error)),
        }
    }

    fn write(&self, path: &str, text: &str, created: &mut Vec<PathBuf>) -> Result<(), Error> {
        create_file(&self.root.join(path), text, created)
            .map_err(|error| cannot_write(path, &error))
    }

    fn check_trials_see_their_files(&self) -> Result<(), Error> {
        let visible = visible_files(self.root)?;
        for path in &self.needed_by_trials {
            if !visible.contains(path) {
                return Err(Error::Usage(format!(
                    "trials would not see {path}, which a .gitignore matches or a link leads to; nothing was written"
                )));
            }
        }
        Ok(())
    }

    fn add(&mut self, path: String, text: String) {
        let content = if self.is_free(&path) {
            PendingContent::New(text)
        } else {
            PendingContent::Existing
        };
        self.files.insert(path, content);
    }

    /// Whether nothing is at `path`, not even a broken link.
    fn is_free(&self, path: &str) -> bool {
        self.root.join(path).symlink_metadata().is_err()
    }

    /// Whether any line of the file at `path` is the first line of `text`.
    fn has_opening_line_of(&self, path: &str, text: &str) -> bool {
        let opening_line = text.lines().next();
        self.read(path)
            .is_some_and(|existing| existing.lines().any(|line| Some(line) == opening_line))
    }

    /// The text at `path`, if that is a regular file. Reading a FIFO would block.
    fn read(&self, path: &str) -> Option<String> {
        let path = self.root.join(path);
        if !path.is_file() {
            return None;
        }
        fs::read_to_string(path).ok()
    }
}

/// The text for each path that [`PendingFiles::add_folder`] would fill if it chose `folder`.
fn folder_contents(
    folder: &str,
    contract: &str,
    trial_files: &[BundledFile],
) -> BTreeMap<String, String> {
    let mut contents = BTreeMap::new();
    for file in trial_files {
        let text = file.text.replace("FOLDER", folder);
        contents.insert(format!("{folder}/{}", file.name), text);
    }
    let contract = contract.replace("FOLDER", folder);
    contents.insert(format!("{folder}/contract.toml"), contract);
    contents
}

/// Creates a new file and the folders that it needs, and adds each to `created`, outermost first.
fn create_file(path: &Path, text: &str, created: &mut Vec<PathBuf>) -> io::Result<()> {
    let missing_folders: Vec<&Path> = path
        .ancestors()
        .skip(1)
        .take_while(|folder| !folder.exists())
        .collect();
    for folder in missing_folders.into_iter().rev() {
        fs::create_dir(folder)?;
        created.push(folder.into());
    }
    let mut file = fs::File::create_new(path)?;
    created.push(path.into());
    file.write_all(text.as_bytes())
}

/// Leaves the file as it was if it cannot take all of `text`.
fn append(path: &Path, text: &str) -> io::Result<()> {
    let mut file = fs::File::options().append(true).open(path)?;
    let length = file.metadata()?.len();
    file.write_all(text.as_bytes()).inspect_err(|_| {
        let _ = file.set_len(length);
    })
}

fn cannot_write(path: &str, error: &io::Error) -> Error {
    Error::Environment(format!("cannot write {path}: {error}; nothing was written"))
}
