//! The program that a runner starts: how it is identified, confined and launched, and what its ending means.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    slice,
    time::Duration,
};

use super::{
    environment::RunnerEnvironment,
    faults::launch_fault,
    fingerprint::fingerprint,
    process_output::{describe_exit, into_answer},
    program_lookup::{locate, scripts_digest},
};
use crate::{
    digest::Digest,
    format::{Answer, Basis, Fault, FaultClass, RunnerIdentity},
    layer::Layer,
    manifest::RunnerSettings,
    policy::Policy,
    runner::{context::SessionContext, identity::extend_digest},
    sandbox::{Launch, ProcessOutput, Workspace},
};

/// A runner's command, found and hashed once, from which every trial's launch is made.
pub struct RunnerProgram {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// What the runner grants. The suite adds capabilities and limits.
    pub grants: Policy,
    root: PathBuf,
    own_files: Layer,
    /// This is `None` if only a trial's files or input can tell which program runs.
    executable: Option<HostExecutable>,
    /// The digest of the other files that `argv` names.
    scripts_digest: Digest,
    fault_exit_codes: BTreeMap<i32, FaultClass>,
}

/// An executable that was found on the host, with the digest of its content.
struct HostExecutable {
    path: PathBuf,
    digest: Digest,
}

impl RunnerProgram {
    /// Finds and hashes the program that `argv` starts.
    pub fn find(
        settings: &RunnerSettings,
        argv: &[String],
        root: &Path,
        environment: &RunnerEnvironment,
    ) -> Result<Self, Fault> {
        let Some(name) = argv.first() else {
            return Err(launch_fault("the runner has no `command`"));
        };
        let mut executable = None;
        if let Some(path) = locate(name, root, environment.variables.get("PATH"))? {
            let digest = fingerprint(slice::from_ref(&path), root)
                .map_err(|error| unreadable(name, &error))?;
            executable = Some(HostExecutable { path, digest });
        }
        let executable_path = executable.as_ref().map(|found| found.path.as_path());
        let scripts_digest = scripts_digest(argv, executable_path, root, &settings.read)
            .map_err(|error| unreadable(name, &error))?;
        Ok(Self {
            argv: argv.to_vec(),
            env: environment.variables.clone(),
            grants: Policy {
                read: settings.read.clone(),
                home: settings.home.clone(),
                egress: settings.egress.clone(),
                ..Policy::default()
            },
            root: root.into(),
            own_files: environment.own_files.clone(),
            executable,
            scripts_digest,
            fault_exit_codes: settings.fault_exit_codes.clone(),
        })
    }

    pub fn executable(&self) -> Option<&Path> {
        self.executable.as_ref().map(|found| found.path.as_path())
    }

    /// Adds the scripts and then the executable to `identity`.
    pub fn identify(&self, identity: &mut RunnerIdentity) {
        extend_digest(identity, self.scripts_digest);
        let Some(HostExecutable { path, digest }) = &self.executable else {
            identity.executable = self.argv.first().cloned();
            return;
        };
        extend_digest(identity, *digest);
        let shown_path = path.strip_prefix(&self.root).unwrap_or(path);
        identity.executable = Some(shown_path.display().to_string());
        identity.version = Some(digest.short());
    }

    /// The runner's grants, with the suite's capabilities and limits.
    pub fn policy(&self, context: &SessionContext) -> Policy {
        Policy {
            capabilities: context.capabilities(),
            limits: context.limits(),
            ..self.grants.clone()
        }
    }

    /// Makes the workspace in which the program runs, under its usual policy.
    pub fn workspace<'a>(&self, context: &SessionContext<'a>) -> Result<Workspace<'a>, Fault> {
        self.workspace_with_policy(context, &self.policy(context))
    }

    /// Makes a workspace with the project's files for a trial, or with only the program's own for a question.
    pub fn workspace_with_policy<'a>(
        &self,
        context: &SessionContext<'a>,
        policy: &Policy,
    ) -> Result<Workspace<'a>, Fault> {
        if let Some(trial) = context.trial {
            let mut policy = policy.clone();
            if let Some(mocks) = context.mock_server()? {
                policy.own_port = Some(mocks.port());
                policy.records_commands = true;
            }
            return context.clock.paused(|| {
                let mut workspace = context.sandbox.workspace(trial.layer(), &policy)?;
                workspace.align_home_with(trial.tree)?;
                Ok(workspace)
            });
        }
        context
            .clock
            .paused(|| context.sandbox.empty_workspace(&self.own_files, policy))
    }

    /// The arguments, variables and clock for one session, to which the adapter may add.
    pub fn launch(&self, context: &SessionContext) -> Launch {
        let mut env = self.env.clone();
        let repetition = context.trial.map_or(1, |trial| trial.repetition);
        env.insert("TRIALRUN_REPETITION".into(), repetition.to_string());
        Launch {
            argv: self.argv.clone(),
            env,
            clock: context.clock.clone(),
        }
    }

    /// The answer of a program that ended by itself, or a fault if `fault_exit_codes` lists its exit code.
    pub fn answer(&self, output: ProcessOutput) -> Result<Answer, Fault> {
        let answer = into_answer(output);
        let declared_class = answer
            .exit
            .and_then(|exit| self.fault_exit_codes.get(&exit));
        let Some(&class) = declared_class else {
            return Ok(answer);
        };
        let ending = describe_exit(&answer);
        let message = format!("as `fault_exit_codes` declares, the target {ending}");
        let mut fault = Fault::new(class, message).with_basis(Basis::Declared);
        if matches!(class, FaultClass::RateLimit | FaultClass::Transport) {
            fault = fault.retry_after(Duration::ZERO);
        }
        Err(fault)
    }

    /// The answer of a server that ended while it still owed one. A crash is the target's failure, but a clean exit
    /// means that the command starts no server.
    pub fn answer_of_dead_server(&self, output: ProcessOutput) -> Result<Answer, Fault> {
        let mut answer = self.answer(output)?;
        // What it printed is a log, not an answer.
        answer.stdout = String::new();
        if answer.crashed() {
            return Ok(answer);
        }
        let ending = describe_exit(&answer);
        Err(launch_fault(format!(
            "the server must keep running, but it {ending}"
        )))
    }
}

fn unreadable(name: &str, error: &io::Error) -> Fault {
    launch_fault(format!(
        "cannot read `{name}` or a file that it is given: {error}"
    ))
}
