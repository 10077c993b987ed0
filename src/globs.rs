//! The one meaning that path globs have everywhere.

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

/// Normalises a path without touching the disk: it drops empty parts, `.` and each `..` that can be
/// resolved. The root itself is `""`.
pub fn normalize_path(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    let relative = parts.join("/");
    if path.starts_with('/') {
        format!("/{relative}")
    } else {
        relative
    }
}

/// Compiles a glob for paths, in which `*` does not match `/`.
pub fn path_glob(pattern: &str) -> Result<Glob, String> {
    build(pattern, GlobBuilder::new(pattern).literal_separator(true))
}

/// Compiles a glob for ids, in which `*` matches anything.
pub fn name_glob(pattern: &str) -> Result<Glob, String> {
    build(pattern, &GlobBuilder::new(pattern))
}

fn build(pattern: &str, builder: &GlobBuilder) -> Result<Glob, String> {
    builder
        .build()
        .map_err(|error| format!("`{pattern}` is not a glob: {}", error.kind()))
}

/// Compiles a set of path globs, in which `*` stays within a folder and a folder matches all below it.
pub fn path_glob_set(patterns: &[String]) -> Result<GlobSet, String> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let itself = normalize_path(pattern);
        let below = format!("{itself}/**");
        set.add(path_glob(&itself)?);
        // For the root, that gave `/**`, which no relative path would match.
        set.add(path_glob(below.trim_start_matches('/'))?);
    }
    set.build().map_err(|error| error.to_string())
}

/// Path globs, each with the number of its leading parts that have no wildcard.
pub struct RankedGlobs(Vec<(GlobSet, usize)>);

impl RankedGlobs {
    pub fn new(patterns: &[String]) -> Self {
        let ranked = patterns.iter().map(|pattern| {
            let globs = path_glob_set(std::slice::from_ref(pattern)).unwrap_or_default();
            let is_plain = |part: &&str| !part.is_empty() && globset::escape(part) == *part;
            let depth = normalize_path(pattern)
                .split('/')
                .take_while(is_plain)
                .count();
            (globs, depth)
        });
        Self(ranked.collect())
    }

    /// That number for the glob that names the path most closely, if any matches it.
    pub fn closest(&self, path: &str) -> Option<usize> {
        let matching = self.0.iter().filter(|(globs, _)| globs.is_match(path));
        matching.map(|&(_, depth)| depth).max()
    }
}
