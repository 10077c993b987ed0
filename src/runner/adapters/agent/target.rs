//! Prepares an agent CLI for a run, and sets up its workspace, its key and its settings for each trial.

use std::{path::Path, sync::Arc};

use url::Url;

use super::{
    api_key::take_api_key,
    cli::{AgentCli, AgentCliFacts, AgentSetup, ToolPermissions},
    clis::cli_for,
    installation,
    relay::{Relay, RelayTicket, RelayUpstream},
    session::AgentSession,
    skill_watch::SkillWatch,
    skills,
};
use crate::{
    digest::Digest,
    format::{Allow, Capabilities, Denial, Endpoint, Fault, RunnerIdentity},
    manifest::RunnerSettings,
    policy::Policy,
    runner::{
        context::SessionContext,
        identity::extend_digest,
        support::{
            environment::RunnerEnvironment, http_request::parse_url, program::RunnerProgram,
        },
        target::{BoxedSession, Target},
    },
    sandbox::Sandbox,
};

const NOTHING: Allow = Allow::Only(Vec::new());

/// An installed agent CLI, and the way in which it signs in.
pub struct AgentTarget {
    cli: &'static dyn AgentCli,
    settings: RunnerSettings,
    program: RunnerProgram,
    version: Option<String>,
    /// There is none with a login for another API than the one that the relay knows.
    relay: Option<Relay>,
}

impl AgentTarget {
    /// Finds the CLI and starts its relay. The API key moves from the variables of `environment` to its secrets.
    pub fn new(
        settings: &RunnerSettings,
        root: &Path,
        environment: &mut RunnerEnvironment,
        sandbox: &Sandbox,
    ) -> Result<Self, Fault> {
        let cli = cli_for(settings.adapter).expect("the adapter is an agent CLI");
        let facts = cli.facts();
        let own_url = own_url(facts, settings, environment)?;
        let url = parse_url(own_url.as_deref().unwrap_or(facts.default_url))?;
        let key = take_api_key(facts, settings, environment)?;
        let mut argv = settings.command.clone();
        if argv.is_empty() {
            argv.push(facts.program.into());
        }
        let needs_login_hosts = key.is_none() && own_url.is_none();
        let mut relay = None;
        if key.is_some() || can_relay_login(facts, own_url.is_some(), environment) {
            let upstream =
                RelayUpstream::new(facts.api, url.clone(), key, settings.retries, environment)?;
            relay = Some(Relay::start(upstream)?);
        }
        let mut program = RunnerProgram::find(settings, &argv, root, environment)?;
        let version = installation::version(&program, facts.npm_package, sandbox);

        match &relay {
            Some(relay) => relay.grant_to(&mut program),
            None if own_url.is_some() => program.grants.egress.extend(endpoint_of_url(&url)),
            None => {}
        }
        if needs_login_hosts {
            let hosts = facts.login_hosts.iter().map(|host| endpoint(host, 443));
            program.grants.egress.extend(hosts);
        }
        Ok(Self {
            cli,
            settings: settings.clone(),
            program,
            version,
            relay,
        })
    }

    /// The policy with `capabilities`, widened by the programs without which the CLI cannot work.
    fn policy(&self, context: &SessionContext, mut capabilities: Capabilities) -> Policy {
        let helpers = self.cli.helper_programs(tool_permissions(&capabilities));
        if let Allow::Only(programs) = &mut capabilities.exec {
            let package = self.cli.facts().npm_package;
            programs.extend(helpers.iter().copied().map(String::from));
            programs.extend(installation::native_programs(&self.program, package));
        }
        Policy {
            capabilities,
            ..self.program.policy(context)
        }
    }
}

impl Target for AgentTarget {
    fn open<'a>(&'a self, context: SessionContext<'a>) -> Result<BoxedSession<'a>, Fault> {
        let facts = self.cli.facts();
        let capabilities = agent_capabilities(&context);
        let permissions = tool_permissions(&capabilities);
        let policy = self.policy(&context, capabilities);
        let mut workspace = self.program.workspace_with_policy(&context, &policy)?;
        let mut launch = self.program.launch(&context);
        let watch = Arc::new(SkillWatch::new(self.cli, context.trial.as_ref()));
        let mut ticket = None;
        if let Some(relay) = &self.relay {
            ticket = Some(relay.issue_ticket(context.clock.clone(), Some(watch.clone()))?);
        }
        let key = ticket.as_ref().and_then(RelayTicket::key);
        if let Some(key) = key {
            launch.env.insert(facts.key_variables[0].into(), key.into());
        }
        let plugin_eval = context
            .trial
            .and_then(|trial| trial.case.plugin_eval.as_deref());
        let setup = AgentSetup {
            settings: &self.settings,
            relay_url: ticket.as_ref().map(RelayTicket::url),
            has_key: key.is_some(),
            permissions,
            plugin_eval,
        };
        self.cli.configure(&setup, &mut launch, &mut workspace)?;
        if let Some(trial) = &context.trial {
            let install =
                || skills::install(trial, &watch.skills, facts, &mut launch, &mut workspace);
            context.clock.paused(install)?;
        }
        let mut session = AgentSession::new(self.cli, workspace, launch, ticket, watch);
        session.is_plugin_eval = plugin_eval.is_some();
        if let Some(user) = context.trial.and_then(|trial| trial.user) {
            session.send_questions_to(user);
        }
        Ok(Box::new(session))
    }

    fn identify(&self, identity: &mut RunnerIdentity) {
        self.program.identify(identity);
        if let Some(version) = &self.version {
            // npm's launcher stays the same from one version to the next.
            extend_digest(identity, Digest::of(version));
            identity.version = Some(version.clone());
        }
    }

    fn knows_cost(&self) -> bool {
        self.cli.facts().reports_cost
    }

    fn is_harness_denial(&self, denial: &Denial) -> bool {
        self.cli.facts().lists_parent_folders
            && installation::is_listing_above(&self.program, denial)
    }

    fn interrupt(&self) {
        if let Some(relay) = &self.relay {
            relay.interrupt();
        }
    }
}

/// The URL that the runner names in place of the vendor's. The relay takes over the CLI's variable for it, so the relay
/// must obey it: a gateway's token would else go to the vendor.
fn own_url(
    facts: &AgentCliFacts,
    settings: &RunnerSettings,
    environment: &RunnerEnvironment,
) -> Result<Option<String>, Fault> {
    if settings.url.is_none()
        && let Some(variable) = facts.url_variable
        && let Some(url) = environment.variables.get(variable)
        && !url.is_empty()
    {
        return environment.expand(url).map(Some);
    }
    Ok(settings.url.clone())
}

/// Whether a CLI that has no key will call the API that the relay knows.
fn can_relay_login(
    facts: &AgentCliFacts,
    has_own_url: bool,
    environment: &RunnerEnvironment,
) -> bool {
    let mut cloud_variables = facts.cloud_variables.iter();
    let uses_cloud = cloud_variables.any(|name| environment.variables.contains_key(*name));
    !uses_cloud && (facts.relays_login || has_own_url)
}

/// The suite's capabilities in a trial. A judge gets none: it reads the target's text, which may try to give it orders.
pub fn agent_capabilities(context: &SessionContext) -> Capabilities {
    match context.trial {
        Some(trial) => trial.suite.capabilities.clone(),
        None => Capabilities {
            write: NOTHING,
            exec: NOTHING,
        },
    }
}

/// A kind of tool is taken away only where its capability allows nothing at all.
fn tool_permissions(capabilities: &Capabilities) -> ToolPermissions {
    ToolPermissions {
        may_write: capabilities.write != NOTHING,
        may_exec: capabilities.exec != NOTHING,
    }
}

fn endpoint_of_url(url: &Url) -> Option<Endpoint> {
    // A URL has brackets around an IPv6 address.
    let host = url.host_str()?.trim_matches(['[', ']']);
    Some(endpoint(host, url.port_or_known_default()?))
}

fn endpoint(host: &str, port: u16) -> Endpoint {
    Endpoint {
        host: host.into(),
        port,
    }
}
