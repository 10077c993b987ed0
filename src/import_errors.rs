//! How Python and Node say that a module is missing.

use std::sync::LazyLock;

use regex::Regex;

static MISSING_MODULE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:No module named|Cannot find (?:module|package)) ['"]?([\w@./-]+)"#)
        .expect("a valid pattern")
});

/// The name of each module that the text says is missing, as it is written there.
pub fn missing_modules(text: &str) -> impl Iterator<Item = &str> {
    MISSING_MODULE
        .captures_iter(text)
        .map(|found| found.extract::<1>().1[0])
}

/// Those of them that Python misses.
pub fn missing_python_modules(text: &str) -> impl Iterator<Item = &str> {
    let complaints = text.lines().filter(|line| line.contains("No module named"));
    complaints.flat_map(missing_modules)
}
