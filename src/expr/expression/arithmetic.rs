//! Arithmetic on values that came from JSON, which does not tell 2 from 2.0.

use cel::{
    ExecutionError,
    common::{
        types::{CelDouble, CelInt, CelUInt, Kind},
        value::{CowVal, Val},
    },
};

use super::errors::function_error;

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
            return Ok(CowVal::owned(CelDouble::from(self.on_doubles(x, y))));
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

    fn on_doubles(self, x: f64, y: f64) -> f64 {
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

/// The value as a double, if it is of any of CEL's three numeric types.
pub fn as_number(value: &dyn Val) -> Option<f64> {
    if let Some(double) = value.downcast_ref::<CelDouble>() {
        return Some(*double.inner());
    }
    if let Some(signed) = value.downcast_ref::<CelInt>() {
        return Some(*signed.inner() as f64);
    }
    let unsigned = value.downcast_ref::<CelUInt>()?;
    Some(*unsigned.inner() as f64)
}

fn is_double(value: &dyn Val) -> bool {
    value.get_type().kind() == Kind::Double
}
