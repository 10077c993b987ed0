//! A small world to run in: a home folder, a temporary folder and a project, all made by the test.

use std::{
    env,
    fs::{self, File},
    io::Read,
    net::{TcpListener, TcpStream},
    os::{
        fd::AsRawFd,
        unix::{fs::PermissionsExt, process::CommandExt},
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

use serde_json::Value;

use crate::{
    project::{BINARY, Project, Ran},
    skip,
};

pub const NOBODY: u32 = 65_534;
pub const ONE_CASE: &str =
    "[[case]]\nid = \"a\"\ninput = \"x\"\nexpect = [{ equals = \"held\" }]\n";

static PROBE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let folder = Project::empty().file("probe.c", include_str!("probe.c"));
    let args = [
        "-Wall", "-Wextra", "-Werror", "-pthread", "-o", "probe", "probe.c",
    ];
    assert!(
        Command::new("cc")
            .args(args)
            .current_dir(folder.root())
            .status()
            .unwrap()
            .success()
    );
    fs::read(folder.path("probe")).unwrap()
});

#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub tier: &'static str,
    /// Another user than the test's own.
    pub user: Option<u32>,
    pub in_docker: bool,
}

impl Setting {
    /// Whether it is the test's own user on this very host.
    pub fn is_plain(self) -> bool {
        self.user.is_none() && !self.in_docker
    }
}

pub const OFF: Setting = Setting {
    tier: "off",
    user: None,
    in_docker: false,
};

/// The tiers that work here, for the test's user and, if that is root, for an ordinary one too; and Docker's.
pub fn confined() -> Vec<Setting> {
    static DOCTOR: LazyLock<Value> =
        LazyLock::new(|| Project::empty().trialrun("doctor --json -").json());
    let findings = DOCTOR["findings"].as_array().unwrap();
    let mut tiers = Vec::new();
    for tier in ["namespaces", "landlock"] {
        let what = format!("{tier} tier");
        let finding = findings.iter().find(|finding| finding["what"] == what);
        if finding.is_some_and(|finding| finding["enforced"] == true) {
            tiers.push(tier);
        } else {
            skip::report(&format!("this host lacks the {tier} tier"));
        }
    }
    assert!(!tiers.is_empty(), "no confinement works here");

    let mut users = vec![None];
    if nix::unistd::geteuid().is_root() {
        users.push(Some(NOBODY));
    } else {
        skip::report("the part that runs as root");
    }
    let mut settings = Vec::new();
    for user in users {
        settings.extend(tiers.iter().map(|&tier| Setting {
            tier,
            user,
            in_docker: false,
        }));
    }
    if tiers.contains(&"landlock") {
        settings.push(Setting {
            tier: "landlock",
            user: None,
            in_docker: true,
        });
    }
    settings
}

pub fn each_confined(test: impl Fn(Host)) {
    confined().into_iter().map(Host::new).for_each(test);
}

pub fn each_setting(test: impl Fn(Host)) {
    confined()
        .into_iter()
        .chain([OFF])
        .map(Host::new)
        .for_each(test);
}

pub struct Host {
    pub setting: Setting,
    /// Holds `home`, `tmp` and `project`.
    pub world: Project,
    /// More keys for the manifest, its runner and its suite.
    pub manifest: String,
    pub runner: String,
    pub suite: String,
    pub command: String,
    pub contract: String,
    pub env: Vec<(&'static str, String)>,
    binary: File,
}

impl Host {
    pub fn new(setting: Setting) -> Self {
        eprintln!("{setting:?}");
        let world = Project::empty()
            .file("project/probe", &*PROBE)
            .file("home/.profile", "");
        fs::set_permissions(
            world.path("project/probe"),
            fs::Permissions::from_mode(0o755),
        )
        .unwrap();
        fs::create_dir(world.path("tmp")).unwrap();
        let (manifest, runner, suite) = (String::new(), String::new(), "repetitions = 1\n".into());
        let (command, contract) = (r#"["sh", "target.sh"]"#.into(), ONE_CASE.into());
        Self {
            setting,
            world,
            manifest,
            runner,
            suite,
            command,
            contract,
            env: Vec::new(),
            binary: File::open(BINARY).unwrap(),
        }
    }

    pub fn path(&self, path: &str) -> String {
        self.world
            .root()
            .canonicalize()
            .unwrap()
            .join(path)
            .display()
            .to_string()
    }

    /// Writes a file and gives its absolute path.
    pub fn write(&self, path: &str, content: &str) -> String {
        self.world.write(path, content);
        self.path(path)
    }

    pub fn program(&self, path: &str, content: &str) -> String {
        let path = self.write(path, content);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub fn put_on_path(&mut self, folders: &[&str]) {
        let folders: Vec<_> = folders
            .iter()
            .map(|folder| self.path(folder))
            .chain([system_path()])
            .collect();
        self.env.push(("PATH", folders.join(":")));
    }

    /// Makes the project a repository that has all its files, the evaluation's too, in its history.
    pub fn commit(&self) {
        self.save("");
        for args in ["init -q", "add -A", "commit -qm answers"] {
            self.world
                .git(&format!("-C project -c 'safe.directory=*' {args}"));
        }
    }

    fn save(&self, script: &str) {
        let Self {
            manifest,
            runner,
            suite,
            command,
            ..
        } = self;
        let suite = format!(
            "[[suite]]\nid = \"s\"\ncontract = \"suite.toml\"\nrunner = \"local\"\n{suite}"
        );
        self.write(
            "project/evals.toml",
            &format!(
                "schema = 1\n{manifest}\n[runner.local]\ncommand = {command}\n{runner}\n{suite}"
            ),
        );
        self.write(
            "project/suite.toml",
            &format!("schema = 1\n{}", self.contract),
        );
        self.write("project/target.sh", script);
    }

    /// `trialrun run` with this target.
    pub fn command(&self, script: &str, args: &str) -> Command {
        self.save(script);
        self.trialrun(&format!("run --confinement {} {args}", self.setting.tier))
    }

    pub fn trialrun(&self, args: &str) -> Command {
        // Another user may have no way into the folder that holds the binary.
        let mut command = Command::new(format!("/proc/self/fd/{}", self.binary.as_raw_fd()));
        command
            .args(shlex::split(args).unwrap())
            .current_dir(self.path("project"))
            .stdin(Stdio::null())
            .env_clear();
        command
            .envs([
                ("HOME", self.path("home")),
                ("TMPDIR", self.path("tmp")),
                ("PATH", system_path()),
            ])
            .envs(self.env.clone());
        if let Some(user) = self.setting.user {
            assert!(
                Command::new("chown")
                    .args(["-hR", &format!("{user}:{user}"), &self.path("")])
                    .status()
                    .unwrap()
                    .success()
            );
            command.uid(user).gid(user);
        }
        if self.setting.in_docker {
            super::outer::in_docker(&mut command);
        }
        command
    }

    #[track_caller]
    pub fn run_with(&self, script: &str, args: &str) -> Ran {
        let ran = Ran::from(self.command(script, args).output().unwrap());
        assert_eq!(self.leftovers(), Vec::<PathBuf>::new());
        ran
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> Ran {
        self.run_with(script, "")
    }

    /// What the target of a passing run was seen to do. The script need not print the answer.
    #[track_caller]
    pub fn observe(&self, script: &str) -> Value {
        let ran = self.run(&format!("set -e\n{script}\necho held"));
        let mut evidence = self.evidence().remove(0);
        assert_eq!(ran.exit, Some(0), "{ran:?}\n{evidence:#}");
        evidence["observed"].take()
    }

    /// The fault that this target's trial ends in.
    #[track_caller]
    pub fn fault(&self, script: &str, class: &str) -> Value {
        self.run(script).exits(2);
        let fault = self.evidence().remove(0)["fault"].take();
        assert_eq!(fault["class"], class, "{fault}");
        fault
    }

    /// Of each trial of the newest run.
    pub fn evidence(&self) -> Vec<Value> {
        let runs = fs::read_dir(self.path("project/.trialrun/runs"))
            .unwrap()
            .map(|run| run.unwrap().path().join("evidence.jsonl"));
        let log = fs::read_to_string(
            runs.max_by_key(|log| log.metadata().unwrap().modified().unwrap())
                .unwrap(),
        )
        .unwrap();
        let lines = log
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        lines
            .filter_map(|line| line.pointer("/trial/evidence").cloned())
            .collect()
    }

    pub fn leftovers(&self) -> Vec<PathBuf> {
        fs::read_dir(self.path("tmp"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect()
    }

    /// A loopback port of the host that the target may reach.
    pub fn listed_port(&mut self) -> (TcpListener, u16) {
        let (listener, port) = listener();
        self.runner += &format!("egress = [\"127.0.0.1:{port}\"]\n");
        self.suite += "tier = \"full\"\nthresholds = { pass_rate = \">= 1\" }\n";
        (listener, port)
    }
}

fn system_path() -> String {
    let mut folders = vec![Path::new("/usr/bin"), Path::new("/bin")];
    let git = skip::find_program("git");
    if let Some(git) = &git {
        folders.insert(0, git.parent().unwrap());
    }
    env::join_paths(folders).unwrap().into_string().unwrap()
}

pub fn listener() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// Waits until the other end is done.
pub fn heard(mut stream: &TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

/// Each refusal as `kind what`.
pub fn denials(evidence: &Value) -> Vec<String> {
    let denied = evidence["denied"].as_array().into_iter().flatten();
    denied
        .map(|denial| {
            format!(
                "{} {}",
                denial["kind"].as_str().unwrap(),
                denial["what"].as_str().unwrap()
            )
        })
        .collect()
}
