//! What `init` writes for a program. The table of real projects runs these starters.

use crate::project::Project;

/// Takes the starter's advice: deletes the deferral, and uncomments what follows it.
pub fn enable_app_suite(project: &Project) {
    let manifest = project.read("evals.toml");
    let (before, deferral) = manifest.split_once("[[deferred]]").unwrap();
    let commented = deferral.lines().filter_map(|line| line.strip_prefix('#'));
    project.write(
        "evals.toml",
        before.to_owned() + &commented.collect::<Vec<_>>().join("\n"),
    );
}

const UNITTEST: &str = "class T(unittest.TestCase): pass";

/// The project's files, and what its manifest must then hold.
type StarterRow = (
    &'static [(&'static str, &'static str)],
    &'static [&'static str],
);

const ROWS: &[StarterRow] = &[
    (
        &[
            ("pyproject.toml", "\u{feff}[project.scripts]\r\nask = 'a:b'"),
            ("uv.lock", ""),
            (".venv/pyvenv.cfg", ""),
            ("tests/test_a.py", ""),
        ],
        &[
            r#"["uv", "run", "ask"]"#,
            r#"["uv", "run", "python3", "-m", "pytest", "--verbosity=0"]"#,
        ],
    ),
    (
        &[
            ("requirements.txt", ""),
            ("venv/pyvenv.cfg", ""),
            ("app.py", ""),
            ("tests/a/test_a.py", UNITTEST),
            ("tests/b/__init__.py", ""),
            ("tests/b/b_test.py", UNITTEST),
            (".env", "A=b"),
        ],
        &[
            r#"["venv/bin/python3", "app.py"]"#,
            r#""discover", "-v", "-s", "tests", "-p", "*test*.py"]"#,
            r#""discover", "-v", "-s", "tests/a", "-p", "*test*.py"]"#,
            r#"env_file = ".env""#,
        ],
    ),
    (
        &[
            ("setup.py", ""),
            ("poetry.lock", ""),
            ("src/tool/__main__.py", ""),
        ],
        &[r#"["poetry", "run", "python3", "-m", "tool"]"#],
    ),
    (
        &[(
            "package.json",
            r#"{"bin": {"a": "dist/a \"b\".js"}, "scripts": {"build": "tsc", "test": "jest"}}"#,
        )],
        &[
            r#"setup = ["npm", "--silent", "run", "build"]"#,
            "npm --silent run test",
            "dist/a",
        ],
    ),
    (
        &[
            ("pyproject.toml", "[tool.ruff]"),
            ("package.json", r#"{"scripts": {"test": "jest"}}"#),
        ],
        &["npm --silent run test"],
    ),
    (&[("package.json", "not JSON")], &["no entry point"]),
    (
        &[
            ("Cargo.toml", ""),
            ("src/main.rs", "#[test]"),
            ("package.json", "{}"),
        ],
        &[
            r#"["cargo", "run", "--quiet"]"#,
            r#"["cargo", "test", "--workspace"]"#,
        ],
    ),
    (
        &[("go.mod", ""), ("cmd/ask/main.go", ""), ("a_test.go", "")],
        &[
            r#"["go", "run", "./cmd/ask"]"#,
            r#"["go", "test", "-v", "./..."]"#,
        ],
    ),
];

#[test]
fn a_program_gets_a_starter_of_its_own_that_passes_check() {
    for (files, expected) in ROWS {
        let project = Project::empty();
        for (path, text) in *files {
            project.write(path, text);
        }
        project
            .trialrun("init")
            .exits(0)
            .says("suites/app.toml")
            .never_says("sample");
        let manifest = project.read("evals.toml");
        for text in *expected {
            assert!(manifest.contains(text), "no {text} in\n{manifest}");
        }
        project.trialrun("check").exits(0);
        enable_app_suite(&project);
        project.trialrun("check").exits(0);
    }
}

#[test]
fn the_tests_suite_passes_only_if_a_test_did() {
    let project = Project::empty().file("go.mod", "").file("a_test.go", "");
    project.trialrun("init").exits(0);
    let manifest = project.read("evals.toml");
    let manifest = manifest.replace(r#"["go", "test", "-v", "./..."]"#, "['cat', 'output']");
    project.write("evals.toml", manifest.replace("setup =", "# setup ="));
    for (output, code) in [
        ("--- PASS: TestA (0.00s)\nok  \ta\t0.1s", 0),
        ("ok  \ta\t0.1s [no tests to run]", 1),
        ("test_a (a.T.test_a) ... ok\nRan 1 test in 0.0s\nOK", 0),
        (
            "test_a (a.T.test_a) ... skipped 'x'\nRan 1 test\nOK (skipped=1)",
            1,
        ),
        ("ok 1 - a\n# pass 1", 0),
        ("ok 1 - a # SKIP\n# pass 0", 1),
    ] {
        project.write("output", output);
        project.trialrun("run").exits(code);
    }
}

#[test]
fn a_test_script_may_be_silent_but_not_report_that_nothing_passed() {
    let project = Project::empty()
        .file("package.json", r#"{"scripts": {"test": "node t.js"}}"#)
        .executable("bin/npm", "#!/bin/sh\n. ./script");
    let path = format!("{}:/usr/bin:/bin", project.path("bin").display());
    let project = project.env("PATH", &path);
    project.trialrun("init").exits(0);
    for (script, code) in [
        (":", 0),
        ("printf 'all is well'", 0),
        ("echo 'Tests: 1 skipped, 10 passed, 11 total' >&2", 0),
        ("exit 1", 1),
        ("echo '# pass 0'", 1),
        ("echo '  0 passing (1ms)'", 1),
        ("echo 'Tests:       2 skipped, 2 total' >&2", 1),
        ("echo 'No test files found, exiting with code 0'", 1),
    ] {
        project.write("script", script);
        project.trialrun("run").exits(code);
    }
}

#[test]
fn a_starter_with_only_a_deferral_runs_on_a_chosen_tier() {
    let project = Project::empty().file("go.mod", "");
    project.trialrun("init").exits(0);
    project.trialrun("run --confinement off").exits(0);
}
