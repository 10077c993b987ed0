//! Joins the tool calls that the relay saw with those that the CLI reported.
//!
//! The relay has all that a model asked for, in order: also what a sub-agent did, what still runs and what was refused.
//! The CLI has cleaner outputs, and the calls that it makes on a script's behalf.

use std::path::Path;

use super::{
    cli::{AgentDialect, KnownBy, ReportedCall},
    relay::RelayedToolCall,
};
use crate::{format::ToolCall, runner::model_apis::ModelToolCall};

pub fn join(
    dialect: &dyn AgentDialect,
    relayed: &[RelayedToolCall],
    mut reported: Vec<ReportedCall>,
    workspace: &Path,
) -> Vec<ToolCall> {
    for ReportedCall { call, .. } in &mut reported {
        add_common_input_key(call, workspace);
    }
    let mut joined = Vec::new();
    for RelayedToolCall {
        call: made,
        output,
        is_error,
    } in relayed
    {
        for mut call in dialect.tool_calls(made) {
            add_common_input_key(&mut call, workspace);
            let same = reported.iter().position(|other| match &other.known_by {
                KnownBy::Id(id) => *id == made.id,
                KnownBy::NameAndInput => {
                    other.call.name == call.name && other.call.input == call.input
                }
                KnownBy::Name => other.call.name == call.name,
            });
            if let Some(position) = same {
                let report = reported.remove(position);
                if report.known_by != KnownBy::Name {
                    call = report.call;
                }
            }
            if call.output.is_null() {
                call.output = output.clone().unwrap_or_default();
            }
            if *is_error || call.output.is_null() {
                note_failure(&mut call);
            }
            joined.push(call);
        }
    }
    joined.extend(reported.into_iter().map(|other| other.call));
    joined
}

/// What a call of the model's asks for, whatever then came of it.
pub fn as_asked(dialect: &dyn AgentDialect, made: &ModelToolCall) -> Vec<ToolCall> {
    let mut calls = dialect.tool_calls(made);
    for call in &mut calls {
        add_common_input_key(call, Path::new(""));
    }
    calls
}

/// The kind `skill` stands for a load, which a call that failed is not.
pub fn note_failure(call: &mut ToolCall) {
    call.kind.take_if(|kind| kind == "skill");
}

/// Adds the input key that is the same across agents: `path`, relative to the workspace, or `skill`.
fn add_common_input_key(call: &mut ToolCall, workspace: &Path) {
    let (key, aliases): (&str, &[&str]) = match call.kind.as_deref() {
        Some("read" | "write") => (
            "path",
            &["file_path", "filePath", "notebook_path", "dir_path", "path"],
        ),
        Some("skill") => ("skill", &["skill", "name"]),
        _ => return,
    };
    let Some(value) = aliases.iter().find_map(|alias| call.input[alias].as_str()) else {
        return;
    };
    let path = Path::new(value);
    let relative = path
        .strip_prefix(workspace)
        .or_else(|_| path.strip_prefix("."))
        .unwrap_or(path);
    call.input[key] = relative.to_string_lossy().into();
}
