//! Subjects, the paths that must be evaluated. Each needs a behavioral suite or a deferral, and not both.

use std::collections::{BTreeMap, BTreeSet};

use super::reader::Reader;
use crate::{
    format::Place,
    globs::normalize_path,
    manifest::{
        diagnostic::{Diagnostic, Severity},
        parse::tree::Node,
        paths::{self, GitIgnored},
        suggest::quoted,
    },
};

/// Reads the `subject` of a suite or a deferral, which must exist. The root itself is `"."`.
pub fn read_subject(reader: &mut Reader, path: &str, place: &Place) -> Option<String> {
    let tidied = reader.path_within_root(path, place)?;
    if let Err(error) = reader.root.join(&tidied).symlink_metadata() {
        reader.report_unreadable(path, place, &error);
    }
    Some(if tidied.is_empty() {
        ".".into()
    } else {
        tidied
    })
}

/// Lists what the `subjects` globs match, and reports the gaps in their coverage.
pub fn match_subjects(reader: &mut Reader, manifest: &Node) -> Vec<String> {
    let claims = SubjectClaims::of(manifest);
    let mut gaps = claims.conflicts();
    let mut subjects = BTreeSet::new();
    for (pattern, place) in manifest.texts_with_places("subjects") {
        let matches = paths::within_root(pattern)
            .and_then(|_| paths::expand_glob(reader.root, pattern, GitIgnored::Skip));
        let help = "give a glob within the root, as in \"skills/*\"";
        let Some(matches) = reader.ok_or_error(matches, place, help) else {
            continue;
        };
        if matches.is_empty() {
            let message = format!("{} in `subjects` matches nothing", quoted(pattern));
            let help = "mend the glob, which is relative to the root, or remove it";
            gaps.push(Diagnostic::new(place, message, help));
        }
        for path in matches {
            if !subjects.contains(&path) {
                gaps.extend(claims.gap(&path, place));
                subjects.insert(path);
            }
        }
    }
    for gap in gaps {
        reader.report(gap.with_severity(Severity::Coverage));
    }
    subjects.into_iter().collect()
}

/// The paths that suites and deferrals name as their `subject`, each with a place where it is named.
///
/// They come from the manifest's tree, so that a suite with a broken contract still covers its subject.
#[derive(Default)]
struct SubjectClaims<'a> {
    behavioral: BTreeMap<String, &'a Place>,
    routing: BTreeMap<String, &'a Place>,
    deferred: BTreeMap<String, &'a Place>,
    /// Whether a claim may have been lost to an error.
    incomplete: bool,
}

impl<'a> SubjectClaims<'a> {
    fn of(manifest: &'a Node) -> Self {
        let mut claims = Self::default();
        for suite in manifest.items("suite") {
            claims.incomplete |= may_have_lost_subject(suite);
            if suite.text("type") == Some("routing") {
                claims.routing.extend(subjects_of(suite));
            } else {
                claims.behavioral.extend(subjects_of(suite));
            }
        }
        for deferral in manifest.items("deferred") {
            claims.incomplete |= may_have_lost_subject(deferral);
            claims.deferred.extend(subjects_of(deferral));
        }
        claims
    }

    /// Finds the subjects that are deferred although they have a suite.
    fn conflicts(&self) -> Vec<Diagnostic> {
        let mut conflicts = Vec::new();
        for (path, place) in &self.deferred {
            if let Some(suite_place) = self.behavioral.get(path) {
                let message = format!("subject {} has both a suite and a deferral", quoted(path));
                let help = format!("remove the deferral; the suite is at {suite_place}");
                conflicts.push(Diagnostic::new(place, message, help));
            }
        }
        conflicts
    }

    /// Gives the diagnostic for `path`, which the glob at `place` matched, if nothing covers it.
    fn gap(&self, path: &str, place: &Place) -> Option<Diagnostic> {
        if self.incomplete || self.behavioral.contains_key(path) || self.deferred.contains_key(path)
        {
            return None;
        }
        let message = format!(
            "subject {} is uncovered: it has no behavioral suite and no deferral",
            quoted(path)
        );
        let mut help = format!("add a [[suite]] or a [[deferred]] with subject = {path:?}");
        if self.routing.contains_key(path) {
            help += "; a routing suite does not cover it";
        }
        Some(Diagnostic::new(place, message, help))
    }
}

fn subjects_of(table: &Node) -> impl Iterator<Item = (String, &Place)> {
    table
        .texts_with_places("subject")
        .map(|(path, place)| (normalize_path(path), place))
}

fn may_have_lost_subject(table: &Node) -> bool {
    table.is_invalid() || table.items("subject").iter().any(Node::is_invalid)
}
