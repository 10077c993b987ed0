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
            r#"["uv", "run", "python3", "-m", "pytest"]"#,
        ],
    ),
    (
        &[
            ("requirements.txt", ""),
            ("venv/pyvenv.cfg", ""),
            ("app.py", ""),
            ("tests/test_a.py", UNITTEST),
            (".env", "A=b"),
        ],
        &[
            r#"["venv/bin/python3", "app.py"]"#,
            r#""unittest", "discover", "-s", "tests"]"#,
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
            r#"["npm", "--silent", "run", "test"]"#,
            "dist/a",
        ],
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
            r#"["go", "test", "./..."]"#,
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
