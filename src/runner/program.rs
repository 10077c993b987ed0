//! The program that a runner starts: finding it, confining it, and reading how it ended.

use std::{
    collections::BTreeMap,
    env, fs, io,
    path::{Component, Path, PathBuf},
    time::Duration,
};

use super::{Setting, environment::Environment, excerpt, identity::fingerprint, launch_fault};
use crate::{
    digest::Digest,
    format::{Answer, Fault, FaultClass, RunnerIdentity},
    layer::Layer,
    manifest,
    policy::Policy,
    sandbox::{self, Launch, ProcessOutput, Termination, Workspace, is_executable},
};

pub struct Program {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// What the runner grants; the suite adds capabilities and limits.
    pub grants: Policy,
    root: PathBuf,
    /// Where it is on the host. `None` if only a trial's files or input can tell.
    executable: Option<(PathBuf, Digest)>,
    /// Of the other files that `argv` names.
    scripts: Digest,
    fault_exit_codes: BTreeMap<i32, FaultClass>,
}

impl Program {
    pub fn find(
        settings: &manifest::RunnerSettings,
        argv: &[String],
        root: &Path,
        host: &Environment,
    ) -> Result<Self, Fault> {
        let name = argv
            .first()
            .ok_or_else(|| launch_fault("the runner has no `command`"))?;
        let unreadable = |error| {
            launch_fault(format!(
                "cannot read `{name}` or a file that it is given: {error}"
            ))
        };
        let executable = match locate(name, root, host.variables.get("PATH"))? {
            Some(path) => Some((
                path.clone(),
                fingerprint(&[path], root).map_err(unreadable)?,
            )),
            None => None,
        };
        let mut files = scripts(argv, root, &settings.read);
        let choice = executable
            .as_ref()
            .and_then(|(path, _)| shim_choice(path, &mut files));
        let grants = Policy {
            read: settings.read.clone(),
            home: settings.home.clone(),
            egress: settings.egress.clone(),
            ..Policy::default()
        };
        Ok(Self {
            argv: argv.to_vec(),
            env: host.variables.clone(),
            scripts: Digest::of_json(&(fingerprint(&files, root).map_err(unreadable)?, choice)),
            grants,
            root: root.into(),
            executable,
            fault_exit_codes: settings.fault_exit_codes.clone(),
        })
    }

    pub fn identify(&self, identity: &mut RunnerIdentity) {
        identity.absorb(self.scripts);
        identity.executable = self.argv.first().cloned();
        if let Some((path, digest)) = &self.executable {
            identity.absorb(*digest);
            identity.executable = Some(
                path.strip_prefix(&self.root)
                    .unwrap_or(path)
                    .display()
                    .to_string(),
            );
            identity.version = Some(digest.short());
        }
    }

    pub fn policy(&self, setting: &Setting) -> Policy {
        Policy {
            capabilities: setting.capabilities(),
            limits: setting.limits(),
            ..self.grants.clone()
        }
    }

    pub fn workspace<'a>(
        &self,
        setting: &Setting<'a>,
        policy: &Policy,
    ) -> Result<Workspace<'a>, Fault> {
        match setting.trial {
            Some(trial) => setting.sandbox.workspace(trial.layer, policy),
            None => {
                let own = self
                    .own_files()
                    .map_err(|error| launch_fault(format!("cannot read a script: {error}")))?;
                setting.sandbox.empty_workspace(&own, policy)
            }
        }
    }

    pub fn launch(&self, setting: &Setting) -> Launch {
        let mut env = self.env.clone();
        let repetition = setting.trial.map_or(1, |trial| trial.repetition);
        env.insert("TRIALRUN_REPETITION".into(), repetition.to_string());
        Launch {
            argv: self.argv.clone(),
            env,
            deadline: setting.deadline,
        }
    }

    /// The answer of a program that ended by itself, unless `fault_exit_codes` lists how.
    pub fn answer(&self, finished: ProcessOutput) -> Result<Answer, Fault> {
        let answer = answer_of(finished);
        let Some(&class) = answer
            .exit
            .and_then(|exit| self.fault_exit_codes.get(&exit))
        else {
            return Ok(answer);
        };
        let fault = Fault::new(
            class,
            format!(
                "as `fault_exit_codes` declares, the target {}",
                describe_end(&answer)
            ),
        );
        let passes = matches!(class, FaultClass::RateLimit | FaultClass::Transport);
        Err(if passes {
            fault.retry_after(Duration::ZERO)
        } else {
            fault
        })
    }

    /// The answer of a server that ended while it still owed one. What it printed is a log, not an answer.
    pub fn died(&self, finished: ProcessOutput) -> Result<Answer, Fault> {
        let answer = Answer {
            stdout: String::new(),
            ..self.answer(finished)?
        };
        if answer.crashed() {
            return Ok(answer);
        }
        Err(launch_fault(format!(
            "the server must keep running, but it {}",
            describe_end(&answer)
        )))
    }

    pub fn executable(&self) -> Option<&Path> {
        self.executable.as_ref().map(|(path, _)| path.as_path())
    }

    /// The project files that `argv` names, without which a judge could not start in an empty folder.
    fn own_files(&self) -> io::Result<Layer> {
        let mut layer = Layer::default();
        for argument in &self.argv {
            let path: PathBuf = Path::new(argument)
                .components()
                .filter(|part| *part != Component::CurDir)
                .collect();
            let source = self.root.join(&path);
            if path
                .components()
                .all(|part| matches!(part, Component::Normal(_)))
                && source.is_file()
            {
                layer.write(
                    path.to_string_lossy(),
                    fs::read(&source)?,
                    is_executable(&source),
                );
            }
        }
        Ok(layer)
    }
}

pub fn is_template(argument: &str) -> bool {
    argument.contains("{{") || argument.contains("{%")
}

fn locate(name: &str, root: &Path, search_path: Option<&String>) -> Result<Option<PathBuf>, Fault> {
    let found = match search_path {
        _ if is_template(name) => return Ok(None),
        _ if name.starts_with('/') => Some(PathBuf::from(name)).filter(|path| path.is_file()),
        // A case's `files` may still supply it.
        _ if name.contains('/') => return Ok(Some(root.join(name)).filter(|path| path.is_file())),
        Some(folders) => env::split_paths(folders)
            .map(|f| root.join(f).join(name))
            .find(|path| is_executable(path)),
        None => sandbox::locate(name),
    };
    let place = if name.contains('/') {
        "does not exist"
    } else {
        "is not on PATH"
    };
    found
        .map(Some)
        .ok_or_else(|| launch_fault(format!("the program `{name}` {place}")))
}

/// The files that the arguments name, and all of a `read` folder outside the project that holds one
/// of them: that is where such a script keeps its modules.
fn scripts(argv: &[String], root: &Path, read: &[PathBuf]) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = argv[1..]
        .iter()
        .map(|argument| root.join(argument))
        .collect();
    files.retain(|path| path.is_file() && !path.starts_with("/dev") && !path.starts_with("/proc"));
    let holds_code = |folder: &&PathBuf| {
        !root.starts_with(folder)
            && argv
                .iter()
                .any(|argument| Path::new(argument).starts_with(folder))
    };
    for folder in read.iter().filter(holds_code) {
        let mut walk = ignore::WalkBuilder::new(folder);
        walk.standard_filters(false)
            .hidden(true)
            .filter_entry(|entry| entry.file_name() != "__pycache__");
        let entries = walk.sort_by_file_name(Ord::cmp).build().flatten();
        files.extend(
            entries
                .map(ignore::DirEntry::into_path)
                .filter(|path| path.is_file()),
        );
    }
    files
}

/// A shim of pyenv or rbenv stays the same when another version is chosen, by a file or by a variable.
fn shim_choice(executable: &Path, files: &mut Vec<PathBuf>) -> Option<String> {
    let manager = executable
        .parent()
        .filter(|folder| folder.ends_with("shims"))?
        .parent()?;
    files.extend(Some(manager.join("version")).filter(|file| file.is_file()));
    let name = manager
        .file_name()?
        .to_str()?
        .trim_start_matches('.')
        .to_uppercase();
    env::var(format!("{name}_VERSION")).ok()
}

pub fn answer_of(finished: ProcessOutput) -> Answer {
    let (exit, signal) = match finished.ending {
        Termination::Exited(code) => (Some(code), None),
        Termination::Signalled(signal) => (None, Some(signal)),
    };
    Answer {
        stdout: text(finished.stdout),
        stderr: text(finished.stderr),
        exit,
        signal,
        ..Answer::default()
    }
}

pub fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// Such as `exited with 3: out of tokens`.
pub fn describe_end(answer: &Answer) -> String {
    let end = match answer.exit {
        Some(code) => format!("exited with {code}"),
        None => format!("was killed by signal {}", answer.signal.unwrap_or_default()),
    };
    match excerpt(&answer.stderr) {
        said if said.is_empty() => end,
        said => format!("{end}: {said}"),
    }
}
