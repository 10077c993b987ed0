//! Codex's session files. Its events leave out its sub-agents and some of its own calls, and these files have them all.

use std::{
    collections::HashSet,
    io::{BufReader, Read},
};

use serde_json::{Deserializer, Value};

use super::common::tokens_since;
use crate::{
    format::Usage,
    runner::{
        adapters::agent::{cli::StoredCalls, relay::RelayedToolCall},
        model_apis::{OpenAiResponses, usage},
        support::json::text_or_empty,
    },
    sandbox::Workspace,
};

const FOLDER: &str = ".codex/sessions";
const LARGEST_FILE: u64 = 256 << 20;

/// The calls of all threads of this session, and the tokens that they have used beyond `so_far`.
pub fn read(workspace: &Workspace, session: &str, so_far: &Usage) -> Result<StoredCalls, String> {
    let threads = read_threads(workspace, session)
        .map_err(|why| format!("Codex's session files cannot be read: {why}"))?;
    let has_sub_agents = threads.len() > 1;
    let mut lines: Vec<_> = threads.iter().flatten().collect();
    lines.sort_by_key(|&line| text_or_empty(&line["timestamp"]));

    let records = payloads(&lines, "token_usage_record");
    let total = Usage::total(records.map(|record| usage::codex(&record["usage"])));
    if total.is_none() && has_sub_agents {
        return Err("this version of Codex does not record what its sub-agents use".into());
    }
    Ok(StoredCalls {
        tool_calls: tool_calls(payloads(&lines, "response_item")),
        usage: total.map(|total| tokens_since(total, so_far)),
    })
}

/// The lines of each thread's file. A `home` may have brought the files of other sessions.
fn read_threads(workspace: &Workspace, session: &str) -> Result<Vec<Vec<Value>>, String> {
    let mut threads = Vec::new();
    let mut ids = HashSet::new();
    // Their names begin with the time, so a parent comes before its sub-agents.
    for file in workspace
        .home_files(FOLDER)
        .map_err(|why| why.to_string())?
    {
        let file = file.map_err(|why| why.to_string())?.take(LARGEST_FILE);
        let mut lines = Deserializer::from_reader(BufReader::new(file)).into_iter::<Value>();
        let Some(Ok(first)) = lines.next() else {
            continue;
        };
        let header = &first["payload"];
        let parent = &header["source"]["subagent"]["thread_spawn"]["parent_thread_id"];
        if header["id"] == session || header["session_id"] == session || ids.contains(parent) {
            ids.insert(header["id"].clone());
            let lines: Result<_, _> = lines.collect();
            threads.push(lines.map_err(|why| why.to_string())?);
        }
    }
    if !ids.contains(&Value::from(session)) {
        return Err(format!("~/{FOLDER} has none of this conversation"));
    }
    Ok(threads)
}

/// The payloads of one type, once each: a sub-agent's file may begin with a copy of its parent's.
fn payloads<'a>(lines: &[&'a Value], kind: &str) -> impl Iterator<Item = &'a Value> {
    let mut seen = HashSet::new();
    lines
        .iter()
        .filter(move |line| line["type"] == kind)
        .map(|&line| &line["payload"])
        .filter(move |&payload| seen.insert(payload))
}

fn tool_calls<'a>(items: impl Iterator<Item = &'a Value>) -> Vec<RelayedToolCall> {
    let mut calls: Vec<RelayedToolCall> = Vec::new();
    for item in items {
        if let Some(call) = OpenAiResponses::tool_call(item) {
            calls.push(RelayedToolCall {
                call,
                output: None,
                is_error: false,
            });
        } else if let Some(made) = calls
            .iter_mut()
            .rfind(|made| item["call_id"] == made.call.id)
        {
            made.output = Some(item["output"].clone());
        }
    }
    calls
}
