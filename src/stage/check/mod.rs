//! Stage 2: finds every authoring error in one pass, and drafts the plan. It launches nothing.
//!
//! It has two steps, [`validate`] and [`plan`]. Between them a caller may put generated probes in place of the
//! contract's own.

pub mod hollow;
mod other_model;
pub mod own_workspace;
mod planning;
mod sampling;
pub mod select;
mod sendable;
mod skill_lint;
pub mod solution;
mod subject_reach;
mod supplied;
mod validation;
mod warnings;

pub use planning::{PlannedRun, declared_digests, plan};
pub use validation::{CheckedProject, validate};
