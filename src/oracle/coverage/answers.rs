//! Sums up what a suite's answers look like.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    expr::EVERY_ITEM,
    format::{Answer, Case, FileState, Observation},
    variables::answer_json,
};

// Beyond these limits, keys are data more than structure.
const MAX_PATHS: usize = 256;
const MAX_CHILDREN: usize = 32;
const MAX_DEPTH: usize = 4;

#[derive(Default)]
pub struct AnswerSummary {
    /// Every part of a JSON answer, by its path from `json`. Only the first paths in sorted order are
    /// kept, so that the order of the trials does not matter.
    pub fields: BTreeMap<Vec<String>, FieldShape>,
    /// The first, by name, of the files and HTTP resources that the target changed.
    pub state_change: Option<String>,
    /// Whether any answer came from a `records` runner, which no input can affect.
    pub has_recorded_answers: bool,
}

#[derive(Clone, Copy, Default)]
pub struct FieldShape {
    /// Whether it was ever a number.
    pub is_number: bool,
    /// The most items that it had, if it was ever a list.
    pub max_items: Option<usize>,
}

impl AnswerSummary {
    /// A trial that crashed, or gave no answer, is ignored.
    pub fn add(&mut self, case: &Case, observation: &Observation) {
        let Some(last) = observation.last() else {
            return;
        };
        if last.crashed() {
            return;
        }
        self.has_recorded_answers |= last.record.is_some();
        if let Ok(json) = answer_json(last) {
            self.add_field(&mut vec!["json".into()], &json);
        }
        if let Some(path) = first_changed_file(observation) {
            self.add_state_change(path);
        }
        for turn in &observation.turns {
            if let Some(method) = writing_method(case, turn) {
                self.add_state_change(&format!("a resource (by {method})"));
            }
        }
    }

    fn add_state_change(&mut self, name: &str) {
        if self
            .state_change
            .as_deref()
            .is_none_or(|first| name < first)
        {
            self.state_change = Some(name.into());
        }
    }

    fn add_field(&mut self, path: &mut Vec<String>, value: &Value) {
        // Most paths are known already, and `entry` would clone each.
        let field = match self.fields.get_mut(path) {
            Some(field) => field,
            None => self.fields.entry(path.clone()).or_default(),
        };
        field.is_number |= value.is_number();
        field.max_items = field.max_items.max(value.as_array().map(Vec::len));
        if self.fields.len() > MAX_PATHS {
            self.fields.pop_last();
        }
        if path.len() > MAX_DEPTH {
            return;
        }
        match value {
            Value::Array(items) => {
                for item in items.iter().take(MAX_CHILDREN) {
                    self.add_child(path, EVERY_ITEM, item);
                }
            }
            Value::Object(table) if table.len() <= MAX_CHILDREN => {
                for (key, child) in table {
                    self.add_child(path, key, child);
                }
            }
            _ => {}
        }
    }

    fn add_child(&mut self, path: &mut Vec<String>, step: &str, child: &Value) {
        path.push(step.into());
        self.add_field(path, child);
        path.pop();
    }
}

/// Caches and build products are binary or hidden, so only visible text files and deletions count.
fn first_changed_file(observation: &Observation) -> Option<&String> {
    let written = observation
        .files
        .iter()
        .filter(|(_, state)| matches!(state, FileState::Text(_)))
        .map(|(path, _)| path);
    written
        .chain(&observation.deleted)
        .find(|path| !path.split('/').any(|part| part.starts_with('.')))
}

/// The method of a turn's HTTP request, if the request created or changed a resource.
fn writing_method(case: &Case, turn: &Answer) -> Option<String> {
    let status = turn.http.as_ref()?.status;
    let request = match &turn.input {
        Some(input) => input,
        None => &case.input.value(),
    };
    let method = request["method"].as_str()?.to_ascii_uppercase();
    let created = status == 201;
    let changed = (200..300).contains(&status) && matches!(&*method, "PUT" | "PATCH" | "DELETE");
    (created || changed).then_some(method)
}
