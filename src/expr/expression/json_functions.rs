//! The functions that look for JSON in text. Unlike `json` they do not fail, so they can be negated and counted.

use cel::{DeclarationError, Env, common::value::CowVal};
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use super::{
    arguments::{CelArgs, CelResult, declare, json_argument, string_argument},
    errors::function_error,
    values::to_owned_cel,
};
use crate::expr::schema::Schema;

pub fn declare_all(env: &mut Env) -> Result<(), DeclarationError> {
    declare(env, "is_json", 1, is_json)?;
    declare(env, "json_objects", 1, json_objects)?;
    declare(env, "fits", 2, fits)
}

fn is_json<'b, 'v>(args: CelArgs<'b, 'v>) -> CelResult<'b, 'v> {
    let is_valid = serde_json::from_str::<IgnoredAny>(string_argument(&args[0])?).is_ok();
    Ok(CowVal::Owned(to_owned_cel(&is_valid.into())))
}

/// The objects in a text, without those that lie within another.
fn json_objects<'b, 'v>(args: CelArgs<'b, 'v>) -> CelResult<'b, 'v> {
    let mut rest = string_argument(&args[0])?;
    let mut objects = Vec::new();
    while let Some(start) = rest.find('{') {
        let mut values = Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        let mut length = 1;
        if let Some(Ok(object)) = values.next() {
            objects.push(object);
            length = values.byte_offset();
        }
        rest = &rest[start + length..];
    }
    Ok(CowVal::Owned(to_owned_cel(&objects.into())))
}

fn fits<'b, 'v>(args: CelArgs<'b, 'v>) -> CelResult<'b, 'v> {
    let schema = Schema::new(json_argument(&args[1])?).map_err(function_error)?;
    let fits = schema.violation(&json_argument(&args[0])?).is_none();
    Ok(CowVal::Owned(to_owned_cel(&fits.into())))
}
