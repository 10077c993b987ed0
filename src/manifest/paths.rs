//! Paths and globs as authors write them.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use globset::GlobMatcher;

use super::diagnostic::quoted;
use crate::globs::glob;
pub use crate::globs::tidy;

/// The tidy form of a relative path that stays within its folder.
pub fn inside(path: &str) -> Result<String, String> {
    match tidy(path) {
        _ if path.contains('\0') => Err(format!("{} has a NUL character", quoted(path))),
        tidy if tidy.starts_with('/') => Err(format!("{} is an absolute path", quoted(path))),
        tidy if tidy == ".." || tidy.starts_with("../") => {
            Err(format!("{} leaves the root", quoted(path)))
        }
        tidy => Ok(tidy),
    }
}

/// The way from the folder `from` to `to`. Both are absolute.
pub fn relative(from: &Path, to: &Path) -> String {
    let shared = from
        .components()
        .zip(to.components())
        .take_while(|(left, right)| left == right)
        .count();
    let up = from
        .components()
        .skip(shared)
        .map(|_| std::path::Component::ParentDir);
    up.chain(to.components().skip(shared))
        .collect::<PathBuf>()
        .to_string_lossy()
        .into_owned()
}

/// The entry at `path` and those below it, each with the rest of its path: empty, or from a `/` on.
pub fn at_or_below<'a, T>(
    map: &'a BTreeMap<String, T>,
    path: &'a str,
) -> impl Iterator<Item = (&'a str, &'a T)> {
    // `0` is the character after `/`.
    let below = map.range(format!("{path}/")..format!("{path}0"));
    map.get_key_value(path)
        .into_iter()
        .chain(below)
        .map(|(key, value)| (&key[path.len()..], value))
}

pub fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

/// A glob over ids, in which `*` matches `/` too.
pub fn id_glob(pattern: &str) -> Result<GlobMatcher, String> {
    Ok(glob(pattern, false)?.compile_matcher())
}

/// What a glob matches on disk, sorted, without hidden names that it does not spell out.
/// `tracked` also leaves out what the root's `.gitignore` files ignore.
pub fn expand(root: &Path, pattern: &str, tracked: bool) -> Result<Vec<String>, String> {
    let folders_only = pattern.ends_with('/');
    let pattern = tidy(pattern);
    if root.join(&pattern).exists() {
        return Ok(vec![pattern]);
    }
    let matcher =
        globset::GlobSet::new([glob(&pattern, true)?]).map_err(|error| error.to_string())?;
    let parts: Vec<_> = pattern.split('/').collect();
    let (literal, wild) = parts.split_at(
        parts
            .iter()
            .position(|part| is_glob(part))
            .unwrap_or(parts.len()),
    );
    let (prefix, dotted) = (
        literal.join("/"),
        wild.iter().any(|part| part.starts_with('.')),
    );
    let base = root.join(&prefix);
    let mut walk = ignore::WalkBuilder::new(if tracked { root } else { &base });
    walk.standard_filters(false)
        .git_ignore(tracked)
        .require_git(false)
        .follow_links(!pattern.contains("**"));
    walk.max_depth(
        (!pattern.contains("**")).then_some(wild.len() + if tracked { literal.len() } else { 0 }),
    );
    let start = base.clone();
    walk.filter_entry(move |entry| {
        let hidden = !dotted && entry.file_name().as_encoded_bytes().starts_with(b".");
        start.starts_with(entry.path()) || (entry.path().starts_with(&start) && !hidden)
    });
    let mut found = Vec::new();
    for entry in walk
        .build()
        .flatten()
        .filter(|entry| !folders_only || entry.path().is_dir())
    {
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
