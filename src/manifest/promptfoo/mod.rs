//! What promptfoo's tests mean, for its sheets as case files and for `init --from`.
//!
//! A test has the JSON form that a promptfoo config gives it, and [`cells`] makes one of a sheet's row. [`vars`] gives
//! its sets of variables, and [`scoring`] turns its assertions into tables of `expect`. Whatever has no counterpart
//! comes back as an [`Omission`], which the caller must show. The meanings are those of promptfoo 0.126.

mod assertions;
mod cells;
mod check;
mod model_graded;
mod names;
mod nunjucks;
mod scoring;
mod scripts;
mod sources;
mod text_checks;
mod vars;

pub use self::{
    cells::{is_promptfoo_column, is_promptfoo_row, test_from_row},
    check::{AssertionContext, Omission},
    names::UniqueNames,
    nunjucks::{has_template_tag, render_nunjucks},
    scoring::map_assertions,
    scripts::SCRIPT_HOSTS,
    sources::{PromptfooFiles, file_reference, has_extension},
    vars::{metadata_tags, variable_sets},
};
