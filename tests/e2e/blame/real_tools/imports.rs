//! Real Python, short of a package whose name is not its module's.

use super::{PYTEST, PYTHON_FIX};
use crate::{
    blame::{GOOD, ends, tiers},
    project::Project,
};

const ABSENT: &str = "pytest\nabsent-soup4\n";

#[test]
#[ignore = "needs pytest"]
fn an_import_is_excused_only_if_the_python_that_ran_lacks_a_declared_package() {
    for command in ["['python', 'a.py']", "['sh', '-c', 'python a.py']"] {
        for (requirements, exit) in [(ABSENT, 2), ("pytest\n", 1)] {
            let project =
                Project::with_runner(&format!("command = {command}"), "repetitions = 1", GOOD)
                    .file("a.py", "import as4")
                    .file("requirements.txt", requirements);
            for tier in tiers().into_iter().chain(["off"]) {
                project
                    .trialrun(&format!("run --confinement {tier}"))
                    .exits(exit);
            }
        }
    }
    // This Python has no pytest, though the first on `PATH` does.
    let script = "python -m venv --without-pip $HOME/bare && $HOME/bare/bin/python -c 'import as4'";
    let project = Project::shell(script, GOOD).file("requirements.txt", "pytest\n");
    ends(&project, 2, "(pytest)");
}

#[test]
#[ignore = "needs pytest"]
fn hidden_tests_are_excused_likewise() {
    let project = |target: &str, test: &str, requirements: &str| {
        PYTEST
            .project(target, "pytest -rs")
            .file("test_more.py", test)
            .file("requirements.txt", requirements)
    };
    ends(
        &project(PYTHON_FIX, "import as4", ABSENT),
        2,
        "(absent-soup4)",
    );
    ends(&project(PYTHON_FIX, "import as4", "pytest"), 1, "0/1");
    let optional = "import pytest; pytest.importorskip('as4')";
    ends(&project("true", optional, ABSENT), 1, "0/1");
}
