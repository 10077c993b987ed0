//! Manual mode: prompts go out as files, and the replies that someone saves beside them are scored.
//!
//! A bundle is the files of one trial. [`bundles`] makes them from a plan, both for [`export`] and again on import,
//! which is how a stale one is recognised.

mod answerable;
mod bundles;
mod index;
mod prompt_file;
mod replies;

pub use index::{INDEX_FILE, export, read_index};
pub use replies::saved_replies;
