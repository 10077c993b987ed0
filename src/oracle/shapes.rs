//! What a suite's answers look like, for the coverage rules.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    expr::{EVERY_ITEM, json_of},
    format::{Case, FileState, Observation},
};

/// Beyond these, keys are data more than structure.
const MAX_PATHS: usize = 256;
const MAX_KEYS: usize = 32;
const MAX_DEPTH: usize = 4;

/// What the coverage rules need to know of a suite's clean trials, gathered as they come. Small, and independent of their order.
#[derive(Default)]
pub struct Shapes {
    /// By path from `json`.
    pub(super) fields: BTreeMap<Vec<String>, Field>,
    /// The first, by name, of the changes that the target made.
    pub(super) change: Option<String>,
    pub(super) recorded: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Field {
    pub number: bool,
    /// The most items seen, if it was a list.
    pub items: Option<usize>,
}

impl Shapes {
    pub fn add(&mut self, case: &Case, observation: &Observation) {
        let Some(last) = observation.last().filter(|last| !last.crashed()) else {
            return;
        };
        self.recorded |= last.record.is_some();
        if let Some(json) = last
            .structured
            .clone()
            .or_else(|| json_of(&last.stdout).ok())
        {
            self.walk(&mut vec!["json".into()], &json);
        }
        // Caches and build products are binary or hidden.
        let written = observation
            .files
            .iter()
            .filter(|(_, state)| matches!(state, FileState::Text(_)))
            .map(|file| file.0);
        let file = written
            .chain(&observation.deleted)
            .find(|path| !path.split('/').any(|part| part.starts_with('.')));
        let requests = observation.turns.iter().filter_map(|turn| {
            let status = turn.http.as_ref()?.status;
            let method = turn.input.clone().unwrap_or_else(|| case.input.value())["method"]
                .as_str()?
                .to_ascii_uppercase();
            let writes = status == 201
                || (status / 100 == 2 && ["PUT", "PATCH", "DELETE"].contains(&&*method));
            writes.then(|| format!("a resource (by {method})"))
        });
        self.change = self
            .change
            .take()
            .into_iter()
            .chain(file.cloned())
            .chain(requests)
            .min();
    }

    fn walk(&mut self, path: &mut Vec<String>, value: &Value) {
        let field = match self.fields.get_mut(path) {
            Some(field) => field,
            None => self.fields.entry(path.clone()).or_default(),
        };
        field.number |= value.is_number();
        field.items = field.items.max(value.as_array().map(Vec::len));
        if self.fields.len() > MAX_PATHS {
            self.fields.pop_last();
        }
        if path.len() > MAX_DEPTH {
            return;
        }
        let items = value
            .as_array()
            .into_iter()
            .flatten()
            .take(MAX_KEYS)
            .map(|item| (EVERY_ITEM, item));
        let keys = value
            .as_object()
            .filter(|table| table.len() <= MAX_KEYS)
            .into_iter()
            .flatten();
        for (step, inner) in items.chain(keys.map(|(key, inner)| (key.as_str(), inner))) {
            path.push(step.into());
            self.walk(path, inner);
            path.pop();
        }
    }
}
