//! Runs a command and shows all that it did as text, with what varies by run or machine masked.

use std::{env, sync::LazyLock};

use regex::Regex;

use crate::project::{Project, Ran};

/// Patterns, and what replaces each.
const MASKS: &[(&str, &str)] = &[
    (r"\d{8}-\d{9}-\w{4}", "[run]"),
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(Z|\+00:00)?", "[date]"),
    (r"\b[\d.]+ m?s\b", "[time]"),
    (r#"("\w+_ms": )[\d.]+"#, "$1[time]"),
    (r#"\btime="[\d.]+""#, r#"time="[time]""#),
    (r#"("(?:seal|scorer_version)": )[^,\n]+"#, "$1[masked]"),
    // A runner's identity includes the host's `sh`.
    (
        r#"(?s)("executable": )"/[^"]*"(,\s+"version": )"\w+"(.*?"digest": )"[^"]*""#,
        "$1[path]$2[digest]$3[digest]",
    ),
];

/// A run's output names the best confinement of its host. Help text names every tier, and is left as it is.
const TIER: &str = r"\b(namespaces|landlock)\b";

/// The command line, exit code, stdout and stderr of `trialrun ARGS`.
#[track_caller]
pub fn transcript(project: &Project, args: &str) -> String {
    let mut command = project.command(args);
    // No terminal width, locale, git identity or CI variable of the host reaches the command.
    command
        .env_clear()
        .env("PATH", env::var_os("PATH").unwrap())
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env("LANG", "C.UTF-8")
        .env("TZ", "UTC");
    let ran = Ran::from(command.output().unwrap());
    let text = format!(
        "$ trialrun {args}\nexit {}\n--- stdout\n{}--- stderr\n{}",
        ran.exit.expect("no signal ends the command"),
        ran.stdout,
        ran.stderr
    );
    if args.ends_with("--help") {
        return text;
    }
    mask(project, &text)
}

/// The path and text of every file under `folder`, in order.
pub fn files(project: &Project, folder: &str) -> String {
    let mut walk = ignore::WalkBuilder::new(project.path(folder));
    walk.standard_filters(false).sort_by_file_name(Ord::cmp);
    let mut text = String::new();
    for entry in walk.build() {
        let path = entry.unwrap().into_path();
        if path.is_file() {
            let name = path.strip_prefix(project.root()).unwrap().to_str().unwrap();
            text += &format!("--- file {name}\n{}", project.read(name));
        }
    }
    mask(project, &text)
}

fn mask(project: &Project, text: &str) -> String {
    static COMPILED: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        let masks = MASKS.iter().chain(&[(TIER, "[tier]")]);
        masks
            .map(|(pattern, label)| (Regex::new(pattern).unwrap(), *label))
            .collect()
    });
    let root = project.root().canonicalize().unwrap();
    let mut text = text.replace(root.to_str().unwrap(), "[project]");
    for (pattern, label) in COMPILED.iter() {
        text = pattern.replace_all(&text, *label).into_owned();
    }
    text
}
