//! Reads one contract, with its case files and the other files that it names.
//!
//! [`top_level`] gives the order of the steps. Each step is a function over the one [`draft::ContractDraft`].

mod calibration;
mod case_files;
mod cases;
mod columns;
mod cross_checks;
mod draft;
mod edits;
mod file_rows;
mod judge;
mod mapping;
mod metrics;
mod named_files;
mod oracle_hints;
mod oracles;
pub mod outline;
pub mod plugin_evals;
mod probes;
mod promptfoo_sheet;
mod shared_files;
mod skill_assertions;
mod skill_evals;
mod skill_files;
mod smithers;
mod subject_paths;
pub mod top_level;
pub mod triggers;
mod typed_assertions;
mod user;
mod verify;
