//! What has changed in a project since some answers were stored.

use crate::format::{DeclaredDigests, result::Digests};

/// The names of the things that shaped the answers and have changed since. No scorer can make up for those, because
/// the stored answers are then to other questions than today's.
pub fn changed_questions(
    then: &Digests,
    now: &Digests,
    declared_then: Option<DeclaredDigests>,
    declared_now: Option<DeclaredDigests>,
) -> Vec<&'static str> {
    let mut changed = Vec::new();
    if then.prompts != now.prompts {
        changed.push("prompts");
    }
    if then.fixtures != now.fixtures {
        changed.push("fixtures");
    }
    let declared = declared_then.zip(declared_now);
    if declared.is_some_and(|(then, now)| then.user != now.user) {
        changed.push("simulated user's settings");
    }
    if then.verify != now.verify
        || declared.is_some_and(|(then, now)| then.outside_verify != now.outside_verify)
    {
        changed.push("verify programs");
    }
    changed
}

/// Whether the judge or an oracle program is not what it was. Where that was not stored, only the `referee` digest can
/// tell.
pub fn referee_changed(then: Option<DeclaredDigests>, now: Option<DeclaredDigests>) -> bool {
    then.zip(now).is_some_and(|(then, now)| {
        then.judge != now.judge || then.outside_oracles != now.outside_oracles
    })
}
