//! Reads the suites of `claude plugin eval`, in which each case is a folder.

mod case;
mod conditions;
mod documents;
pub mod folders;
mod graders;
mod keys;
mod mocks;
pub mod suite;
