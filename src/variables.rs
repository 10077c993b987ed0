//! A trial's evidence as the variables that oracles and templates read. Each is built on first use.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use serde_json::{Map, Value, json};

use crate::{
    expr::{EVIDENCE, EvidenceVariables, Given, PackedJson, Scope, json_of},
    format::{Answer, FileState, Observation, Verification},
};

/// The variables that each entry of `steps` has too.
const OF_A_TURN: &[&str] = EVIDENCE.split_at(11).0;

/// `input`, `data` and every evidence variable, `steps` included.
pub fn trial_scope<'a>(
    input: impl Into<Given<'a>>,
    data: impl Into<Given<'a>>,
    observation: &'a Observation,
) -> Scope<'a> {
    let variables = TrialVariables {
        observation,
        history: &observation.turns,
        turns: &observation.turns,
        built: Default::default(),
    };
    Scope::with_evidence(input.into(), data.into(), Arc::new(variables))
}

/// As [`trial_scope`], for one step. `None` if the trial ended before it.
pub fn step_scope<'a>(
    input: &'a PackedJson,
    data: &'a PackedJson,
    observation: &'a Observation,
    step: usize,
) -> Option<Scope<'a>> {
    let history = observation.turns.get(..=step)?;
    let input = match &history[step].input {
        Some(step_input) if input.is_null() => Given::from(step_input),
        _ => Given::from(input),
    };
    let variables = TrialVariables {
        observation,
        history,
        turns: &history[step..],
        built: Default::default(),
    };
    Some(Scope::with_evidence(
        input,
        data.into(),
        Arc::new(variables),
    ))
}

struct TrialVariables<'a> {
    observation: &'a Observation,
    /// The turns so far.
    history: &'a [Answer],
    /// The turns that the variables describe: all of them, or one step's.
    turns: &'a [Answer],
    built: [OnceLock<Result<Value, String>>; EVIDENCE.len()],
}

impl EvidenceVariables for TrialVariables<'_> {
    fn get(&self, position: usize) -> Result<&Value, String> {
        let built = self.built[position].get_or_init(|| self.build(EVIDENCE[position]));
        built.as_ref().map_err(Clone::clone)
    }

    fn oversize_files(&self) -> Vec<&str> {
        let (files, _) = self.changes();
        files
            .iter()
            .filter(|(_, state)| matches!(state, FileState::Oversize { .. }))
            .map(|(path, _)| path.as_str())
            .collect()
    }
}

impl TrialVariables<'_> {
    /// The files written and those deleted, as of the last turn so far.
    fn changes(&self) -> (&BTreeMap<String, FileState>, &[String]) {
        let then = self.history.last().and_then(|turn| turn.changes.as_ref());
        then.map_or(
            (&self.observation.files, &self.observation.deleted),
            |then| (&then.files, &then.deleted),
        )
    }

    fn build(&self, name: &str) -> Result<Value, String> {
        let seen = self.observation;
        Ok(match name {
            "files" => self
                .changes()
                .0
                .iter()
                .map(|(path, state)| (path, file(state)))
                .collect(),
            "deleted" => json!(self.changes().1),
            "denied" => seen
                .denied
                .iter()
                .map(|denial| denial.what.as_str())
                .collect(),
            "steps" => self.history.iter().map(step).collect(),
            "duration_ms" if self.turns.len() == seen.turns.len() => json!(seen.duration_ms),
            "verify" => Value::Object(seen.verify.iter().filter_map(verification).collect()),
            _ => return of_turns(self.turns, name),
        })
    }
}

/// The last turn answers, but tools and usage add up, so that an earlier call cannot slip past a check.
fn of_turns(turns: &[Answer], name: &str) -> Result<Value, String> {
    let last = turns.last().ok_or("the target gave no answer")?;
    Ok(match name {
        "stdout" => json!(last.stdout),
        "stderr" => json!(last.stderr),
        "text" => json!(last.text()),
        "status" => json!(last.status()),
        "exit" => json!(
            last.exit
                .ok_or("a signal ended the target, so it has no exit code")?
        ),
        "json" => {
            return last
                .structured
                .clone()
                .map_or_else(|| json_of(&last.stdout), Ok);
        }
        "http" => json!(last.http.as_ref().ok_or("there was no HTTP response")?),
        "record" => last
            .record
            .clone()
            .ok_or("the answer did not come from a record")?,
        "duration_ms" => json!(last.duration_ms),
        "usage" => {
            let total = crate::format::Usage::total(turns.iter().map(|turn| turn.usage));
            json!(total.ok_or("the target reported no usage")?)
        }
        "tools" => {
            let mut calls = Vec::new();
            for turn in turns {
                for call in turn
                    .tools
                    .as_ref()
                    .ok_or("the target reported nothing about its tools")?
                {
                    let kind = call.kind.as_deref().unwrap_or("other");
                    calls.push(json!({"name": call.name, "kind": kind, "input": call.input, "output": call.output}));
                }
            }
            Value::Array(calls)
        }
        _ => unreachable!("`{name}` is in EVIDENCE"),
    })
}

fn step(turn: &Answer) -> Value {
    let known = OF_A_TURN.iter().filter_map(|&name| {
        Some((
            name.into(),
            of_turns(std::slice::from_ref(turn), name).ok()?,
        ))
    });
    let mut step: Map<_, _> = known.collect();
    step.extend(turn.input.clone().map(|input| ("input".into(), input)));
    Value::Object(step)
}

/// Anything but text is a table, so that no check on content can hold for it by accident.
fn file(state: &FileState) -> Value {
    match state {
        FileState::Text(text) => json!(text),
        FileState::Binary { size, digest } => {
            json!({"binary": true, "size": size, "digest": digest})
        }
        FileState::Oversize { size } => json!({"oversize": true, "size": size}),
        FileState::Link(target) => json!({"link": target}),
        FileState::Special => json!({"special": true}),
    }
}

fn verification((id, ended): (&String, &Verification)) -> Option<(String, Value)> {
    let Verification::Exited {
        exit,
        stdout,
        stderr,
    } = ended
    else {
        return None;
    };
    Some((
        id.clone(),
        json!({"exit": exit, "stdout": stdout, "stderr": stderr}),
    ))
}
