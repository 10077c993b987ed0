//! Turns the bytes of TOML, JSON, JSONL, CSV and TSV files into values that know where they were written.
//!
//! Nothing here knows what the keys mean.

mod csv_rows;
pub mod json;
pub mod row_format;
pub mod rows;
pub mod text;
pub mod toml_source;
pub mod tree;
