//! Builds typed values from validated trees, with a file for each kind of table.
//!
//! # Finding every authoring error in one pass
//!
//! An author should see all that is wrong after one `trialrun check`, and each slip only once. Stopping at the first
//! error fails the first aim. Simply reading on fails the second: a misspelt `expect` would be reported as an unknown
//! key, then as a case that no oracle reads, and then as a threshold whose measure nobody defines. These rules, which
//! every function here follows, meet both aims.
//!
//! 1. **Report, and return something.** A function reports to the [`Reader`](reader::Reader) and then returns a
//!    default, a stand-in or `None`. None of them returns an error for its caller to pass up, unless a whole file
//!    cannot be read. What is built after an error serves only to find more errors, and is never run.
//!
//! 2. **What has been reported becomes invalid.** The grammar validates each tree first, and turns every value that
//!    it reports into `NodeKind::Invalid`. Such a key is present for `Node::has` and absent for `Node::get`. So a
//!    check for a missing key asks `has`, a check of a value asks `get`, and both stay silent about it.
//!
//! 3. **Absence proves nothing beside an error.** A table with an invalid part may seem to lack a key only because
//!    that key is misspelt, so checks such as "this oracle checks nothing" ask `Node::has_invalid_part` first. Between
//!    tables, flags do the same job. When a case, a probe, a measure or a runner may have been lost to an error,
//!    `ContractOutline` or `DeclaredRunners` says so, and references to unknown names of that kind are let pass.
//!
//! 4. **A stand-in causes no error of its own.** A broken oracle becomes one that never holds, so its case still
//!    counts as checked and no hollow answer seems to pass. A broken probe is left out, so nothing tries to plant it.
//!
//! 5. **Counting tells whether a part was sound.** A function that needs to know compares `Reader::error_count`
//!    before and after reading that part.
//!
//! 6. **Repeats are folded.** A slip in every row of a case file is shown once, with a count, and an error in a file
//!    that several suites share is shown once.
//!
//! [`load`] gives the order of the steps. Contracts are read in parallel, each with a reader of its own and with no
//! knowledge of the manifest. Each leaves an outline, against which its suites and their runners are then checked.

mod adapter_rules;
mod borrowed_url;
pub mod contract;
mod deferrals;
mod diagnostic_list;
mod expressions;
pub mod load;
pub mod measures;
pub mod pairing;
mod plugin_eval_suites;
mod reader;
mod runner_checks;
mod runners;
mod statements;
mod subject_names;
mod subjects;
mod suite_contracts;
mod suite_patterns;
mod suite_prompts;
mod suites;
mod thresholds;
mod waivers;
mod withheld;
