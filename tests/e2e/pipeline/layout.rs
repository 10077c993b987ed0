//! The rules of docs/design.md that the compiler does not check.

use regex::Regex;

use crate::project::repository;

const ROWS: [&[&str]; 8] = [
    &[
        "format",
        "digest",
        "secret",
        "layer",
        "policy",
        "globs",
        "expr",
        "exit",
        "git",
        "variables",
    ],
    &["manifest", "sandbox"],
    &["error"],
    &["schedule", "store", "runner", "oracle"],
    &["stage", "mutate"],
    &["report"],
    &["api"],
    &["cli", "init"],
];

fn row(module: &str) -> Option<usize> {
    ROWS.iter().position(|row| row.contains(&module))
}

/// Each source file with its top-level module, and its code without comments.
fn sources() -> Vec<(String, String, String)> {
    let src = repository().join("src");
    let files = ignore::Walk::new(&src).flatten().filter(|entry| {
        entry
            .path()
            .extension()
            .is_some_and(|ending| ending == "rs")
    });
    let read = |entry: ignore::DirEntry| {
        let path = entry
            .path()
            .strip_prefix(&src)
            .unwrap()
            .display()
            .to_string();
        let text = std::fs::read_to_string(entry.path()).unwrap();
        let code: Vec<_> = text
            .lines()
            .filter(|line| !line.trim().starts_with("//"))
            .collect();
        (
            path.split(['/', '.']).next().unwrap().to_owned(),
            path,
            code.join("\n"),
        )
    };
    files
        .map(read)
        .filter(|(module, ..)| !["lib", "main"].contains(&module.as_str()))
        .collect()
}

#[test]
fn imports_flow_one_way() {
    // `crate::name`, or a name at the top of a `use crate::{…}` on one line or several.
    let imports = Regex::new(r"(?ms)use crate::\{.*?\};|crate::\w+").unwrap();
    let names = Regex::new(r"(?m)(?:crate::\{?|^    |\}, |\w, )([a-z]+)(?:::|,?$)").unwrap();
    let mut seen = 0;
    for (module, path, code) in sources() {
        let own = row(&module).unwrap_or_else(|| panic!("{module} has no row"));
        let used = imports
            .find_iter(&code)
            .flat_map(|import| names.captures_iter(import.as_str()))
            .map(|name| name[1].to_owned());
        for (other, theirs) in used
            .filter(|other| *other != module)
            .filter_map(|other| row(&other).map(|row| (other, row)))
        {
            assert!(
                theirs < own
                    || (theirs == own && [0, 4, 7].contains(&own))
                    || (&*module, &*other) == ("init", "api"),
                "src/{path} imports {other}"
            );
            seen += 1;
        }
    }
    assert!(seen > 100);
}

#[test]
fn unsafe_and_linux_only_code_stays_in_the_sandbox() {
    let linux = Regex::new(r"\bunsafe\b|\b(libc|nix|landlock)::").unwrap();
    let (inside, outside): (Vec<_>, Vec<_>) = sources()
        .into_iter()
        .filter(|(.., code)| linux.is_match(code))
        .partition(|(module, ..)| module == "sandbox");
    assert!(!inside.is_empty());
    assert_eq!(
        outside
            .iter()
            .map(|(_, path, _)| path.as_str())
            .collect::<Vec<_>>(),
        [""; 0]
    );
}
