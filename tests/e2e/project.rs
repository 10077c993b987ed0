//! A throwaway project, and the real binary run in it.
#![allow(dead_code)]

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_trialrun");

pub struct Project {
    folder: TempDir,
    env: Vec<(String, String)>,
}

impl Project {
    pub fn empty() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            env: Vec::new(),
        }
    }

    /// One suite `s` with one repetition, whose runner `local` is `sh target.sh`.
    pub fn shell(script: &str, contract: &str) -> Self {
        Self::shell_with(script, "", "repetitions = 1", contract)
    }

    /// As `shell`, with more keys for the runner and the suite.
    pub fn shell_with(script: &str, runner: &str, suite: &str, contract: &str) -> Self {
        let runner = format!("command = [\"sh\", \"target.sh\"]\n{runner}");
        Self::with_runner(&runner, suite, contract).file("target.sh", script)
    }

    /// One suite `s`, its contract `suite.toml`, and a runner `local` with these keys.
    pub fn with_runner(runner: &str, suite: &str, contract: &str) -> Self {
        let manifest = format!(
            "schema = 1\n[runner.local]\n{runner}\n[[suite]]\nid = \"s\"\ncontract = \"suite.toml\"\nrunner = \"local\"\n{suite}\n"
        );
        Self::empty()
            .file("evals.toml", manifest)
            .file("suite.toml", format!("schema = 1\n{contract}"))
    }

    /// A copy of these files and folders of the repository, at the same paths.
    pub fn copy_of(paths: &[&str]) -> Self {
        let project = Self::empty();
        for path in paths {
            copy(&repository().join(path), &project.path(path));
        }
        project
    }

    pub fn file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(path, content);
        self
    }

    pub fn executable(self, path: &str, content: &str) -> Self {
        self.write(path, content);
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    pub fn env(mut self, name: &str, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root().join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    #[track_caller]
    pub fn replace(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "{path} lacks {old:?}");
        self.write(path, text.replace(old, new));
    }

    #[track_caller]
    pub fn git(&self, args: &str) -> String {
        let mut git = Command::new("git");
        // Under a git hook, these would point every command at the repository that holds the tests.
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"GIT_") {
                git.env_remove(name);
            }
        }
        git.args([
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
        ]);
        let output = git
            .args(shlex::split(args).unwrap())
            .current_dir(self.root())
            .output()
            .unwrap();
        assert!(output.status.success(), "git {args}: {output:?}");
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    /// The binary with these arguments, split as a shell would.
    pub fn command(&self, args: &str) -> Command {
        let mut command = Command::new(BINARY);
        command
            .args(shlex::split(args).unwrap())
            .current_dir(self.root())
            .stdin(Stdio::null());
        command
            .env("NO_COLOR", "1")
            .env_remove("GITHUB_ACTIONS")
            .envs(self.env.iter().cloned());
        command
    }

    #[track_caller]
    pub fn trialrun(&self, args: &str) -> Ran {
        Ran::from(self.command(args).output().unwrap())
    }

    /// The JSON result of a command that must end with `exit`.
    #[track_caller]
    pub fn result(&self, args: &str, exit: i32) -> Value {
        self.trialrun(&format!("{args} --json -"))
            .exits(exit)
            .json()
    }

    /// The first suite in the result of `run`, which must end with `exit`.
    #[track_caller]
    pub fn suite(&self, exit: i32) -> Value {
        self.result("run", exit)["suites"][0].take()
    }

    /// The run folders, oldest first.
    pub fn runs(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path(".trialrun/runs"))
            .into_iter()
            .flatten();
        let mut runs: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        runs.sort();
        runs
    }
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A public data file or folder. A test that calls this is `#[ignore]`d and has `public_data` in its path, by which
/// `.ci/run` finds it.
#[track_caller]
pub fn public_data(path: &str) -> PathBuf {
    let file = repository().join("../shared/data").join(path);
    file.canonicalize()
        .unwrap_or_else(|error| panic!("{}: {error}", file.display()))
}

pub fn copy(from: &Path, to: &Path) {
    if from.is_dir() {
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            if entry.file_name() != ".trialrun" {
                copy(&entry.path(), &to.join(entry.file_name()));
            }
        }
    } else {
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::copy(from, to).unwrap();
    }
}

#[derive(Debug)]
pub struct Ran {
    pub exit: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    #[track_caller]
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let ran = Self {
            exit: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        };
        assert!(!ran.stderr.contains("panicked at"), "{}", ran.stderr);
        ran
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, exit: i32) -> Self {
        assert_eq!(self.exit, Some(exit), "\n{}", self.both());
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.both().contains(text),
            "no {text:?} in\n{}",
            self.both()
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.both().contains(text), "{text:?} in\n{}", self.both());
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in\n{}", self.both()))
    }

    fn both(&self) -> String {
        format!("{}\n{}", self.stdout, self.stderr)
    }
}
