//! Keeps track of the files that a contract names. Each is digested and withheld, and attachments are also kept.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, Metadata},
    io::{self, Read},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use crate::{
    digest::{Digest, Hasher},
    format::{Files, Place},
    globs::normalize_path,
    layer::{FileChange, FileMode, Layer},
    manifest::{
        files::{self, DOCUMENT_LIMIT, FILE_LIMIT},
        parse::{
            text,
            tree::{Node, TableEntry},
        },
        paths,
        read::reader::Reader,
        suggest::quoted,
    },
};

/// Who gets the files of a `files` table.
#[derive(Clone, Copy, PartialEq)]
pub enum FilesAudience {
    Target,
    VerifyProgram,
}

/// The absolute paths of the files that are withheld on behalf of one contract.
#[derive(Default)]
pub struct WithheldPaths {
    /// The files that hold the answers, which no trial may see.
    pub never_shown: Vec<PathBuf>,
    /// The others, which a suite may see again, as a fixture for example.
    pub showable: Vec<PathBuf>,
}

/// The files that one contract names, keyed by their tidy paths.
#[derive(Default)]
pub struct NamedFiles {
    /// The digests of the files that hold the answers: the contract, its case files and its calibration.
    answer_files: BTreeMap<String, Digest>,
    /// The digests of schemas and patches.
    support_files: BTreeMap<String, Digest>,
    /// The contents of what `files` tables and oracle commands name.
    pub attachments: Layer,
    attached_bytes: u64,
    /// The files and folders that cases give to the target, each with the first place that names it.
    pub given_to_target: BTreeMap<String, Place>,
    /// The attached files and folders that are not withheld, and so also stay where they are.
    kept_in_workspace: BTreeSet<String>,
    /// The attachments and case files as the contract names them, which may be as folders or globs.
    pub named: BTreeSet<String>,
    /// The files and folders that are withheld, though nothing reads them.
    unread: BTreeSet<String>,
}

impl NamedFiles {
    /// Notes the contract, a case file or calibration, and gives its tidy path if it can be read.
    pub fn add_answer_file(
        &mut self,
        reader: &mut Reader,
        path: &str,
        place: &Place,
    ) -> Option<String> {
        digest_once(&mut self.answer_files, reader, path, place)
    }

    /// Reads a patch, which is written out if it has several lines, and otherwise given by its path.
    pub fn read_patch(&mut self, reader: &mut Reader, table: &Node, key: &str) -> Option<String> {
        let written = table.text(key)?;
        if written.contains('\n') {
            return Some(written.into());
        }
        self.read_support_file(reader, written, table.place_of(key))
    }

    /// Notes a schema or a patch, and gives its text.
    pub fn read_support_file(
        &mut self,
        reader: &mut Reader,
        path: &str,
        place: &Place,
    ) -> Option<String> {
        let path = digest_once(&mut self.support_files, reader, path, place)?;
        reader.ok_or_report(text::read(reader.root, &path.into(), DOCUMENT_LIMIT))
    }

    pub fn withhold(&mut self, path: String) {
        self.unread.insert(path);
    }

    pub fn keep_in_workspace(&mut self, source: String) {
        self.kept_in_workspace.insert(source);
    }

    /// Attaches a file whose content a case file gives, and returns a source for it that no real file can have.
    pub fn attach_inline(&mut self, case_file: &str, content: &str) -> String {
        let source = format!("{case_file}/{}", Digest::of(content).hex());
        let mode = FileMode::of_permissions(0o644);
        self.attachments.write(&source, content.as_bytes(), mode);
        self.keep_in_workspace(source.clone());
        source
    }

    /// Reads the `files` of a case or a `verify` program, or a `solution`, and attaches each source.
    pub fn read_files_table(
        &mut self,
        reader: &mut Reader,
        entries: &[TableEntry],
        audience: FilesAudience,
    ) -> Files {
        let mut files = Files::new();
        for TableEntry { key, place, value } in entries {
            let destination = reader.path_within_root(key, place);
            let source = value
                .as_text()
                .and_then(|source| self.attach(reader, source, &value.place));
            let Some((destination, source)) = destination.zip(source) else {
                continue;
            };
            // The contents of a folder can go to the root, but a single file needs a name there.
            if destination.is_empty() && self.attachments.0.contains_key(&source) {
                let message = "a file's destination must include its name";
                reader.error(place, message, "write { \"name\" = source }");
                continue;
            }
            if audience == FilesAudience::Target {
                self.given_to_target
                    .entry(source.clone())
                    .or_insert_with(|| value.place.clone());
            }
            files.insert(destination, source);
        }
        files
    }

    /// Attaches those arguments of an oracle's `command` that are files below the root.
    pub fn attach_command_arguments(&mut self, reader: &mut Reader, oracle: &Node) {
        for (argument, place) in oracle.texts_with_places("command") {
            if let Ok(path) = paths::within_root(argument)
                && reader.root.join(path).is_file()
                && !resolves_outside(reader.root, argument)
            {
                self.attach(reader, argument, place);
            }
        }
    }

    /// Reads a file or a folder into the attachments, unless it is there already, and gives its tidy path.
    pub fn attach(&mut self, reader: &mut Reader, source: &str, place: &Place) -> Option<String> {
        let path = reader.path_below_root(source, place)?;
        self.named.insert(path.clone());
        // A folder has no attachment of its own, so only `given_to_target` remembers one.
        if self.attachments.0.contains_key(&path) || self.given_to_target.contains_key(&path) {
            return Some(path);
        }
        if resolves_outside(reader.root, &path) {
            let message = format!("{} leaves the root through a link", quoted(source));
            reader.error(place, message, "copy the file into the project");
            return None;
        }
        let metadata = reader.root.join(&path).metadata();
        if let Err(error) = metadata.and_then(|metadata| self.load(reader.root, &path, &metadata)) {
            reader.report_unreadable(source, place, &error);
            return None;
        }
        Some(path)
    }

    /// Loads all that lies at or below `path`. The source itself is followed if it is a link, as its caller's
    /// `metadata` says, but links below a folder stay links.
    fn load(&mut self, root: &Path, path: &str, metadata: &Metadata) -> io::Result<()> {
        let absolute = root.join(path);
        if metadata.is_dir() {
            for entry in fs::read_dir(&absolute)? {
                let child = format!("{path}/{}", entry?.file_name().to_string_lossy());
                self.load(root, &child, &root.join(&child).symlink_metadata()?)?;
            }
        } else if metadata.is_symlink() {
            let target = fs::read_link(&absolute)?.to_string_lossy().into_owned();
            self.attachments
                .0
                .insert(path.into(), FileChange::Link { target });
        } else if !self.attachments.0.contains_key(path) {
            if self.attached_bytes + metadata.len() > FILE_LIMIT {
                let message = format!(
                    "a contract's `files` may hold {} MiB in all",
                    FILE_LIMIT >> 20
                );
                return Err(io::Error::other(message));
            }
            let mut bytes = Vec::new();
            self.attached_bytes += io::copy(&mut files::open_regular(&absolute)?, &mut bytes)?;
            let mode = FileMode::of_permissions(metadata.permissions().mode());
            self.attachments.write(path, bytes, mode);
        }
        Ok(())
    }

    /// Digests the paths and contents of all the files. Results identify a contract by this.
    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::default();
        for (path, digest) in self.answer_files.iter().chain(&self.support_files) {
            hasher.field(path).field(digest.0);
        }
        hasher.field(self.attachments.digest().0).finish()
    }

    /// Lists the files, folders and globs that the contract was read from.
    pub fn sources(&self) -> BTreeSet<String> {
        let files = self.answer_files.keys().chain(self.support_files.keys());
        files.chain(&self.named).cloned().collect()
    }

    /// Lists the files that do not hold this contract's answers.
    pub fn showable(&self) -> BTreeSet<String> {
        let paths = self.support_files.keys().chain(self.attachments.0.keys());
        paths
            .filter(|path| !self.answer_files.contains_key(*path))
            .cloned()
            .collect()
    }

    pub fn withheld_paths(&self, root: &Path) -> WithheldPaths {
        let mut withheld = WithheldPaths::default();
        for (path, attachment) in &self.attachments.0 {
            if self.is_kept_in_workspace(path) {
                continue;
            }
            match attachment {
                // What a link leads to was not attached, and so is not withheld either.
                FileChange::Link { .. } => withheld.showable.push(root.join(path)),
                _ => withheld.showable.extend(paths::locations(root, path)),
            }
        }
        for path in &self.unread {
            if !self.is_kept_in_workspace(path) {
                withheld.showable.push(root.join(path));
            }
        }
        for path in self.support_files.keys() {
            withheld.showable.extend(paths::locations(root, path));
        }
        for path in self.answer_files.keys() {
            withheld.never_shown.extend(paths::locations(root, path));
        }
        withheld
    }

    fn is_kept_in_workspace(&self, path: &str) -> bool {
        let mut ancestors = Path::new(path).ancestors();
        ancestors.any(|ancestor| {
            self.kept_in_workspace
                .contains(&*ancestor.to_string_lossy())
        })
    }
}

/// Whether links lead from `path` out of the root.
fn resolves_outside(root: &Path, path: &str) -> bool {
    root.join(path)
        .canonicalize()
        .is_ok_and(|resolved| !resolved.starts_with(root))
}

/// Adds a file's digest to `digests`, unless it is there already, and gives its tidy path if it can be read.
fn digest_once(
    digests: &mut BTreeMap<String, Digest>,
    reader: &mut Reader,
    path: &str,
    place: &Place,
) -> Option<String> {
    let tidied = normalize_path(path);
    if digests.contains_key(&tidied) {
        return Some(tidied);
    }
    // A file over the limit is refused when it is parsed, so there is no need to digest all of it.
    let file = files::open_regular(&reader.root.join(&tidied));
    match file.and_then(|file| Digest::of_reader(file.take(FILE_LIMIT + 1))) {
        Ok(digest) => {
            digests.insert(tidied.clone(), digest);
            Some(tidied)
        }
        Err(error) => {
            reader.report_unreadable(path, place, &error);
            None
        }
    }
}
