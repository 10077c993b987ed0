//! The tools that a case of `claude plugin eval` is granted, as Claude Code's permission rules.

use std::sync::LazyLock;

use regex::Regex;

use super::settings::RunnerSettings;
use crate::{expr::own_pattern, format::PluginEval};

/// One permission covers all of these.
pub const WRITING_TOOLS: [&str; 3] = ["Write", "Edit", "NotebookEdit"];

/// The case's own `allowed_tools`, and those that the runner's parameter grants to every case.
pub fn granted_tools(conditions: &PluginEval, runner: &RunnerSettings) -> Vec<String> {
    let mut rules = conditions.allowed_tools.clone();
    for name in ["allowedTools", "allowed-tools"] {
        if let Some(list) = runner.parameters.get(name).and_then(|list| list.as_str()) {
            rules.extend(split_rules(list));
        }
    }
    if rules.iter().any(|rule| WRITING_TOOLS.contains(&&**rule)) {
        rules.extend(WRITING_TOOLS.map(String::from));
    }
    rules.sort();
    rules.dedup();
    rules
}

/// Splits a list such as `Read, Bash(git log *)` at the commas and spaces outside its brackets.
pub fn split_rules(list: &str) -> Vec<String> {
    static RULE: LazyLock<Regex> = LazyLock::new(|| own_pattern(r"[^\s,(]+(?:\([^)]*\)+)?"));
    let rules = RULE.find_iter(list);
    rules.map(|rule| rule.as_str().into()).collect()
}

/// The tool that a rule such as `Bash(git *)` is about.
pub fn tool_of_rule(rule: &str) -> &str {
    rule.split('(').next().unwrap_or(rule)
}
