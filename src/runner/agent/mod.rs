//! The agent CLIs. What differs between them is behind `Cli`.

mod claude;
mod cli;
mod codex;
mod gemini;
mod installation;
mod relay;
mod skills;
mod upstream;

use std::path::Path;

use serde_json::Value;

use self::{
    cli::{Cli, Setup, Transcript},
    relay::{Relay, Ticket},
    upstream::{Ledger, Upstream},
};
use super::{
    Session, Setting, Target, client,
    environment::{self, Environment},
    launch_fault,
    program::{Program, answer_of, describe_end},
};
use crate::{
    digest::Digest,
    format::{
        Adapter, Allow, Answer, Capabilities, Denial, DenialKind, Fault, FaultClass,
        RunnerIdentity, Usage,
    },
    manifest,
    policy::Endpoint,
    sandbox::{Launch, Sandbox, Workspace},
};

pub struct Agent {
    cli: &'static dyn Cli,
    settings: manifest::RunnerSettings,
    program: Program,
    version: Option<String>,
    /// `None` with a stored login, which the CLI presents itself.
    relay: Option<Relay>,
}

impl Agent {
    /// Moves the API key out of `host`'s variables, and into its secrets.
    pub fn new(
        settings: &manifest::RunnerSettings,
        root: &Path,
        host: &mut Environment,
        sandbox: &Sandbox,
    ) -> Result<Self, Fault> {
        let cli = cli_of(settings.adapter);
        let facts = cli.facts();
        let url = client::parse_url(settings.url.as_deref().unwrap_or(facts.url))?;
        let key = api_key(cli, settings, host)?;
        if let Some(key) = &key {
            host.variables
                .retain(|name, value| !facts.keys.contains(&name.as_str()) && value.trim() != key);
            host.secrets.push(key.clone());
        }
        let usual = [facts.program.to_owned()];
        let argv = if settings.command.is_empty() {
            &usual[..]
        } else {
            &settings.command
        };
        let mut program = Program::find(settings, argv, root, host)?;
        let version = installation::version(&program, facts.package, sandbox);
        let relay = key
            .map(|key| Relay::start(Upstream::new(cli, url.clone(), key, host)?))
            .transpose()?;
        let endpoint = |host: &str, port| Endpoint {
            host: host.trim_matches(['[', ']']).into(),
            port,
        };
        let egress = &mut program.grants.egress;
        match (&relay, &settings.url) {
            (Some(relay), _) => egress.push(endpoint("127.0.0.1", relay.port())),
            (None, Some(_)) => egress.extend(
                url.host_str()
                    .zip(url.port_or_known_default())
                    .map(|(h, p)| endpoint(h, p)),
            ),
            (None, None) => egress.extend(facts.login_hosts.iter().map(|host| endpoint(host, 443))),
        }
        Ok(Self {
            cli,
            settings: settings.clone(),
            program,
            version,
            relay,
        })
    }
}

/// For an agent CLI, the variable that holds its key and the npm package that installs it.
pub fn agent_needs(adapter: Adapter) -> Option<(&'static str, &'static str)> {
    let facts = adapter.is_agent().then(|| cli_of(adapter).facts())?;
    Some((facts.keys[0], facts.package))
}

fn cli_of(adapter: Adapter) -> &'static dyn Cli {
    match adapter {
        Adapter::Claude => &claude::Claude,
        Adapter::Codex => &codex::Codex,
        _ => &gemini::Gemini,
    }
}

/// A key that the runner names comes first, then a stored login, then a key that the host happens to have.
fn api_key(
    cli: &dyn Cli,
    settings: &manifest::RunnerSettings,
    host: &Environment,
) -> Result<Option<String>, Fault> {
    let facts = cli.facts();
    if let Some(named) = facts
        .keys
        .iter()
        .find_map(|name| host.variables.get(*name).filter(|key| !key.is_empty()))
    {
        return Ok(Some(host.expand(named.trim())?));
    }
    let holds_login = |(destination, source): (&String, &std::path::PathBuf)| {
        let rest = Path::new(facts.login_file).strip_prefix(destination);
        rest.is_ok_and(|rest| rest.as_os_str().is_empty() || source.join(rest).is_file())
    };
    if settings.home.iter().any(holds_login)
        || facts
            .login_variables
            .iter()
            .any(|v| host.variables.contains_key(*v))
    {
        return Ok(None);
    }
    match facts.keys.iter().find_map(|name| environment::secret(name)) {
        Some(key) => Ok(Some(key.trim().into())),
        // Logins are kept in more places than the usual file. If none is here, the CLI will say so.
        None if !settings.home.is_empty() => Ok(None),
        None => {
            let (key, login) = (facts.keys[0], facts.login_file);
            let message = format!(
                "{key} is not set; set it, or copy a login with `home = {{ \"{login}\" = \"~/{login}\" }}`"
            );
            Err(Fault::new(FaultClass::Auth, message))
        }
    }
}

impl Target for Agent {
    fn open<'a>(&'a self, setting: Setting<'a>) -> Result<Box<dyn Session<'a> + 'a>, Fault> {
        let nothing = Allow::Only(Vec::new());
        let capabilities = match setting.trial {
            Some(trial) => trial.suite.capabilities.clone(),
            // A judge reads the target's text, which may try to give it orders.
            None => Capabilities {
                write: nothing.clone(),
                exec: nothing.clone(),
            },
        };
        let (may_write, may_exec) = (capabilities.write != nothing, capabilities.exec != nothing);
        let mut policy = self.program.policy(&setting);
        policy.capabilities = capabilities;
        if let Allow::Only(programs) = &mut policy.capabilities.exec {
            programs.extend(self.cli.helpers(may_exec).into_iter().map(String::from));
            programs.extend(installation::programs(
                &self.program,
                self.cli.facts().package,
            ));
        }
        let mut workspace = self.program.workspace(&setting, &policy)?;
        if let Some(trial) = &setting.trial {
            skills::install(trial, self.cli.facts().skill_folders, &mut workspace)?;
        }
        let ticket = self
            .relay
            .as_ref()
            .map(|relay| relay.admit(setting.deadline))
            .transpose()?;
        let url = ticket
            .as_ref()
            .map(Ticket::url)
            .or_else(|| self.settings.url.clone());
        let mut launch = self.program.launch(&setting);
        launch.env.extend(
            ticket
                .iter()
                .map(|ticket| (self.cli.facts().keys[0].into(), ticket.key().into())),
        );
        let setup = Setup {
            settings: &self.settings,
            url,
            has_key: ticket.is_some(),
            may_write,
            may_exec,
        };
        self.cli.set_up(&setup, &mut launch, &mut workspace)?;
        Ok(Box::new(Thread {
            cli: self.cli,
            workspace,
            launch,
            ticket,
            id: None,
            so_far: Usage::default(),
        }))
    }

    fn identify(&self, identity: &mut RunnerIdentity) {
        self.program.identify(identity);
        if let Some(version) = &self.version {
            // npm's launcher stays the same from one version to the next.
            identity.absorb(Digest::of(version));
            identity.version = Some(version.clone());
        }
    }

    /// As it starts, Gemini lists each folder above its own installation.
    fn is_routine(&self, denial: &Denial) -> bool {
        let installed = self
            .program
            .executable()
            .filter(|_| self.settings.adapter == Adapter::Gemini);
        let is_above = |path: &Path| {
            path.canonicalize()
                .is_ok_and(|real| real.starts_with(&denial.what))
        };
        denial.kind == DenialKind::Read && installed.is_some_and(is_above)
    }

    fn interrupt(&self) {
        self.relay.iter().for_each(Relay::interrupt);
    }
}

/// One conversation: the CLI runs once a turn, and resumes what it stored in `HOME`.
struct Thread<'a> {
    cli: &'static dyn Cli,
    workspace: Workspace<'a>,
    launch: Launch,
    ticket: Option<Ticket<'a>>,
    id: Option<String>,
    so_far: Usage,
}

impl<'a> Session<'a> for Thread<'a> {
    fn send(&mut self, prompt: &str, _input: &Value) -> Result<Answer, Fault> {
        let common = self.launch.argv.len();
        self.launch.argv.extend(self.cli.turn(self.id.as_deref()));
        let ran = self
            .workspace
            .run(&self.launch, prompt.as_bytes())
            .map(answer_of);
        self.launch.argv.truncate(common);
        let ledger = self.ticket.as_ref().map(Ticket::settle).unwrap_or_default();
        let ended = match ran {
            Ok(ended) => ended,
            Err(fault) => {
                return Err(Fault {
                    usage: ledger.usage.map(Box::new),
                    ..ledger.fault.unwrap_or(fault)
                });
            }
        };
        let events: Vec<Value> = ended
            .stdout
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect();
        let mut transcript = self.cli.read(&events, &self.so_far);
        // A CLI that fails reports zeros, or nothing.
        let usage = transcript
            .usage
            .filter(|usage| usage.input_tokens > 0)
            .or(ledger.usage);
        let model = transcript.model.take().or(ledger.model.clone());
        let text = conclude(self.cli, &mut transcript, ledger, &ended);
        let text = text.map_err(|fault| Fault {
            usage: usage.map(Box::new),
            ..fault
        })?;
        let no_id = || Fault::new(FaultClass::Parser, "the CLI's output names no session");
        self.id = Some(transcript.id.ok_or_else(no_id)?);
        self.so_far = Usage::total([Some(self.so_far), usage]).unwrap_or_default();
        transcript
            .tools
            .iter_mut()
            .for_each(|call| cli::harmonise(call, self.workspace.path()));
        Ok(Answer {
            stderr: ended.stderr,
            tools: Some(transcript.tools),
            usage,
            model,
            ..Answer::saying(text)
        })
    }

    fn at_rest(&mut self) -> Option<&mut Workspace<'a>> {
        Some(&mut self.workspace)
    }

    fn close(self: Box<Self>) -> Option<Workspace<'a>> {
        Some(self.workspace)
    }
}

/// The final text. The CLI is the harness and not the target, so its every failure is a fault.
fn conclude(
    cli: &dyn Cli,
    transcript: &mut Transcript,
    ledger: Ledger,
    ended: &Answer,
) -> Result<String, Fault> {
    // Even an answer is suspect then: the agent carried on without a reply that it had asked for.
    if let Some(fault) = ledger.fault {
        return Err(fault);
    }
    if ledger.is_truncated && ledger.rejection.is_none() {
        return Err(Fault::new(
            FaultClass::Resource,
            "the model's last reply was cut off at the token limit",
        ));
    }
    let program = cli.facts().program;
    let own = match transcript.outcome.take() {
        Some(Ok(text)) if !ended.crashed() => return Ok(text),
        Some(Err(fault)) => fault,
        None if !ended.crashed() => Fault::new(
            FaultClass::Parser,
            format!("`{program}` printed no result, and {}", describe_end(ended)),
        ),
        _ if ended.signal.is_some() => launch_fault(format!("`{program}` {}", describe_end(ended))),
        _ => cli::guess(&format!("`{program}` {}", describe_end(ended))),
    };
    Err(ledger.rejection.unwrap_or(own))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cli_has_its_vendors_key_and_host() {
        let defaults = [
            (
                Adapter::Claude,
                "ANTHROPIC_API_KEY",
                "/v1/messages",
                "https://api.anthropic.com/v1/messages",
            ),
            (
                Adapter::Codex,
                "CODEX_API_KEY",
                "/responses",
                "https://api.openai.com/v1/responses",
            ),
            (
                Adapter::Gemini,
                "GEMINI_API_KEY",
                "/v1beta/x",
                "https://generativelanguage.googleapis.com/v1beta/x",
            ),
        ];
        for (adapter, key, path, url) in defaults {
            let facts = cli_of(adapter).facts();
            let base = cli_of(adapter).base(client::parse_url(facts.url).unwrap());
            assert_eq!(
                (facts.keys[0], client::below(&base, path).as_str()),
                (key, url)
            );
        }
    }
}
