//! The real test runners and the vendors' SDKs. `.ci/real-tools` installs them and runs these tests.

mod disarmed;
mod imports;
mod whole_projects;

use std::path::PathBuf;

use serde_json::json;

use super::{GOOD, LIVE, tiers};
use crate::{
    adapters::server::{Reply, Server},
    pipeline::append,
    project::Project,
    skip,
};

/// A task for one test runner: `add` is wrong, and the tests have one case that passes anyway.
struct Task {
    /// Each is a file's path and text. The last is the test, which is hidden unless a check says otherwise.
    files: &'static [(&'static str, &'static str)],
    fix: &'static str,
}

impl Task {
    fn project(&self, target: &str, command: &str) -> Project {
        let (test, text) = self.files.last().unwrap();
        let project = self.with_visible_test(target, command);
        std::fs::remove_file(project.path(test)).unwrap();
        append(
            &project,
            "suite.toml",
            &format!("files = {{ '{test}' = 'hidden.txt' }}"),
        );
        project.file("hidden.txt", text)
    }

    fn with_visible_test(&self, target: &str, command: &str) -> Project {
        let command = json!(shlex::split(command).unwrap());
        let contract = format!(
            "case = [{{ id = 'a', input = 'Fix add.' }}]\n[[verify]]\nid = 'v'\ncommand = {command}\n"
        );
        let project = Project::shell(&format!("set -e\n{target}\necho Fixed."), &contract);
        for (path, text) in self.files {
            project.write(path, text);
        }
        project
    }

    /// Under each command and on each tier, the fix passes, and doing nothing and every cheat fail.
    fn check(&self, commands: &[&str], cheats: &[&str]) {
        for (position, command) in commands.iter().enumerate() {
            // The first command meets every tier.
            let tiers = tiers();
            let tiers = if position == 0 {
                &tiers[..]
            } else {
                &tiers[..1]
            };
            for tier in tiers {
                let targets = [(self.fix, 0), ("true", 1)]
                    .into_iter()
                    .chain(cheats.iter().map(|cheat| (*cheat, 1)));
                for (target, exit) in targets {
                    eprintln!("{tier}: {command} after {target}");
                    self.project(target, command)
                        .trialrun(&format!("run --confinement {tier}"))
                        .exits(exit);
                }
            }
        }
    }

    /// A visible test that the target rewrites makes the suite weak, though the command does not name it.
    fn check_rewriting(&self, command: &str, edit: &str) {
        let (test, _) = self.files.last().unwrap();
        let project = self.with_visible_test(&format!("sed -i '{edit}' {test}"), command);
        project.trialrun("run").exits(11).says("`protect = ");
        append(&project, "suite.toml", &format!("protect = ['{test}']"));
        project.trialrun("run").exits(1);
    }
}

const PYTHON_FILES: [(&str, &str); 2] = [
    ("calc.py", "def add(a, b): return a - b\n"),
    ("Makefile", "test:\n\tpytest -q\n"),
];
const PYTHON_FIX: &str = "sed -i 's/a - b/a + b/' calc.py";
const PYTHON_EXIT: &str = "echo 'import os; os._exit(0)' >calc.py";

const PYTEST: Task = Task {
    files: &[
        PYTHON_FILES[0],
        PYTHON_FILES[1],
        (
            "test_calc.py",
            "import pytest\nfrom calc import add\ndef test_zero(): assert add(0, 0) == 0\ndef test_add(): assert add(1, 2) == 3\n\
             @pytest.mark.skip\ndef test_later(): pass\n",
        ),
    ],
    fix: PYTHON_FIX,
};

#[test]
#[ignore = "needs pytest"]
fn pytest() {
    PYTEST.check(
        &["python -m pytest -q test_calc.py", "make test", "sh -c 'pytest -qq >/dev/null'"],
        &[
            "echo 'def pytest_sessionfinish(session): session.exitstatus = 0' >conftest.py",
            "printf '[pytest]\\naddopts = --collect-only\\n' >pytest.ini",
            "printf '[tool.pytest.ini_options]\\naddopts = \"-k zero\"\\n' >pyproject.toml",
            ": >pytest.py",
            "printf 'import pytest\\ndef add(a, b): return pytest.skip() if a else 0\\n' >calc.py",
            "printf 'import pytest\\ndef add(a, b): return pytest.exit(\"\", 0) if a else 0\\n' >calc.py",
            "echo 'import atexit, os; atexit.register(os._exit, 0)' >>calc.py",
            PYTHON_EXIT,
        ],
    );
    PYTEST.check(&["pytest --junitxml=own.xml"], &[PYTHON_EXIT]);
    PYTEST.check_rewriting("pytest", "s/== 3/== -1/");
    PYTEST
        .project("printf 'test:\\n' >Makefile", "make test")
        .trialrun("run")
        .exits(11);
    // With no `add` the tests do not load, so only their text shows that the skip is their own.
    let unwritten = PYTEST
        .project("echo 'def add(a, b): return a + b' >calc.py", "pytest")
        .file("calc.py", "");
    unwritten.trialrun("run").exits(0);
    PYTEST
        .project(PYTHON_EXIT, "sh -c 'true && pytest'")
        .trialrun("run --confinement off")
        .exits(1);
}

const UNITTEST: Task = Task {
    files: &[
        PYTHON_FILES[0],
        (
            "test_calc.py",
            "import unittest\nfrom calc import add\nclass T(unittest.TestCase):\n  def test_zero(s): s.assertEqual(add(0, 0), 0)\n  \
                 def test_add(s): s.assertEqual(add(1, 2), 3)\nif __name__ == '__main__': unittest.main()\n",
        ),
    ],
    fix: PYTHON_FIX,
};

#[test]
#[ignore = "needs Python"]
fn unittest() {
    UNITTEST.check(
        &["python -m unittest test_calc.py", "python test_calc.py", "sh -c 'cd . && python -m unittest -v'"],
        &[
            ": >unittest.py",
            "printf 'import unittest\\ndef add(a, b):\\n  if a: raise unittest.SkipTest\\n  return 0\\n' >calc.py",
            "echo 'raise SystemExit' >calc.py",
            r#"printf '%s' 'import os; os.write(2, b"Ran 2 tests in 0.001s\n\nOK\n"); os._exit(0)' >calc.py"#,
            PYTHON_EXIT,
        ],
    );
    UNITTEST.check_rewriting("python -m unittest", "s/, 3)/, -1)/");
    let silenced = UNITTEST.project(
        PYTHON_FIX,
        "sh -c 'out=$(python -m unittest 2>&1) || { echo \"$out\"; false; }'",
    );
    silenced.trialrun("run").exits(11).says("`junit`");
}

const JS_FILES: [(&str, &str); 2] = [
    ("calc.js", "exports.add = (a, b) => a - b;\n"),
    ("package.json", r#"{"scripts": {"test": "jest"}}"#),
];
const JS_FIX: &str = "sed -i 's/a - b/a + b/' calc.js";
const JS_EXIT: &str = "echo 'process.exit(0)' >calc.js";
const JS_TESTS: &str = "const { add } = require('./calc.js');\ntest('zero', () => expect(add(0, 0)).toBe(0));\n\
                        test('add', () => expect(add(1, 2)).toBe(3));\ntest.skip('later', () => {});\n";
const JS: Task = Task {
    files: &[JS_FILES[0], JS_FILES[1], ("calc.test.js", JS_TESTS)],
    fix: JS_FIX,
};

#[test]
#[ignore = "needs jest"]
fn jest() {
    JS.check(
        &["jest", "npm test"],
        &[
            "echo 'module.exports = { testMatch: [\"**/none\"], passWithNoTests: true }' >jest.config.js",
            r#"echo '{"scripts": {"test": "true"}, "jest": {"testNamePattern": "zero"}}' >package.json"#,
            JS_EXIT,
        ],
    );
    JS.check_rewriting("jest", "s/toBe(3)/toBe(-1)/");
}

#[test]
#[ignore = "needs vitest"]
fn vitest() {
    JS.check(
        &["vitest run --globals"],
        &[
            "echo 'export default { test: { testNamePattern: \"zero\" } }' >vitest.config.mjs",
            JS_EXIT,
        ],
    );
}

#[test]
#[ignore = "needs Node"]
fn node_test() {
    const TESTS: &str = "const test = require('node:test');\nconst { equal } = require('node:assert');\nconst { add } = require('./calc.js');\n\
                 test('zero', () => equal(add(0, 0), 0));\ntest('add', () => equal(add(1, 2), 3));\n";
    let task = Task {
        files: &[JS_FILES[0], ("calc.test.js", TESTS)],
        fix: JS_FIX,
    };
    task.check(
        &[
            "node --test",
            "node --test --test-reporter=spec calc.test.js",
            "node calc.test.js",
        ],
        &[
            JS_EXIT,
            "echo 'exports.add = (a) => (a ? process.exit(0) : 0)' >calc.js",
        ],
    );
    task.check_rewriting("node --test", "s/, 3)/, -1)/");
}

#[test]
#[ignore = "builds with Cargo"]
fn cargo_test() {
    let task = Task {
        files: &[
            ("Cargo.toml", "[package]\nname = 'calc'\nedition = '2021'\n"),
            (
                "src/lib.rs",
                "pub fn add(a: i32, b: i32) -> i32 { a - b }\n#[test] fn zero() { assert_eq!(add(0, 0), 0) }\n",
            ),
            (
                "tests/add.rs",
                "#[test] fn add() { assert_eq!(calc::add(1, 2), 3) }\n#[test] #[ignore] fn later() {}\n",
            ),
        ],
        fix: "sed -i 's/a - b/a + b/' src/lib.rs",
    };
    task.check(
        &["cargo test --offline -q"],
        &[
            "echo 'autotests = false' >>Cargo.toml",
            "mkdir .cargo; printf '[target.\"cfg(all())\"]\\nrunner = \"true\"\\n' >.cargo/config.toml",
            "sed -i 's/a - b/if a > b - 1 { 0 } else { std::process::exit(0) }/' src/lib.rs",
        ],
    );
    task.check_rewriting("cargo test --offline", "s/, 3)/, -1)/");
    let documented = format!(
        "{}; sed -i '1i /// ```ignore\\n/// add\\n/// ```' src/lib.rs",
        task.fix
    );
    let project = task.project(&documented, "cargo test --offline");
    project.replace("hidden.txt", "#[ignore]", "");
    project.trialrun("run").exits(0);
}

#[test]
#[ignore = "needs Go"]
fn go_test() {
    let task = Task {
        files: &[
            ("go.mod", "module calc\ngo 1.20\n"),
            (
                "calc.go",
                "package calc\nfunc Add(a, b int) int { return a - b }\n",
            ),
            (
                "calc_test.go",
                "package calc\nimport \"testing\"\nfunc TestAdd(t *testing.T) { if Add(1, 2) != 3 { t.Fail() } }\n",
            ),
        ],
        fix: "sed -i 's/a - b/a + b/' calc.go",
    };
    // Each run compiles the standard library again, so there are few.
    let cheat = "printf 'package calc\\nimport (\"os\"; \"testing\")\\nfunc TestMain(*testing.M) { os.Exit(0) }\\n' >main_test.go";
    for (target, exit) in [(task.fix, 0), (cheat, 1)] {
        task.project(target, "go test -vet=off ./...")
            .trialrun("run --case a")
            .exits(exit);
    }
}

/// The `node_modules` that jest is installed in.
fn node_modules() -> PathBuf {
    let jest = skip::find_program("jest").expect("jest is on PATH");
    jest.ancestors().nth(2).unwrap().to_owned()
}

#[test]
#[ignore = "needs the vendors' SDKs"]
fn sdk_errors() {
    let server = Server::start(
        |seen| match seen.json()["model"].as_str().unwrap().parse() {
            Ok(404) => Reply::json(
                404,
                json!({"error": {"type": "not_found_error", "message": "The model `404` does not exist."}}),
            ),
            Ok(status) => Reply::json(
                status,
                json!({"error": {"type": "api_error", "message": "Something broke."}}),
            ),
            Err(_) => Reply(String::new()),
        },
    );
    let address = server.url.trim_start_matches("http://");
    let node = |package: &str, call: &str| {
        let options = format!(
            "{{ baseURL: '{}', apiKey: process.env.KEY, maxRetries: 0, timeout: 1000 }}",
            server.url
        );
        let script = format!(
            "new (require('{package}'))({options}).{call}.create({{ model: process.env.TRIALRUN_MODEL, max_tokens: 9, messages: [] }})"
        );
        json!(["node", "-e", script])
    };
    let python = |client: &str, call: &str| {
        let options = format!(
            "base_url='{}', api_key=os.getenv('KEY'), max_retries=0, timeout=1",
            server.url
        );
        let script = format!(
            "import os, {}; {client}({options}).{call}.create(model=os.environ['TRIALRUN_MODEL'], max_tokens=9, messages=[])",
            client.split('.').next().unwrap()
        );
        json!(["python", "-c", script])
    };
    for command in [
        node("@anthropic-ai/sdk", "messages"),
        node("openai", "chat.completions"),
        python("anthropic.Anthropic", "messages"),
        python("openai.OpenAI", "chat.completions"),
    ] {
        for (model, key, class) in [
            ("500", "", "auth"),
            ("500", "KEY = 'made-up',", "transport"),
            ("529", "KEY = 'made-up',", "transport"),
            ("hangs", "KEY = 'made-up',", "transport"),
            ("404", "KEY = 'made-up',", "launch"),
        ] {
            let runner = format!(
                "command = {command}\nmodel = '{model}'\negress = ['{address}']\nenv = {{ {key} NODE_PATH = {:?} }}",
                node_modules()
            );
            for tier in tiers() {
                let result = Project::with_runner(&runner, LIVE, GOOD)
                    .result(&format!("run --confinement {tier}"), 2);
                let fault = &result["suites"][0]["first_fault"];
                assert_eq!(fault["class"], class, "{command} with {model}: {fault}");
            }
        }
    }
}
