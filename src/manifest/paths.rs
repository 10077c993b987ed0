//! Paths and globs as authors write them.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use globset::{GlobMatcher, GlobSet};
use ignore::{Walk, WalkBuilder};

use super::suggest::quoted;
use crate::globs::{name_glob, normalize_path, path_glob};

/// Gives the tidy form of a relative path, or says why it does not stay within the root. Links are not followed.
pub fn within_root(path: &str) -> Result<String, String> {
    if path.contains('\0') {
        return Err(format!("{} has a NUL character", quoted(path)));
    }
    let tidied = normalize_path(path);
    if tidied.starts_with('/') {
        return Err(format!("{} is an absolute path", quoted(path)));
    }
    if tidied == ".." || tidied.starts_with("../") {
        return Err(format!("{} leaves the root", quoted(path)));
    }
    Ok(tidied)
}

/// Gives the relative path that leads from the folder `from` to `to`. Both must be absolute.
pub fn relative(from: &Path, to: &Path) -> String {
    let shared = from
        .components()
        .zip(to.components())
        .take_while(|(left, right)| left == right)
        .count();
    let mut path = PathBuf::new();
    for _ in from.components().skip(shared) {
        path.push(Component::ParentDir);
    }
    path.extend(to.components().skip(shared));
    path.to_string_lossy().into_owned()
}

/// Gives the absolute paths under which a file must be withheld: where its links lead, and its own name.
pub fn locations(root: &Path, path: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let joined = root.join(path);
    let named = PathBuf::from(normalize_path(&joined.to_string_lossy()));
    let resolved = joined.canonicalize().ok();
    resolved.into_iter().chain([named])
}

/// Gives the entry at `path` and those below it, each with the rest of its path: empty, or from a `/` on.
pub fn at_or_below<'a, T>(
    map: &'a BTreeMap<String, T>,
    path: &'a str,
) -> impl Iterator<Item = (&'a str, &'a T)> {
    let exact = map.get_key_value(path);
    // `0` is the character after `/`, so this range holds just the keys that start with `path/`.
    let below = map.range(format!("{path}/")..format!("{path}0"));
    exact
        .into_iter()
        .chain(below)
        .map(|(key, value)| (&key[path.len()..], value))
}

pub fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

/// Compiles a glob over ids, in which `*` matches `/` too.
pub fn id_glob(pattern: &str) -> Result<GlobMatcher, String> {
    Ok(name_glob(pattern)?.compile_matcher())
}

/// Whether a glob's wildcards match the files that the root's `.gitignore` files ignore.
#[derive(Clone, Copy, PartialEq)]
pub enum GitIgnored {
    Skip,
    Include,
}

/// Lists what a glob matches on disk, sorted. Hidden names match only if the glob spells out a leading dot, and a
/// trailing `/` matches only folders.
pub fn expand_glob(root: &Path, pattern: &str, ignored: GitIgnored) -> Result<Vec<String>, String> {
    let folders_only = pattern.ends_with('/');
    let pattern = normalize_path(pattern);
    // A name that exists means itself, even if it has brackets in it.
    if root.join(&pattern).exists() {
        return Ok(vec![pattern]);
    }
    let matcher = GlobSet::new([path_glob(&pattern)?]).map_err(|error| error.to_string())?;
    let parts: Vec<_> = pattern.split('/').collect();
    let first_wildcard = parts
        .iter()
        .position(|part| is_glob(part))
        .unwrap_or(parts.len());
    let (literal_parts, wildcard_parts) = parts.split_at(first_wildcard);
    let prefix = literal_parts.join("/");
    let base = root.join(&prefix);

    let mut found = Vec::new();
    for entry in walk_candidates(root, literal_parts, wildcard_parts, ignored).flatten() {
        if folders_only && !entry.path().is_dir() {
            continue;
        }
        if let Ok(rest) = entry.path().strip_prefix(&base)
            && !rest.as_os_str().is_empty()
        {
            found.push(Path::new(&prefix).join(rest).to_string_lossy().into_owned());
        }
    }
    found.retain(|path| matcher.is_match(path));
    found.sort();
    Ok(found)
}

/// Walks no more of the disk than a glob can match: below its literal prefix, and as deep as its wildcards reach.
fn walk_candidates(
    root: &Path,
    literal_parts: &[&str],
    wildcard_parts: &[&str],
    ignored: GitIgnored,
) -> Walk {
    let base = root.join(literal_parts.join("/"));
    // To meet every `.gitignore` on the way to the prefix, the walk must start at the root.
    let (start, depth) = match ignored {
        GitIgnored::Skip => (root, literal_parts.len() + wildcard_parts.len()),
        GitIgnored::Include => (base.as_path(), wildcard_parts.len()),
    };
    let mut walk = WalkBuilder::new(start);
    walk.standard_filters(false)
        .git_ignore(ignored == GitIgnored::Skip)
        .require_git(false);

    // Links are followed only where the depth is bounded.
    let is_recursive = wildcard_parts.iter().any(|part| part.contains("**"));
    if !is_recursive {
        walk.follow_links(true).max_depth(Some(depth));
    }
    let wants_hidden = wildcard_parts.iter().any(|part| part.starts_with('.'));
    walk.filter_entry(move |entry| {
        let leads_to_base = base.starts_with(entry.path());
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        leads_to_base || (entry.path().starts_with(&base) && (wants_hidden || !is_hidden))
    });
    walk.build()
}
