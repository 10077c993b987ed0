//! Declares functions, and reads their arguments.

use cel::{
    DeclarationError, Env, ExecutionError,
    common::{
        functions::Function,
        types::{CelString, DYN_TYPE},
        value::CowVal,
    },
};
use serde_json::Value;

use super::{errors::function_error, values::to_json};

pub type CelArgs<'b, 'v> = Vec<CowVal<'b, 'v>>;
pub type CelResult<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

/// Declares a function that takes `arity` arguments of any type.
pub fn declare(
    env: &mut Env,
    name: &str,
    arity: usize,
    function: Function,
) -> Result<(), DeclarationError> {
    let argument_types: Vec<_> = (0..arity).map(|_| DYN_TYPE).collect();
    env.add_overload(name, &format!("{name}/{arity}"), argument_types, function)
}

pub fn string_argument<'b>(argument: &'b CowVal<'_, '_>) -> Result<&'b str, ExecutionError> {
    match argument.downcast_ref::<CelString>() {
        Some(text) => Ok(text.inner()),
        None => Err(function_error(format!(
            "found {} where string is needed",
            argument.get_type().name()
        ))),
    }
}

pub fn json_argument(argument: &CowVal) -> Result<Value, ExecutionError> {
    let value: cel::Value = argument.as_ref().try_into()?;
    to_json(&value).map_err(function_error)
}
