//! Runs what a page shows, in order, and holds its output to the real one. `UPDATE_PAGES=1` rewrites stale output.
//!
//! | Fence | Meaning |
//! |---|---|
//! | `console` | Each `$ ` line is run, and the lines below are its output. A line `...` stands for any lines. |
//! | `sh` | Lines that start trialrun are run, and must exit 0. |
//! | `… file=PATH`, `… append=PATH` | The block is written to that file, or added to it. |
//! | `diff edit=PATH` | The block's old lines are replaced there with its new ones. |
//!
//! A page has a folder that starts empty. `cargo run --release --` runs in a copy of the repository's evaluation.

use std::{env, fs, path::Path, process::Command};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::Regex;

use crate::project::{BINARY, Project, Ran, repository};

const CARGO_RUN: &str = "cargo run --release --";

struct Reader {
    own: Project,
    checkout: Project,
    commands: usize,
    variables: PageVariables,
}

#[derive(Clone, Copy, PartialEq)]
enum PageVariables {
    /// No key, no git identity and no CI variable reaches a command.
    Cleared,
    /// Package managers need the host's settings.
    Inherited,
}

impl Reader {
    fn run(&mut self, line: &str) -> Ran {
        let folder = if line.starts_with(CARGO_RUN) {
            &self.checkout
        } else {
            &self.own
        };
        let path = format!(
            "{}:{}",
            Path::new(BINARY).parent().unwrap().display(),
            env::var("PATH").unwrap()
        );
        let mut sh = Command::new("sh");
        sh.args([
            "-c",
            &format!("exec 2>&1\n{}", line.replace(CARGO_RUN, "trialrun")),
        ])
        .current_dir(folder.root());
        if self.variables == PageVariables::Cleared {
            sh.env_clear();
        }
        sh.env("PATH", path)
            .env_remove("GITHUB_ACTIONS")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("LANG", "C.UTF-8");
        self.commands += 1;
        Ran::from(sh.output().unwrap())
    }

    /// The block as it should read.
    fn follow(&mut self, fence: &str, block: &str) -> String {
        let side = |other: char| {
            let lines = block.lines().filter(|line| !line.starts_with(other));
            lines
                .map(|line| line.get(1..).unwrap_or(""))
                .collect::<Vec<_>>()
                .join("\n")
        };
        match (
            fence,
            fence
                .split_once(' ')
                .and_then(|(_, rest)| rest.split_once('=')),
        ) {
            ("console", _) => return self.console(block),
            ("sh", _) => {
                for line in block
                    .lines()
                    .filter(|line| line.starts_with("trialrun") || line.starts_with(CARGO_RUN))
                {
                    self.run(line).exits(0);
                }
            }
            (_, Some(("file", path))) => self.own.write(path, block),
            (_, Some(("append", path))) => self.own.write(path, self.own.read(path) + "\n" + block),
            (_, Some(("edit", path))) => self.own.replace(path, &side('+'), &side('-')),
            (_, Some(_)) => panic!("unknown fence `{fence}`"),
            _ => {}
        }
        block.into()
    }

    fn console(&mut self, block: &str) -> String {
        let mut right = String::new();
        for entry in Regex::new(r"(?m)^\$ ").unwrap().split(block).skip(1) {
            let (line, shown) = entry.split_once('\n').unwrap();
            let skipped = line.starts_with("cargo") && !line.starts_with(CARGO_RUN);
            let real = if skipped {
                shown.into()
            } else {
                self.run(line).stdout
            };
            right += &format!(
                "$ {line}\n{}",
                if fits(shown, &real) { shown } else { &real }
            );
        }
        right
    }
}

fn fits(shown: &str, real: &str) -> bool {
    let varying = r"\b[\d.]+ m?s\b|\d{8}-\d{9}-\w{4}|\b(namespaces|landlock)\b";
    let (varying, trailing) = (
        Regex::new(varying).unwrap(),
        Regex::new(r"(?m) +$").unwrap(),
    );
    let steady = |text: &str| {
        trailing
            .replace_all(&varying.replace_all(text, "#"), "")
            .trim_end()
            .to_owned()
            + "\n"
    };
    let line = |line: &str| {
        if line == "..." {
            "(?:.*\n)*".into()
        } else {
            regex::escape(line) + "\n"
        }
    };
    Regex::new(&format!(
        "^{}$",
        steady(shown).lines().map(line).collect::<String>()
    ))
    .unwrap()
    .is_match(&steady(real))
}

/// The page as it should read, and how many commands it has.
fn follow(page: &str, variables: PageVariables) -> (String, usize) {
    let checkout = Project::copy_of(&["manifests", "suites", "fixtures"]);
    let mut reader = Reader {
        own: Project::empty(),
        checkout,
        commands: 0,
        variables,
    };
    let (mut right, mut done) = (String::new(), 0);
    for (event, range) in Parser::new(page).into_offset_iter() {
        let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(fence))) = event else {
            continue;
        };
        let fenced = &page[range.clone()];
        let (start, end) = (
            range.start + fenced.find('\n').unwrap() + 1,
            range.start + fenced.rfind('\n').unwrap() + 1,
        );
        right += &page[done..start];
        right += &reader.follow(&fence, &page[start..end]);
        done = end;
    }
    (right + &page[done..], reader.commands)
}

fn assert_true(name: &str) {
    assert_page(name, PageVariables::Cleared);
}

pub fn assert_true_with_toolchains(name: &str) {
    assert_page(name, PageVariables::Inherited);
}

fn assert_page(name: &str, variables: PageVariables) {
    let path = repository().join(name);
    let page = fs::read_to_string(&path).unwrap();
    let (right, commands) = follow(&page, variables);
    assert!(commands > 0, "{name} shows no command");
    if env::var_os("UPDATE_PAGES").is_some() {
        return fs::write(path, right).unwrap();
    }
    assert!(
        page == right,
        "{name} is stale; UPDATE_PAGES=1 rewrites it:\n{}",
        diffy::create_patch(&page, &right)
    );
}

#[test]
fn the_readme_is_true() {
    assert_true("README.md");
}

#[test]
fn the_tutorial_is_true() {
    assert_true("docs/tutorial.md");
}

#[test]
fn the_strength_page_is_true() {
    assert_true("docs/strength.md");
}

#[test]
fn only_times_and_elisions_may_differ() {
    let page = |shown: &str| {
        format!("```text file=a\none\ntwo 3 ms\n3/3\n```\n```console\n$ cat a\n{shown}```\n")
    };
    for shown in ["one\ntwo 1.5 s\n3/3\n", "...\n3/3\n"] {
        assert_eq!(follow(&page(shown), PageVariables::Cleared).0, page(shown));
    }
    for shown in ["one\ntwo 3 ms\n2/3\n", "one\n", "...\ntwo 3 ms\n", ""] {
        assert_eq!(
            follow(&page(shown), PageVariables::Cleared).0,
            page("one\ntwo 3 ms\n3/3\n")
        );
    }
}
