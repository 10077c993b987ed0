//! Gives the tool calls of an agent that trialrun does not know the kinds that are the same across agents.

use serde_json::{Value, json};

use crate::{
    format::{Adapter, ToolCall},
    runner::{
        adapters::agent::{
            cli::{AgentDialect, KnownBy, ReportedCall, SkillMarkers},
            clis::cli_for,
            relay::RelayedToolCall,
            tool_calls::note_failure,
        },
        model_apis::ModelToolCall,
        support::json::{items, text_or_empty},
    },
};

/// The CLIs whose tools are known by name. Each also runs behind ACP, and other agents borrow its names.
const KNOWN_CLIS: [Adapter; 3] = [Adapter::Claude, Adapter::Gemini, Adapter::Codex];

pub struct AcpDialect;

impl AgentDialect for AcpDialect {
    fn skill_markers(&self) -> Option<&'static SkillMarkers> {
        None
    }

    /// The name alone must tell the kind of a sub-agent's call, which ACP does not report.
    fn tool_calls(&self, call: &ModelToolCall) -> Vec<ToolCall> {
        for cli in KNOWN_CLIS.into_iter().filter_map(cli_for) {
            let calls = cli.tool_calls(call);
            if calls.iter().any(|call| call.kind.is_some()) {
                return calls;
            }
        }
        vec![ToolCall {
            name: call.name.clone(),
            kind: common_kind(&call.name).map(String::from),
            input: call.input(),
            ..ToolCall::default()
        }]
    }
}

/// The kind that a tool's name, or ACP's own kind, stands for.
fn common_kind(word: &str) -> Option<&'static str> {
    match word {
        "execute" | "bash" => Some("shell"),
        "read" | "search" | "glob" | "grep" => Some("read"),
        "edit" | "delete" | "move" | "write" => Some("write"),
        "skill" | "load_skill" | "use_skill" => Some("skill"),
        _ => None,
    }
}

/// The calls that the model made, with what the agent's reports of them add. The other reports are left out, since an
/// agent that makes up its own ids would have each call counted twice.
pub fn relayed_calls(relayed: &[RelayedToolCall], reports: &[Value]) -> Vec<ReportedCall> {
    let mut calls = Vec::new();
    for RelayedToolCall { call: made, .. } in relayed {
        if let Some(report) = reports
            .iter()
            .find(|report| report["toolCallId"] == made.id)
        {
            calls.extend(with_report(made, report));
        }
    }
    calls
}

/// The calls as the agent reports them, for when there is no relay.
pub fn reported_calls(reports: &[Value]) -> Vec<ReportedCall> {
    let mut calls = Vec::new();
    for report in reports {
        let made = ModelToolCall {
            id: text_or_empty(&report["toolCallId"]).into(),
            name: text_or_empty(&report["name"]).into(),
            arguments: report["rawInput"].clone(),
        };
        calls.extend(with_report(&made, report));
    }
    calls
}

/// Why an agent's reports may not tell all that it did, if they may not.
pub fn gap_in_reports(reports: &[Value]) -> Option<&'static str> {
    for report in reports {
        if !report["rawInput"].is_object() {
            return Some("the agent reported a call without its input");
        }
        let mut words = [&report["kind"], &report["name"]]
            .into_iter()
            .map(text_or_empty);
        if !words.any(|word| word == "fetch" || common_kind(word).is_some()) {
            return Some("a call may have started a sub-agent, whose calls ACP does not report");
        }
    }
    None
}

fn with_report(made: &ModelToolCall, report: &Value) -> Vec<ReportedCall> {
    let mut calls = Vec::new();
    for mut call in AcpDialect.tool_calls(made) {
        if call.kind.is_none() {
            call.kind = common_kind(text_or_empty(&report["kind"])).map(String::from);
        }
        if matches!(call.kind.as_deref(), Some("read" | "write"))
            && let Some(input) = call.input.as_object_mut()
            && let Some(path) = report["locations"][0].get("path")
        {
            input.entry("path").or_insert_with(|| path.clone());
        }
        call.output = output_of(report);
        if report["status"] == "failed" {
            note_failure(&mut call);
        }
        calls.push(ReportedCall {
            known_by: KnownBy::Id(made.id.clone()),
            call,
        });
    }
    calls
}

fn output_of(report: &Value) -> Value {
    let blocks = items(&report["content"]).iter();
    let texts: Vec<_> = blocks
        .filter_map(|block| block["content"]["text"].as_str())
        .collect();
    if texts.is_empty() {
        report["rawOutput"].clone()
    } else {
        json!(texts.join("\n"))
    }
}
