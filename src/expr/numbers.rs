//! JSON numbers, of which integers are exact at any width that a double's range allows.

use num_bigint::BigInt;
use serde_json::Number;

/// Reads a decimal number. It is `None` for other text, and beyond the range of a double.
pub fn parse_number(text: &str) -> Option<Number> {
    let double = Number::from_f64(text.parse().ok()?)?;
    if let Ok(small) = text.parse::<i64>() {
        return Some(small.into());
    }
    match text.parse::<BigInt>() {
        Ok(integer) => integer.to_string().parse().ok(),
        Err(_) => Some(double),
    }
}

/// The value of a whole number, however it is written.
pub fn whole_number(number: &Number) -> Option<BigInt> {
    match number.as_str().parse() {
        Ok(integer) => Some(integer),
        Err(_) => whole_double(number.as_f64()?),
    }
}

/// Beyond 64 bits a double counts as its shortest spelling, so that `1e25` is a 1 and 25 zeros.
pub fn whole_double(double: f64) -> Option<BigInt> {
    if double.fract() != 0.0 {
        return None;
    }
    if double.abs() <= u64::MAX as f64 {
        return Some((double as i128).into());
    }
    double.to_string().parse().ok()
}

/// The nearest double, or an infinity.
pub fn to_double(integer: &BigInt) -> f64 {
    integer.to_string().parse().expect("digits are a double")
}
