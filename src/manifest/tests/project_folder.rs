//! A throwaway project on disk.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use crate::git::Git;

pub struct ProjectFolder(TempDir);

impl ProjectFolder {
    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Makes a project with one suite `s`, its contract `suite.toml` and a runner `local`, each with these keys.
    pub fn with_runner(runner: &str, suite: &str, contract: &str) -> Self {
        let manifest = format!(
            "schema = 1\n[runner.local]\n{runner}\n[[suite]]\nid = \"s\"\ncontract = \"suite.toml\"\nrunner = \"local\"\n{suite}\n"
        );
        Self::empty()
            .file("evals.toml", manifest)
            .file("suite.toml", format!("schema = 1\n{contract}"))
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

    pub fn root(&self) -> &Path {
        self.0.path()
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

    /// Runs git with these arguments, split as a shell would, and gives its trimmed output.
    #[track_caller]
    pub fn git(&self, arguments: &str) -> String {
        let line = format!("-c user.name=test -c user.email=test@example.invalid {arguments}");
        let words = shlex::split(&line).unwrap();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let output = Git::in_project(self.root()).run(&words).unwrap();
        String::from_utf8(output).unwrap().trim().into()
    }
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Copies a file, or a folder with all below it.
pub fn copy(from: &Path, to: &Path) {
    if from.is_dir() {
        for entry in fs::read_dir(from).unwrap() {
            let entry = entry.unwrap();
            copy(&entry.path(), &to.join(entry.file_name()));
        }
    } else {
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::copy(from, to).unwrap();
    }
}
