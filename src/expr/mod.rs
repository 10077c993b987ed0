//! The small languages that users write: CEL, templates, regular expressions and JSON Schema.
//!
//! Each value is compiled when it is made, cheap to clone, and stored as its source. Expressions
//! and templates read their variables, which are all JSON values, from a [`Scope`].

mod cache;
mod compare;
mod expression;
mod foreign_json;
mod js_pattern;
mod json_text;
mod matching;
mod numbers;
mod packed;
mod pattern;
#[cfg(test)]
mod properties;
mod prose_number;
mod reads;
mod schema;
mod scope;
mod similarity;
mod source_traits;
mod template;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod text_tests;
mod unicode;

pub(crate) use compare::{kind_of, same, subset};
pub use expression::{CaseFlaw, EVERY_ITEM, EvalError, Expr, ONE_ITEM, VariableRead, is_item_step};
pub(crate) use foreign_json::{mend_json, parse_json, read_json};
pub use js_pattern::JsPattern;
pub(crate) use json_text::{parse_answer_json, prompt_for};
pub(crate) use matching::maximum_matching;
pub(crate) use numbers::{parse_number, to_double, whole_number};
pub use packed::PackedJson;
pub use pattern::{Pattern, own_pattern};
pub(crate) use prose_number::lone_number;
pub use reads::Reads;
pub use schema::Schema;
pub use scope::{EVIDENCE, EvidenceGap, EvidenceVariables, Scope, ScopeValue, TURN_VARIABLES};
pub(crate) use template::{AsJson, to_template_value};
pub use template::{FileReader, Template};
pub(crate) use unicode::plain_char;
