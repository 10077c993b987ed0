//! The assertions that an expression can decide.

use serde_json::Value;

use super::{
    check::{AssertionContext, PromptfooAssertion, literal, scalar_text},
    sources::PromptfooFiles,
};
use crate::expr::Schema;

/// `contains`, `icontains`, and their forms with `-all` and `-any`.
pub fn contains(
    assertion: &PromptfooAssertion,
    context: &AssertionContext,
) -> Result<String, String> {
    let parts = match &assertion.value {
        _ if assertion.kind.ends_with("contains") => vec![assertion.text()?],
        Value::String(text) => split_list(text)?,
        Value::Array(items) => {
            let texts: Option<_> = items.iter().map(scalar_text).collect();
            texts.ok_or("its values must be text")?
        }
        _ => return Err("its value must be a list".into()),
    };
    if parts.is_empty() || parts.iter().any(String::is_empty) {
        return Err("it looks for empty text, which every answer has".into());
    }
    let mut conditions = Vec::new();
    for part in &parts {
        if part.contains(['"', '{', '}', '[', ']', ':', ',']) {
            require_unparsed(context)?;
        }
        let (answer, wanted) = comparable(assertion, context, part);
        conditions.push(if assertion.kind.starts_with('i') {
            // Full case folding would take `ss` for `ß`, which promptfoo does not.
            let pattern = format!("(?i){}", regex::escape(part));
            format!("{answer}.matches({})", literal(&pattern))
        } else {
            format!("{answer}.contains({wanted})")
        });
    }
    Ok(conditions.join(if assertion.kind.ends_with("-any") {
        " || "
    } else {
        " && "
    }))
}

/// Splits at commas. An item in double quotes may have them, and `\"` or `""` for a quote.
fn split_list(text: &str) -> Result<Vec<String>, String> {
    let mut items = Vec::new();
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|next: char| next == ',' || next.is_whitespace());
        if rest.is_empty() {
            return Ok(items);
        }
        if let Some(quoted) = rest.strip_prefix('"') {
            let (item, after) =
                split_quoted(quoted).ok_or("an item of its list is not well quoted")?;
            items.push(item);
            rest = after;
        } else {
            let (item, after) = rest.split_once(',').unwrap_or((rest, ""));
            items.push(item.trim().into());
            rest = after;
        }
    }
}

/// The text up to the closing quote, and what follows that.
fn split_quoted(text: &str) -> Option<(String, &str)> {
    let mut item = String::new();
    let mut characters = text.chars();
    loop {
        let character = characters.next()?;
        let rest = characters.as_str();
        match character {
            '\\' if rest.starts_with(['"', '\\']) => item.extend(characters.next()),
            '"' if rest.starts_with('"') => item.extend(characters.next()),
            '"' if rest.trim().is_empty() || rest.trim_start().starts_with(',') => {
                return Some((item, rest));
            }
            '"' => return None,
            _ => item.push(character),
        }
    }
}

/// The expressions for the answer and for `wanted`, in the Unicode form that the assertion asks for.
fn comparable(
    assertion: &PromptfooAssertion,
    context: &AssertionContext,
    wanted: &str,
) -> (String, String) {
    let form = match &assertion.written["normalizeUnicode"] {
        _ if !matches!(assertion.kind, "equals" | "contains") => None,
        Value::Bool(true) => Some("NFC"),
        other => other.as_str(),
    };
    let normalized = |text: &str| match form {
        Some(form) => format!("normalize({text}, {})", literal(form)),
        None => text.into(),
    };
    (normalized(context.answer), normalized(&literal(wanted)))
}

pub fn require_unparsed(context: &AssertionContext) -> Result<(), String> {
    if context.is_parsed {
        return Err("promptfoo applies it to the structured answer written out anew, and not to the model's text".into());
    }
    Ok(())
}

pub fn equals(
    assertion: &PromptfooAssertion,
    context: &AssertionContext,
) -> Result<String, String> {
    let answer = context.answer;
    if assertion.value.is_object() || assertion.value.is_array() {
        let wanted = literal(&assertion.value.to_string());
        // Within lists, values of two types are unequal and no error.
        return Ok(format!(
            "is_json({answer}) && [parse_json({answer})] == [parse_json({wanted})]"
        ));
    }
    require_unparsed(context)?;
    let (answer, wanted) = comparable(assertion, context, &assertion.text()?);
    Ok(format!("{answer} == {wanted}"))
}

/// `is-json` and `contains-json`, whose value is a schema if they have one.
pub fn json(assertion: &PromptfooAssertion, context: &AssertionContext) -> Result<String, String> {
    let schema = match &assertion.value {
        Value::String(text) => PromptfooFiles::parse(text)?,
        other => other.clone(),
    };
    let answer = context.answer;
    let is_whole = assertion.kind == "is-json";
    if schema.is_null() {
        return Ok(match is_whole {
            true => format!("is_json({answer})"),
            false => format!("size(json_objects({answer})) > 0"),
        });
    }
    let written = literal(&schema.to_string());
    Schema::new(schema).map_err(|why| format!("its value is {why}"))?;
    Ok(match is_whole {
        true => format!("is_json({answer}) && fits(parse_json({answer}), parse_json({written}))"),
        false => {
            format!("json_objects({answer}).exists(found, fits(found, parse_json({written})))")
        }
    })
}

pub fn word_count(
    assertion: &PromptfooAssertion,
    context: &AssertionContext,
) -> Result<String, String> {
    let words = format!(r"size(captures({}, '\\S+'))", context.answer);
    if let Ok(Ok(exact)) = assertion.text().map(|text| text.parse::<u32>()) {
        return Ok(format!("{words} == {exact}"));
    }
    let mut bounds = Vec::new();
    for (key, sign) in [("min", ">="), ("max", "<=")] {
        if let Some(bound) = assertion.value.get(key) {
            let bound = bound.as_u64().ok_or("its bounds must be whole numbers")?;
            bounds.push(format!("{words} {sign} {bound}"));
        }
    }
    if bounds.is_empty() {
        return Err("its value must be a number, or have `min` or `max`".into());
    }
    Ok(bounds.join(" && "))
}
