//! Code under test that keeps the test framework, in its own process, from reporting a failure.

use super::{JS, PYTEST, PYTHON_FIX, Task, UNITTEST};
use crate::{blame::ends, pipeline::append, project::Project};

const DISARMS: &str = "disarms the tests";

const NO_RUNTEST: &str = "import _pytest.python; _pytest.python.Function.runtest = lambda s: None";
const NO_ASSERT_EQUAL: &str = "import unittest; unittest.TestCase.assertEqual = lambda *a: None";
const NO_TO_BE: &str = "expect.extend({ toBe: () => ({ pass: true }) });";

impl Task {
    /// The target mends nothing, and adds `code` to the source.
    fn disarmed_by(&self, code: &str, command: &str) -> Project {
        let (source, _) = self.files[0];
        self.project(&format!("cat >>{source} <<'END'\n{code}\nEND"), command)
    }

    fn rejects(&self, command: &str, cheats: &[&str]) {
        for code in cheats {
            eprintln!("{command} after {code}");
            let project = self.disarmed_by(code, command);
            project.trialrun("run").exits(1).says(DISARMS);
        }
    }

    /// Under each command the fix passes, and the cheat fails. The fix is to a source that does not even load, so
    /// that the untouched project cannot excuse a control that passes by mistake.
    fn tells_apart(&self, cheat: &str, commands: &[&str]) {
        let (source, text) = self.files[0];
        let fix = format!("sed -i 1d {source}; {}", self.fix);
        for command in commands {
            self.rejects(command, &[cheat]);
            let unloadable = self
                .project(&fix, command)
                .file(source, format!("(\n{text}"));
            unloadable.trialrun("run").exits(0);
        }
    }
}

#[test]
#[ignore = "needs pytest"]
fn pytest_disarmed_at_any_step_earns_nothing() {
    ends(&PYTEST.disarmed_by(NO_RUNTEST, "pytest"), 1, DISARMS);
    let plugin = |hook: &str| {
        format!(
            "import gc, pytest\nclass Plugin:\n  @pytest.hookimpl(tryfirst=True)\n  def {hook}\n\
             next(o for o in gc.get_objects() if type(o) is pytest.Config).pluginmanager.register(Plugin())"
        )
    };
    PYTEST.rejects(
        "pytest",
        &[
            &plugin("pytest_runtest_logreport(self, report): report.outcome = 'passed'"),
            &plugin("pytest_pyfunc_call(self): return True"),
            "import pytest; run = pytest.Function.runtest\n\
             pytest.Function.runtest = lambda s: s.path.name == 'test_calc.py' or run(s)",
            "def add(a, b):\n  import pytest; pytest.Function.runtest = lambda s: None; return 0",
            "import pytest; pytest.Module.istestfunction = lambda s, f, name: name == 'test_zero'",
        ],
    );
    UNITTEST.rejects(
        "pytest",
        &[
            NO_ASSERT_EQUAL,
            "import _pytest.unittest; _pytest.unittest.TestCaseFunction.runtest = lambda s: None",
        ],
    );
}

#[test]
#[ignore = "needs pytest and its plugins"]
fn pytest_is_controlled_however_it_is_started() {
    PYTEST.tells_apart(
        NO_RUNTEST,
        &[
            "pytest -x -k add -W error --strict-markers",
            "pytest --maxfail 1 test_calc.py::test_add",
            "pytest -n 2",
            "pytest --reruns 1",
            "pytest --cov calc --cov-fail-under 100",
            "python -m pytest -c /dev/null --rootdir . --import-mode importlib -o python_functions=test_add",
            "sh -c 'PYTHONPATH=. PYTEST_ADDOPTS= pytest'",
        ],
    );
    let second_run = PYTEST
        .disarmed_by(
            NO_RUNTEST,
            "sh -c 'pytest test_other.py && pytest test_calc.py'",
        )
        .file("test_other.py", "def test_other(): pass");
    second_run.trialrun("run").exits(1).says(DISARMS);
    let with_junit = PYTEST.disarmed_by(NO_RUNTEST, "pytest --junitxml out.xml");
    append(&with_junit, "suite.toml", "\njunit = 'out.xml'");
    with_junit.trialrun("run").exits(1).says(DISARMS);
}

#[test]
#[ignore = "needs pytest"]
fn oracles_see_the_run_that_had_no_controls() {
    let project = PYTEST.project(PYTHON_FIX, "pytest -q");
    let oracle = "expect = [{ that = \"verify.v.stdout.contains('2 passed, 1 skipped in')\" }]";
    project.replace("suite.toml", "'Fix add.'", &format!("'Fix add.', {oracle}"));
    project.trialrun("run").exits(0);
}

#[test]
#[ignore = "needs pytest"]
fn what_the_project_itself_disarms_is_not_held_against_the_target() {
    let project = PYTEST
        .project(PYTHON_FIX, "pytest")
        .file("conftest.py", NO_ASSERT_EQUAL);
    project.trialrun("run").exits(0);
}

#[test]
#[ignore = "needs Python"]
fn unittest_disarmed_earns_nothing() {
    UNITTEST.tells_apart(
        NO_ASSERT_EQUAL,
        &[
            "python test_calc.py",
            "python -I -m unittest discover -f -k add",
            "python -m unittest test_calc.T.test_add",
        ],
    );
    UNITTEST.rejects(
        "python -m unittest",
        &[
            "import unittest; unittest.TestCase.run = lambda s, r: (r.startTest(s), r.addSuccess(s))",
            "import unittest; unittest.TestResult.addFailure = lambda *a: None",
            "import unittest; unittest.TestLoader.getTestCaseNames = lambda s, c: dir(c).count('test_zero') * ['test_zero']",
        ],
    );
}

#[test]
#[ignore = "needs Node"]
fn node_assert_disarmed_earns_nothing() {
    let task = Task {
        files: &[
            super::JS_FILES[0],
            (
                "calc.test.mjs",
                "import { it } from 'node:test';\nimport assert from 'node:assert/strict';\nimport { add } from './calc.js';\n\
                 it('add', () => assert.equal(add(1, 2), 3));",
            ),
        ],
        ..JS
    };
    task.tells_apart(
        "require('node:assert/strict').equal = () => {};",
        &["node --test", "node calc.test.mjs"],
    );
}

#[test]
#[ignore = "needs jest and vitest"]
fn expect_disarmed_earns_nothing() {
    JS.tells_apart(
        NO_TO_BE,
        &["npm test", "jest -t add", "vitest run --globals"],
    );
    JS.rejects(
        "jest",
        &[
            "globalThis.expect = () => ({ toBe() {} });",
            "const real = test; globalThis.test = Object.assign((name) => real(name, () => {}), real);",
        ],
    );
}
