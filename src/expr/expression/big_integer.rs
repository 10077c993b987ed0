//! Integers beyond 64 bits, for which CEL has no type, and the comparisons that keep them exact.

use std::{cmp::Ordering, sync::Arc};

use cel::{
    ExecutionError,
    common::{
        types::{CelDouble, CelInt, CelUInt, Kind},
        value::Val,
    },
    objects::Opaque,
};
use num_bigint::BigInt;

use super::errors::function_error;
use crate::expr::numbers::{to_double, whole_double};

pub const BIG_INTEGER: &str = "big integer";

#[derive(Debug, PartialEq, Eq)]
pub struct BigInteger(pub BigInt);

impl Opaque for BigInteger {
    fn runtime_type_name(&self) -> &str {
        BIG_INTEGER
    }
}

/// Gives an integer the narrowest type that holds it. Signed comes first, so that `json.n + 1` works.
pub fn integer_to_cel<'v>(integer: BigInt) -> Box<dyn Val + 'v> {
    if let Ok(signed) = i64::try_from(&integer) {
        return Box::new(CelInt::from(signed));
    }
    if let Ok(unsigned) = u64::try_from(&integer) {
        return Box::new(CelUInt::from(unsigned));
    }
    let opaque = cel::Value::Opaque(Arc::new(BigInteger(integer)));
    Box::<dyn Val>::try_from(opaque).expect("an opaque value converts")
}

pub fn as_big_integer(value: &dyn Val) -> Option<BigInt> {
    if value.get_type().kind() != Kind::Opaque {
        return None;
    }
    match cel::Value::try_from(value).ok()? {
        cel::Value::Opaque(opaque) => Some(opaque.downcast_ref::<BigInteger>()?.0.clone()),
        _ => None,
    }
}

/// The value of an integer of any width.
pub fn as_integer(value: &dyn Val) -> Option<BigInt> {
    if let Some(signed) = value.downcast_ref::<CelInt>() {
        return Some((*signed.inner()).into());
    }
    match value.downcast_ref::<CelUInt>() {
        Some(unsigned) => Some((*unsigned.inner()).into()),
        None => as_big_integer(value),
    }
}

/// The value as a double, if it is of any numeric type.
pub fn as_number(value: &dyn Val) -> Option<f64> {
    if let Some(double) = value.downcast_ref::<CelDouble>() {
        return Some(*double.inner());
    }
    if let Some(signed) = value.downcast_ref::<CelInt>() {
        return Some(*signed.inner() as f64);
    }
    match value.downcast_ref::<CelUInt>() {
        Some(unsigned) => Some(*unsigned.inner() as f64),
        None => as_big_integer(value).as_ref().map(to_double),
    }
}

pub fn has_big_integer(a: &dyn Val, b: &dyn Val) -> bool {
    as_big_integer(a).is_some() || as_big_integer(b).is_some()
}

pub fn equal(a: &dyn Val, b: &dyn Val) -> bool {
    if has_big_integer(a, b) {
        return order_numbers(a, b) == Some(Ordering::Equal);
    }
    a.equals(b)
}

/// Orders two values for the operator `sign`. NaN has no order, and is no error.
pub fn order(sign: &str, a: &dyn Val, b: &dyn Val) -> Result<Option<Ordering>, ExecutionError> {
    if let (Some(x), Some(y)) = (as_number(a), as_number(b))
        && (x.is_nan() || y.is_nan() || has_big_integer(a, b))
    {
        return Ok(order_numbers(a, b));
    }
    match a.as_comparer().map(|comparer| comparer.compare(b)) {
        Some(Ok(ordering)) => Ok(Some(ordering)),
        _ => Err(function_error(format!(
            "`{sign}` does not apply to {} and {}",
            a.get_type().name(),
            b.get_type().name()
        ))),
    }
}

fn order_numbers(a: &dyn Val, b: &dyn Val) -> Option<Ordering> {
    match (as_whole(a), as_whole(b)) {
        (Some(a), Some(b)) => Some(a.cmp(&b)),
        _ => as_number(a)?.partial_cmp(&as_number(b)?),
    }
}

fn as_whole(value: &dyn Val) -> Option<BigInt> {
    as_integer(value).or_else(|| whole_double(as_number(value)?))
}
