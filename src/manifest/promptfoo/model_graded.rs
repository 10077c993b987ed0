//! The assertions that a model grades. The judge gets their criteria in trialrun's own prompt.

use serde_json::{Value, json};

use super::check::{AssertionContext, MappedCheck, PromptfooAssertion, scalar_text};

pub const MODEL_GRADED: &[&str] = &[
    "llm-rubric",
    "model-graded-closedqa",
    "g-eval",
    "factuality",
    "model-graded-factuality",
];

/// `options` are those of the test, which an assertion's own keys override.
pub fn judge(
    assertion: &PromptfooAssertion,
    options: &Value,
    context: &AssertionContext,
) -> Result<MappedCheck, String> {
    let setting = |key: &str| assertion.written.get(key).unwrap_or(&options[key]);
    for key in ["rubricPrompt", "factuality"] {
        if !setting(key).is_null() {
            return Err(format!(
                "it has a `{key}` of its own, and the judge has trialrun's prompt"
            ));
        }
    }
    let (mut criteria, threshold) = criteria(assertion)?;
    if assertion.is_negated {
        if threshold.is_some() {
            return Err("a judge's threshold cannot be an upper bound".into());
        }
        criteria = format!(
            "Score 1 if the answer does NOT meet the following, and 0 if it does.\n\n{criteria}"
        );
    }
    let mut judge = json!({ "instructions": as_template(&criteria) });
    if let Some(threshold) = threshold {
        if threshold <= 0.0 || threshold > 1.0 {
            return Err("a judge's threshold must be above 0 and at most 1".into());
        }
        judge["threshold"] = threshold.into();
    }
    (context.accept_grader)(setting("provider"))?;
    Ok(MappedCheck::Asked(json!({ "judge": judge })))
}

/// What the judge is told, and the score that passes where promptfoo has one.
fn criteria(assertion: &PromptfooAssertion) -> Result<(String, Option<f64>), String> {
    let g_eval_threshold = assertion.threshold.or(Some(0.7));
    Ok(match (assertion.kind, &assertion.value) {
        ("llm-rubric", Value::Object(_) | Value::Array(_)) => {
            (assertion.value.to_string(), assertion.threshold)
        }
        ("llm-rubric", _) => (assertion.required_text()?, assertion.threshold),
        ("model-graded-closedqa", _) => (assertion.required_text()?, None),
        ("g-eval", Value::Array(items)) if !items.is_empty() => {
            let items: Option<Vec<_>> = items.iter().map(scalar_text).collect();
            let list = items.ok_or("its values must be text")?.join("\n- ");
            (
                format!("Score each of these from 0 to 1, and give the mean:\n- {list}"),
                g_eval_threshold,
            )
        }
        ("g-eval", _) => (assertion.required_text()?, g_eval_threshold),
        _ => {
            let reference = assertion.required_text()?;
            (
                format!(
                    "The answer's facts agree with this reference, though it may say more or less:\n\n{reference}"
                ),
                None,
            )
        }
    })
}

/// A template that gives `text`.
fn as_template(text: &str) -> String {
    let protected = text
        .replace("{{", "\0{")
        .replace("{%", "\0%")
        .replace("{#", "\0#");
    protected.replace('\0', "{{ '{' }}")
}
