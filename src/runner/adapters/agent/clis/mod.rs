//! The agent CLIs that trialrun can drive, one file each.

mod claude;
mod claude_plugin_eval;
mod claude_questions;
mod codex;
mod codex_sessions;
mod codex_tools;
mod common;
mod gemini;

use super::cli::AgentCli;
use crate::format::Adapter;

/// The CLI that `adapter` stands for, if it is one that trialrun knows.
pub fn cli_for(adapter: Adapter) -> Option<&'static dyn AgentCli> {
    match adapter {
        Adapter::Claude => Some(&claude::ClaudeCli),
        Adapter::Codex => Some(&codex::CodexCli),
        Adapter::Gemini => Some(&gemini::GeminiCli),
        Adapter::Command
        | Adapter::Acp
        | Adapter::Chat
        | Adapter::Http
        | Adapter::Mcp
        | Adapter::Records => None,
    }
}

/// What a machine must have for an agent CLI to run on it.
pub struct AgentRequirements {
    pub key_variable: &'static str,
    /// Each holds a key or a login, or selects a cloud provider.
    pub sign_in_variables: Vec<&'static str>,
    /// The stored login, below `HOME`.
    pub login_file: &'static str,
    pub npm_package: &'static str,
    pub tested_version: &'static str,
}

/// `None` for an adapter that is no agent CLI.
pub fn agent_requirements(adapter: Adapter) -> Option<AgentRequirements> {
    let facts = cli_for(adapter)?.facts();
    Some(AgentRequirements {
        key_variable: facts.key_variables[0],
        sign_in_variables: [
            facts.key_variables,
            facts.login_variables,
            facts.cloud_variables,
        ]
        .concat(),
        login_file: facts.login_file,
        npm_package: facts.npm_package,
        tested_version: facts.tested_version,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        runner::support::http_request::{parse_url, url_below},
        sandbox::CREDENTIALS,
    };

    #[test]
    fn the_sandbox_hides_the_login_of_every_cli() {
        for cli in Adapter::all().into_iter().filter_map(cli_for) {
            let login = cli.facts().login_file;
            assert!(CREDENTIALS.contains(&login), "{login} is not hidden");
        }
    }

    #[test]
    fn the_tested_versions_are_those_that_the_tests_install() {
        let installed = std::fs::read_to_string(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/agents/package.json"
        ))
        .unwrap();
        for needs in Adapter::all().into_iter().filter_map(agent_requirements) {
            assert!(installed.contains(&format!(
                r#""{}": "{}""#,
                needs.npm_package, needs.tested_version
            )));
        }
    }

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
            let facts = cli_for(adapter).unwrap().facts();
            let base = facts.api.base_url(parse_url(facts.default_url).unwrap());
            assert_eq!(
                (facts.key_variables[0], url_below(&base, path).as_str()),
                (key, url)
            );
        }
    }
}
