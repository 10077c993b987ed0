//! Maps one assertion to a check, by its type.

use serde_json::Value;

use super::{
    check::{AssertionContext, MappedCheck, PromptfooAssertion, literal},
    model_graded::{MODEL_GRADED, judge},
    nunjucks::render_nunjucks,
    scripts::script,
    sources::file_reference,
    text_checks::{self, require_unparsed},
};
use crate::expr::JsPattern;

const KEYS: &[&str] = &[
    "type",
    "value",
    "threshold",
    "weight",
    "metric",
    "provider",
    "rubricPrompt",
    "transform",
    "contextTransform",
    "config",
    "normalizeUnicode",
    "description",
    "name",
];

/// `options` are those of the test. An error says why the assertion has no counterpart.
pub fn map_assertion(
    written: &Value,
    options: &Value,
    context: &AssertionContext,
) -> Result<MappedCheck, String> {
    if let Some(target) = written.get("$ref") {
        return Err(format!("its `$ref`, {target}, is not in the config itself"));
    }
    let full_type = written["type"].as_str().ok_or("it has no `type`")?;
    let kind = full_type.strip_prefix("not-").unwrap_or(full_type);
    let mut keys = written
        .as_object()
        .into_iter()
        .flat_map(|table| table.keys());
    if let Some(unknown) = keys.find(|key| !KEYS.contains(&key.as_str())) {
        return Err(format!("it has the unknown key `{unknown}`"));
    }
    let is_script = matches!(kind, "javascript" | "python");
    let assertion = PromptfooAssertion {
        kind,
        is_negated: kind != full_type,
        value: match &written["value"] {
            value if is_script && file_reference(value).is_some() => value.clone(),
            Value::Array(items) => items
                .iter()
                .map(|item| fill_in(item, context))
                .collect::<Result<_, _>>()?,
            value => fill_in(value, context)?,
        },
        threshold: optional_number(written, "threshold")?,
        written,
    };
    let transforms = transforms(&assertion, options)?;
    match kind {
        _ if is_script => script(&assertion, &transforms, context),
        _ if MODEL_GRADED.contains(&kind) => judge(&assertion, options, context),
        _ => negatable(&assertion, condition(&assertion, context)?),
    }
}

pub fn optional_number(table: &Value, key: &str) -> Result<Option<f64>, String> {
    match &table[key] {
        Value::Null => Ok(None),
        value => value
            .as_f64()
            .map(Some)
            .ok_or_else(|| format!("its `{key}` is not a number")),
    }
}

fn fill_in(value: &Value, context: &AssertionContext) -> Result<Value, String> {
    match (file_reference(value), value.as_str()) {
        (Some(reference), _) => context.files.content(reference),
        (_, Some(text)) if text.starts_with("package:") => {
            Err("a package computes its value".into())
        }
        (_, Some(text)) => render_nunjucks(text, context.vars).map(Value::from),
        _ => Ok(value.clone()),
    }
}

/// The JavaScript that changes the answer before the assertion sees it. Only a `javascript` assertion can run that.
fn transforms<'a>(
    assertion: &PromptfooAssertion<'a>,
    options: &'a Value,
) -> Result<Vec<&'a str>, String> {
    let of_test = options.get("transform").or(options.get("postprocess"));
    let mut transforms = Vec::new();
    for transform in [of_test, assertion.written.get("transform")]
        .into_iter()
        .flatten()
    {
        match transform.as_str() {
            _ if matches!(assertion.kind, "latency" | "cost") => {}
            Some(code) if assertion.kind == "javascript" && !code.starts_with("file://") => {
                transforms.push(code)
            }
            _ => return Err("it checks what a `transform` makes of the answer".into()),
        }
    }
    Ok(transforms)
}

fn negatable(assertion: &PromptfooAssertion, holds: String) -> Result<MappedCheck, String> {
    if assertion.is_negated {
        return MappedCheck::condition(format!("!({holds})"));
    }
    MappedCheck::condition(holds)
}

fn condition(assertion: &PromptfooAssertion, context: &AssertionContext) -> Result<String, String> {
    let answer = context.answer;
    let limit = assertion.threshold.ok_or("it has no `threshold`");
    match assertion.kind {
        "contains" | "contains-all" | "contains-any" | "icontains" | "icontains-all"
        | "icontains-any" => text_checks::contains(assertion, context),
        "equals" => text_checks::equals(assertion, context),
        "is-json" | "contains-json" => text_checks::json(assertion, context),
        "latency" => Ok(format!("double(duration_ms) <= {:?}", limit?)),
        "cost" if context.has_cost => Ok(format!("usage.cost <= {:?}", limit?)),
        "cost" => {
            Err("the runner needs `prices`, and then an oracle on `usage.cost` will do".into())
        }
        "starts-with" => {
            require_unparsed(context)?;
            Ok(format!(
                "{answer}.startsWith({})",
                literal(&assertion.required_text()?)
            ))
        }
        "regex" => {
            require_unparsed(context)?;
            let pattern = assertion.required_text()?;
            JsPattern::new(&pattern, "").map_err(|why| format!("its value is {why}"))?;
            Ok(format!("js_matches({answer}, {})", literal(&pattern)))
        }
        "levenshtein" => {
            require_unparsed(context)?;
            let most = limit.unwrap_or(5.0).floor();
            Ok(format!(
                "edit_distance({answer}, {}) <= {most}",
                literal(&assertion.text()?)
            ))
        }
        "word-count" => {
            require_unparsed(context)?;
            text_checks::word_count(assertion, context)
        }
        kind if kind.starts_with("similar") => Err("it needs embeddings".into()),
        kind if kind.starts_with("rouge") => Err(
            "`rouge_n` and `rouge_l` split words otherwise, and need a threshold of their own"
                .into(),
        ),
        "select-best" | "max-score" => {
            Err("it compares the answers of several prompts or providers".into())
        }
        _ => Err("trialrun has no check of that type".into()),
    }
}
