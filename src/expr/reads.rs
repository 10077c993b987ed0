//! Which parts of the evidence a check reads, whether directly, from an entry of `steps` or through `item`.

use std::borrow::Cow;

use serde_json::Value;

use super::{
    expression::{EVERY_ITEM, Expr, VariableRead, is_item_step},
    scope::Scope,
    template::Template,
};

/// The reads of one expression, template or oracle.
pub struct Reads<'a> {
    parts: Cow<'a, [VariableRead]>,
    /// Where else a key may be named: a path is lost once its value is computed with, or given to a matcher.
    sources: Vec<KeySource<'a>>,
}

enum KeySource<'a> {
    Expression(&'a Expr),
    Template(&'a Template),
    Expected(&'a Value),
}

impl<'a> Reads<'a> {
    pub fn of(expr: &'a Expr) -> Self {
        Self {
            parts: expr.reads().into(),
            sources: vec![KeySource::Expression(expr)],
        }
    }

    /// The reads of `that` for every item of `list`.
    pub fn of_each(list: &'a Expr, that: &'a Expr) -> Self {
        let parts = match list.reads() {
            [range] if list.is_plain_path() => {
                let shape = VariableRead {
                    whole: false,
                    ..range.clone()
                };
                let resolved = that.reads().iter().map(|read| read.with_item_of(range));
                resolved.chain([shape]).collect()
            }
            computed => [computed, that.reads()].concat(),
        };
        Self {
            parts: parts.into(),
            sources: vec![KeySource::Expression(list), KeySource::Expression(that)],
        }
    }

    pub fn of_template(template: &'a Template) -> Self {
        Self {
            sources: vec![KeySource::Template(template)],
            ..Self::of_variables(template.variables())
        }
    }

    pub fn of_variables(names: impl IntoIterator<Item: Into<String>>) -> Self {
        let parts = names.into_iter().map(|name| VariableRead {
            path: vec![name.into()],
            whole: true,
        });
        Self {
            parts: parts.collect(),
            sources: Vec::new(),
        }
    }

    /// Adds what a matcher holds the value to, whose keys it looks up.
    pub fn expecting(mut self, expected: &'a [Value]) -> Self {
        self.sources
            .extend(expected.iter().map(KeySource::Expected));
        self
    }

    pub fn parts(&self) -> &[VariableRead] {
        &self.parts
    }

    /// Whether it surely reads one of these variables, of the trial or of a step.
    pub fn has_any(&self, variables: &[&str]) -> bool {
        let mut parts = self.parts.iter();
        parts.any(|read| variables.contains(&read.within_step()[0].as_str()))
    }

    /// Whether it uses an entry of `steps` as one value. Of a template, that is not known.
    pub fn has_whole_step(&self) -> bool {
        if matches!(self.sources[..], [KeySource::Template(_)]) {
            return false;
        }
        let mut parts = self.parts.iter();
        parts.any(|read| read.variable() == "steps" && read.path.len() <= 2 && read.whole)
    }

    /// Why something that it needs was not measured, if that is so. This must be asked before evaluating, since an
    /// expression can swallow the error of a missing value.
    pub fn unmeasured_in(&self, scope: &Scope) -> Option<String> {
        let gap = scope.gaps().find(|gap| {
            let path: Vec<_> = gap.path.split('.').collect();
            self.needs_of_steps(&path) || (!gap.is_only_in_steps && self.needs(&path))
        })?;
        Some(format!("`{}` was not measured: {}", gap.path, gap.cause))
    }

    /// Whether its outcome may hang on what is at `path`, or on that being there.
    pub fn needs(&self, path: &[&str]) -> bool {
        self.parts.iter().any(|read| {
            let mut common = read.path.iter().zip(path);
            let is_on_path = common.all(|(a, b)| a == b || (is_item_step(a) && is_item_step(b)));
            let mut deeper = path.windows(2).skip(read.path.len() - 1);
            is_on_path && deeper.all(|pair| read.whole && self.may_look_up(pair[0], pair[1]))
        })
    }

    /// As [`Self::needs`], for a path within any entry of `steps`.
    pub fn needs_of_steps(&self, path: &[&str]) -> bool {
        self.needs(&[&["steps", EVERY_ITEM], path].concat())
    }

    fn may_look_up(&self, table: &str, key: &str) -> bool {
        is_item_step(key)
            || self.sources.iter().any(|source| match source {
                KeySource::Expression(expr) => expr.may_look_up(table, key),
                KeySource::Template(template) => template.has_name(key),
                KeySource::Expected(value) => has_key_or_text(value, key),
            })
    }
}

/// A schema names its `required` keys as text.
fn has_key_or_text(value: &Value, name: &str) -> bool {
    match value {
        Value::String(text) => text == name,
        Value::Array(items) => items.iter().any(|item| has_key_or_text(item, name)),
        Value::Object(table) => table
            .iter()
            .any(|(key, inner)| key == name || has_key_or_text(inner, name)),
        _ => false,
    }
}
