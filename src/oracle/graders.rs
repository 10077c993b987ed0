//! Decides the graders of `claude plugin eval`, on the same text as that command.

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{
    decision::{CheckDecision, MissingValue},
    quote::{quote_text, truncate},
    view::TrialView,
};
use crate::{
    expr::{JsPattern, same},
    format::{
        Answer, CallFilter, CountRange, Fault, FaultClass, FileState, GraderRule, GraderTarget,
    },
};

pub fn target_text(view: &TrialView, target: &GraderTarget) -> Result<String, MissingValue> {
    let observation = view.observation;
    let Some(last) = observation.last() else {
        return Err(MissingValue::BadEvidence("no answer".into()));
    };
    match target {
        GraderTarget::LastMessage => Ok(last.stdout.clone()),
        GraderTarget::Trace => match (&last.trace, last.tools.as_deref()) {
            (Some(trace), _) => Ok(trace.clone()),
            // A hollow answer or a calibration example is all that its session said.
            (None, Some([])) => {
                let content = json!([{"type": "text", "text": last.stdout}]);
                Ok(json!({"type": "assistant", "message": {"content": content}}).to_string())
            }
            (None, _) => Err(unmeasured("this answer came without a trace".into())),
        },
        GraderTarget::MockCalls => Ok(mock_calls_text(last)),
        GraderTarget::CreatedPaths => Ok(match &observation.graded_files {
            Some(files) => files.created.join("\n"),
            None => Vec::from_iter(observation.files.keys().map(String::as_str)).join("\n"),
        }),
        GraderTarget::File(path) => file_text(view, path),
    }
}

/// The calls are those on record. Only the spelling of their input comes from the trace.
fn mock_calls_text(answer: &Answer) -> String {
    if answer.mock_calls.is_empty() {
        return "(no mocked tool calls)".into();
    }
    let inputs: Vec<(Value, &str)> = tool_calls(answer.trace.as_deref().unwrap_or_default())
        .filter_map(|call| {
            let text = call.input?.get();
            Some((serde_json::from_str(text).ok()?, text))
        })
        .collect();
    let mut lines = Vec::new();
    for call in &answer.mock_calls {
        let server = call.callee.server.as_deref().unwrap_or_default();
        let tool = json!(format!("mcp__{server}__{}", call.callee.name));
        let written = inputs.iter().find(|(input, _)| same(input, &call.args));
        let input = written.map_or_else(|| call.args.to_string(), |(_, text)| (*text).into());
        let output = json!(call.output);
        let ending = if call.is_error {
            r#""isError":true,"verdict":"tool_error""#
        } else {
            r#""verdict":"ok""#
        };
        lines.push(format!(
            r#"{{"tool":{tool},"input":{input},"output":{output},{ending}}}"#
        ));
    }
    lines.join("\n")
}

/// A file that is not there fails its grader, a negated one too.
fn file_text(view: &TrialView, path: &str) -> Result<String, MissingValue> {
    let absent = MissingValue::BadEvidence(format!("there is no file {path}"));
    let graded = view.observation.graded_files.as_ref();
    if let Some(text) = graded.and_then(|files| files.texts.get(path)) {
        return text.clone().ok_or(absent);
    }
    let conditions = view.case.plugin_eval.as_ref();
    let has_scaffold = conditions.is_some_and(|conditions| conditions.scaffold.is_some());
    match view.observation.files.get(path) {
        Some(FileState::Text(text)) => Ok(text.clone()),
        None if graded.is_none() && !has_scaffold => Err(absent),
        _ => Err(unmeasured(format!(
            "{path} was not kept as evidence: it is too large, or no grader named it at the time"
        ))),
    }
}

fn unmeasured(message: String) -> MissingValue {
    MissingValue::Fault(Fault::new(FaultClass::Resource, message))
}

pub fn decide(rule: &GraderRule, text: &str) -> Result<CheckDecision, Fault> {
    let (held, saw) = match rule {
        GraderRule::Regex(pattern, range) => {
            let most = range.max.map_or(range.min, |max| max.saturating_add(1));
            let count = count_matches(pattern, text, most)?;
            let at_least = if count == most { " or more" } else { "" };
            let saw = format!("{count}{at_least} in {}", quote_text(text));
            (is_within(*range, count), saw)
        }
        GraderRule::ToolUsed(filter, range) => {
            let count = positions(filter, text)?.len();
            (is_within(*range, count), format!("{count} such call(s)"))
        }
        GraderRule::ToolOrder(before, after) => {
            let first = positions(before, text)?.first().copied();
            let second = positions(after, text)?.first().copied();
            match (first, second) {
                (Some(first), Some(second)) => {
                    let saw = format!("they are calls {} and {}", first + 1, second + 1);
                    (first < second, saw)
                }
                (None, _) => (false, format!("no call of {}", describe_calls(before))),
                (_, None) => (false, format!("no call of {}", describe_calls(after))),
            }
        }
    };
    Ok(CheckDecision { held, saw })
}

fn is_within(range: CountRange, count: usize) -> bool {
    count >= range.min && range.max.is_none_or(|max| count <= max)
}

fn count_matches(pattern: &JsPattern, text: &str, most: usize) -> Result<usize, Fault> {
    let counted = pattern.count(text, most);
    counted.map_err(|why| Fault::new(FaultClass::Resource, why))
}

#[derive(Deserialize)]
struct TraceEvent<'t> {
    #[serde(borrow)]
    message: TraceMessage<'t>,
}

#[derive(Deserialize)]
struct TraceMessage<'t> {
    #[serde(borrow)]
    content: Vec<TraceBlock<'t>>,
}

#[derive(Deserialize)]
struct TraceBlock<'t> {
    r#type: String,
    name: Option<String>,
    /// Patterns depend on the order of its keys, so it stays as it was written.
    #[serde(borrow)]
    input: Option<&'t RawValue>,
}

fn tool_calls(trace: &str) -> impl Iterator<Item = TraceBlock<'_>> {
    trace
        .lines()
        .filter_map(|line| serde_json::from_str::<TraceEvent>(line).ok())
        .flat_map(|event| event.message.content)
        .filter(|block| block.r#type == "tool_use")
}

/// The positions of the calls that `filter` selects, among all calls of a trace.
fn positions(filter: &CallFilter, trace: &str) -> Result<Vec<usize>, Fault> {
    let mut selected = Vec::new();
    for (position, call) in tool_calls(trace).enumerate() {
        if call.name.as_ref() != Some(&filter.tool) {
            continue;
        }
        if let Some(pattern) = &filter.input_match
            && count_matches(pattern, call.input.map_or("", RawValue::get), 1)? == 0
        {
            continue;
        }
        selected.push(position);
    }
    Ok(selected)
}

pub fn describe(rule: &GraderRule) -> String {
    match rule {
        GraderRule::Regex(pattern, range) => {
            let pattern = truncate(&pattern.to_string());
            format!("has {} match(es) of {pattern}", describe_range(*range))
        }
        GraderRule::ToolUsed(filter, range) => {
            let calls = describe_calls(filter);
            format!("has {} call(s) of {calls}", describe_range(*range))
        }
        GraderRule::ToolOrder(before, after) => {
            let before = describe_calls(before);
            format!("calls {before} before {}", describe_calls(after))
        }
    }
}

fn describe_range(CountRange { min, max }: CountRange) -> String {
    match max {
        None => format!("{min} or more"),
        Some(max) if max == min => min.to_string(),
        Some(max) => format!("{min} to {max}"),
    }
}

fn describe_calls(filter: &CallFilter) -> String {
    match &filter.input_match {
        Some(pattern) => format!("{} with {}", filter.tool, truncate(&pattern.to_string())),
        None => filter.tool.clone(),
    }
}
