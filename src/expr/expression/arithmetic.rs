//! Arithmetic on values that came from JSON, which does not tell 2 from 2.0.

use std::ops::{Add, Div, Mul, Rem, Sub};

use cel::{
    ExecutionError,
    common::{
        types::{CelDouble, Kind},
        value::{CowVal, Val},
    },
};
use num_bigint::BigInt;

use super::{
    big_integer::{as_integer, as_number, has_big_integer, integer_to_cel},
    errors::function_error,
};
use crate::expr::numbers::to_double;

#[derive(Clone, Copy)]
pub enum ArithmeticOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl ArithmeticOp {
    /// As the library's operator, but an integer beside a double counts as a double, and dividing
    /// by zero fails for doubles too.
    pub fn apply<'b, 'v>(
        self,
        a: &(dyn Val + 'v),
        b: &(dyn Val + 'v),
    ) -> Result<CowVal<'b, 'v>, ExecutionError> {
        if matches!(self, Self::Divide | Self::Remainder) && as_number(b) == Some(0.0) {
            return Err(function_error("division by zero"));
        }
        if let (Some(x), Some(y)) = (as_number(a), as_number(b))
            && (is_double(a) || is_double(b))
        {
            return Ok(CowVal::owned(CelDouble::from(self.calculate(x, y))));
        }
        if has_big_integer(a, b)
            && let (Some(x), Some(y)) = (as_integer(a), as_integer(b))
        {
            let result = self.calculate::<BigInt>(x, y);
            if to_double(&result).is_infinite() {
                return Err(function_error("the integer is out of range"));
            }
            return Ok(CowVal::Owned(integer_to_cel(result)));
        }
        // The library would append a table's keys to a list, in hash order.
        if b.get_type().kind() == Kind::Map {
            return Err(self.does_not_apply(a, b));
        }
        let result = match self {
            Self::Add => a.as_adder().map(|a| a.add(b)),
            Self::Subtract => a.as_subtractor().map(|a| a.sub(b)),
            Self::Multiply => a.as_multiplier().map(|a| a.mul(b)),
            Self::Divide => a.as_divider().map(|a| a.div(b)),
            Self::Remainder => a.as_modder().map(|a| a.modulo(b)),
        };
        match result {
            Some(value) => Ok(CowVal::Owned(value?.into_owned())),
            None => Err(self.does_not_apply(a, b)),
        }
    }

    fn calculate<N>(self, x: N, y: N) -> N
    where
        N: Add<Output = N> + Sub<Output = N> + Mul<Output = N> + Div<Output = N> + Rem<Output = N>,
    {
        match self {
            Self::Add => x + y,
            Self::Subtract => x - y,
            Self::Multiply => x * y,
            Self::Divide => x / y,
            Self::Remainder => x % y,
        }
    }

    fn does_not_apply(self, a: &dyn Val, b: &dyn Val) -> ExecutionError {
        let sign = match self {
            Self::Add => '+',
            Self::Subtract => '-',
            Self::Multiply => '*',
            Self::Divide => '/',
            Self::Remainder => '%',
        };
        function_error(format!(
            "`{sign}` does not apply to {} and {}",
            a.get_type().name(),
            b.get_type().name()
        ))
    }
}

fn is_double(value: &dyn Val) -> bool {
    value.get_type().kind() == Kind::Double
}
