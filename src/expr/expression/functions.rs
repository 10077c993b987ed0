//! The functions that expressions can call.
//!
//! Users cannot write a name that starts with `@`. Those functions replace the library's operators
//! when a tree is prepared.

use std::{
    cmp::Ordering,
    sync::{Arc, LazyLock},
};

use cel::{
    DeclarationError, Env, ExecutionError, RuntimeOptions,
    common::{
        functions::Function,
        types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelString, Kind, LIST_TYPE, Type},
        value::{CowVal, Val},
    },
    extensions,
};
use serde_json::Value;

use super::{
    arguments::{CelArgs, CelResult, declare, json_argument, string_argument},
    arithmetic::ArithmeticOp,
    big_integer::{BIG_INTEGER, as_integer, as_number, equal, integer_to_cel, order},
    errors::function_error,
    json_functions,
    macros::ORDERED,
    text_functions,
    values::to_owned_cel,
};
use crate::expr::{compare, json_text::parse_answer_json, pattern::Pattern};

/// Our replacement for `==`.
pub const EQUALS: &str = "@_==_";

const MAX_ITERATIONS: u64 = 10_000_000;

/// The library's functions and extensions, with ours added.
pub static ENV: LazyLock<Arc<Env>> =
    LazyLock::new(|| Arc::new(environment().expect("distinct function names")));

fn environment() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    env.add_extension(extensions::strings)?;
    env.add_extension(extensions::lists)?;
    env.add_extension(extensions::math)?;
    env.add_extension(extensions::sets)?;
    env.add_extension(extensions::encoders)?;
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));

    declare(&mut env, "parse_json", 1, parse_json)?;
    declare(&mut env, "captures", 2, captures)?;
    declare(&mut env, "subset", 2, subset)?;
    env.add_member_overload("sum", "list.sum()", LIST_TYPE, vec![], sum)?;
    text_functions::declare_all(&mut env)?;
    json_functions::declare_all(&mut env)?;
    declare_comparisons(&mut env)?;
    declare_big_integer_overloads(&mut env)?;

    declare(&mut env, "@matches", 2, matches)?;
    declare(&mut env, ORDERED, 1, ordered)?;
    declare(&mut env, "@_+_", 2, |args| binary(ArithmeticOp::Add, args))?;
    declare(&mut env, "@_-_", 2, |args| {
        binary(ArithmeticOp::Subtract, args)
    })?;
    declare(&mut env, "@_*_", 2, |args| {
        binary(ArithmeticOp::Multiply, args)
    })?;
    declare(&mut env, "@_/_", 2, |args| {
        binary(ArithmeticOp::Divide, args)
    })?;
    declare(&mut env, "@_%_", 2, |args| {
        binary(ArithmeticOp::Remainder, args)
    })?;
    Ok(env)
}

fn declare_comparisons(env: &mut Env) -> Result<(), DeclarationError> {
    declare(env, EQUALS, 2, |args| {
        Ok(boolean(equal(&*args[0], &*args[1])))
    })?;
    declare(env, "@_!=_", 2, not_equal)?;
    declare(env, "@_<_", 2, |args| {
        is_ordered("<", Ordering::is_lt, args)
    })?;
    declare(env, "@_<=_", 2, |args| {
        is_ordered("<=", Ordering::is_le, args)
    })?;
    declare(env, "@_>_", 2, |args| {
        is_ordered(">", Ordering::is_gt, args)
    })?;
    declare(env, "@_>=_", 2, |args| {
        is_ordered(">=", Ordering::is_ge, args)
    })
}

fn declare_big_integer_overloads(env: &mut Env) -> Result<(), DeclarationError> {
    let overloads: [(&str, Function); 4] = [
        ("int", |mut args| Ok(args.remove(0))),
        ("double", |args| {
            let double = as_number(&*args[0]).unwrap_or_default();
            Ok(CowVal::owned(CelDouble::from(double)))
        }),
        ("string", |args| {
            let integer = as_integer(&*args[0]).unwrap_or_default();
            Ok(CowVal::owned(CelString::from(integer.to_string())))
        }),
        ("math.abs", |args| {
            let (_sign, size) = as_integer(&*args[0]).unwrap_or_default().into_parts();
            Ok(CowVal::Owned(integer_to_cel(size.into())))
        }),
    ];
    for (name, function) in overloads {
        let argument = Type::new_opaque_type(BIG_INTEGER);
        env.add_overload(name, &format!("{name}(big)"), vec![argument], function)?;
    }
    Ok(())
}

fn parse_json<'b, 'v>(args: CelArgs<'b, 'v>) -> CelResult<'b, 'v> {
    match parse_answer_json(string_argument(&args[0])?) {
        Ok(parsed) => Ok(CowVal::Owned(to_owned_cel(&parsed))),
        Err(why) => Err(function_error(why.replace("the answer", "the string"))),
    }
}

fn captures<'b, 'v>(args: CelArgs<'b, 'v>) -> CelResult<'b, 'v> {
    let pattern = pattern_argument(&args[1])?;
    let found = pattern.captures(string_argument(&args[0])?);
    Ok(CowVal::Owned(to_owned_cel(&Value::Array(found))))
}

fn subset<'b, 'v>(args: CelArgs<'b, 'v>) -> CelResult<'b, 'v> {
    check_comparable(&*args[0], &*args[1])?;
    let value = json_argument(&args[0])?;
    let part = json_argument(&args[1])?;
    Ok(boolean(compare::subset(&value, &part)))
}

fn sum<'b, 'v>(args: CelArgs<'b, 'v>) -> CelResult<'b, 'v> {
    let Some(items) = args[0].downcast_ref::<CelList>() else {
        return Err(function_error("only a list has a sum"));
    };
    let mut total = CowVal::owned(CelInt::from(0));
    for item in items.iter() {
        total = ArithmeticOp::Add.apply(&*total, &**item)?;
    }
    Ok(total)
}

/// Replaces the library's `matches`, which compiles the pattern on every call.
fn matches<'b, 'v>(args: CelArgs<'b, 'v>) -> CelResult<'b, 'v> {
    let pattern = pattern_argument(&args[1])?;
    Ok(boolean(pattern.is_match(string_argument(&args[0])?)))
}

/// Wraps the range of every loop, so that a table's keys come sorted and not in hash order.
fn ordered<'b, 'v>(mut args: CelArgs<'b, 'v>) -> CelResult<'b, 'v> {
    let range = args.remove(0);
    let Some(table) = range.downcast_ref::<CelMap>() else {
        return Ok(range);
    };
    let mut keys: Vec<_> = table.inner().keys().collect();
    keys.sort();
    let keys: Vec<Box<dyn Val + 'v>> = keys
        .into_iter()
        .map(|key| key.inner().clone_as_boxed())
        .collect();
    Ok(CowVal::owned(CelList::from(keys)))
}

/// Replaces `!=`, so that a value of the wrong type cannot pass for "something else". Null may be
/// compared with anything.
fn not_equal<'b, 'v>(args: CelArgs<'b, 'v>) -> CelResult<'b, 'v> {
    let has_null = args
        .iter()
        .any(|arg| arg.get_type().kind() == Kind::NullType);
    if !has_null {
        check_comparable(&*args[0], &*args[1])?;
    }
    Ok(boolean(!equal(&*args[0], &*args[1])))
}

fn is_ordered<'b, 'v>(
    sign: &str,
    accepts: fn(Ordering) -> bool,
    args: CelArgs<'b, 'v>,
) -> CelResult<'b, 'v> {
    let ordering = order(sign, &*args[0], &*args[1])?;
    Ok(boolean(ordering.is_some_and(accepts)))
}

fn binary<'b, 'v>(operator: ArithmeticOp, args: CelArgs<'b, 'v>) -> CelResult<'b, 'v> {
    operator.apply(&*args[0], &*args[1])
}

/// Two values can be compared if they are of one type, or both numbers.
fn check_comparable(a: &dyn Val, b: &dyn Val) -> Result<(), ExecutionError> {
    if a.get_type().kind() == b.get_type().kind() {
        return Ok(());
    }
    if as_number(a).is_some() && as_number(b).is_some() {
        return Ok(());
    }
    Err(function_error(format!(
        "cannot compare {} with {}",
        a.get_type().name(),
        b.get_type().name()
    )))
}

fn pattern_argument(argument: &CowVal) -> Result<Pattern, ExecutionError> {
    Pattern::new(string_argument(argument)?).map_err(function_error)
}

fn boolean<'b, 'v>(truth: impl Into<CelBool>) -> CowVal<'b, 'v> {
    CowVal::owned(truth.into())
}
