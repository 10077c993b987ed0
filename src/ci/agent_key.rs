//! Decides whether a pipeline must supply an agent CLI's usual key.

use std::path::Path;

use crate::{format::Adapter, manifest::RunnerSettings, runner};

/// What a runner can name so that its CLI signs in without the host's key.
struct SignIns {
    /// Each holds a key or a login, or selects a cloud provider.
    variables: &'static [&'static str],
    /// The stored login, below `HOME`.
    login_file: &'static str,
}

/// The variable of the key that this runner takes from its host, unless the manifest gives it another way to sign in.
///
/// `pass_env` and `env_file` do not count, since what they find on this machine may be absent where the pipeline runs.
pub fn host_key_variable(settings: &RunnerSettings) -> Option<&'static str> {
    let agent = runner::agent_requirements(settings.adapter)?;
    if let Some(sign_ins) = sign_ins(settings.adapter) {
        let has_variable = sign_ins.variables.iter().any(|name| sets(settings, name));
        if has_variable || copies(settings, sign_ins.login_file) {
            return None;
        }
    }
    Some(agent.key_variable)
}

fn sign_ins(adapter: Adapter) -> Option<SignIns> {
    match adapter {
        Adapter::Claude => Some(SignIns {
            variables: &[
                "ANTHROPIC_API_KEY",
                "ANTHROPIC_AUTH_TOKEN",
                "CLAUDE_CODE_OAUTH_TOKEN",
                "CLAUDE_CODE_USE_BEDROCK",
                "CLAUDE_CODE_USE_FOUNDRY",
                "CLAUDE_CODE_USE_VERTEX",
            ],
            login_file: ".claude/.credentials.json",
        }),
        Adapter::Codex => Some(SignIns {
            variables: &["CODEX_API_KEY", "OPENAI_API_KEY"],
            login_file: ".codex/auth.json",
        }),
        Adapter::Gemini => Some(SignIns {
            variables: &["GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"],
            login_file: ".gemini/oauth_creds.json",
        }),
        _ => None,
    }
}

fn sets(settings: &RunnerSettings, variable: &str) -> bool {
    let value = settings.env.get(variable);
    value.is_some_and(|value| !value.is_empty())
        || settings.secrets.iter().any(|name| name == variable)
}

/// A copied folder does not count, since it may hold only settings where the pipeline runs.
fn copies(settings: &RunnerSettings, login_file: &str) -> bool {
    let mut destinations = settings.home.keys();
    destinations.any(|destination| Path::new(destination) == Path::new(login_file))
}
