//! What has changed in a project since some answers were stored.

use crate::format::{DeclaredDigests, result::Digests};

/// The names of the things that shaped the answers and have changed since. No scorer can make up for those, because
/// the stored answers are then to other questions than today's.
pub fn changed_questions(then: &Digests, now: &Digests) -> Vec<&'static str> {
    let mut changed = Vec::new();
    if then.prompts != now.prompts {
        changed.push("prompts");
    }
    if then.fixtures != now.fixtures {
        changed.push("fixtures");
    }
    if then.verify != now.verify {
        changed.push("verify programs");
    }
    changed
}

/// Whether the judge is declared otherwise than it was. Where that was not stored, only the `referee` digest can tell.
pub fn judge_changed(then: Option<DeclaredDigests>, now: Option<DeclaredDigests>) -> bool {
    then.zip(now)
        .is_some_and(|(then, now)| then.judge != now.judge)
}
