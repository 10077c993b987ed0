//! Reads `[runner.NAME]`.

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroU8,
    path::{Component, Path, PathBuf},
};

use url::Host;

use super::{
    expressions::{read_expression, read_prompt},
    reader::Reader,
    runner_checks::{
        check_adapter_keys, check_api, check_argument_templates, check_environment, check_url,
    },
};
use crate::{
    expr::{Expr, Template},
    format::{Endpoint, FaultClass, Place, Suite},
    globs::normalize_path,
    manifest::{
        parse::tree::{Node, TableEntry},
        settings::{Prices, RunnerSettings},
        suggest::{quoted, suggest},
    },
};

/// The fields that the `map` of a `records` runner can give.
const RECORD_FIELDS: &[&str] = &[
    "case",
    "repetition",
    "step",
    "text",
    "exit",
    "status",
    "stderr",
    "tools",
    "usage",
    "model",
];

/// The manifest's runners, with what errors have left in doubt about them.
#[derive(Default)]
pub struct DeclaredRunners {
    pub settings: BTreeMap<String, RunnerSettings>,
    /// The runners whose keys do not fit their adapter, so that what they can do is not known.
    in_doubt: BTreeSet<String>,
    /// Whether a runner may have been lost to an error.
    incomplete: bool,
}

impl DeclaredRunners {
    /// Gives the runner of this name, if it is known what that runner can do.
    pub fn understood(&self, name: &str) -> Option<&RunnerSettings> {
        if self.in_doubt.contains(name) {
            return None;
        }
        self.settings.get(name)
    }

    /// Gives those of a suite's runners of which it is known what they can do.
    pub fn understood_for(&self, suite: &Suite) -> impl Iterator<Item = &RunnerSettings> {
        suite
            .runners
            .iter()
            .filter_map(|name| self.understood(name))
    }

    /// Reports the `name` at `place` if there is certainly no such runner.
    pub fn check_reference(&self, reader: &mut Reader, name: &str, place: &Place) {
        if !self.settings.contains_key(name) && !self.incomplete {
            let names = self.settings.keys().map(String::as_str);
            let help = suggest(name, names, "declare it in the manifest, as [runner.NAME]");
            reader.error(place, format!("unknown runner {}", quoted(name)), help);
        }
    }
}

pub fn read_runners(reader: &mut Reader, manifest: &Node) -> DeclaredRunners {
    let mut runners = DeclaredRunners::default();
    let Some(all) = manifest.entry("runner") else {
        return runners;
    };
    runners.incomplete = all.value.has_invalid_part();
    for entry in all.value.as_entries() {
        let table = &entry.value;
        if table.is_invalid() {
            continue;
        }
        reader.check_name("runner", &entry.key, &entry.place);
        check_environment(reader, table);
        check_argument_templates(reader, table);
        check_url(reader, table);
        check_api(reader, table);
        let runner = read_runner(reader, &entry.key, table);
        if table.has_invalid("adapter") || !check_adapter_keys(reader, table, &runner) {
            runners.in_doubt.insert(entry.key.clone());
        }
        runners.settings.insert(entry.key.clone(), runner);
    }
    runners
}

fn read_runner(reader: &mut Reader, name: &str, table: &Node) -> RunnerSettings {
    let retries = table.number("retries").map(|count| count as u32);
    RunnerSettings {
        name: name.into(),
        place: table.place.clone(),
        adapter: table.choice("adapter").unwrap_or_default(),
        command: reader.command(table),
        model: table.string("model"),
        parameters: to_map(table.entries("parameters"), Node::to_json),
        label: table.string("label"),
        url: table.string("url"),
        api: table.choice("api"),
        skills_dir: read_skills_dir(reader, table),
        system: read_system_prompt(reader, table),
        env: to_map(table.entries("env"), Node::to_text),
        env_file: read_env_file_path(reader, table),
        pass_env: table.strings("pass_env"),
        secrets: table.strings("secrets"),
        egress: read_egress(reader, table, "egress"),
        read: read_readable_paths(reader, table),
        home: read_home_files(reader, table),
        fault_exit_codes: read_fault_exit_codes(reader, table),
        retries,
        concurrency: table.number("concurrency").map(|limit| limit as usize),
        prices: read_prices(reader, table),
        path: reader.existing_file(table, "path"),
        map: read_record_map(reader, table),
        ready: table.string("ready"),
        headers: to_map(table.entries("headers"), Node::to_text),
        tools: table.strings("tools"),
    }
}

fn read_system_prompt(reader: &mut Reader, runner: &Node) -> Option<Template> {
    let system = runner.get("parameters")?.get("system")?;
    if runner.text("adapter") != Some("chat") || system.as_text().is_none() {
        return None;
    }
    read_prompt(reader, system, &[&["input"]])
}

fn to_map<T>(entries: &[TableEntry], convert: fn(&Node) -> T) -> BTreeMap<String, T> {
    entries
        .iter()
        .map(|entry| (entry.key.clone(), convert(&entry.value)))
        .collect()
}

pub fn read_egress(reader: &mut Reader, table: &Node, key: &str) -> Vec<Endpoint> {
    let mut endpoints = Vec::new();
    for (text, place) in table.texts_with_places(key) {
        if let Some(endpoint) = parse_endpoint(text) {
            endpoints.push(endpoint);
        } else {
            let message = format!("{} in `{key}` is not a host and a port", quoted(text));
            let help =
                "write \"host:port\", as in \"api.example.com:443\" or \"*.example.com:443\"";
            reader.error(place, message, help);
        }
    }
    endpoints
}

/// Reads `host:port`, and puts the host in its canonical form. Only a domain name may start with `*.`.
fn parse_endpoint(text: &str) -> Option<Endpoint> {
    let (host, port) = text.rsplit_once(':')?;
    let (wildcard, name) = match host.strip_prefix("*.") {
        Some(name) => ("*.", name),
        None => ("", host),
    };
    let host = match Host::parse(name).ok()? {
        Host::Domain(name) if !name.contains('*') => format!("{wildcard}{name}"),
        Host::Ipv4(address) if wildcard.is_empty() => address.to_string(),
        Host::Ipv6(address) if wildcard.is_empty() => address.to_string(),
        _ => return None,
    };
    let port = port.parse().ok()?;
    (port > 0).then_some(Endpoint { host, port })
}

fn read_env_file_path(reader: &mut Reader, runner: &Node) -> Option<PathBuf> {
    let value = &runner.entry("env_file")?.value;
    read_host_path(reader, value.as_text()?, &value.place)
}

fn read_readable_paths(reader: &mut Reader, runner: &Node) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for (path, place) in runner.texts_with_places("read") {
        paths.extend(read_host_path(reader, path, place));
    }
    paths
}

fn read_skills_dir(reader: &mut Reader, runner: &Node) -> Option<String> {
    let written = runner.text("skills_dir")?;
    let place = runner.place_of("skills_dir");
    let below_home = written.strip_prefix("~/").map(normalize_path);
    let folder = below_home.filter(|folder| {
        let first = Path::new(folder).components().next();
        matches!(first, Some(Component::Normal(_)))
    });
    if folder.is_none() {
        let message = format!("{} is not a folder below the trial's HOME", quoted(written));
        reader.error(place, message, "write it as \"~/.agents/skills\"");
    }
    folder
}

fn read_home_files(reader: &mut Reader, runner: &Node) -> BTreeMap<String, PathBuf> {
    let mut files = BTreeMap::new();
    for TableEntry { key, place, value } in runner.entries("home") {
        let destination = reader.path_below_root(key.strip_prefix("~/").unwrap_or(key), place);
        let source = value
            .as_text()
            .and_then(|source| read_host_path(reader, source, &value.place));
        files.extend(destination.zip(source));
    }
    files
}

/// Reads a path that may lie anywhere on this host.
fn read_host_path(reader: &mut Reader, path: &str, place: &Place) -> Option<PathBuf> {
    let help = "give an absolute path, one that starts with `~/`, or one relative to the root";
    reader.ok_or_error(to_absolute(reader.root, path), place, help)
}

fn to_absolute(root: &Path, path: &str) -> Result<PathBuf, String> {
    if path.is_empty() {
        return Err("the path is empty".into());
    }
    let Some(rest) = path.strip_prefix('~') else {
        return Ok(root.join(path));
    };
    // The homes of other users, as in `~name`, are not looked up.
    let is_own_home = rest.is_empty() || rest.starts_with('/');
    match std::env::home_dir() {
        Some(home) if is_own_home => Ok(home.join(rest.trim_start_matches('/'))),
        _ => Err(format!("cannot find the home folder in {}", quoted(path))),
    }
}

/// Reads either a list of codes, which all mean a transport fault, or a table from codes to fault classes.
fn read_fault_exit_codes(reader: &mut Reader, runner: &Node) -> BTreeMap<i32, FaultClass> {
    let mut classes = BTreeMap::new();
    for item in runner.items("fault_exit_codes") {
        if let Some(code) = item.as_number() {
            classes.insert(code as i32, FaultClass::Transport);
        }
    }
    for entry in runner.entries("fault_exit_codes") {
        let Ok(code) = entry.key.parse::<NonZeroU8>() else {
            let message = format!("{} is not an exit code from 1 to 255", quoted(&entry.key));
            reader.error(&entry.place, message, "write { 75 = \"rate-limit\" }");
            continue;
        };
        if let Some(class) = entry.value.as_choice() {
            classes.insert(i32::from(code.get()), class);
        }
    }
    classes
}

fn read_prices(reader: &mut Reader, runner: &Node) -> Option<Prices> {
    let table = runner.get("prices")?;
    for entry in table.as_entries() {
        if entry.value.as_number().is_some_and(|price| price < 0.0) {
            let help = "give US dollars per million tokens";
            reader.error(&entry.value.place, "a price cannot be negative", help);
        }
    }
    Some(Prices {
        input: table.number("input")?,
        output: table.number("output")?,
        cached: table.number("cached"),
        cache_write: table.number("cache_write"),
    })
}

fn read_record_map(reader: &mut Reader, runner: &Node) -> BTreeMap<String, Expr> {
    let mut fields = BTreeMap::new();
    let Some(table) = runner.get("map") else {
        return fields;
    };
    for TableEntry { key, place, .. } in table.as_entries() {
        if !RECORD_FIELDS.contains(&key.as_str()) {
            let help = suggest(key, RECORD_FIELDS.iter().copied(), "");
            reader.error(place, format!("unknown key {} in `map`", quoted(key)), help);
        }
        if let Some(expression) = read_expression(reader, table, key, &[&["row", "index"]]) {
            fields.insert(key.clone(), expression);
        }
    }
    fields
}
