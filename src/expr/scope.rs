//! The variables that expressions and templates see. Each is built on first use.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use serde_json::{Map, Value, json};

use super::{Packed, json_of};
use crate::evidence::{Answer, FileState, Observation, Verification};

/// The variables that a trial adds to `input` and `data`.
pub const EVIDENCE: [&str; 16] = [
    "stdout",
    "stderr",
    "exit",
    "status",
    "text",
    "json",
    "tools",
    "http",
    "record",
    "usage",
    "duration_ms",
    "files",
    "deleted",
    "steps",
    "verify",
    "denied",
];

/// Those that each entry of `steps` has too.
const OF_A_TURN: &[&str] = EVIDENCE.split_at(11).0;

#[derive(Clone, Default)]
pub struct Scope<'a> {
    given: Vec<(&'static str, Given<'a>)>,
    trial: Option<Arc<Trial<'a>>>,
}

/// A variable that the caller supplies.
#[derive(Clone)]
pub enum Given<'a> {
    Value(&'a Value),
    Packed(&'a Packed, Arc<OnceLock<Value>>),
}

impl<'a> From<&'a Value> for Given<'a> {
    fn from(value: &'a Value) -> Self {
        Self::Value(value)
    }
}

impl<'a> From<&'a Packed> for Given<'a> {
    fn from(packed: &'a Packed) -> Self {
        Self::Packed(packed, Arc::default())
    }
}

struct Trial<'a> {
    observation: &'a Observation,
    /// The turns so far, and those of them that the variables describe.
    history: &'a [Answer],
    turns: &'a [Answer],
    built: [OnceLock<Result<Value, String>>; EVIDENCE.len()],
}

impl<'a> Scope<'a> {
    /// `input`, `data` and every evidence variable, `steps` included.
    pub fn of_trial(
        input: impl Into<Given<'a>>,
        data: impl Into<Given<'a>>,
        observation: &'a Observation,
    ) -> Self {
        Self::of_turns(
            input.into(),
            data.into(),
            observation,
            &observation.turns,
            &observation.turns,
        )
    }

    /// As `of_trial`, for one step. `None` if the trial ended before it.
    pub fn of_step(
        input: &'a Packed,
        data: &'a Packed,
        observation: &'a Observation,
        step: usize,
    ) -> Option<Self> {
        let history = observation.turns.get(..=step)?;
        let input = history[step]
            .input
            .as_ref()
            .filter(|_| input.is_null())
            .map_or_else(|| input.into(), Given::from);
        Some(Self::of_turns(
            input,
            data.into(),
            observation,
            history,
            &history[step..],
        ))
    }

    fn of_turns(
        input: Given<'a>,
        data: Given<'a>,
        observation: &'a Observation,
        history: &'a [Answer],
        turns: &'a [Answer],
    ) -> Self {
        let trial = Trial {
            observation,
            history,
            turns,
            built: Default::default(),
        };
        Self {
            given: vec![("input", input), ("data", data)],
            trial: Some(Arc::new(trial)),
        }
    }

    pub fn with(mut self, name: &'static str, value: impl Into<Given<'a>>) -> Self {
        self.given.retain(|given| given.0 != name);
        self.given.push((name, value.into()));
        self
    }

    /// A variable, or why there is none.
    pub fn get(&self, name: &str) -> Result<&Value, String> {
        if let Some(given) = self.given.iter().find(|given| given.0 == name) {
            return Ok(match &given.1 {
                Given::Value(value) => value,
                Given::Packed(packed, unpacked) => unpacked.get_or_init(|| packed.value()),
            });
        }
        match (
            &self.trial,
            EVIDENCE.iter().position(|&known| known == name),
        ) {
            (Some(trial), Some(index)) => trial.built[index]
                .get_or_init(|| trial.build(name))
                .as_ref()
                .map_err(Clone::clone),
            _ => Err(format!("there is no variable `{name}` here")),
        }
    }

    /// All variables as one JSON object.
    pub fn to_json(&self) -> Value {
        let names = self.given.iter().map(|given| given.0).chain(EVIDENCE);
        names
            .filter_map(|name| Some((name, self.get(name).ok()?.clone())))
            .collect()
    }

    /// The files whose content the evidence could not keep.
    pub fn oversize_files(&self) -> impl Iterator<Item = &str> {
        let files = self.trial.iter().flat_map(|trial| trial.changes().0);
        files
            .filter(|(_, state)| matches!(state, FileState::Oversize { .. }))
            .map(|(path, _)| path.as_str())
    }
}

impl Trial<'_> {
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
            let total = crate::evidence::Usage::total(turns.iter().map(|turn| turn.usage));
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
