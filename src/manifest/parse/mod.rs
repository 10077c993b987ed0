//! Turns the bytes of TOML, JSON, JSONL, YAML, CSV, TSV and Parquet files into values that know where they were written.
//!
//! Nothing here knows what the keys mean.

mod csv_rows;
pub mod json;
mod parquet_rows;
pub mod row_format;
pub mod rows;
pub mod text;
pub mod toml_source;
pub mod tree;
pub mod yaml;
