//! A new user's first minutes: `init`, help, schemas, the library, and the pages that teach.

mod help;
mod init;
mod library;
pub mod pages;
mod schemas;
mod skill_lint;
mod suite_globs;
mod trigger_sets;

use crate::project::Project;

fn skill(name: &str) -> String {
    format!("---\nname: {name}\ndescription: Does one thing well.\n---\n\nDo it.\n")
}

/// The commands that `trialrun --help` lists.
fn commands() -> Vec<String> {
    let help = Project::empty().trialrun("--help").exits(0).stdout;
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names: Vec<_> = names
        .filter(|name| !["", "help"].contains(name))
        .map(String::from)
        .collect();
    assert!(names.len() >= 20, "{help}");
    names
}
