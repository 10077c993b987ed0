//! Holds `src` to the rules of structure that the compiler does not check.
//!
//! The tree is read relative to the current folder, which `cargo test` sets to the package's root.

mod examples;
mod modules;
mod resolve;
mod rules;
mod tokens;

use modules::SourceTree;

/// The top-level modules, from the top layer down. A module imports only from rows below its own.
const ROWS: &[&[&str]] = &[
    &["cli"],
    &["api"],
    &["driver"],
    &["report", "init", "ci", "watch"],
    &["optimize", "admit", "manual", "mutate"],
    &["history"],
    &["run"],
    &["stage"],
    &["ledger"],
    &["schedule", "store", "runner", "oracle"],
    &["error"],
    &["manifest", "sandbox"],
    &["git", "layer", "policy", "variables"],
    &["format"],
    &["command_line", "import_errors"],
    &[
        "expr", "digest", "secret", "exit", "globs", "text", "figures",
    ],
];

const STAGES: &[&str] = &[
    "digest",
    "check",
    "preflight",
    "qualify",
    "trials",
    "score",
    "aggregate",
];

#[track_caller]
fn assert_none(violations: &[String]) {
    assert!(
        violations.is_empty(),
        "{} violations:\n{}",
        violations.len(),
        violations.join("\n")
    );
}

#[test]
fn modules_import_only_from_rows_below_their_own() {
    assert_none(&rules::layer_violations(&SourceTree::read("src"), ROWS));
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_none(&rules::import_circles(&SourceTree::read("src")));
}

#[test]
fn the_stage_folder_holds_the_stages_and_nothing_else() {
    assert_none(&rules::stage_violations(&SourceTree::read("src"), STAGES));
}

#[test]
fn no_type_name_is_defined_twice() {
    assert_none(&rules::repeated_type_names(&SourceTree::read("src")));
}

#[test]
fn unsafe_and_linux_only_code_stays_in_the_sandbox() {
    let tree = SourceTree::read("src");
    assert_none(&rules::platform_code_outside(&tree, "sandbox"));
}

/// A checker that saw nothing would pass every test above.
#[test]
fn the_checker_sees_the_real_code() {
    let tree = SourceTree::read("src");
    assert!(resolve::dependencies(&tree).len() > 100);
    assert!(!rules::platform_code_outside(&tree, "no_such_module").is_empty());
}
