//! Checks each function call when an expression is compiled.
//!
//! A misspelt function would otherwise fail every trial, and the target would get the blame.

use cel::common::ast::{CallExpr, Expr, LiteralValue};

use super::functions::ENV;
use crate::expr::{pattern::Pattern, unicode::normalize_to};

/// Checks that the function exists in the form in which it is called, and that a literal regular
/// expression given to it is valid.
pub fn check_call(call: &CallExpr) -> Result<(), String> {
    let name = call.func_name.as_str();
    if is_operator_or_internal(name) {
        return Ok(());
    }
    let Some(function) = ENV.function(name) else {
        return Err(format!("there is no function `{name}`{}", suggestion(name)));
    };

    let is_method = call.target.is_some();
    let arity = call.args.len() + usize::from(is_method);
    let has_overload = function.overloads().any(|overload| {
        overload.is_member_function() == is_method && overload.arg_types().len() == arity
    });
    if !has_overload {
        let form = if is_method {
            "as a method"
        } else {
            "as a plain function"
        };
        return Err(format!(
            "`{name}` cannot be called {form} with {} argument(s)",
            call.args.len()
        ));
    }

    if matches!(name, "matches" | "captures")
        && let Some(last) = call.args.last()
        && let Expr::Literal(LiteralValue::String(source)) = &last.expr
    {
        Pattern::new(source)?;
    }
    if let ("normalize", [_, form]) = (name, &call.args[..])
        && let Expr::Literal(LiteralValue::String(form)) = &form.expr
    {
        normalize_to("", form)?;
    }
    Ok(())
}

/// The parser writes operators as calls of functions such as `_+_`, `_[?_]` and `@in`.
fn is_operator_or_internal(name: &str) -> bool {
    let is_sign = name.ends_with('_') && !name.contains(char::is_alphanumeric);
    is_sign || name.starts_with('@') || name.starts_with("_[")
}

/// What to write in place of a function that other languages have.
fn suggestion(name: &str) -> &'static str {
    match name {
        "len" | "length" | "count" => "; use `size`",
        "lower" | "toLowerCase" => "; use `casefold(s)`, or `lowerAscii`",
        "upper" | "toUpperCase" => "; use `upperAscii`",
        "includes" => "; use `contains` on a string, or `in` on a list",
        "levenshtein" => "; use `edit_distance`",
        "rouge" => "; use `rouge_n` or `rouge_l`",
        "strip" => "; use `trim`",
        "any" | "some" => "; use `exists`",
        "all" | "exists" | "exists_one" | "map" | "filter" | "sortBy" | "optMap" | "optFlatMap" => {
            "; write `list.NAME(x, expression)`"
        }
        "abs" | "round" | "floor" | "ceil" => "; put `math.` before it",
        _ => "",
    }
}
