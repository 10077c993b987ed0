//! Prepares an ACP agent for a run, and starts it for each trial with its skills and a made-up key.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use super::{
    client::{AcpClient, SessionOptions},
    session::AcpSession,
    tools::AcpDialect,
};
use crate::{
    digest::Digest,
    format::{Adapter, Allow, Denial, Fault, RunnerIdentity},
    manifest::{ApiKind, RunnerSettings},
    runner::{
        adapters::agent::{
            clis::cli_for,
            installation,
            relay::{Relay, RelayUpstream},
            skill_watch::SkillWatch,
            skills::install_in_folder,
            target::agent_capabilities,
        },
        context::SessionContext,
        identity::extend_digest,
        model_apis::OpenAiEither,
        support::{
            environment::RunnerEnvironment, http_request::parse_url, program::RunnerProgram,
        },
        target::{BoxedSession, Target},
    },
    sandbox::Launch,
};

/// Where most agents look for a user's skills.
const DEFAULT_SKILLS_DIR: &str = ".agents/skills";
const MODEL_VARIABLE: &str = "TRIALRUN_MODEL";
const URL_VARIABLE: &str = "TRIALRUN_URL";

pub struct AcpTarget {
    program: RunnerProgram,
    options: SessionOptions,
    skills_dir: String,
    /// There is one if the runner has an `api`.
    relay: Option<Relay>,
    /// The secret whose value the relay keeps from the agent.
    key_variable: Option<String>,
}

impl AcpTarget {
    pub fn new(
        settings: &RunnerSettings,
        root: &Path,
        environment: &RunnerEnvironment,
    ) -> Result<Self, Fault> {
        let mut program = RunnerProgram::find(settings, &settings.command, root, environment)?;
        let mut options = SessionOptions {
            model: settings.model.clone(),
            parameters: settings.parameters.clone(),
        };
        if let Some(model) = &settings.model {
            let mut written = settings.command.iter().chain(settings.env.values());
            if written.any(|text| text.contains(&placeholder(MODEL_VARIABLE))) {
                options.model = None;
            }
            program.env.insert(MODEL_VARIABLE.into(), model.clone());
        }
        let mut relay = None;
        let mut key_variable = None;
        if let Some(api) = settings.api {
            key_variable = settings.secrets.first().cloned();
            relay = Some(start_relay(api, settings, environment, &mut program)?);
        }
        let skills_dir = settings.skills_dir.as_deref().unwrap_or(DEFAULT_SKILLS_DIR);
        Ok(Self {
            program,
            options,
            skills_dir: skills_dir.into(),
            relay,
            key_variable,
        })
    }
}

impl Target for AcpTarget {
    fn open<'a>(&'a self, context: SessionContext<'a>) -> Result<BoxedSession<'a>, Fault> {
        let mut policy = self.program.policy(&context);
        policy.capabilities = agent_capabilities(&context);
        if let Allow::Only(programs) = &mut policy.capabilities.exec
            && !programs.is_empty()
        {
            // An agent starts the listed programs through a shell.
            programs.extend(["bash", "sh"].map(String::from));
        }
        let mut workspace = self.program.workspace_with_policy(&context, &policy)?;
        install_in_folder(&context, &self.skills_dir, &mut workspace)?;

        let watch = Arc::new(SkillWatch::new(&AcpDialect, context.trial.as_ref()));
        let mut launch = self.program.launch(&context);
        let mut values = BTreeMap::new();
        if let Some(model) = launch.env.get(MODEL_VARIABLE) {
            values.insert(MODEL_VARIABLE, model.clone());
        }
        let mut ticket = None;
        if let Some(relay) = &self.relay {
            let issued = relay.issue_ticket(context.clock.clone(), Some(watch.clone()))?;
            values.insert(URL_VARIABLE, issued.url());
            if let (Some(name), Some(key)) = (&self.key_variable, issued.key()) {
                values.insert(name, key.into());
            }
            ticket = Some(issued);
        }
        fill_in(&mut launch, values);

        let mut client = AcpClient::new(&self.program.argv[0], workspace.start(&launch)?);
        let session_id = client.begin_session(workspace.path(), &self.options);
        Ok(Box::new(AcpSession::new(
            client, session_id, workspace, ticket, watch,
        )))
    }

    fn identify(&self, identity: &mut RunnerIdentity) {
        self.program.identify(identity);
        // npm's launcher may stay the same from one version to the next.
        if let Some(version) = installation::package_version(&self.program) {
            extend_digest(identity, Digest::of(&version));
            identity.version = Some(version);
        }
    }

    fn is_harness_denial(&self, denial: &Denial) -> bool {
        installation::is_listing_above(&self.program, denial)
    }

    fn interrupt(&self) {
        if let Some(relay) = &self.relay {
            relay.interrupt();
        }
    }
}

/// Starts a relay to `api`, and points the variables of `program` at it. The key is the runner's first secret.
fn start_relay(
    api: ApiKind,
    settings: &RunnerSettings,
    environment: &RunnerEnvironment,
    program: &mut RunnerProgram,
) -> Result<Relay, Fault> {
    let vendor = match api {
        ApiKind::OpenAi => Adapter::Codex,
        ApiKind::Anthropic => Adapter::Claude,
        ApiKind::Gemini => Adapter::Gemini,
    };
    let facts = cli_for(vendor).expect("each vendor has a CLI").facts();
    let relayed_api = match api {
        ApiKind::OpenAi => &OpenAiEither,
        ApiKind::Anthropic | ApiKind::Gemini => facts.api,
    };
    let url_variable = facts.url_variable.unwrap_or("OPENAI_BASE_URL");
    let url_entry = program.env.entry(url_variable.into());
    url_entry.or_insert_with(|| placeholder(URL_VARIABLE));

    let mut key = None;
    if let Some(name) = settings.secrets.first() {
        let real_key = environment.variables[name].trim();
        // An `env_file` may hold the same key under other names.
        for value in program.env.values_mut() {
            if value.trim() == real_key {
                *value = placeholder(name);
            }
        }
        key = Some(real_key.to_owned());
    }
    let url = parse_url(settings.url.as_deref().unwrap_or(facts.default_url))?;
    let upstream = RelayUpstream::new(relayed_api, url, key, settings.retries, environment)?;
    let relay = Relay::start(upstream)?;
    relay.grant_to(program);
    Ok(relay)
}

fn placeholder(variable: &str) -> String {
    format!("${{{variable}}}")
}

/// Sets these variables, and puts each in the place of its `${NAME}` in the arguments and the other variables.
fn fill_in(launch: &mut Launch, values: BTreeMap<&str, String>) {
    for (name, value) in values {
        for text in launch.argv.iter_mut().chain(launch.env.values_mut()) {
            *text = text.replace(&placeholder(name), &value);
        }
        launch.env.insert(name.into(), value);
    }
}
