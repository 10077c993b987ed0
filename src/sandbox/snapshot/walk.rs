//! Lists the files that a selection shows.

use std::{
    collections::{BTreeSet, HashSet},
    fs, io,
    path::{Path, PathBuf},
};

use globset::GlobSet;
use ignore::gitignore::Gitignore;
use rayon::prelude::*;

use super::{Entry, FileSelection, Origin};
use crate::sandbox::{folder::at, stamp::Stamp};

/// The entries come in path order, without digests. `cache` is left out if it is in the project.
pub fn project(
    selection: &FileSelection,
    cache: Option<&Path>,
) -> io::Result<(Origin, Vec<Entry>)> {
    let root = selection.root.canonicalize().map_err(at(&selection.root))?;
    let mut withheld = BTreeSet::from([root.join(".trialrun")]);
    withheld.extend(selection.withheld.iter().flat_map(|path| real_paths(path)));
    let provision = selection
        .provision
        .iter()
        .map(|folder| folder.trim_start_matches("./").trim_end_matches('/'));
    let provision: Vec<_> = provision
        .filter(|folder| root.join(folder).is_dir())
        .map(String::from)
        .collect();
    let inside = withheld
        .iter()
        .map(PathBuf::as_path)
        .chain(cache)
        .filter_map(|path| path.strip_prefix(&root).ok());
    let walk = Walk {
        root: &root,
        exclude: crate::globs::globs(&selection.exclude).map_err(io::Error::other)?,
        left_out: inside
            .filter_map(Path::to_str)
            .chain(provision.iter().map(String::as_str))
            .collect(),
    };
    let top = root.ancestors().find(|folder| folder.join(".git").exists());
    let outer = top.and_then(|top| outer_rules(top, &root));
    let mut entries = walk.folder("", &outer.iter().flatten().collect::<Vec<_>>())?;
    entries.sort_by(|a, b| a.path.cmp(&b.path));
    let history = top.map(history).unwrap_or_default();
    Ok((
        Origin {
            root,
            withheld,
            history,
            provision,
        },
        entries,
    ))
}

/// A link is withheld together with what it leads to.
fn real_paths(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let itself = path
        .parent()
        .zip(path.file_name())
        .and_then(|(parent, name)| Some(parent.canonicalize().ok()?.join(name)));
    [itself.unwrap_or_else(|| path.to_owned())]
        .into_iter()
        .chain(path.canonicalize())
}

/// In a linked work tree or a submodule, `.git` is a file that says where the history is.
fn history(top: &Path) -> Vec<PathBuf> {
    let pointed = |file: PathBuf, prefix: &str| {
        let text = fs::read_to_string(&file).ok()?;
        file.parent()?
            .join(text.strip_prefix(prefix)?.trim())
            .canonicalize()
            .ok()
    };
    let own = pointed(top.join(".git"), "gitdir:");
    let common = own
        .as_ref()
        .and_then(|own| pointed(own.join("commondir"), ""));
    [top.join(".git").canonicalize().ok(), own, common]
        .into_iter()
        .flatten()
        .collect()
}

/// The rules of the folders from `top` down to above `root`. `None` if they ignore the root itself, which is
/// then no part of that repository.
fn outer_rules(top: &Path, root: &Path) -> Option<Vec<Gitignore>> {
    let (mut rules, mut folder) = (Vec::new(), top.to_owned());
    for part in root.strip_prefix(top).ok()? {
        rules.push(Gitignore::new(folder.join(".gitignore")).0);
        folder.push(part);
        if ignored(&rules.iter().collect::<Vec<_>>(), &folder, true) {
            return None;
        }
    }
    Some(rules)
}

fn ignored(rules: &[&Gitignore], path: &Path, is_folder: bool) -> bool {
    let nearest = rules
        .iter()
        .rev()
        .map(|rules| rules.matched(path, is_folder))
        .find(|found| !found.is_none());
    nearest.is_some_and(|found| found.is_ignore())
}

struct Walk<'a> {
    root: &'a Path,
    exclude: GlobSet,
    left_out: HashSet<&'a str>,
}

impl Walk<'_> {
    /// `prefix` is empty or ends in a slash.
    fn folder(&self, prefix: &str, rules: &[&Gitignore]) -> io::Result<Vec<Entry>> {
        let folder = self.root.join(prefix);
        let children = match fs::read_dir(&folder).and_then(Iterator::collect::<io::Result<Vec<_>>>)
        {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            children => children.map_err(at(&folder))?,
        };
        let mut children: Vec<_> = children
            .into_iter()
            .map(|child| (child.file_name(), child))
            .collect();
        children.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let has_rules = children.iter().any(|(name, _)| name == ".gitignore");
        let own = has_rules.then(|| Gitignore::new(folder.join(".gitignore")).0);
        let rules: Vec<_> = rules
            .iter()
            .copied()
            .chain(&own)
            .filter(|rules| !rules.is_empty())
            .collect();

        let (mut entries, mut folders, mut hid) = (Vec::new(), Vec::new(), false);
        for (name, child) in children {
            let kind = child.file_type()?;
            if name == ".git"
                || name == ".trialrun"
                || !rules.is_empty() && ignored(&rules, &child.path(), kind.is_dir())
            {
                continue;
            }
            let path = [prefix, &name.to_string_lossy()].concat();
            if self.left_out.contains(&*path)
                || !self.exclude.is_empty() && self.exclude.is_match(&path)
            {
                hid = true;
            } else if name.to_str().is_none() {
                let advice = "the name is not UTF-8; rename it, or list it in .gitignore or `workspace.exclude`";
                return Err(at(child.path())(io::Error::other(advice)));
            } else if kind.is_dir() {
                folders.push(path + "/");
            } else if kind.is_file() || kind.is_symlink() {
                match child.metadata() {
                    Ok(metadata) => entries.push(Entry {
                        path,
                        stamp: Stamp::of(&metadata),
                        ..Entry::default()
                    }),
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    Err(error) => return Err(at(child.path())(error)),
                }
            }
        }
        if entries.is_empty() && folders.is_empty() && !hid && !prefix.is_empty() {
            let stamp = Stamp {
                mode: libc::S_IFDIR,
                ..Stamp::default()
            };
            entries.push(Entry {
                path: prefix.trim_end_matches('/').into(),
                stamp,
                ..Entry::default()
            });
        }
        let below = folders
            .par_iter()
            .map(|prefix| self.folder(prefix, &rules))
            .collect::<io::Result<Vec<_>>>()?;
        entries.reserve_exact(below.iter().map(Vec::len).sum());
        entries.extend(below.into_iter().flatten());
        Ok(entries)
    }
}
