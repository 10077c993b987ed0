//! Reads `[[suite]]`, as far as that is possible without its contract.

use std::{collections::BTreeMap, time::Duration};

use bytesize::ByteSize;

use super::{
    reader::{Reader, SeenIds},
    runners::{DeclaredRunners, read_egress},
    statements::read_statement,
    subjects::read_subject,
    suite_patterns::is_wildcard,
    suite_prompts::read_variant,
    thresholds::read_thresholds,
};
use crate::{
    format::{
        Against, Allow, Capabilities, Gate, Limits, OwnWorkspace, ProbeClass, Setup, Suite,
        SuiteKind, Tier,
    },
    manifest::{
        diagnostic::NO_SUITE,
        parse::tree::{Node, parse_choice},
        suggest::quoted,
    },
};

const DEFAULT_REPETITIONS: u32 = 3;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// A suite that is still to be checked against its contract.
pub struct DeclaredSuite<'a> {
    /// Its `contract` is empty if that file cannot be opened. Whether it is live, and so its default tier, depends
    /// on the contract's judge and is not yet settled.
    pub suite: Suite,
    /// The table that it was read from, for the places of later diagnostics.
    pub table: &'a Node,
}

pub fn require_some_suite(reader: &mut Reader, manifest: &Node) {
    let is_empty = manifest.items("suite").is_empty() && manifest.items("deferred").is_empty();
    if is_empty && !manifest.has_invalid_part() {
        let help = "add a [[suite]] with an `id`, a `contract` and a `runner`";
        reader.error(&manifest.place, NO_SUITE, help);
    }
}

pub fn read_suites<'a>(
    reader: &mut Reader,
    manifest: &'a Node,
    runners: &DeclaredRunners,
) -> Vec<DeclaredSuite<'a>> {
    let mut ids = SeenIds::new();
    let mut suites = Vec::new();
    for table in manifest.valid_items("suite") {
        if let Some(id) = table.text("id") {
            reader.check_name("suite", id, table.place_of("id"));
            reader.check_unique(&mut ids, "suite id", id, table.place_of("id"));
        } else if !table.has("id") && !table.has_invalid_part() {
            let help = "add an `id`, or a `subject` to name the suite after";
            reader.error(&table.place, "[[suite]] has no `id`", help);
        }
        check_runner_list(reader, table, runners);
        let suite = read_suite(reader, table);
        suites.push(DeclaredSuite { suite, table });
    }
    suites
}

fn check_runner_list(reader: &mut Reader, table: &Node, runners: &DeclaredRunners) {
    if table.items("runner").is_empty() {
        let help = "name at least one [runner.NAME]";
        reader.error(table.place_of("runner"), "`runner` is an empty list", help);
    }
    let mut names = SeenIds::new();
    for (name, place) in table.texts_with_places("runner") {
        runners.check_reference(reader, name, place);
        reader.check_unique(&mut names, "runner", name, place);
    }
}

fn read_suite(reader: &mut Reader, table: &Node) -> Suite {
    let contract = reader.existing_file(table, "contract").unwrap_or_default();
    let mut subjects = Vec::new();
    for (path, place) in table.texts_with_places("subject") {
        if is_wildcard(reader, path) {
            let message =
                "a glob in `subject` makes a suite of each match, and they cannot share an `id`";
            let help = "remove `id` to name each after its subject, or put `{name}` in it";
            reader.error(place, message, help);
        } else {
            subjects.extend(read_subject(reader, path, place));
        }
    }
    let (repetitions, max_repetitions) = read_repetitions(reader, table);
    let fail_on = table.items("fail_on").iter().filter_map(Node::as_choice);
    let require = table.items("require").iter().filter_map(Node::as_choice);
    Suite {
        id: table.string("id").unwrap_or_default(),
        place: table.place.clone(),
        contract,
        runners: table.strings("runner"),
        subjects,
        kind: table.choice("type").unwrap_or(SuiteKind::Behavioral),
        fixtures: reader.globs(table, "fixtures"),
        repetitions,
        thresholds: read_thresholds(reader, table),
        floors: read_floors(table),
        tier: table.choice("tier").unwrap_or(Tier::Deterministic),
        live: false,
        capabilities: read_capabilities(reader, table),
        timeout: reader.timeout(table).unwrap_or(DEFAULT_TIMEOUT),
        limits: read_limits(reader, table),
        fail_on: fail_on.collect(),
        require: require.collect(),
        gate: table.get("gate").map(|gate| read_gate(reader, gate)),
        setup: read_setup(reader, table),
        workspace: read_workspace(reader, table),
        max_repetitions,
        against: read_against(reader, table),
        lift: None,
        assertion_lift: None,
        variant: read_variant(table),
    }
}

/// The fewest trials of a case, and the most if that is stated.
fn read_repetitions(reader: &mut Reader, suite: &Node) -> (u32, Option<u32>) {
    let most = suite.number("max_repetitions").map(|count| count as u32);
    let least = match suite.number("repetitions") {
        Some(count) => count as u32,
        None => DEFAULT_REPETITIONS,
    };
    if let Some(most) = most
        && most < least
    {
        let message = format!("`max_repetitions` is {most}, and `repetitions` is {least}");
        let help =
            "raise it, or lower `repetitions`; equal values give every case just that many trials";
        reader.error(suite.place_of("max_repetitions"), message, help);
    }
    (least, most)
}

fn read_against(reader: &mut Reader, suite: &Node) -> Option<Against> {
    let against = Against::from(suite.string("against")?);
    let place = suite.place_of("against");
    if against == Against::NoSubject && !suite.has("subject") {
        let message = "against = \"none\" takes the suite's `subject` away, and it has none";
        reader.error(place, message, "name the skill or prompt in `subject`");
    }
    if against.to_string().trim().is_empty() {
        let help = "write \"none\", \"baseline\" or a git revision";
        reader.error(place, "`against` is blank", help);
    }
    Some(against)
}

fn read_setup(reader: &mut Reader, suite: &Node) -> Option<Setup> {
    let egress = read_egress(reader, suite, "setup_egress");
    if suite.get("setup").is_none() {
        if suite.has("setup_egress") && !suite.has("setup") {
            let help = "add `setup`, or give the runner `egress` if it is the target that needs the network";
            reader.error(
                suite.place_of("setup_egress"),
                "`setup_egress` is for a `setup`, and there is none",
                help,
            );
        }
        return None;
    }
    let command = reader.command_at(suite, "setup");
    Some(Setup { command, egress })
}

fn read_workspace(reader: &mut Reader, suite: &Node) -> Option<OwnWorkspace> {
    let written = suite.text("workspace")?;
    if written == "empty" {
        return Some(OwnWorkspace::Empty);
    }
    let place = suite.place_of("workspace");
    let folder = reader.path_within_root(written, place)?;
    if written.is_empty() || !reader.root.join(&folder).is_dir() {
        let message = format!("the workspace {} is not a folder", quoted(written));
        reader.error(
            place,
            message,
            "write \"empty\", or the path of a folder in the project",
        );
        return None;
    }
    // The root is the project, which is the default.
    (!folder.is_empty()).then_some(OwnWorkspace::Fixture(folder))
}

fn read_floors(suite: &Node) -> BTreeMap<ProbeClass, f64> {
    let mut floors = BTreeMap::new();
    for entry in suite.entries("floors") {
        if let Some(class) = parse_choice(&entry.key)
            && let Some(floor) = entry.value.as_number()
        {
            floors.insert(class, floor);
        }
    }
    floors
}

fn read_gate(reader: &mut Reader, table: &Node) -> Gate {
    Gate {
        owner: read_statement(reader, table, "owner"),
        flake_policy: read_statement(reader, table, "flake_policy"),
        rollback: read_statement(reader, table, "rollback"),
    }
}

fn read_limits(reader: &mut Reader, suite: &Node) -> Limits {
    let defaults = Limits::default();
    let processes = suite.number("processes").map(|count| count as u64);
    Limits {
        memory: read_size(reader, suite, "memory").unwrap_or(defaults.memory),
        processes: processes.unwrap_or(defaults.processes),
        output: read_size(reader, suite, "output").unwrap_or(defaults.output),
        writes: read_size(reader, suite, "writes").unwrap_or(defaults.writes),
    }
}

/// Reads a number of bytes, which must be written with a unit.
fn read_size(reader: &mut Reader, suite: &Node, key: &str) -> Option<u64> {
    let text = suite.text(key)?;
    if let Ok(size) = text.parse::<ByteSize>()
        && size.as_u64() > 0
        && text.ends_with(char::is_alphabetic)
    {
        return Some(size.as_u64());
    }
    let message = format!("`{key}` must be a size, not {}", quoted(text));
    let help = if key == "output" && text == "json" {
        "output = \"json\" belongs in the contract's top level"
    } else {
        "give a number and a unit, as in \"512MiB\" or \"4GiB\""
    };
    reader.error(suite.place_of(key), message, help);
    None
}

fn read_capabilities(reader: &mut Reader, suite: &Node) -> Capabilities {
    let Some(table) = suite.get("capabilities") else {
        return Capabilities::default();
    };
    let mut folders = Vec::new();
    for (path, place) in table.texts_with_places("write") {
        folders.extend(reader.path_within_root(path, place));
        if path.is_empty() || path.contains('*') {
            let message = format!("{} in `write` is not a folder", quoted(path));
            reader.error(place, message, "name it plainly, as in \"out\"");
        }
    }
    let mut programs = Vec::new();
    for (name, place) in table.texts_with_places("exec") {
        if name.trim().is_empty() {
            let help = "name a program, such as \"git\"";
            reader.error(place, "a program's name in `exec` is blank", help);
        }
        programs.push(name.into());
    }
    Capabilities {
        write: allowance(table, "write", folders),
        exec: allowance(table, "exec", programs),
    }
}

/// Interprets `true`, `false` or the list of `names` at `key`. `false` lists nothing, and so allows nothing.
fn allowance(capabilities: &Node, key: &str, names: Vec<String>) -> Allow {
    let is_unrestricted =
        capabilities.get(key).is_none() || capabilities.boolean(key) == Some(true);
    let lists_root = names.iter().any(String::is_empty);
    if is_unrestricted || lists_root {
        Allow::All
    } else {
        Allow::Only(names)
    }
}
