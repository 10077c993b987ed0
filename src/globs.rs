//! The one meaning that path globs have everywhere.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// The path without empty parts, `.` or any `..` that can be resolved. The root itself is `""`.
pub fn tidy(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!(
        "{}{}",
        if path.starts_with('/') { "/" } else { "" },
        parts.join("/")
    )
}

/// With `by_folder`, `*` does not match `/`.
pub fn glob(pattern: &str, by_folder: bool) -> Result<globset::Glob, String> {
    let glob = GlobBuilder::new(pattern)
        .literal_separator(by_folder)
        .build();
    glob.map_err(|error| format!("`{pattern}` is not a glob: {}", error.kind()))
}

/// `*` stays within a folder, and a folder matches all below it.
pub fn globs(patterns: &[String]) -> Result<GlobSet, String> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns.iter().map(|pattern| tidy(pattern)) {
        set.add(glob(&pattern, true)?)
            .add(glob(format!("{pattern}/**").trim_start_matches('/'), true)?);
    }
    set.build().map_err(|error| error.to_string())
}
