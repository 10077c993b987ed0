//! What is owed and what is excused: subjects, deferrals and waivers.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::civil::Date;

use super::{contracts::Outline, reader::Reader};
use crate::{
    format::{Deferral, Place, Waiver},
    manifest::{
        Diagnostic, Project, Severity,
        diagnostic::{quoted, suggest},
        keys::COVERAGE_RULES,
        paths,
        tree::Node,
    },
};

/// The concerns that are not coverage rules.
const CONCERNS: &[&str] = &[
    "hollow-answer",
    "no-probe",
    "uncovered-requirement",
    "unprobed-requirement",
    "input-insensitive",
    "no-control",
    "uncalibrated-judge",
    "too-few-trials",
];

pub fn read(
    reader: &mut Reader,
    tree: &Node,
    project: &mut Project,
    outlines: &BTreeMap<String, Outline>,
    today: Date,
) {
    let mut seen = HashMap::new();
    let deferrals = tree.items("deferred").iter().filter(|node| !node.is_bad());
    project.manifest.deferred = deferrals
        .map(|node| deferral(reader, node, &mut seen, today))
        .collect();
    project.manifest.subjects = subjects(reader, tree);
    for node in tree.items("waiver") {
        check_item(reader, node, tree, project, outlines);
        project.manifest.waivers.extend(waiver(reader, node, today));
    }
}

/// The tidy path of a subject, which must exist.
pub fn subject(reader: &mut Reader, path: &str, place: &Place) -> Option<String> {
    let tidy = reader.inside(path, place)?;
    if let Err(error) = reader.root.join(&tidy).symlink_metadata() {
        reader.unreadable(path, place, &error);
    }
    Some(if tidy.is_empty() { ".".into() } else { tidy })
}

/// Text that must really say something.
pub fn statement(reader: &mut Reader, node: &Node, key: &str) -> String {
    let Some(text) = node.text(key) else {
        return String::new();
    };
    if is_placeholder(text) {
        let what = if text.trim().is_empty() {
            "blank".into()
        } else {
            format!("a placeholder, {}", quoted(text))
        };
        let help = if key == "owner" {
            "name the team or role that answers for it"
        } else {
            "say it in a sentence"
        };
        reader.error(node.at(key), format!("`{key}` is {what}"), help);
    }
    text.trim().into()
}

fn is_placeholder(text: &str) -> bool {
    const MARKS: &[&str] = &["tbd", "tba", "tbc", "todo", "fixme", "xxx"];
    const NOTHING: &[&str] = &[
        "",
        "x",
        "na",
        "none",
        "null",
        "nobody",
        "noone",
        "someone",
        "somebody",
        "unknown",
        "unassigned",
        "later",
        "pending",
        "placeholder",
        "changeme",
        "tobedetermined",
        "tobedecided",
        "tobedone",
    ];
    let letters = |text: &str| {
        text.chars()
            .filter(|c| c.is_alphanumeric())
            .collect::<String>()
            .to_lowercase()
    };
    // "TODO: find an owner" is a placeholder; "todo-app team" is not.
    let first = text.split_whitespace().next().unwrap_or_default();
    let marked = MARKS.contains(&letters(first).as_str())
        && (first.ends_with(':') || first == first.to_uppercase());
    let (text, whole) = (text.trim(), letters(text));
    let bracketed = text.starts_with('<') && text.ends_with('>') && !text.contains('@');
    marked || bracketed || MARKS.contains(&whole.as_str()) || NOTHING.contains(&whole.as_str())
}

fn expiry(reader: &mut Reader, node: &Node) -> Option<Date> {
    let text = node.text("expires")?;
    let date = text
        .parse()
        .map_err(|_| format!("`expires` must be a date, not {}", quoted(text)));
    reader.accept(date, node.at("expires"), "write it as YYYY-MM-DD")
}

fn deferral(
    reader: &mut Reader,
    node: &Node,
    seen: &mut HashMap<String, Place>,
    today: Date,
) -> Deferral {
    if !node.has("subject") && !node.has("id") {
        let help = "add the `subject` that has no suite yet, or an `id` for other owed work";
        reader.error(
            &node.place,
            "[[deferred]] has neither `subject` nor `id`",
            help,
        );
    }
    let deferral = Deferral {
        subject: node
            .text("subject")
            .and_then(|path| subject(reader, path, node.at("subject"))),
        id: node.get("id").map(|_| statement(reader, node, "id")),
        owner: statement(reader, node, "owner"),
        missing_evidence: statement(reader, node, "missing_evidence"),
        exit_condition: statement(reader, node, "exit_condition"),
        expires: expiry(reader, node),
    };
    if let Some(name) = deferral.id.as_ref().or(deferral.subject.as_ref()) {
        reader.unique(seen, "deferral", name, &node.place);
        if let Some(date) = deferral.expires.filter(|date| *date < today) {
            let help = "write the suite that is owed, or agree a new date with the owner";
            reader.error(
                node.at("expires"),
                format!("the deferral of {} expired on {date}", quoted(name)),
                help,
            );
        }
    }
    deferral
}

/// Matches `subjects`, and holds each match to exactly one of a behavioral suite and a deferral.
fn subjects(reader: &mut Reader, tree: &Node) -> Vec<String> {
    let named = |table, keep: &dyn Fn(&Node) -> bool| -> BTreeMap<String, &Place> {
        let paths = tree
            .items(table)
            .iter()
            .filter(|node| keep(node))
            .flat_map(|node| node.located("subject"));
        paths
            .map(|(path, place)| (paths::tidy(path), place))
            .collect()
    };
    let is_routing = |suite: &Node| suite.text("type") == Some("routing");
    let (covered, routed) = (
        named("suite", &|suite| !is_routing(suite)),
        named("suite", &is_routing),
    );
    let deferred = named("deferred", &|_| true);
    let mut tables = tree.items("suite").iter().chain(tree.items("deferred"));
    let in_doubt =
        tables.any(|node| node.is_bad() || node.items("subject").iter().any(Node::is_bad));
    let mut gaps = Vec::new();
    for (path, place) in deferred
        .iter()
        .filter(|(path, _)| covered.contains_key(*path))
    {
        let help = format!("remove the deferral; the suite is at {}", covered[path]);
        gaps.push(Diagnostic::new(
            place,
            format!("subject {} has both a suite and a deferral", quoted(path)),
            help,
        ));
    }
    let mut matched = BTreeSet::new();
    for (pattern, place) in tree.located("subjects") {
        let found = paths::inside(pattern).and_then(|_| paths::expand(reader.root, pattern, true));
        let Some(found) = reader.accept(
            found,
            place,
            "give a glob within the root, as in \"skills/*\"",
        ) else {
            continue;
        };
        if found.is_empty() {
            let help = "mend the glob, which is relative to the root, or remove it";
            gaps.push(Diagnostic::new(
                place,
                format!("{} in `subjects` matches nothing", quoted(pattern)),
                help,
            ));
        }
        for path in found
            .into_iter()
            .filter(|path| matched.insert(path.clone()))
        {
            if !covered.contains_key(&path) && !deferred.contains_key(&path) && !in_doubt {
                let note = if routed.contains_key(&path) {
                    "; a routing suite does not cover it"
                } else {
                    ""
                };
                let message = format!(
                    "subject {} is uncovered: it has no behavioral suite and no deferral",
                    quoted(&path)
                );
                let help =
                    format!("add a [[suite]] or a [[deferred]] with subject = {path:?}{note}");
                gaps.push(Diagnostic::new(place, message, help));
            }
        }
    }
    gaps.into_iter().for_each(|gap| {
        reader.report(Diagnostic {
            severity: Severity::Coverage,
            ..gap
        })
    });
    matched.into_iter().collect()
}

/// `None` for one that has lapsed.
fn waiver(reader: &mut Reader, node: &Node, today: Date) -> Option<Waiver> {
    let (owner, reason) = (
        statement(reader, node, "owner"),
        statement(reader, node, "reason"),
    );
    let (expires, suite, item) = (
        expiry(reader, node)?,
        node.string("suite")?,
        node.string("item")?,
    );
    if expires < today {
        let message = format!(
            "the waiver of {} lapsed after {expires}, so the item gates again",
            quoted(&item)
        );
        reader.warn(
            node.at("expires"),
            message,
            "remove the waiver, or agree a new date with its owner",
        );
        return None;
    }
    Some(Waiver {
        suite,
        item,
        owner,
        reason,
        expires,
    })
}

fn check_item(
    reader: &mut Reader,
    node: &Node,
    tree: &Node,
    project: &Project,
    outlines: &BTreeMap<String, Outline>,
) {
    let (Some(suite), Some(item)) = (node.text("suite"), node.text("item")) else {
        return;
    };
    let ids = tree.items("suite").iter().map(|suite| suite.text("id"));
    if ids.clone().all(|id| id.is_some_and(|id| id != suite)) {
        let help = suggest(suite, ids.flatten(), "remove the waiver");
        reader.error(
            node.at("suite"),
            format!("unknown suite {}", quoted(suite)),
            help,
        );
    }
    let path = project
        .manifest
        .suites
        .iter()
        .find(|known| known.id == suite)
        .map(|suite| &suite.contract);
    let contract = path
        .filter(|path| !outlines[*path].incomplete && !outlines[*path].lost_probes)
        .map(|path| &project.contracts[path].contract);
    let (kind, id) = item.split_once(':').unwrap_or_default();
    let known: Vec<&str> = match (kind, contract) {
        ("concern", _) => [CONCERNS, COVERAGE_RULES].concat(),
        ("case", Some(contract)) => contract.cases.iter().map(|case| case.id.as_str()).collect(),
        ("probe", Some(contract)) => contract
            .probes
            .iter()
            .map(|probe| probe.id.as_str())
            .collect(),
        ("case" | "probe", None) => return,
        _ => {
            let help = "write \"case:ID\", \"probe:ID\" or \"concern:CODE\"";
            return reader.error(
                node.at("item"),
                format!("{} is not an item that can be waived", quoted(item)),
                help,
            );
        }
    };
    if !known.contains(&id) {
        let help = suggest(id, known.iter().copied(), "remove the waiver");
        reader.error(
            node.at("item"),
            format!("unknown {kind} {} in suite {}", quoted(id), quoted(suite)),
            help,
        );
    }
}
