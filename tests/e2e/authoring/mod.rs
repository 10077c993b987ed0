//! Manifests, contracts and case files, as the binary and the library's interface show them.
//!
//! What each key loads as, and the diagnostic for each slip, are unit tests in `src/manifest/tests`.

mod case_files;
mod diagnostics;
mod plugin_evals;
mod promptfoo;
mod skill_evals;
