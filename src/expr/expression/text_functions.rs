//! The functions that read text as people mean it.

use cel::{
    DeclarationError, Env, ExecutionError,
    common::{types::CelInt, value::CowVal},
};
use serde_json::Value;

use super::{
    arguments::{CelArgs, CelResult, declare, json_argument, string_argument},
    errors::{function_error, limit_error},
    values::to_owned_cel,
};
use crate::expr::{
    compare::kind_of, js_pattern::JsPattern, prose_number::number_in, similarity, unicode,
};

/// The most pairs of characters or words that one call may compare.
const MAX_PAIRS: u64 = 1_000_000_000;

pub fn declare_all(env: &mut Env) -> Result<(), DeclarationError> {
    declare(env, "number", 1, number)?;
    declare(env, "normalize", 1, |args| {
        result(unicode::normalize(string_argument(&args[0])?))
    })?;
    declare(env, "normalize", 2, |args| {
        let text = unicode::normalize_to(string_argument(&args[0])?, string_argument(&args[1])?);
        result(text.map_err(function_error)?)
    })?;
    declare(env, "casefold", 1, |args| {
        result(unicode::casefold(string_argument(&args[0])?))
    })?;
    declare(env, "js_matches", 2, js_matches)?;
    declare(env, "edit_distance", 2, edit_distance)?;
    declare(env, "rouge_n", 3, rouge_n)?;
    declare(env, "rouge_l", 2, rouge_l)
}

fn number<'b, 'v>(args: CelArgs<'b, 'v>) -> CelResult<'b, 'v> {
    match json_argument(&args[0])? {
        Value::String(text) => result(number_in(&text).map_err(function_error)?),
        Value::Number(number) => result(number),
        other => Err(function_error(format!(
            "`number` needs a string or a number, not {}",
            kind_of(&other)
        ))),
    }
}

fn js_matches<'b, 'v>(args: CelArgs<'b, 'v>) -> CelResult<'b, 'v> {
    let pattern = JsPattern::new(string_argument(&args[1])?, "").map_err(function_error)?;
    let matches = pattern.count(string_argument(&args[0])?, 1);
    result(matches.map_err(limit_error)? > 0)
}

fn edit_distance<'b, 'v>(args: CelArgs<'b, 'v>) -> CelResult<'b, 'v> {
    let left = string_argument(&args[0])?;
    let right = string_argument(&args[1])?;
    check_pairs(left.chars().count(), right.chars().count())?;
    result(strsim::levenshtein(left, right))
}

fn rouge_n<'b, 'v>(args: CelArgs<'b, 'v>) -> CelResult<'b, 'v> {
    let length = args[2].downcast_ref::<CelInt>().map(|n| *n.inner());
    let Some(length @ 1..=9) = length else {
        return Err(function_error("the `n` of `rouge_n` must be from 1 to 9"));
    };
    let answer = similarity::words(string_argument(&args[0])?);
    let reference = similarity::words(string_argument(&args[1])?);
    result(similarity::rouge_n(&answer, &reference, length as usize))
}

fn rouge_l<'b, 'v>(args: CelArgs<'b, 'v>) -> CelResult<'b, 'v> {
    let answer = similarity::words(string_argument(&args[0])?);
    let reference = similarity::words(string_argument(&args[1])?);
    check_pairs(answer.len(), reference.len())?;
    result(similarity::rouge_l(&answer, &reference))
}

fn check_pairs(left: usize, right: usize) -> Result<(), ExecutionError> {
    if left as u64 * right as u64 > MAX_PAIRS {
        return Err(ExecutionError::IterationBudgetExceeded { limit: MAX_PAIRS });
    }
    Ok(())
}

fn result<'b, 'v>(value: impl Into<Value>) -> CelResult<'b, 'v> {
    Ok(CowVal::Owned(to_owned_cel(&value.into())))
}
