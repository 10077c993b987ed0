//! The `score` that an oracle's program prints, as a measure.

use super::{question::Question, tally::Contribution, view::TrialView};
use crate::{
    expr::read_json,
    format::{Matcher, Oracle},
};

/// What a trial adds to the mean of the program's scores. `view` is `None` if the target did not finish.
pub fn score_contribution(
    view: Option<&TrialView>,
    step: Option<usize>,
    oracle: &Oracle,
) -> Contribution {
    let nothing_to_score = Contribution::Uncountable { of: None };
    let view = view.and_then(|view| match step {
        Some(step) => view.at_step(step),
        None => Some(view.clone()),
    });
    let (Some(view), Matcher::Command(command)) = (&view, &oracle.matcher) else {
        return nothing_to_score;
    };
    let Ok(value) = view.value(&oracle.that) else {
        return nothing_to_score;
    };
    if let Ok(question) = Question::for_program(view, oracle, command, &value)
        && let Some(Ok(reply)) = view.observation.replies.get(&question.key)
        && let Ok(verdict) = read_json(&reply.text)
        && let Some(count) = verdict["score"].as_f64()
    {
        return Contribution::Counted { count, of: 1.0 };
    }
    Contribution::Unmeasured
}
