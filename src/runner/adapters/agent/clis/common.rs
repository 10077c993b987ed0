//! Steps that more than one CLI takes.

use serde_json::Value;

use crate::{
    format::{Fault, Usage},
    layer::FileChange,
    manifest::RunnerSettings,
    runner::support::{faults::launch_fault, json::merge},
    sandbox::{Launch, Workspace},
};

pub fn add_arguments(launch: &mut Launch, arguments: &[&str]) {
    for argument in arguments {
        launch.argv.push((*argument).into());
    }
}

/// Sets a variable, unless the runner's own `env` has it.
pub fn set_default_variable(launch: &mut Launch, name: &str, value: &str) {
    let entry = launch.env.entry(name.into());
    entry.or_insert_with(|| value.into());
}

/// The content for a settings file at `path` in `HOME`, merged from three sources. Later ones win: what `home` put
/// there, then `ours`, then the runner's `parameters`.
pub fn merged_settings(
    workspace: &mut Workspace,
    path: &str,
    parse: fn(&[u8]) -> Result<Value, String>,
    ours: Value,
    runner: &RunnerSettings,
) -> Result<Value, Fault> {
    let mut merged = match workspace.take_home(path)? {
        Some(bytes) => {
            parse(&bytes).map_err(|error| launch_fault(format!("{path} from `home`: {error}")))?
        }
        None => Value::Null,
    };
    merge(&mut merged, ours);
    merge(&mut merged, Value::from_iter(runner.parameters.clone()));
    Ok(merged)
}

/// Reads a settings file of the project's. One that is absent or broken sets nothing, and is the CLI's to complain of.
pub fn project_settings(
    workspace: &Workspace,
    path: &str,
    parse: fn(&[u8]) -> Result<Value, String>,
) -> Result<Value, Fault> {
    Ok(match workspace.read(path)? {
        Some(FileChange::Write { bytes, .. }) => parse(&bytes).unwrap_or_default(),
        _ => Value::Null,
    })
}

/// The tokens of one turn, for a CLI that reports the `total` of the whole conversation. The cost stays as it is.
pub fn tokens_since(total: Usage, so_far: &Usage) -> Usage {
    Usage {
        input_tokens: total.input_tokens.saturating_sub(so_far.input_tokens),
        cached_tokens: total.cached_tokens.saturating_sub(so_far.cached_tokens),
        cache_write_tokens: total
            .cache_write_tokens
            .saturating_sub(so_far.cache_write_tokens),
        long_cache_write_tokens: 0,
        output_tokens: total.output_tokens.saturating_sub(so_far.output_tokens),
        cost: total.cost,
    }
}
