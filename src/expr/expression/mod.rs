//! CEL expressions over JSON values.
//!
//! The `cel` library parses and evaluates. This module changes its behaviour where that would let a
//! wrong answer pass, or make a result depend on hash order: `prepare` rewrites each parsed tree
//! once, so that it calls the replacements in `functions` and `arithmetic`.

mod arguments;
mod arithmetic;
mod big_integer;
mod check_call;
mod equality;
mod errors;
mod expr;
mod foresight;
mod functions;
mod json_functions;
mod macros;
mod oversize;
mod prepare;
mod shape;
mod text_functions;
mod tree;
mod values;

pub use errors::EvalError;
pub use expr::Expr;
pub use foresight::CaseFlaw;
pub use prepare::{EVERY_ITEM, ONE_ITEM, VariableRead, is_item_step};
