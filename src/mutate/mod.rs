//! Mutation testing for skills and prompts: a plan whose probes are generated edits of the subject's text.
//!
//! This module only turns text into edits. The stages then judge them like any other probes.
//!
//! [`scope`] chooses the files. [`markdown`] finds the edits that follow a document's structure, and [`wording`] those
//! within a sentence or a line of code. [`mutant`] gives each its lines and its id.

mod adopt;
mod draft;
mod front_matter;
mod inline_text;
mod markdown;
mod markup_tags;
mod mutant;
mod numbers;
mod probes;
mod prose;
mod scope;
#[cfg(test)]
mod tests;
mod vocabulary;
mod wording;

pub use adopt::declared_edit;
pub use probes::generate_probes;
