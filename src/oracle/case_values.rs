//! Fills in the value that a matcher takes from the case.

use std::borrow::Cow;

use serde_json::Value;

use super::quote::{quote, truncate};
use crate::{
    expr::{Pattern, lone_number},
    format::{Case, CaseMatcher, Matcher, Oracle},
};

/// The oracle with a plain matcher, or why the case gives it no value that can tell answers apart.
pub fn for_case<'o>(oracle: &'o Oracle, case: &Case) -> Result<Cow<'o, Oracle>, String> {
    let Matcher::FromCase(kind, expr) = &oracle.matcher else {
        return Ok(Cow::Borrowed(oracle));
    };
    let source = truncate(expr.source());
    let value = expr
        .eval(&case.scope())
        .map_err(|why| format!("`{source}` cannot be evaluated: {why}"))?;
    let matcher = with_value(*kind, &value, oracle.that.is_variable("text"))
        .map_err(|why| format!("`{source}` is {}, which {why}", quote(&value)))?;
    Ok(Cow::Owned(Oracle {
        matcher,
        ..oracle.clone()
    }))
}

fn with_value(kind: CaseMatcher, value: &Value, is_on_text: bool) -> Result<Matcher, String> {
    let parts = match (kind, value) {
        (CaseMatcher::Equals, _) | (_, Value::Object(_)) => std::slice::from_ref(value),
        (_, Value::Array(items)) => items,
        _ => std::slice::from_ref(value),
    };
    let is_search = matches!(
        kind,
        CaseMatcher::Contains | CaseMatcher::Excludes | CaseMatcher::Matches
    );
    if parts.is_empty() || (is_search && parts.iter().any(|part| part == "")) {
        return Err("leaves nothing to look for".into());
    }
    let is_near = matches!(kind, CaseMatcher::Near { .. });
    if is_on_text && !is_near && !parts.iter().all(Value::is_string) {
        return Err(
            "is not text, as `text` is; convert one of them with `string` or `number`".into(),
        );
    }
    match (kind, value) {
        (CaseMatcher::Equals, _) => Ok(Matcher::Equals(value.clone())),
        (CaseMatcher::Contains, _) => Ok(Matcher::Contains(value.clone())),
        (CaseMatcher::Excludes, _) => Ok(Matcher::Excludes(value.clone())),
        (CaseMatcher::OneOf, Value::Array(items)) => Ok(Matcher::OneOf(items.clone())),
        (CaseMatcher::OneOf, _) => Err("is not a list".into()),
        (CaseMatcher::Matches, Value::String(source)) => Pattern::new(source)
            .map(Matcher::Matches)
            .map_err(|why| format!("is {why}")),
        (CaseMatcher::Matches, _) => Err("is not a string".into()),
        (CaseMatcher::Near { within }, _) => {
            let number = value.as_number().cloned();
            let value = number.or_else(|| lone_number(value.as_str()?));
            Ok(Matcher::Near {
                value: value.ok_or("is not a number")?,
                within,
            })
        }
    }
}
