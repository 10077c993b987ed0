//! Turns the manifest, contracts and case files into typed values that know where they were written.
//!
//! Loading has three layers, each built on the one before:
//!
//! 1. [`parse`] turns the bytes of a TOML, JSON or CSV file into a tree whose every node has a place.
//! 2. [`grammar`] holds that tree to the declared keys and their types.
//! 3. [`read`] builds the typed values, and checks all that a type cannot express.
//!
//! No layer stops at an authoring error. Each becomes a [`Diagnostic`], and [`read`] explains how one pass finds
//! them all without reporting any twice. Apart from loading, [`plant`] works out which files a probe changes.

mod diagnostic;
mod excerpt;
mod files;
mod grammar;
mod parse;
mod paths;
mod plant;
mod project;
pub mod promptfoo;
mod read;
mod settings;
mod skill;
mod suggest;
#[cfg(test)]
mod tests;
mod tool_grants;

pub use diagnostic::{Diagnostic, NO_SUITE, Severity};
pub use files::open_decoded;
pub use grammar::json_schema::{DocumentKind, json_schema};
pub use parse::{
    rows::{default_case_id, read_rows},
    text::normalize_line_endings,
    toml_source::SCHEMA,
};
pub use paths::id_glob;
pub use plant::{
    committed_files::changed_files, edit::apply_edit, patch::apply_patch, probe::plant_probe,
    probe_layers::ProbeLayers, solution::apply_solution,
};
pub use project::{LoadedContract, Project, baselines_folder};
pub use read::contract::triggers::is_trigger_set;
pub use read::{
    contract::plugin_evals::folders::plugin_eval_suites_among,
    load::{expiry_date_of, find_manifest, load, load_siblings},
    pairing::supplies,
};
pub use settings::{ApiKind, Manifest, Prices, RunnerSettings};
pub use skill::{FrontMatter, SKILL_FILE, is_test_fixture, lint_skill};
pub use tool_grants::{granted_tools, tool_of_rule};
