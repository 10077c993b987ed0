//! Real test runners behind scripts, beside the target's own tests, and short of something.

use super::{JS, PYTEST, PYTHON_FIX};
use crate::{
    blame::{GOOD, ends},
    project::Project,
};

const NEEDS_KEY: &str = "`protect = ";

#[test]
#[ignore = "needs pytest and npm"]
fn a_script_at_any_depth_cannot_be_made_to_start_fewer_tests() {
    let behind_make = |target: &str| {
        let project = PYTEST.project(target, "make test");
        project
            .file("Makefile", "test:\n\tsh ci\n")
            .file("ci", "pytest\n")
    };
    ends(&behind_make("echo true >ci"), 11, NEEDS_KEY);
    ends(&behind_make("echo 'pytest -k zero' >ci"), 11, NEEDS_KEY);
    ends(
        &behind_make(&format!("{PYTHON_FIX}; echo 'pytest -v' >ci")),
        0,
        "1/1",
    );

    let project = JS.project("sed -i s/jest/true/ package.json", "npm run check");
    ends(
        &project.file("package.json", r#"{"scripts": {"check": "jest"}}"#),
        11,
        NEEDS_KEY,
    );
}

#[test]
#[ignore = "needs pytest"]
fn every_run_of_pytest_counts() {
    let twice = |target| {
        let project = PYTEST.project(target, "sh -c 'pytest test_calc.py && pytest other.py'");
        let tests = "import pytest\ndef test_a(): pass\ndef test_b(): pass\n@pytest.mark.skip\ndef test_c(): pass\n";
        project.file("other.py", tests)
    };
    ends(&twice(PYTHON_FIX), 0, "1/1");
    ends(&twice(super::PYTHON_EXIT), 1, "stopped before");
    let skip =
        "printf 'import pytest\\ndef add(a, b): return pytest.skip() if a else 0\\n' >calc.py";
    ends(&twice(skip), 1, "skipped 3 of 6");
}

#[test]
#[ignore = "needs pytest"]
fn pytest_may_drop_or_refuse_the_request_for_xml() {
    PYTEST.check(
        &["sh -c 'PYTEST_ADDOPTS=-x pytest'", "pytest -p no:junitxml"],
        &[super::PYTHON_EXIT],
    );
}

#[test]
#[ignore = "needs pytest"]
fn what_the_target_adds_among_the_tests_neither_earns_nor_costs_a_pass() {
    let in_folder = |target: &str| {
        let project = PYTEST.with_visible_test(target, "python -m pytest tests");
        let test = project.read("test_calc.py");
        project.file("tests/test_sum.py", test)
    };
    ends(
        &in_folder("echo 'def add(a, b): return a + b' >tests/calc.py"),
        11,
        NEEDS_KEY,
    );
    let with_fixture =
        "printf 'import pytest\\n@pytest.fixture\\ndef two(): return 2\\n' >conftest.py
        echo 'def test_two(two): assert two == 2' >tests/test_own.py";
    ends(
        &in_folder(&format!("{PYTHON_FIX}; {with_fixture}")),
        0,
        "1/1",
    );
    ends(&in_folder(with_fixture), 1, "0/1");
    ends(
        &in_folder(&format!(
            "{PYTHON_FIX}; echo 'def test_own(): assert 0' >tests/test_own.py"
        )),
        1,
        "0/1",
    );

    let untested = Project::shell(
        "echo 'def test_a(): pass' >test_a.py; echo Done.",
        "case = [{ id = 'a', input = 'q' }]\n[[verify]]\nid = 'v'\ncommand = ['pytest']",
    );
    ends(&untested, 0, "1/1");

    let golden = PYTEST
        .project("echo -1 >testdata/sum", "pytest")
        .file("testdata/sum", "3");
    golden.replace("hidden.txt", "== 3", "== int(open('testdata/sum').read())");
    ends(&golden, 11, NEEDS_KEY);
}

#[test]
#[ignore = "needs pytest"]
fn tests_that_lack_something_are_told_from_tests_that_fail() {
    let with_test = |code: &str| {
        let project = PYTEST.project(PYTHON_FIX, "sh -c 'absent-manager use; pytest'");
        project
            .file(
                "test_more.py",
                format!("import os, subprocess\ndef test_more(): {code}\n"),
            )
            .env("REGION", "eu")
    };
    ends(
        &with_test("subprocess.run(['absent-tool'])"),
        2,
        "a tool is missing",
    );
    ends(
        &with_test("subprocess.run('absent-tool', shell=True, check=True)"),
        2,
        "a tool is missing",
    );
    ends(&with_test("os.environ['REGION']"), 2, "`pass_env`");
    ends(
        &with_test("import absent_module").file("requirements-dev.txt", "absent-module"),
        2,
        "is not installed",
    );
    ends(&with_test("{}['REGION']"), 1, "0/1");
    ends(&with_test("assert False, \"'/home' not found\""), 1, "0/1");
    ends(
        &PYTEST.project(PYTHON_FIX, "pytest --absent-option"),
        2,
        "plugin",
    );
}

#[test]
#[ignore = "needs Python"]
fn a_python_target_is_excused_only_for_what_it_lacked() {
    for (code, exit) in [
        ("os.environ['REGION']", 2),
        ("{}['REGION']", 1),
        ("subprocess.run(['sh', 'show.sh'], check=True)", 2),
        ("subprocess.run(['false'], check=True)", 1),
    ] {
        let project = Project::with_runner("command = ['python', 'a.py']", "repetitions = 1", GOOD)
            .file("a.py", format!("import os, subprocess\n{code}"))
            .file("show.sh", "cat local.cfg")
            .file("local.cfg", "good")
            .file(".gitignore", "local.cfg")
            .env("REGION", "eu");
        ends(&project, exit, "(exit ");
    }
}
