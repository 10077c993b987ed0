//! Why an expression has no value, in words that are the same on every run.

use std::fmt;

use cel::ExecutionError;

use crate::expr::scope::Scope;

/// The function name in errors that our own functions raise. Users never see it.
const OWN_FUNCTION: &str = "@";
/// Likewise, where the function gave up at a limit.
const OWN_LIMIT: &str = "@limit";

/// Why an expression has no value.
#[derive(Clone, Debug, PartialEq)]
pub enum EvalError {
    /// The evidence is missing or mistyped.
    Failed(String),
    /// It needs more than trialrun keeps or computes, so nothing is known either way.
    TooLarge(String),
}

impl fmt::Display for EvalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Failed(why) | Self::TooLarge(why)) = self;
        f.write_str(why)
    }
}

/// An error from one of our functions, whose message is shown as it is.
pub fn function_error(message: impl ToString) -> ExecutionError {
    ExecutionError::function_error(OWN_FUNCTION, message)
}

/// As [`function_error`], for work that was not finished, which says nothing about the evidence.
pub fn limit_error(message: String) -> ExecutionError {
    ExecutionError::function_error(OWN_LIMIT, message)
}

/// An operator as users write it: `==` for the library's `_==_`, and `+` for our `@_+_`.
pub fn operator_sign(function: &str) -> &str {
    function.trim_matches(['_', '@'])
}

/// Rewords an error, since the library's own messages print whole values, with tables in hash order.
pub fn explain(error: ExecutionError, scope: &Scope) -> EvalError {
    use ExecutionError as E;
    let why = match error {
        E::IterationBudgetExceeded { limit } => {
            let why = format!("the expression needs more than {limit} iterations");
            return EvalError::TooLarge(why);
        }
        E::FunctionError { function, message } if function == OWN_LIMIT => {
            return EvalError::TooLarge(message);
        }
        E::UndeclaredReference(name) => match scope.get(&name) {
            Err(why_missing) => why_missing,
            Ok(_) => format!("`{name}` is unknown"),
        },
        E::NoSuchKey(key) => format!("there is no key `{key}`"),
        E::IndexOutOfBounds(cel::Value::Int(index)) => format!("the list has no item {index}"),
        E::FunctionError { function, message } if function.starts_with(OWN_FUNCTION) => message,
        E::FunctionError { function, message } => format!("{function}: {message}"),
        E::UnexpectedType { got, want } => format!("found {got} where {want} is needed"),
        E::NoSuchOverload(call) => match (call.function(), call.argument_types()) {
            ("_._" | "_[_]", [value, key]) => format!("cannot look up a {key} key in {value}"),
            (function, types) => {
                let sign = operator_sign(function);
                format!("`{sign}` does not apply to {}", types.join(" and "))
            }
        },
        E::UnsupportedBinaryOperator(name, a, b) => {
            format!("cannot {name} {} and {}", a.type_of(), b.type_of())
        }
        E::ValuesNotComparable(a, b) => {
            format!("cannot compare {} with {}", a.type_of(), b.type_of())
        }
        E::UnsupportedIndex(key, value) => {
            format!("cannot look up {} in {}", key.type_of(), value.type_of())
        }
        E::UnsupportedKeyType(key) => format!("{} cannot be a key", key.type_of()),
        other => other.to_string(),
    };
    EvalError::Failed(why)
}
