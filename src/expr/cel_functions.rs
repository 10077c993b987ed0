//! The functions that expressions can call. Those named `@…` replace operators when a tree is prepared.

use std::sync::{Arc, LazyLock};

use cel::{
    DeclarationError, Env, ExecutionError, RuntimeOptions,
    common::{
        functions::Function,
        types::{
            CelBool, CelDouble, CelInt, CelList, CelMap, CelString, CelUInt, DYN_TYPE, Kind,
            LIST_TYPE,
        },
        value::{CowVal, Val},
    },
    extensions,
};
use serde_json::Value;

use super::{
    Pattern,
    cel_values::{to_json, to_owned_cel},
    json_of,
};

const MAX_ITERATIONS: u64 = 10_000_000;

pub static ENV: LazyLock<Arc<Env>> =
    LazyLock::new(|| Arc::new(environment().expect("distinct function names")));

type Args<'b, 'v> = Vec<CowVal<'b, 'v>>;
type Returned<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

fn environment() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    for extension in [
        extensions::strings,
        extensions::lists,
        extensions::math,
        extensions::sets,
        extensions::encoders,
    ] {
        env.add_extension(extension)?;
    }
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    let functions: [(&str, usize, Function); 11] = [
        ("parse_json", 1, parse_json),
        ("captures", 2, captures),
        ("subset", 2, subset),
        ("@matches", 2, matches),
        ("@ordered", 1, ordered),
        ("@_!=_", 2, differs),
        ("@_+_", 2, |args| arithmetic('+', &*args[0], &*args[1])),
        ("@_-_", 2, |args| arithmetic('-', &*args[0], &*args[1])),
        ("@_*_", 2, |args| arithmetic('*', &*args[0], &*args[1])),
        ("@_/_", 2, |args| arithmetic('/', &*args[0], &*args[1])),
        ("@_%_", 2, |args| arithmetic('%', &*args[0], &*args[1])),
    ];
    for (name, arity, function) in functions {
        env.add_overload(
            name,
            name,
            (0..arity).map(|_| DYN_TYPE).collect::<Vec<_>>(),
            function,
        )?;
    }
    env.add_member_overload("sum", "list.sum()", LIST_TYPE, vec![], sum)?;
    Ok(env)
}

fn failure(message: impl ToString) -> ExecutionError {
    ExecutionError::function_error("@", message)
}

fn text<'b>(value: &'b CowVal<'_, '_>) -> Result<&'b str, ExecutionError> {
    let text = value.downcast_ref::<CelString>().map(CelString::inner);
    text.ok_or_else(|| {
        failure(format!(
            "found {} where string is needed",
            value.get_type().name()
        ))
    })
}

fn truth<'b, 'v>(value: bool) -> Returned<'b, 'v> {
    Ok(CowVal::owned(CelBool::from(value)))
}

fn parse_json<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let parsed =
        json_of(text(&args[0])?).map_err(|why| failure(why.replace("the answer", "the string")))?;
    Ok(CowVal::Owned(to_owned_cel(&parsed)))
}

fn captures<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let found = Pattern::new(text(&args[1])?)
        .map_err(failure)?
        .captures(text(&args[0])?);
    Ok(CowVal::Owned(to_owned_cel(&Value::Array(found))))
}

/// The library's own compiles the pattern on every call.
fn matches<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    truth(
        Pattern::new(text(&args[1])?)
            .map_err(failure)?
            .is_match(text(&args[0])?),
    )
}

fn subset<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    comparable(&*args[0], &*args[1])?;
    let json = |value: &CowVal| to_json(&value.as_ref().try_into()?).map_err(failure);
    truth(super::subset(&json(&args[0])?, &json(&args[1])?))
}

/// A value of the wrong type must not pass for "something else". Null may be compared with anything.
fn differs<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    if args
        .iter()
        .all(|arg| arg.get_type().kind() != Kind::NullType)
    {
        comparable(&*args[0], &*args[1])?;
    }
    truth(!args[0].equals(&*args[1]))
}

fn comparable(a: &dyn Val, b: &dyn Val) -> Result<(), ExecutionError> {
    if a.get_type().kind() == b.get_type().kind() || (number(a).is_some() && number(b).is_some()) {
        return Ok(());
    }
    Err(failure(format!(
        "cannot compare {} with {}",
        a.get_type().name(),
        b.get_type().name()
    )))
}

/// A loop over a table takes its keys in order, not in the order of a hash map.
fn ordered<'b, 'v>(mut args: Args<'b, 'v>) -> Returned<'b, 'v> {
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

fn sum<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let items = args[0]
        .downcast_ref::<CelList>()
        .ok_or_else(|| failure("only a list has a sum"))?;
    items
        .iter()
        .try_fold(CowVal::owned(CelInt::from(0)), |total, item| {
            arithmetic('+', &*total, &**item)
        })
}

fn number(value: &dyn Val) -> Option<f64> {
    let double = value.downcast_ref::<CelDouble>().map(|x| *x.inner());
    let signed = || value.downcast_ref::<CelInt>().map(|x| *x.inner() as f64);
    double
        .or_else(signed)
        .or_else(|| value.downcast_ref::<CelUInt>().map(|x| *x.inner() as f64))
}

/// JSON does not tell 2 from 2.0, so an integer beside a double counts as a double.
fn arithmetic<'b, 'v>(operator: char, a: &(dyn Val + 'v), b: &(dyn Val + 'v)) -> Returned<'b, 'v> {
    let inapplicable = || {
        failure(format!(
            "`{operator}` does not apply to {} and {}",
            a.get_type().name(),
            b.get_type().name()
        ))
    };
    if matches!(operator, '/' | '%') && number(b) == Some(0.0) {
        return Err(failure("division by zero"));
    }
    if let (Some(x), Some(y)) = (number(a), number(b))
        && [a, b]
            .iter()
            .any(|side| side.get_type().kind() == Kind::Double)
    {
        let result = match operator {
            '+' => x + y,
            '-' => x - y,
            '*' => x * y,
            '/' => x / y,
            _ => x % y,
        };
        return Ok(CowVal::owned(CelDouble::from(result)));
    }
    // The library would append a table's keys to a list, in hash order.
    if b.get_type().kind() == Kind::Map {
        return Err(inapplicable());
    }
    let result = match operator {
        '+' => a.as_adder().map(|a| a.add(b)),
        '-' => a.as_subtractor().map(|a| a.sub(b)),
        '*' => a.as_multiplier().map(|a| a.mul(b)),
        '/' => a.as_divider().map(|a| a.div(b)),
        _ => a.as_modder().map(|a| a.modulo(b)),
    };
    Ok(CowVal::Owned(
        result.ok_or_else(inapplicable)??.into_owned(),
    ))
}
