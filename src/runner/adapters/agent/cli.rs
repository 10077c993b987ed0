//! What trialrun must know of an agent CLI: how to start it, and how to read what it prints.

use serde_json::Value;

use super::relay::RelayedToolCall;
use crate::{
    format::{Fault, PluginEval, ToolCall, Usage},
    manifest::RunnerSettings,
    runner::{
        context::AnswersQuestions,
        model_apis::{ModelToolCall, RelayedApi},
    },
    sandbox::{Launch, Workspace},
};

/// How to read an agent's tools and skills in what passes between it and its model.
pub trait AgentDialect: Send + Sync {
    /// This is `None` for an agent whose wording is not known.
    fn skill_markers(&self) -> Option<&'static SkillMarkers>;

    /// What a call of the model's stands for, in the form in which the agent would report it.
    fn tool_calls(&self, call: &ModelToolCall) -> Vec<ToolCall>;

    /// Whether a call of the kind `shell` does nothing but print files, for a CLI that has no other way to load a skill.
    fn only_reads(&self, _call: &ToolCall) -> bool {
        false
    }
}

/// An agent CLI that takes a prompt on stdin, and prints one JSON event to a line.
pub trait AgentCli: AgentDialect {
    fn facts(&self) -> &'static AgentCliFacts;

    /// The programs that its tools need, which are added where a suite lists what may run.
    fn helper_programs(&self, permissions: ToolPermissions) -> &'static [&'static str] {
        if permissions.may_exec {
            &["bash", "sh"]
        } else {
            &[]
        }
    }

    /// Adds the arguments, variables and files that every turn needs. It should turn off the CLI's telemetry and
    /// updates, and the tools that run on the vendor's side.
    fn configure(
        &self,
        setup: &AgentSetup,
        launch: &mut Launch,
        workspace: &mut Workspace,
    ) -> Result<(), Fault>;

    /// The last arguments of one turn, which continues the session with this id if there is one.
    fn turn_arguments(&self, session_id: Option<&str>) -> Vec<String> {
        match session_id {
            Some(id) => vec!["--resume".into(), id.into()],
            None => Vec::new(),
        }
    }

    /// Reads the events of one turn. `so_far` is what earlier turns used, for figures that a CLI accumulates.
    fn read_turn(&self, events: &[Value], so_far: &Usage) -> AgentTurn;

    /// What its own files have of a session, for a CLI whose events say less. It is asked where there is no relay.
    /// An `Err` says why the calls and the usage are not known.
    fn stored_calls(
        &self,
        _workspace: &Workspace,
        _session_id: &str,
        _so_far: &Usage,
    ) -> Result<StoredCalls, String> {
        Ok(StoredCalls::default())
    }

    /// The project's MCP servers of which the model must be offered a tool. It is for a CLI that neither stops nor tells
    /// when one is dead.
    fn expected_servers(&self, _workspace: &Workspace) -> Result<Vec<ExpectedServer>, Fault> {
        Ok(Vec::new())
    }

    /// The MCP server for whose sake the CLI would not start, if `stderr` names one.
    fn fatal_server(&self, _stderr: &str) -> Option<String> {
        None
    }

    /// Its tool for questions to the user, if trialrun can answer that.
    fn question_tool(&self) -> Option<&'static dyn QuestionTool> {
        None
    }
}

/// A tool whose questions the CLI posts to the relay, and then waits for the reply.
pub trait QuestionTool: Sync {
    /// Has the CLI offer the tool, and post each use of it to `url`.
    fn enable(&self, url: &str, launch: &mut Launch);

    /// Puts what was posted to the user, and returns the reply that the CLI expects.
    fn answer(&self, posted: &Value, user: &dyn AnswersQuestions) -> Result<Value, Fault>;

    /// Whether this is a use of the tool that the CLI should have posted.
    fn is_due_an_answer(&self, call: &RelayedToolCall) -> bool;
}

/// A CLI's own record of what the relay would have seen.
#[derive(Default)]
pub struct StoredCalls {
    /// The calls of all turns so far, in order.
    pub tool_calls: Vec<RelayedToolCall>,
    /// What the last turn alone used.
    pub usage: Option<Usage>,
}

pub struct ExpectedServer {
    pub name: String,
    /// How the names of its tools begin, as the model is offered them.
    pub tool_prefix: String,
}

/// The fixed facts about one CLI.
pub struct AgentCliFacts {
    /// The name of its executable.
    pub program: &'static str,
    pub npm_package: &'static str,
    /// The version that trialrun is tested with.
    pub tested_version: &'static str,
    pub api: &'static dyn RelayedApi,
    /// The URL of its vendor's API.
    pub default_url: &'static str,
    /// The variable from which it takes another URL.
    pub url_variable: Option<&'static str>,
    /// The variables that may hold the API key. The CLI reads the first.
    pub key_variables: &'static [&'static str],
    /// Where it stores a login, below `HOME`.
    pub login_file: &'static str,
    /// The variables that hold a login, with which it needs no key.
    pub login_variables: &'static [&'static str],
    /// The variables that send it to a cloud provider, whose API and logins the relay does not know.
    pub cloud_variables: &'static [&'static str],
    /// Whether a login is for the same API as a key, so that the relay can pass its calls on.
    pub relays_login: bool,
    /// The hosts that it may reach with a stored login. Those that replace a refresh token when it is used are left
    /// out: the user's own copy would stop working.
    pub login_hosts: &'static [&'static str],
    /// Where it looks for skills, in a project and in `HOME`. They are installed in the first.
    pub skill_folders: &'static [&'static str],
    pub skill_markers: SkillMarkers,
    /// The flag with which it loads a Claude Code plugin from a folder, if it can.
    pub plugin_flag: Option<&'static str>,
    /// Whether it says what a turn cost.
    pub reports_cost: bool,
    /// Whether it lists each folder above its own installation as it starts, which the sandbox refuses.
    pub lists_parent_folders: bool,
}

/// The words by which a CLI's requests show its skills.
pub struct SkillMarkers {
    /// The list of those on offer follows this, in the same text.
    pub list: &'static str,
    /// A text with a skill's instructions begins with this, and then that skill's name or folder.
    pub instructions: &'static str,
}

/// Which kinds of tool the agent is offered. The sandbox enforces the finer limits.
#[derive(Clone, Copy)]
pub struct ToolPermissions {
    pub may_write: bool,
    pub may_exec: bool,
}

/// How one session's CLI is to be configured.
pub struct AgentSetup<'a> {
    pub settings: &'a RunnerSettings,
    /// Where the CLI must send its calls, if there is a relay.
    pub relay_url: Option<String>,
    /// Whether the CLI signs in with a key, and not with a stored login.
    pub has_key: bool,
    pub permissions: ToolPermissions,
    /// Set for a case of `claude plugin eval`.
    pub plugin_eval: Option<&'a PluginEval>,
}

impl AgentSetup<'_> {
    /// How often the CLI is to retry a call. The relay does that where there is one, and `None` is the CLI's default.
    pub fn own_retries(&self) -> Option<u32> {
        match self.relay_url {
            Some(_) => Some(0),
            None => self.settings.retries,
        }
    }
}

/// A tool call as a CLI reports it.
pub struct ReportedCall {
    pub known_by: KnownBy,
    pub call: ToolCall,
}

/// How a reported call is found among those that the model made.
#[derive(PartialEq)]
pub enum KnownBy {
    /// The model's id for it.
    Id(String),
    NameAndInput,
    /// The CLI reports an input of its own making.
    Name,
}

/// What a CLI printed about one turn.
#[derive(Default)]
pub struct AgentTurn {
    /// The final text or the CLI's complaint. It is `None` if the CLI never got to say either.
    pub outcome: Option<Result<String, Fault>>,
    /// What the agent said last, if it was stopped for having used up its turns.
    pub words_at_turn_limit: Option<String>,
    pub session_id: Option<String>,
    pub tools: Vec<ReportedCall>,
    /// Whether its events show that a sub-agent may have made calls that they do not list.
    pub hides_calls: bool,
    /// The MCP servers that it could not start.
    pub dead_servers: Vec<String>,
    /// What this turn alone used.
    pub usage: Option<Usage>,
    pub model: Option<String>,
}
