//! Sums up which types the cases send in each field of their input.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{
    expr::{EVERY_ITEM, kind_of},
    format::{Case, StepInput},
};

/// The types of each field, in the words of [`kind_of`], by a path such as `input.items[*].id`.
#[derive(Default)]
pub struct InputTypes(BTreeMap<String, BTreeSet<&'static str>>);

impl InputTypes {
    /// A case with steps sends the inputs of its steps, and not its own.
    pub fn of(cases: &[&Case]) -> Self {
        let mut types = Self::default();
        for case in cases {
            if case.steps.is_empty() {
                types.add("input".into(), &case.input.value());
            }
            for step in &case.steps {
                if let StepInput::Input(input) = &step.says {
                    types.add("input".into(), input);
                }
            }
        }
        types
    }

    /// Whether some field has two types.
    pub fn vary(&self) -> bool {
        self.0.values().any(|types| types.len() > 1)
    }

    /// A field to use as an example, a number if there is one, with its type. It is `None` if the
    /// inputs have no fields.
    pub fn example_field(&self) -> Option<(&str, &'static str)> {
        // The first entry is `input` itself.
        let fields = self.0.iter().skip(1);
        let (path, types) = fields.min_by_key(|(_, types)| !types.contains("a number"))?;
        Some((path, types.first()?))
    }

    fn add(&mut self, path: String, value: &Value) {
        match value {
            Value::Object(table) => {
                for (key, field) in table {
                    self.add(format!("{path}.{key}"), field);
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.add(format!("{path}{EVERY_ITEM}"), item);
                }
            }
            _ => {}
        }
        self.0.entry(path).or_default().insert(kind_of(value));
    }
}
