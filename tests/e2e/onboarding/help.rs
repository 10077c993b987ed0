//! `--help`, `completions`, and the texts that name commands and flags.

use std::{collections::HashMap, fs, process::Command};

use regex::Regex;

use super::commands;
use crate::project::{Project, repository};

fn helps() -> HashMap<String, String> {
    let project = Project::empty();
    let with_help = |name: String| {
        let help = project.trialrun(&format!("{name} --help")).exits(0).stdout;
        (name, help)
    };
    commands().into_iter().map(with_help).collect()
}

fn read(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

/// Each `trialrun COMMAND --flag` in `text` that the binary does not have.
fn unknown_usages(text: &str, helps: &HashMap<String, String>) -> Vec<String> {
    let usage = Regex::new(r"(?m)(?:^ *|[`(]|\$ |&& )trialrun ([a-z]+)([^`|&\n]*)").unwrap();
    let is_known = |name: &str, rest: &str| {
        let mut flags = rest.split([' ', '=']).filter(|word| word.starts_with("--"));
        let has = |help: &str, flag| {
            help.split(|c: char| c != '-' && !c.is_alphanumeric())
                .any(|word| word == flag)
        };
        helps.get(name).is_some_and(|help| {
            flags.all(|flag| has(help.split("\nExample").next().unwrap(), flag))
        })
    };
    usage
        .captures_iter(text)
        .filter(|found| !is_known(&found[1], &found[2]))
        .map(|found| found[0].into())
        .collect()
}

#[test]
fn every_command_has_a_summary_and_an_example_with_real_flags() {
    let helps = helps();
    for (name, help) in &helps {
        let examples = help
            .split_once("\nExample")
            .map_or("", |(_, examples)| examples);
        assert!(
            examples.contains(&format!("trialrun {name}")),
            "`{name} --help` has no example:\n{help}"
        );
        assert!(
            !help.starts_with("Usage"),
            "`{name} --help` does not say what it does"
        );
        assert_eq!(unknown_usages(examples, &helps), [""; 0]);
    }
}

#[test]
fn the_skill_and_the_guides_name_only_real_commands_and_flags() {
    let helps = helps();
    assert_eq!(
        unknown_usages(
            "`trialrun walk`, `trialrun run --cas x` and `trialrun run --case x`",
            &helps
        )
        .len(),
        2
    );
    for page in [
        "skills/trialrun/SKILL.md",
        "docs/commands.md",
        "docs/tutorial.md",
        "docs/strength.md",
    ] {
        assert_eq!(unknown_usages(&read(page), &helps), [""; 0], "{page}");
    }
}

#[test]
fn the_reference_has_every_command_and_every_flag_of_run() {
    let (reference, helps) = (read("docs/commands.md"), helps());
    let flag = Regex::new("--[a-z-]+").unwrap();
    let flags = flag.find_iter(&helps["run"]).map(|found| found.as_str());
    let names = helps
        .keys()
        .map(String::as_str)
        .chain(flags)
        .filter(|name| *name != "--help");
    assert_eq!(
        names
            .filter(|name| !reference.contains(&format!("`{name}")))
            .collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn completions_serve_each_shell() {
    let project = Project::empty();
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        project
            .trialrun(&format!("completions {shell}"))
            .exits(0)
            .says("explain")
            .says("max-launches");
    }
    project.trialrun("completions csh").exits(64).says("bash");

    if crate::skip::without("bash") {
        return;
    }
    let script = project.trialrun("completions bash").stdout
        + "COMP_WORDS=(trialrun run --max-l); COMP_CWORD=2; _trialrun trialrun --max-l run; echo \"${COMPREPLY[@]}\"";
    project.write("complete.bash", script);
    let output = Command::new("bash")
        .arg(project.path("complete.bash"))
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "--max-launches\n");
}
