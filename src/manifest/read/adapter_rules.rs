//! What a manifest may ask of each adapter. A new adapter does not compile until it has a row here.

use crate::format::Adapter;

/// The keys of `[runner.NAME]` that every adapter takes.
const COMMON_KEYS: &[&str] = &[
    "adapter",
    "model",
    "parameters",
    "label",
    "retries",
    "concurrency",
    "prices",
];
/// The keys of an adapter that starts a program.
const PROGRAM_KEYS: &[&str] = &["command", "read", "home", "env"];
/// The keys of an adapter that may reach a network.
const NETWORK_KEYS: &[&str] = &["env_file", "pass_env", "secrets", "egress"];

/// The oracle variables that only some adapters supply.
const OPTIONAL_VARIABLES: &[&str] = &["http", "record", "stderr", "tools", "usage", "duration_ms"];

pub struct AdapterRules {
    /// Groups of keys that it takes beside the common ones.
    keys: &'static [&'static [&'static str]],
    /// Which of the optional variables it supplies.
    variables: &'static [&'static str],
    pub can_judge: bool,
    /// One process serves all the steps of a case.
    pub is_service: bool,
}

impl AdapterRules {
    pub fn of(adapter: Adapter) -> Self {
        match adapter {
            Adapter::Command => Self {
                keys: &[
                    PROGRAM_KEYS,
                    NETWORK_KEYS,
                    &["url", "fault_exit_codes", "skills_dir"],
                ],
                variables: &["stderr", "tools", "usage", "duration_ms"],
                can_judge: true,
                is_service: false,
            },
            Adapter::Claude | Adapter::Codex | Adapter::Gemini => Self {
                keys: &[PROGRAM_KEYS, NETWORK_KEYS, &["url"]],
                variables: &["stderr", "tools", "usage", "duration_ms"],
                can_judge: true,
                is_service: false,
            },
            Adapter::Acp => Self {
                keys: &[PROGRAM_KEYS, NETWORK_KEYS, &["url", "api", "skills_dir"]],
                variables: &["tools", "usage", "duration_ms"],
                can_judge: true,
                is_service: true,
            },
            Adapter::Chat => Self {
                keys: &[NETWORK_KEYS, &["url", "url_from", "headers", "api"]],
                variables: &["tools", "usage", "duration_ms"],
                can_judge: true,
                is_service: false,
            },
            Adapter::Http => Self {
                keys: &[
                    PROGRAM_KEYS,
                    NETWORK_KEYS,
                    &["url", "headers", "ready", "fault_exit_codes"],
                ],
                variables: &["http", "duration_ms"],
                can_judge: true,
                is_service: true,
            },
            Adapter::Mcp => Self {
                keys: &[
                    PROGRAM_KEYS,
                    NETWORK_KEYS,
                    &["url", "headers", "tools", "fault_exit_codes"],
                ],
                variables: &["tools", "duration_ms"],
                can_judge: false,
                is_service: true,
            },
            Adapter::Records => Self {
                keys: &[&["path", "map"]],
                variables: &["record", "stderr", "tools", "usage"],
                can_judge: false,
                is_service: false,
            },
        }
    }

    pub fn takes_key(&self, key: &str) -> bool {
        COMMON_KEYS.contains(&key) || self.keys.iter().any(|group| group.contains(&key))
    }

    pub fn supplies(&self, variable: &str) -> bool {
        !OPTIONAL_VARIABLES.contains(&variable) || self.variables.contains(&variable)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::grammar::runner_keys::{ADAPTERS, RUNNER};

    #[test]
    fn the_grammar_accepts_the_name_of_every_adapter() {
        let names: Vec<_> = Adapter::all().iter().map(Adapter::to_string).collect();
        assert_eq!(names, ADAPTERS);
    }

    #[test]
    fn every_key_of_the_grammar_is_taken_by_some_adapter() {
        let rules: Vec<_> = Adapter::all().into_iter().map(AdapterRules::of).collect();
        for key in RUNNER.keys {
            let is_taken = rules.iter().any(|rules| rules.takes_key(key.name));
            assert!(is_taken, "no adapter takes `{}`", key.name);
        }
    }
}
