//! Turns a `[[suite]]` that stands for many subjects into one table for each, before anything else reads the suites.

use std::collections::BTreeSet;

use super::{
    reader::Reader,
    subject_names::{NAME, SubjectNames, has_placeholder, set_value, value_mut},
    suite_prompts::expand_prompts,
};
use crate::{
    format::Place,
    globs::normalize_path,
    manifest::{
        diagnostic::{Diagnostic, Severity},
        parse::tree::{Node, NodeKind},
        paths::{self, GitIgnored},
        skill::SKILL_FILE,
        suggest::quoted,
    },
};

struct ExpandedSuite {
    table: Node,
    /// Whether a wildcard found its subject, so that the author may never have thought of it.
    is_matched: bool,
    /// Whether the path of its contract depends on the subject.
    has_own_contract: bool,
}

/// A wildcard's match gives way to a deferral of that subject, and to a suite that names it and has the same id.
pub fn expand_suites(reader: &mut Reader, manifest: &mut Node) {
    let mut suites = Vec::new();
    for table in manifest.take_tables("suite") {
        suites.extend(expand(reader, table));
    }
    let deferrals = manifest.items("deferred").iter();
    let deferred: BTreeSet<_> = deferrals.flat_map(subjects_of).collect();
    let named = suites.iter().filter(|suite| !suite.is_matched);
    let named: BTreeSet<_> = named.flat_map(|suite| claims(&suite.table)).collect();

    let mut tables = Vec::new();
    for suite in suites {
        // A deferral speaks of what a skill does, and not of whether it is chosen.
        let can_be_deferred = suite.table.text("type") != Some("routing");
        let gives_way = suite.is_matched
            && claims(&suite.table).any(|claim| {
                (can_be_deferred && deferred.contains(&claim.1)) || named.contains(&claim)
            });
        if !gives_way && !lacks_own_contract(reader, &suite) {
            tables.extend(expand_prompts(reader, suite.table));
        }
    }
    if let Some(list) = value_mut(manifest, "suite")
        && let NodeKind::List(items) = &mut list.kind
    {
        items.append(&mut tables);
    }
}

fn subjects_of(table: &Node) -> impl Iterator<Item = String> {
    let subjects = table.texts_with_places("subject");
    subjects.map(|(path, _)| normalize_path(path))
}

/// The suite's id, with each of its subjects.
fn claims(table: &Node) -> impl Iterator<Item = (Option<String>, String)> {
    subjects_of(table).map(|subject| (table.string("id"), subject))
}

fn expand(reader: &mut Reader, table: Node) -> Vec<ExpandedSuite> {
    let id = table.text("id").unwrap_or(NAME);
    let has_subjects = table.texts_with_places("subject").next().is_some();
    if !id.contains(NAME) || !has_subjects || table.has_invalid("id") {
        return vec![ExpandedSuite {
            table,
            is_matched: false,
            has_own_contract: false,
        }];
    }
    let mut suites = Vec::new();
    let mut seen = BTreeSet::new();
    for (written, place) in table.texts_with_places("subject") {
        let is_matched = is_wildcard(reader, written);
        let subjects = if is_matched {
            matching_subjects(reader, written, place)
        } else {
            vec![normalize_path(written)]
        };
        for subject in subjects {
            if !seen.insert(subject.clone()) {
                continue;
            }
            let names = SubjectNames::of(reader.root, &subject);
            let mut filled = names.fill_all(&table);
            set_text(&mut filled, "id", names.fill(id), place);
            set_text(&mut filled, "subject", subject, place);
            suites.push(ExpandedSuite {
                table: filled,
                is_matched,
                has_own_contract: table.text("contract").is_some_and(has_placeholder),
            });
        }
    }
    suites
}

/// A name that exists means itself, even if it has brackets in it.
pub fn is_wildcard(reader: &Reader, subject: &str) -> bool {
    paths::is_glob(subject) && reader.root.join(subject).symlink_metadata().is_err()
}

/// Beside skills, a glob such as `skills/*` also finds a README or shared scripts, which are left out.
fn matching_subjects(reader: &mut Reader, pattern: &str, place: &Place) -> Vec<String> {
    let help = "give a glob within the root, as in \"skills/*\"";
    let matches = paths::within_root(pattern)
        .and_then(|_| paths::expand_glob(reader.root, pattern, GitIgnored::Skip));
    let Some(mut matches) = reader.ok_or_error(matches, place, help) else {
        return Vec::new();
    };
    if matches.is_empty() {
        let message = format!("{} in `subject` matches nothing", quoted(pattern));
        reader.error(place, message, help);
    }
    let is_skill = |path: &String| reader.root.join(path).join(SKILL_FILE).exists();
    if matches.iter().any(is_skill) {
        matches.retain(is_skill);
    }
    matches
}

fn set_text(table: &mut Node, key: &str, text: String, place: &Place) {
    set_value(table, key, Node::from_json(text.into(), place));
}

fn lacks_own_contract(reader: &mut Reader, suite: &ExpandedSuite) -> bool {
    let table = &suite.table;
    let contract = table.text("contract").unwrap_or_default();
    let is_absent =
        suite.is_matched && suite.has_own_contract && !reader.root.join(contract).exists();
    if is_absent {
        let subject = table.text("subject").unwrap_or_default();
        reader.report(absent_file(subject, contract, table.place_of("contract")));
    }
    is_absent
}

/// A new subject whose files are still to be written is a gap in coverage, and does not stop the other suites.
pub fn absent_file(subject: &str, path: &str, place: &Place) -> Diagnostic {
    let message = format!(
        "subject {} has no suite, since {} does not exist",
        quoted(subject),
        quoted(path)
    );
    let help = "write that file, or defer the subject; `trialrun init` gives a skill a suite to start from";
    Diagnostic::new(place, message, help).with_severity(Severity::Coverage)
}
