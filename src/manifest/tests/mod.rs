//! Loads throwaway projects, and checks what they load as and which diagnostics they give.
//!
//! What the binary prints for those diagnostics is tested in `tests/e2e/authoring`.

mod case_files;
mod coverage;
mod data_sets;
mod limits;
mod other_tools;
mod planting;
mod project_folder;
mod properties;
mod saved_files;
mod slips;
mod support;
mod values;
