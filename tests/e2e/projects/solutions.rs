//! A case's `solution` shows that its tests can pass, before the target is blamed for failing them.

use crate::{blame::ends, project::Project};

const PATCH: &str = "--- a/calc\n+++ b/calc\n@@ -1 +1 @@\n-broken\n+mended\n--- a/junk\n+++ /dev/null\n@@ -1 +0,0 @@\n-junk\n";
const MENDS: &str = "echo mended >calc; rm junk; echo done";

fn task(target: &str, solution: &str, test: &str) -> Project {
    let contract = format!(
        "[[case]]\nid = 'a'\ninput = 'q'\nsolution = {solution}\nexpect = [{{ equals = 'done' }}]\n\
         [[verify]]\nid = 'tests'\ncommand = ['sh', '-e', 'test.sh']\nfiles = {{ 'test.sh' = 'hidden/test.sh' }}\n"
    );
    Project::shell(target, &contract)
        .file("calc", "broken\n")
        .file("junk", "junk\n")
        .file("hidden/test.sh", test)
        .file("hidden/fix.patch", PATCH)
        .file("hidden/calc", "mended\n")
}

const FORMS: [&str; 2] = ["'hidden/fix.patch'", "{ calc = 'hidden/calc' }"];

#[test]
fn with_sound_tests_the_target_decides() {
    for form in FORMS {
        ends(
            &task(MENDS, form, "grep mended calc"),
            0,
            "1/1 trials passed",
        );
        ends(
            &task("echo done", form, "grep mended calc"),
            1,
            "fix the target",
        );
    }
    task(
        MENDS,
        &format!("'''\n{PATCH}'''"),
        "grep mended calc; test ! -e junk",
    )
    .trialrun("run")
    .exits(0);
}

#[test]
fn a_broken_test_is_never_the_targets_failure_and_costs_no_launch() {
    for form in FORMS {
        let project = task(MENDS, form, "grep mendid calc");
        ends(
            &project,
            11,
            "verify `tests` fails on the `solution` of case `a`",
        );
        let suite = project.suite(11);
        assert_eq!(suite["launches"], 0);
        assert_eq!(suite["target"], "unmeasured");
        project.trialrun("score").exits(11);
        project.trialrun("run --shard 1/1").exits(11);
    }
}

#[test]
fn the_target_cannot_read_it() {
    for (form, file) in FORMS.into_iter().zip(["hidden/fix.patch", "hidden/calc"]) {
        ends(
            &task(
                &format!("[ ! -e {file} ] && {{ {MENDS}; }}"),
                form,
                "grep mended calc",
            ),
            0,
            "1/1 trials passed",
        );
    }
}

#[test]
fn a_held_out_one_shows_nothing_of_its_tests() {
    let project = task(
        MENDS,
        "'hidden/fix.patch'\nsplit = 'held-out'",
        "echo wanted-42; false",
    );
    project
        .trialrun("run --split all --html report.html")
        .exits(11)
        .never_says("wanted-42");
    assert!(!project.read("report.html").contains("wanted-42"));
}

#[test]
fn one_that_does_not_apply_or_that_nothing_tests_is_a_defect() {
    let project = task(MENDS, FORMS[0], "grep mended calc").file("calc", "other\n");
    project
        .trialrun("check")
        .exits(10)
        .says("the `solution` of case `a` cannot be applied");
    let project = task(MENDS, FORMS[0], "grep mended calc");
    project.replace(
        "suite.toml",
        "id = 'tests'",
        "id = 'tests'\nstdin = '{{ text }}'",
    );
    project
        .trialrun("check")
        .exits(10)
        .says("no `verify` that tests its files");
    task(MENDS, "'absent.patch'", ":")
        .trialrun("check")
        .exits(10)
        .says("absent.patch");
}
