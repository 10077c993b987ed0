//! The files that a contract names: each is digested and withheld, and attachments are kept.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use super::reader::Reader;
use crate::{
    digest::{Digest, Hasher},
    format::{Files, Place},
    layer::{FileChange, Layer},
    manifest::{
        diagnostic::quoted,
        paths,
        text::{self, FILE_LIMIT},
        tree::Node,
    },
};

#[derive(Default)]
pub struct Named {
    /// Files that hold the answers, which no trial may see.
    closed: BTreeMap<String, Digest>,
    /// Schemas and patches.
    open: BTreeMap<String, Digest>,
    pub attachments: Layer,
    /// The sources that cases give to the target.
    pub given: BTreeMap<String, Place>,
    /// Sources that also stay where they are.
    pub ordinary: BTreeSet<String>,
    bytes: u64,
}

/// Where a file is: by its name, and through any links.
pub fn locations(root: &Path, path: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let named = PathBuf::from(paths::tidy(&root.join(path).to_string_lossy()));
    root.join(path)
        .canonicalize()
        .ok()
        .into_iter()
        .chain([named])
}

impl Named {
    /// Notes the contract, a case file or calibration, and gives its tidy path if it can be read.
    pub fn closed(&mut self, reader: &mut Reader, path: &str, place: &Place) -> Option<String> {
        note(&mut self.closed, reader, path, place)
    }

    /// The text of a schema or a patch.
    pub fn text(&mut self, reader: &mut Reader, path: &str, place: &Place) -> Option<String> {
        let path = note(&mut self.open, reader, path, place)?;
        text::read(reader.root, &path.into(), text::DOCUMENT_LIMIT)
            .map_err(|defect| reader.report(defect))
            .ok()
    }

    /// A table's `files`, which the target sees if they are `given` to it.
    pub fn files(&mut self, reader: &mut Reader, node: &Node, given: bool) -> Files {
        let mut files = Files::new();
        for entry in node.entries("files") {
            let (destination, place) =
                (reader.inside(&entry.key, &entry.place), &entry.value.place);
            let source = entry
                .value
                .as_text()
                .and_then(|source| self.attach(reader, source, place));
            let Some((destination, source)) = destination.zip(source) else {
                continue;
            };
            if destination.is_empty() && self.attachments.0.contains_key(&source) {
                reader.error(
                    &entry.place,
                    "a file's destination must include its name",
                    "write { \"name\" = source }",
                );
                continue;
            }
            if given {
                self.given
                    .entry(source.clone())
                    .or_insert_with(|| place.clone());
            }
            files.insert(destination, source);
        }
        files
    }

    /// Attaches the arguments of an oracle's command that are files below the root.
    pub fn arguments(&mut self, reader: &mut Reader, oracle: &Node) {
        for (argument, place) in oracle.located("command") {
            if paths::inside(argument).is_ok_and(|path| reader.root.join(path).is_file())
                && !leaves(reader.root, argument)
            {
                self.attach(reader, argument, place);
            }
        }
    }

    fn attach(&mut self, reader: &mut Reader, source: &str, place: &Place) -> Option<String> {
        let path = reader.below(source, place)?;
        if self.attachments.0.contains_key(&path) || self.given.contains_key(&path) {
            return Some(path);
        }
        if leaves(reader.root, &path) {
            let message = format!("{} leaves the root through a link", quoted(source));
            reader.error(place, message, "copy the file into the project");
            return None;
        }
        self.read(reader.root, &path, true)
            .map_err(|error| reader.unreadable(source, place, &error))
            .ok()?;
        Some(path)
    }

    /// Links below a folder stay links.
    fn read(&mut self, root: &Path, path: &str, follow: bool) -> io::Result<()> {
        let absolute = root.join(path);
        let metadata = if follow {
            absolute.metadata()
        } else {
            absolute.symlink_metadata()
        }?;
        if metadata.is_dir() {
            for entry in fs::read_dir(&absolute)? {
                self.read(
                    root,
                    &format!("{path}/{}", entry?.file_name().to_string_lossy()),
                    false,
                )?;
            }
        } else if metadata.is_symlink() {
            let target = fs::read_link(&absolute)?.to_string_lossy().into_owned();
            self.attachments
                .0
                .insert(path.into(), FileChange::Link { target });
        } else if !self.attachments.0.contains_key(path) {
            if self.bytes + metadata.len() > FILE_LIMIT {
                let limit = FILE_LIMIT >> 20;
                return Err(io::Error::other(format!(
                    "a contract's `files` may hold {limit} MiB in all"
                )));
            }
            let mut bytes = Vec::new();
            self.bytes += io::copy(&mut text::regular(&absolute)?, &mut bytes)?;
            self.attachments
                .write(path, bytes, metadata.permissions().mode() & 0o100 != 0);
        }
        Ok(())
    }

    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::default();
        for (path, digest) in self.closed.iter().chain(&self.open) {
            hasher.field(path).field(digest.0);
        }
        hasher.field(self.attachments.digest().0).finish()
    }

    pub fn showable(&self) -> BTreeSet<String> {
        let paths = self.open.keys().chain(self.attachments.0.keys());
        paths
            .filter(|path| !self.closed.contains_key(*path))
            .cloned()
            .collect()
    }

    /// Where the other files are, and where the closed ones are.
    pub fn withheld(&self, root: &Path) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let mut withheld = Vec::new();
        let is_ordinary = |path: &str| {
            Path::new(path)
                .ancestors()
                .any(|above| self.ordinary.contains(&*above.to_string_lossy()))
        };
        for (path, change) in self
            .attachments
            .0
            .iter()
            .filter(|(path, _)| !is_ordinary(path))
        {
            match change {
                FileChange::Link { .. } => withheld.push(root.join(path)),
                _ => withheld.extend(locations(root, path)),
            }
        }
        withheld.extend(self.open.keys().flat_map(|path| locations(root, path)));
        (
            withheld,
            self.closed
                .keys()
                .flat_map(|path| locations(root, path))
                .collect(),
        )
    }
}

/// Reports cases whose `files` would hand the target the answers of this suite or another.
pub fn check_leaks(
    reader: &mut Reader,
    given: &BTreeMap<String, Place>,
    closed: &BTreeSet<PathBuf>,
) {
    for (source, place) in given {
        let Ok(real) = reader.root.join(source).canonicalize() else {
            continue;
        };
        if let Some(leaked) = closed
            .range(real.clone()..)
            .next()
            .filter(|path| path.starts_with(&real))
        {
            let leaked = quoted(&paths::relative(reader.root, leaked));
            let help = "keep the files that cases are given apart from contracts, case files, records and calibration";
            reader.error(
                place,
                format!("`files` would show the target {leaked}, which is withheld"),
                help,
            );
        }
    }
}

fn leaves(root: &Path, path: &str) -> bool {
    root.join(path)
        .canonicalize()
        .is_ok_and(|real| !real.starts_with(root))
}

fn note(
    digests: &mut BTreeMap<String, Digest>,
    reader: &mut Reader,
    path: &str,
    place: &Place,
) -> Option<String> {
    let tidy = paths::tidy(path);
    if !digests.contains_key(&tidy) {
        let digest = text::regular(&reader.root.join(&tidy))
            .and_then(|file| Digest::of_reader(io::Read::take(file, FILE_LIMIT + 1)));
        digests.insert(
            tidy.clone(),
            digest
                .map_err(|error| reader.unreadable(path, place, &error))
                .ok()?,
        );
    }
    Some(tidy)
}
