//! The commit that a run records, and whether it calls the files dirty.

use super::greeter;
use crate::{
    project::{Project, copy},
    skip,
};

fn commit_all(project: &Project) {
    project.git("init -q");
    project.git("add -A");
    project.git("commit -qm start");
}

#[test]
fn a_clean_project_in_a_subfolder_is_not_dirty_under_a_git_hook() {
    if skip::without("git") {
        return;
    }
    let repository = Project::empty();
    copy(greeter("", "").root(), &repository.path("sub"));
    commit_all(&repository);
    let git_folder = repository.path(".git").display().to_string();
    let repository = repository
        .env("GIT_INDEX_FILE", format!("{git_folder}/index"))
        .env("GIT_DIR", git_folder);

    let result = repository.result("run --manifest sub/evals.toml", 0);
    assert_eq!(result["commit"], repository.git("rev-parse HEAD"));
    assert_eq!(result["dirty"], false);

    repository.write("sub/new.txt", "");
    let result = repository.result("run --manifest sub/evals.toml", 0);
    assert_eq!(result["dirty"], true);
}

#[test]
fn the_run_folder_is_not_dirt_even_where_git_does_not_ignore_it() {
    if skip::without("git") {
        return;
    }
    let project = greeter("", "");
    commit_all(&project);
    // A run leaves an existing file alone, so an empty one holds open the moment before the real one is written.
    project.write(".trialrun/.gitignore", "");
    assert_eq!(project.result("run", 0)["dirty"], false);
    assert_eq!(project.git("status --porcelain"), "?? .trialrun/");
}
