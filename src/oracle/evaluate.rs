//! Evaluates one oracle on one trial.

use serde_json::Value;

use super::{
    case_values::for_case,
    conditions::is_case_variable,
    decision::{CheckDecision, MissingValue},
    graders, look_alike, matchers,
    question::Question,
    quote::{quote, truncate},
    reads::oracle_reads,
    view::TrialView,
};
use crate::{
    expr::{Expr, Scope},
    format::{Fault, Matcher, Oracle},
};

/// Where one check stands.
pub enum CheckOutcome {
    /// It held. The text says what was seen.
    Held(String),
    /// It failed. The text says what was seen.
    Broken(String),
    /// A fault keeps it from being decided.
    Undecided(Fault),
    /// It waits for a judge or a program to reply.
    Pending(Question),
}

impl CheckOutcome {
    pub fn held(&self) -> bool {
        matches!(self, Self::Held(_))
    }

    pub fn broken(&self) -> bool {
        matches!(self, Self::Broken(_))
    }

    /// Why there is no decision, if there is none. A question with no reply is a `judge` fault.
    pub fn fault(&self) -> Option<Fault> {
        match self {
            Self::Held(_) | Self::Broken(_) => None,
            Self::Undecided(fault) => Some(fault.clone()),
            Self::Pending(question) => Some(question.unanswered_fault()),
        }
    }
}

impl From<Result<CheckDecision, Fault>> for CheckOutcome {
    fn from(decision: Result<CheckDecision, Fault>) -> Self {
        match decision {
            Ok(CheckDecision { held: true, saw }) => Self::Held(saw),
            Ok(CheckDecision { held: false, saw }) => Self::Broken(saw),
            Err(fault) => Self::Undecided(fault),
        }
    }
}

impl From<MissingValue> for CheckOutcome {
    fn from(missing: MissingValue) -> Self {
        match missing {
            MissingValue::BadEvidence(why) => Self::Broken(truncate(&why)),
            MissingValue::Fault(fault) => Self::Undecided(fault),
        }
    }
}

/// Evaluates an oracle of one step or, with no `step`, of the whole case.
pub fn evaluate_at_step(view: &TrialView, step: Option<usize>, oracle: &Oracle) -> CheckOutcome {
    let Some(step) = step else {
        return evaluate(view, oracle);
    };
    match view.at_step(step) {
        Some(step_view) => evaluate(&step_view, oracle),
        None => CheckOutcome::Broken("the target never reached this step".into()),
    }
}

/// Evaluates an oracle. The caller has checked its `when`.
pub fn evaluate(view: &TrialView, oracle: &Oracle) -> CheckOutcome {
    let oracle = &match for_case(oracle, view.case) {
        Ok(filled_in) => filled_in,
        Err(why) => return MissingValue::BadEvidence(why).into(),
    };
    if let Err(missing) = view.require_measured(&oracle_reads(oracle)) {
        return missing.into();
    }
    if let Some(grader) = &oracle.grader {
        return match graders::target_text(view, &grader.target) {
            Ok(text) => check_value(view, oracle, &text.into()),
            Err(missing) => missing.into(),
        };
    }
    let outcome = match &oracle.each {
        Some(each) => view
            .list(each)
            .map(|items| evaluate_each(view, oracle, &items)),
        None => view
            .value(&oracle.that)
            .map(|value| check_value(view, oracle, &value)),
    };
    outcome.unwrap_or_else(CheckOutcome::from)
}

/// The oracle must hold for every item. An item that fails decides it, even after an undecided one.
fn evaluate_each(view: &TrialView, oracle: &Oracle, items: &[Value]) -> CheckOutcome {
    if items.is_empty() {
        return CheckOutcome::Broken("an empty list, so nothing was checked".into());
    }
    let values = view.value_for_each(&oracle.that, items);
    let mut first_fault = None;
    for (index, (item, value)) in items.iter().zip(values).enumerate() {
        let outcome = match value {
            Ok(value) => check_value(&view.with_item(item), oracle, &value),
            Err(missing) => missing.into(),
        };
        match outcome {
            CheckOutcome::Held(_) => {}
            CheckOutcome::Broken(saw) if oracle.that.is_variable("item") => {
                return CheckOutcome::Broken(format!("item {index}: {saw}"));
            }
            CheckOutcome::Broken(saw) => {
                return CheckOutcome::Broken(format!("item {index}: {saw}, for {}", quote(item)));
            }
            // Items are asked about in order, so no later one has a reply.
            CheckOutcome::Pending(_) => return outcome,
            CheckOutcome::Undecided(fault) => {
                first_fault.get_or_insert(fault);
            }
        }
    }
    match first_fault {
        Some(fault) => CheckOutcome::Undecided(fault),
        None => CheckOutcome::Held(format!("{} item(s)", items.len())),
    }
}

/// Gives the value of `that` to the oracle's matcher, judge or program.
fn check_value(view: &TrialView, oracle: &Oracle, value: &Value) -> CheckOutcome {
    let question = match &oracle.matcher {
        Matcher::Judge(judge) => Question::for_judge(view, oracle, judge, value),
        Matcher::Command(command) => Question::for_program(view, oracle, command, value),
        Matcher::Graded(rule) => {
            return graders::decide(rule, value.as_str().unwrap_or_default()).into();
        }
        _ => return apply_matcher(view, oracle, value),
    };
    match question {
        Ok(question) => match question.decide(view.observation) {
            Some(decision) => decision.into(),
            None => CheckOutcome::Pending(question),
        },
        Err(missing) => missing.into(),
    }
}

fn apply_matcher(view: &TrialView, oracle: &Oracle, value: &Value) -> CheckOutcome {
    match matchers::apply(oracle, value) {
        Ok(true) => CheckOutcome::Held(quote(value)),
        Ok(false) if matches!(oracle.matcher, Matcher::True) => {
            CheckOutcome::Broken(explain_false(&oracle.that, &view.scope))
        }
        Ok(false) => CheckOutcome::Broken(quote(value)),
        Err(remark) => CheckOutcome::Broken(format!("{} ({})", quote(value), truncate(&remark))),
    }
}

/// "false" alone would not show what the target did. This adds the comparison that failed, or else
/// the first two parts of the evidence that the condition reads.
fn explain_false(condition: &Expr, scope: &Scope) -> String {
    if let Some(comparison) = condition.false_comparison(scope) {
        let left = quote(&comparison.left);
        let right = quote(&comparison.right);
        let hidden = look_alike::between(&comparison.right, &comparison.left);
        let remark = hidden
            .map(|remark| format!(" ({remark})"))
            .unwrap_or_default();
        return format!("false: {left} {} {right}{remark}", comparison.sign);
    }
    let mut parts: Vec<String> = condition
        .reads()
        .iter()
        .filter(|read| !is_case_variable(read.variable()) && read.variable() != "item")
        .filter_map(|read| describe_path(scope, &read.path))
        .collect();
    parts.dedup();
    parts.truncate(2);
    if parts.is_empty() {
        "false".into()
    } else {
        format!("false, with {}", parts.join(" and "))
    }
}

/// Writes `path = value`, going as far down the path as keys lead.
fn describe_path(scope: &Scope, path: &[String]) -> Option<String> {
    let mut value = scope.get(&path[0]).ok()?;
    let mut depth = 1;
    while let Some(inner) = path.get(depth).and_then(|key| value.get(key)) {
        value = inner;
        depth += 1;
    }
    Some(format!("{} = {}", path[..depth].join("."), quote(value)))
}
