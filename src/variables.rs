//! A trial's evidence as the variables that oracles and templates read. Each is built on first use.

use std::{
    collections::BTreeMap,
    slice,
    sync::{Arc, OnceLock},
};

use serde_json::{Map, Value, json};

use crate::{
    expr::{
        EVIDENCE, EvidenceGap, EvidenceVariables, PackedJson, Scope, ScopeValue, TURN_VARIABLES,
        parse_answer_json,
    },
    format::{Answer, FileState, Observation, Usage, Verification},
};

/// What each entry of `steps` has besides, in a trial with a simulated user.
pub const USER_FIELDS: [&str; 3] = ["speaker", "questions", "user_done"];

/// A scope with `input`, `data` and every evidence variable of a whole trial.
pub fn trial_scope<'a>(
    input: impl Into<ScopeValue<'a>>,
    data: impl Into<ScopeValue<'a>>,
    observation: &'a Observation,
) -> Scope<'a> {
    let input = input.into();
    let variables = TrialVariables {
        input: input.clone(),
        observation,
        history: &observation.turns,
        turns: &observation.turns,
        built: Default::default(),
    };
    Scope::with_evidence(input, data.into(), Arc::new(variables))
}

/// As [`trial_scope`], for one step. It is `None` if the trial ended before that step.
///
/// If the case has no input of its own, `input` is the step's.
pub fn step_scope<'a>(
    input: &'a PackedJson,
    data: &'a PackedJson,
    observation: &'a Observation,
    step: usize,
) -> Option<Scope<'a>> {
    let history = observation.turns.get(..=step)?;
    let input = match &history[step].input {
        Some(step_input) if input.is_null() => ScopeValue::from(step_input),
        _ => ScopeValue::from(input),
    };
    let variables = TrialVariables {
        input: input.clone(),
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

/// The value of the variable `json`: a structured result if there is one, else the JSON in the answer.
pub fn answer_json(turn: &Answer) -> Result<Value, String> {
    match &turn.structured {
        Some(structured) => Ok(structured.clone()),
        None => parse_answer_json(turn.text()),
    }
}

struct TrialVariables<'a> {
    input: ScopeValue<'a>,
    observation: &'a Observation,
    /// The turns so far, which `steps` lists.
    history: &'a [Answer],
    /// The turns that the other variables describe: all of them, or one step's.
    turns: &'a [Answer],
    /// The value of each variable, in the order of [`EVIDENCE`], once something has read it.
    built: [OnceLock<Result<Value, String>>; EVIDENCE.len()],
}

impl EvidenceVariables for TrialVariables<'_> {
    fn get(&self, position: usize) -> Result<&Value, String> {
        let built = self.built[position].get_or_init(|| self.build(EVIDENCE[position]));
        built.as_ref().map_err(Clone::clone)
    }

    fn oversize_files(&self) -> Vec<&str> {
        let (files, _) = self.written_and_deleted();
        files
            .iter()
            .filter(|(_, state)| matches!(state, FileState::Oversize { .. }))
            .map(|(path, _)| path.as_str())
            .collect()
    }

    fn gaps(&self) -> Vec<EvidenceGap<'_>> {
        let earlier_turns = self.history.len() - self.turns.len();
        let mut gaps = Vec::new();
        for (position, turn) in self.history.iter().enumerate() {
            gaps.extend(turn.gaps().map(|(path, cause)| EvidenceGap {
                path,
                cause,
                is_only_in_steps: position < earlier_turns,
            }));
        }
        gaps
    }
}

impl TrialVariables<'_> {
    fn build(&self, name: &str) -> Result<Value, String> {
        let observation = self.observation;
        let (files, deleted) = self.written_and_deleted();
        let is_whole_trial = self.turns.len() == observation.turns.len();
        let value = match name {
            "files" => files
                .iter()
                .map(|(path, state)| (path, file_value(state)))
                .collect(),
            "deleted" => json!(deleted),
            "denied" => observation
                .denied
                .iter()
                .map(|denial| denial.what.as_str())
                .collect(),
            "steps" => self
                .history
                .iter()
                .map(|turn| step_value(turn, &self.input))
                .collect(),
            "verify" => verify_value(&observation.verify),
            "duration_ms" if is_whole_trial => json!(observation.duration_ms),
            _ => turn_variable(self.turns, name)?,
        };
        Ok(value)
    }

    /// The changes to the workspace as of the last turn so far. A turn that recorded none has the
    /// final ones.
    fn written_and_deleted(&self) -> (&BTreeMap<String, FileState>, &[String]) {
        match self.history.last().and_then(|turn| turn.changes.as_ref()) {
            Some(changes) => (&changes.files, &changes.deleted),
            None => (&self.observation.files, &self.observation.deleted),
        }
    }
}

/// Builds one of [`TURN_VARIABLES`]. The last turn answers, but tools and usage add up, so that an
/// earlier call cannot slip past a check.
fn turn_variable(turns: &[Answer], name: &str) -> Result<Value, String> {
    let last = turns.last().ok_or("the target gave no answer")?;
    let mut gaps = turns.iter().flat_map(Answer::gaps);
    if let Some((_, cause)) = gaps.find(|(path, _)| *path == name) {
        return Err(cause.into());
    }
    let value = match name {
        "stdout" => json!(last.stdout),
        "stderr" => json!(last.stderr),
        "text" => json!(last.text()),
        "reasoning" => json!(last.all_reasoning()),
        "status" => json!(last.status()),
        "duration_ms" => json!(last.duration_ms),
        "json" => answer_json(last)?,
        "tools" => tools_value(turns)?,
        "exit" => {
            let code = last
                .exit
                .ok_or("a signal ended the target, so it has no exit code")?;
            json!(code)
        }
        "http" => {
            let head = last.http.as_ref().ok_or("there was no HTTP response")?;
            json!(head)
        }
        "record" => last
            .record
            .clone()
            .ok_or("the answer did not come from a record")?,
        "usage" => usage_value(turns),
        _ => unreachable!("`{name}` is in EVIDENCE"),
    };
    Ok(value)
}

/// A figure that any turn lacks is left out, since its sum would be too low.
fn usage_value(turns: &[Answer]) -> Value {
    let mut total = json!(Usage::total(turns.iter().map(|turn| turn.usage)));
    for (path, _) in turns.iter().flat_map(Answer::gaps) {
        if let Some(figure) = path.strip_prefix("usage.")
            && let Some(figures) = total.as_object_mut()
        {
            figures.remove(figure);
        }
    }
    total
}

/// A turn that reported nothing about tools may have called any, so then there is no list at all.
fn tools_value(turns: &[Answer]) -> Result<Value, String> {
    let mut all = Vec::new();
    for turn in turns {
        let Some(calls) = &turn.tools else {
            return Err("the target reported nothing about its tools".into());
        };
        for call in calls {
            let mut value = json!({
                "name": call.name,
                "kind": call.kind.as_deref().unwrap_or("other"),
                "input": call.input,
                "output": call.output,
            });
            if call.tested {
                value["tested"] = true.into();
            }
            all.push(value);
        }
    }
    Ok(Value::Array(all))
}

/// One entry of `steps`. Variables that have no value are left out.
fn step_value(turn: &Answer, case_input: &ScopeValue) -> Value {
    let mut step = Map::new();
    for &name in TURN_VARIABLES {
        if let Ok(value) = turn_variable(slice::from_ref(turn), name) {
            step.insert(name.into(), value);
        }
    }
    // The one turn of a case without steps stores no input.
    let input = turn.input.as_ref().unwrap_or_else(|| case_input.get());
    step.insert("input".into(), input.clone());
    if let Some(user) = &turn.user {
        let speaker = if user.message.is_some() {
            "user"
        } else {
            "case"
        };
        let values = [json!(speaker), json!(user.questions), json!(user.done)];
        step.extend(USER_FIELDS.map(String::from).into_iter().zip(values));
    }
    Value::Object(step)
}

/// Anything but text is a table, so that no check on content can hold for it by accident.
fn file_value(state: &FileState) -> Value {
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

/// Only the `verify` programs that ran to their end appear.
fn verify_value(verifications: &BTreeMap<String, Verification>) -> Value {
    let mut by_id = Map::new();
    for (id, verification) in verifications {
        if let Verification::Exited(run) = verification {
            let result = json!({"exit": run.exit, "stdout": run.stdout, "stderr": run.stderr});
            by_id.insert(id.clone(), result);
        }
    }
    Value::Object(by_id)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::{EvalError, Expr};

    fn eval_on(source: &str, observation: &Observation) -> Result<Value, EvalError> {
        let scope = trial_scope(&Value::Null, &Value::Null, observation);
        let expr = Expr::new(source).unwrap_or_else(|why| panic!("{source}: {why}"));
        expr.value(&scope).map(|value| value.into_owned())
    }

    fn saying(answer: &str) -> Observation {
        Observation {
            turns: vec![Answer::saying(answer)],
            ..Observation::default()
        }
    }

    #[test]
    fn the_answer_is_there_as_text_as_json_and_as_a_step() {
        let observation = saying(" {\"n\": 2}\n");
        assert_eq!(eval_on("text", &observation), Ok(json!("{\"n\": 2}")));
        assert_eq!(eval_on("json.n", &observation), Ok(json!(2)));
        assert_eq!(eval_on("steps[0].json.n", &observation), Ok(json!(2)));
    }

    #[test]
    fn unreported_tools_fail_only_an_expression_that_needs_them() {
        let observation = saying("");
        assert_eq!(
            eval_on("size(tools) > 0 || exit == 0", &observation),
            Ok(json!(true))
        );
        let needs_tools = eval_on("!tools.exists(t, t.name == 'rm')", &observation);
        let Err(EvalError::Failed(why)) = needs_tools else {
            panic!("{needs_tools:?}")
        };
        assert!(why.contains("nothing about its tools"), "{why}");
    }

    #[test]
    fn only_the_content_of_an_oversize_file_is_out_of_reach() {
        let mut seen = saying("");
        seen.files
            .insert("big".into(), FileState::Oversize { size: 1 << 30 });
        seen.files
            .insert("small".into(), FileState::Text("x".into()));
        for source in [
            "'big' in files",
            "has(files.big)",
            "files.small == 'x'",
            "files.exists(p, p == 'big')",
        ] {
            assert_eq!(eval_on(source, &seen), Ok(json!(true)), "{source}");
        }
        for source in [
            "files",
            "files.big",
            "'x' == files.big",
            "size(files.big)",
            "files.all(p, !files[p].contains('y'))",
        ] {
            assert!(
                matches!(eval_on(source, &seen), Err(EvalError::TooLarge(_))),
                "{source}"
            );
        }
    }
}
