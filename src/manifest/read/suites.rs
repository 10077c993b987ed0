//! `[[suite]]`, as far as it can be read without its contract.

use std::{collections::HashMap, time::Duration};

use super::{accounting, reader::Reader, runners::Runners};
use crate::{
    format::{Allow, Capabilities, Gate, Limits, Suite, SuiteKind, Tier},
    manifest::{
        diagnostic::quoted,
        tree::{Node, choice},
    },
};

/// Each suite with its table. `contract` is empty where it cannot be opened.
pub fn read<'a>(
    reader: &mut Reader,
    manifest: &'a Node,
    runners: &Runners,
) -> Vec<(Suite, &'a Node)> {
    if manifest.items("suite").is_empty()
        && manifest.items("deferred").is_empty()
        && !manifest.is_damaged()
    {
        let help = "add a [[suite]] with an `id`, a `contract` and a `runner`";
        reader.error(&manifest.place, "the manifest has no suite", help);
    }
    let mut ids = HashMap::new();
    let mut suites = Vec::new();
    for node in manifest.items("suite").iter().filter(|node| !node.is_bad()) {
        if let Some(id) = node.text("id") {
            reader.check_name("suite", id, node.at("id"));
            reader.unique(&mut ids, "suite id", id, node.at("id"));
        }
        check_runners(reader, node, runners);
        suites.push((suite(reader, node), node));
    }
    suites
}

fn check_runners(reader: &mut Reader, node: &Node, runners: &Runners) {
    if node.items("runner").is_empty() {
        reader.error(
            node.at("runner"),
            "`runner` is an empty list",
            "name at least one [runner.NAME]",
        );
    }
    let mut seen = HashMap::new();
    for (name, place) in node.located("runner") {
        runners.check_reference(reader, name, place);
        reader.unique(&mut seen, "runner", name, place);
    }
}

fn suite(reader: &mut Reader, node: &Node) -> Suite {
    let usual = Limits::default();
    let floors = node
        .entries("floors")
        .iter()
        .filter_map(|entry| choice(&entry.key).zip(entry.value.as_number()));
    Suite {
        id: node.string("id").unwrap_or_default(),
        place: node.place.clone(),
        contract: node
            .text("contract")
            .and_then(|path| reader.existing(path, node.at("contract")))
            .unwrap_or_default(),
        runners: node.strings("runner"),
        subjects: node
            .located("subject")
            .filter_map(|(path, place)| accounting::subject(reader, path, place))
            .collect(),
        kind: node.choice("type").unwrap_or(SuiteKind::Behavioral),
        fixtures: reader.globs(node, "fixtures"),
        repetitions: node.number("repetitions").map_or(3, |count| count as u32),
        thresholds: super::thresholds::read(reader, node),
        floors: floors.collect(),
        tier: node.choice("tier").unwrap_or(Tier::Deterministic),
        live: false,
        capabilities: node
            .get("capabilities")
            .map(|table| capabilities(reader, table))
            .unwrap_or_default(),
        timeout: reader.timeout(node).unwrap_or(Duration::from_secs(600)),
        limits: Limits {
            memory: size(reader, node, "memory").unwrap_or(usual.memory),
            processes: node
                .number("processes")
                .map_or(usual.processes, |count| count as u64),
            output: size(reader, node, "output").unwrap_or(usual.output),
            writes: size(reader, node, "writes").unwrap_or(usual.writes),
        },
        fail_on: node
            .items("fail_on")
            .iter()
            .filter_map(Node::as_choice)
            .collect(),
        require: node
            .items("require")
            .iter()
            .filter_map(Node::as_choice)
            .collect(),
        gate: node.get("gate").map(|gate| Gate {
            owner: accounting::statement(reader, gate, "owner"),
            flake_policy: accounting::statement(reader, gate, "flake_policy"),
            rollback: accounting::statement(reader, gate, "rollback"),
        }),
    }
}

fn size(reader: &mut Reader, node: &Node, key: &str) -> Option<u64> {
    let text = node.text(key)?;
    let bytes = text
        .parse::<bytesize::ByteSize>()
        .ok()
        .map(|size| size.as_u64());
    let bytes = bytes.filter(|bytes| *bytes > 0 && text.ends_with(char::is_alphabetic));
    let help = match (key, text) {
        ("output", "json") => "output = \"json\" belongs in the contract's top level",
        _ => "give a number and a unit, as in \"512MiB\" or \"4GiB\"",
    };
    reader.accept(
        bytes.ok_or_else(|| format!("`{key}` must be a size, not {}", quoted(text))),
        node.at(key),
        help,
    )
}

fn capabilities(reader: &mut Reader, node: &Node) -> Capabilities {
    let allow = |key, names: Vec<String>| match node.get(key) {
        Some(_) if node.flag(key) != Some(true) && !names.contains(&String::new()) => {
            Allow::Only(names)
        }
        _ => Allow::All,
    };
    let folders = node
        .located("write")
        .filter_map(|(path, place)| reader.inside(path, place))
        .collect();
    for (_, place) in node
        .located("exec")
        .filter(|(name, _)| name.trim().is_empty())
    {
        reader.error(
            place,
            "a program's name in `exec` is blank",
            "name a program, such as \"git\"",
        );
    }
    for (path, place) in node
        .located("write")
        .filter(|(path, _)| path.is_empty() || path.contains('*'))
    {
        reader.error(
            place,
            format!("{} in `write` is not a folder", quoted(path)),
            "name it plainly, as in \"out\"",
        );
    }
    let programs = node.located("exec").map(|(name, _)| name.into()).collect();
    Capabilities {
        write: allow("write", folders),
        exec: allow("exec", programs),
    }
}
