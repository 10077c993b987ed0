//! The one meaning that path globs have everywhere.

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

/// Normalises a path without touching the disk: it drops empty parts, `.` and each `..` that can be
/// resolved. The root itself is `""`.
pub fn tidy(path: &str) -> String {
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

/// Compiles one glob. With `by_folder`, `*` does not match `/`.
pub fn glob(pattern: &str, by_folder: bool) -> Result<Glob, String> {
    GlobBuilder::new(pattern)
        .literal_separator(by_folder)
        .build()
        .map_err(|error| format!("`{pattern}` is not a glob: {}", error.kind()))
}

/// Compiles a set of path globs, in which `*` stays within a folder and a folder matches all below it.
pub fn globs(patterns: &[String]) -> Result<GlobSet, String> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let itself = tidy(pattern);
        let below = format!("{itself}/**");
        set.add(glob(&itself, true)?);
        // For the root, that gave `/**`, which no relative path would match.
        set.add(glob(below.trim_start_matches('/'), true)?);
    }
    set.build().map_err(|error| error.to_string())
}
