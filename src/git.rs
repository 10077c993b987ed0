//! Runs git. Every other module goes through this one, so that none is misled by git's environment variables.

use std::{
    collections::BTreeMap,
    io::{self, BufWriter, Write},
    path::Path,
    process::{Command, Output, Stdio},
};

/// Variables that point git at a repository or change how it reads paths. Git sets some of them for its hooks, where
/// they describe the hook's repository and folder, not ours.
const OVERRIDING_VARIABLES: [&str; 11] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Git, started in one folder.
#[derive(Clone, Copy)]
pub struct Git<'a> {
    program: &'a Path,
    folder: &'a Path,
    configuration: GitConfiguration,
}

#[derive(Clone, Copy)]
enum GitConfiguration {
    /// The user's and the system's configuration apply, as in the user's shell.
    Inherited,
    /// Only the repository's own configuration applies.
    Isolated,
}

/// The commit that a folder is at, and whether its files differ from that commit.
#[derive(Clone, Debug, Default)]
pub struct Revision {
    /// `None` outside a repository, and before its first commit.
    pub commit: Option<String>,
    pub dirty: bool,
}

impl<'a> Git<'a> {
    /// For the user's repository that holds `folder`.
    pub fn in_project(folder: &'a Path) -> Self {
        Self {
            program: Path::new("git"),
            folder,
            configuration: GitConfiguration::Inherited,
        }
    }

    /// For a repository of our own in `folder/.git`, which must come out the same on every machine.
    ///
    /// `program` is git's full path. With a bare name and an environment of its own, starting it would fork all of
    /// trialrun in the middle of a run.
    pub fn isolated(program: &'a Path, folder: &'a Path) -> Self {
        Self {
            program,
            folder,
            configuration: GitConfiguration::Isolated,
        }
    }

    /// Runs a git command, and returns its stdout. A nonzero exit is an error that quotes its stderr.
    pub fn run(self, arguments: &[&str]) -> io::Result<Vec<u8>> {
        let output = self.command(arguments).stdin(Stdio::null()).output();
        stdout_of(output.map_err(cannot_start)?)
    }

    /// As [`Git::run`], for a command that prints one line of text.
    pub fn line(self, arguments: &[&str]) -> io::Result<String> {
        let stdout = self.run(arguments)?;
        Ok(String::from_utf8_lossy(&stdout).trim().to_owned())
    }

    /// Runs a git command that prints nothing, with `write_input` writing its stdin.
    pub fn feed(
        self,
        arguments: &[&str],
        write_input: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut command = self.command(arguments);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped());
        let mut child = command.spawn().map_err(cannot_start)?;
        let mut input = BufWriter::new(child.stdin.take().expect("stdin is piped"));
        let written = write_input(&mut input).and_then(|()| input.flush());
        drop(input);
        // When git fails, its own message says more than the broken pipe does.
        stdout_of(child.wait_with_output()?)?;
        written
    }

    /// The full id of the commit that `revision` names.
    pub fn resolve_commit(self, revision: &str) -> io::Result<String> {
        let commit = format!("{revision}^{{commit}}");
        self.line(&["rev-parse", "--verify", "--end-of-options", &commit])
    }

    /// The paths that git tracks below the folder. There are none where git cannot say.
    pub fn tracked_files(self) -> Vec<String> {
        let listed = self
            .run(&["ls-files", "-z", "--cached"])
            .unwrap_or_default();
        let paths = listed
            .split(|&byte| byte == 0)
            .filter(|path| !path.is_empty());
        paths
            .filter_map(|path| String::from_utf8(path.to_vec()).ok())
            .collect()
    }

    /// The paths in the whole repository, from the folder, that differ from `commit` or that git does not track yet.
    /// Each says whether only the file's content differs.
    pub fn changes_since(self, commit: &str) -> io::Result<BTreeMap<String, bool>> {
        let up = self.line(&["rev-parse", "--show-cdup"])?;
        let prefix = self.run(&["rev-parse", "--show-prefix"])?;
        let prefix = String::from_utf8_lossy(prefix.strip_suffix(b"\n").unwrap_or(&prefix));
        let from_folder = |path: &str| match path.strip_prefix(&*prefix) {
            Some(inside) => inside.to_owned(),
            None => format!("{up}{path}"),
        };
        let flags = [
            "--raw",
            "-z",
            "--no-renames",
            "--no-relative",
            "--ignore-submodules=none",
        ];
        let diff = self.run(
            &[
                &["--no-optional-locks", "diff"],
                &flags[..],
                &[commit, "--"],
            ]
            .concat(),
        )?;
        let diff = String::from_utf8_lossy(&diff);
        let mut changes = BTreeMap::new();
        // Each file has a header, `:OLD_MODE NEW_MODE …`, and a path.
        let mut fields = diff.split('\0');
        while let (Some(header), Some(path)) = (fields.next(), fields.next()) {
            let is_edit = [":100644 100644", ":100755 100755"]
                .iter()
                .any(|modes| header.starts_with(modes));
            changes.insert(from_folder(path), is_edit);
        }
        // Trials see what only the user's own ignore files hide, so those do not apply.
        let listing = [
            "ls-files",
            "-z",
            "--others",
            "--full-name",
            "--exclude-per-directory=.gitignore",
            ":/",
        ];
        for path in String::from_utf8_lossy(&self.run(&listing)?).split_terminator('\0') {
            changes.insert(from_folder(path), false);
        }
        Ok(changes)
    }

    /// The state of the folder's files, leaving out its subfolder `ignored`.
    pub fn revision(self, ignored: &str) -> Revision {
        if !self
            .folder
            .ancestors()
            .any(|folder| folder.join(".git").exists())
        {
            return Revision::default();
        }
        let excluded = format!(":(exclude){ignored}");
        let arguments = [
            "--no-optional-locks",
            "status",
            "--porcelain=v2",
            "--branch",
            "--no-ahead-behind",
            "--",
            ".",
            &excluded,
        ];
        let Ok(stdout) = self.run(&arguments) else {
            return Revision::default();
        };
        let status = String::from_utf8_lossy(&stdout);
        let head = status
            .lines()
            .find_map(|line| line.strip_prefix("# branch.oid "));
        Revision {
            commit: head.filter(|id| *id != "(initial)").map(String::from),
            dirty: status.lines().any(|line| !line.starts_with('#')),
        }
    }

    fn command(self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.program);
        command.args(arguments).current_dir(self.folder);
        match self.configuration {
            GitConfiguration::Inherited => {
                for name in OVERRIDING_VARIABLES {
                    command.env_remove(name);
                }
            }
            GitConfiguration::Isolated => {
                command
                    .env_clear()
                    .env("GIT_CONFIG_NOSYSTEM", "1")
                    .env("GIT_DIR", ".git");
                if let Some(path) = std::env::var_os("PATH") {
                    command.env("PATH", path);
                }
            }
        }
        command
    }
}

fn cannot_start(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot start git: {error}"))
}

fn stdout_of(output: Output) -> io::Result<Vec<u8>> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    Err(io::Error::other(format!("git: {}", stderr.trim())))
}
