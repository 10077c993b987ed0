//! `[runner.NAME]`.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use super::reader::Reader;
use crate::{
    format::{Adapter, FaultClass, Place},
    manifest::{
        Prices, RunnerSettings,
        diagnostic::{quoted, suggest},
        keys,
        tree::{Entry, Node},
    },
    policy::Endpoint,
};

/// The fields that a `records` runner's `map` can give.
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

#[derive(Default)]
pub struct Runners {
    pub all: BTreeMap<String, RunnerSettings>,
    /// Those whose adapter is in doubt.
    unsure: BTreeSet<String>,
    /// Whether a runner may have been lost to a defect.
    incomplete: bool,
}

impl Runners {
    /// The runner, if what it can do is known.
    pub fn sure(&self, name: &str) -> Option<&RunnerSettings> {
        self.all.get(name).filter(|_| !self.unsure.contains(name))
    }

    pub fn check_reference(&self, reader: &mut Reader, name: &str, place: &Place) {
        if !self.all.contains_key(name) && !self.incomplete {
            let otherwise = "declare it in the manifest, as [runner.NAME]";
            let help = suggest(name, self.all.keys().map(String::as_str), otherwise);
            reader.error(place, format!("unknown runner {}", quoted(name)), help);
        }
    }
}

pub fn read(reader: &mut Reader, manifest: &Node) -> Runners {
    let incomplete = manifest
        .entry("runner")
        .is_some_and(|entry| entry.value.is_damaged());
    let mut runners = Runners {
        incomplete,
        ..Runners::default()
    };
    for entry in manifest
        .entries("runner")
        .iter()
        .filter(|entry| !entry.value.is_bad())
    {
        let runner = runner(reader, entry);
        let adapter_known = entry.value.get("adapter").is_some() || !entry.value.has("adapter");
        if !(adapter_known && check_keys(reader, &entry.value, &runner)) {
            runners.unsure.insert(entry.key.clone());
        }
        runners.all.insert(entry.key.clone(), runner);
    }
    runners
}

fn runner(reader: &mut Reader, entry: &Entry) -> RunnerSettings {
    let node = &entry.value;
    reader.check_name("runner", &entry.key, &entry.place);
    check_variables(reader, node);
    if node
        .text("adapter")
        .is_none_or(|adapter| adapter == "command")
    {
        check_arguments(reader, node);
    }
    let texts = |key| {
        node.entries(key)
            .iter()
            .map(|entry| (entry.key.clone(), entry.value.to_label()))
            .collect()
    };
    let endpoint_help =
        "write \"host:port\", as in \"api.example.com:443\" or \"*.example.com:443\"";
    RunnerSettings {
        name: entry.key.clone(),
        place: node.place.clone(),
        adapter: node.choice("adapter").unwrap_or_default(),
        command: reader.command(node),
        model: node.string("model"),
        parameters: node
            .entries("parameters")
            .iter()
            .map(|entry| (entry.key.clone(), entry.value.to_json()))
            .collect(),
        label: node.string("label"),
        url: node
            .string("url")
            .inspect(|url| check_url(reader, url, node.at("url"))),
        env: texts("env"),
        pass_env: node.strings("pass_env"),
        secrets: node.strings("secrets"),
        egress: node
            .located("egress")
            .filter_map(|(text, at)| reader.accept(endpoint(text), at, endpoint_help))
            .collect(),
        read: node
            .located("read")
            .filter_map(|(path, place)| host_path(reader, path, place))
            .collect(),
        home: node
            .entries("home")
            .iter()
            .filter_map(|entry| home_file(reader, entry))
            .collect(),
        fault_exit_codes: fault_exit_codes(reader, node),
        retries: node.number("retries").map_or(2, |retries| retries as u32),
        concurrency: node.number("concurrency").map(|limit| limit as usize),
        prices: node
            .get("prices")
            .and_then(|prices| self::prices(reader, prices)),
        path: node
            .text("path")
            .and_then(|path| reader.existing(path, node.at("path"))),
        map: node
            .get("map")
            .map(|map| record_map(reader, map))
            .unwrap_or_default(),
        ready: node.string("ready"),
        headers: texts("headers"),
        tools: node.strings("tools"),
    }
}

fn takes(adapter: Adapter, key: &str) -> bool {
    use Adapter::*;
    match key {
        "path" | "map" => adapter == Records,
        "ready" => adapter == Http,
        "tools" => adapter == Mcp,
        "headers" => matches!(adapter, Http | Chat),
        "url" => !matches!(adapter, Records | Mcp),
        "fault_exit_codes" => matches!(adapter, Command | Http | Mcp),
        "command" | "read" | "home" | "env" => !matches!(adapter, Records | Chat),
        "pass_env" | "secrets" | "egress" => adapter != Records,
        _ => true,
    }
}

/// Whether the keys are those of its adapter.
fn check_keys(reader: &mut Reader, node: &Node, runner: &RunnerSettings) -> bool {
    let (adapter, before) = (runner.adapter, reader.errors);
    for entry in node
        .as_entries()
        .iter()
        .filter(|entry| !entry.value.is_bad() && !takes(adapter, &entry.key))
    {
        let message = format!("the `{adapter}` adapter does not take `{}`", entry.key);
        reader.error(
            &entry.place,
            message,
            "remove the key, or set `adapter` to one that takes it",
        );
    }
    let needed: &[&str] = match adapter {
        Adapter::Command => &["command"],
        Adapter::Claude | Adapter::Codex => &[],
        Adapter::Gemini => &["model"],
        Adapter::Chat => &["url", "model"],
        Adapter::Http => &[reader
            .one_of(
                node,
                &["command", "url"],
                "start the service, or name a running one",
            )
            .unwrap_or("command")],
        Adapter::Mcp => &["command", "tools"],
        Adapter::Records => &["path"],
    };
    if reader.errors > before {
        return false;
    }
    for key in needed
        .iter()
        .filter(|key| !node.has(key))
        .filter_map(|key| keys::RUNNER.key(key))
    {
        let name = quoted(&runner.name);
        let message = format!(
            "runner {name} has no `{}`, which the `{adapter}` adapter needs",
            key.name
        );
        reader.error(
            &node.place,
            message,
            format!("add `{}`: {}", key.name, key.help),
        );
    }
    reader.errors == before && needed.iter().all(|key| node.get(key).is_some())
}

fn check_arguments(reader: &mut Reader, node: &Node) {
    let is_template = |text: &str| text.contains("{{") || text.contains("{%");
    for argument in node
        .items("command")
        .iter()
        .filter(|argument| argument.as_text().is_some_and(is_template))
    {
        if reader
            .template(Some(argument), &[&["input", "prompt"]])
            .is_some_and(|template| !template.variables().is_empty())
        {
            let message =
                "a template in an argument shows the input to every other process on the machine";
            reader.warn(
                &argument.place,
                message,
                "have the target read the prompt from stdin, if it can",
            );
        }
    }
}

fn check_variables(reader: &mut Reader, node: &Node) {
    let literal = node
        .entries("env")
        .iter()
        .map(|entry| (entry.key.as_str(), &entry.place));
    for (name, place) in literal
        .chain(node.located("pass_env"))
        .chain(node.located("secrets"))
    {
        if name.is_empty() || name.contains(['=', '\0', '$', '*', ' ']) {
            // What was written may be a secret's value, so the message does not repeat it.
            let help = "give only the name, as in \"API_KEY\"";
            reader.error(
                place,
                "this is not the name of an environment variable",
                help,
            );
        }
    }
    let passed: Vec<_> = node
        .located("pass_env")
        .chain(node.located("secrets"))
        .map(|(name, _)| name)
        .collect();
    for entry in node
        .entries("env")
        .iter()
        .filter(|entry| passed.contains(&entry.key.as_str()))
    {
        let message = format!(
            "{} is both set in `env` and passed through",
            quoted(&entry.key)
        );
        reader.error(
            &entry.place,
            message,
            "keep one of the two; a secret's value never belongs in the manifest",
        );
    }
    for header in node.entries("headers") {
        let names = header
            .value
            .as_text()
            .unwrap_or_default()
            .split("${")
            .skip(1);
        for (name, _) in names
            .filter_map(|rest| rest.split_once('}'))
            .filter(|(name, _)| !passed.contains(name))
        {
            let message = format!(
                "the header reads {}, which the runner is not given",
                quoted(name)
            );
            reader.error(
                &header.value.place,
                message,
                "add the name to `secrets` or `pass_env`",
            );
        }
    }
}

fn check_url(reader: &mut Reader, text: &str, place: &Place) {
    match url::Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
    {
        None => reader.error(
            place,
            "`url` is not an http or https address",
            "write it as \"https://host/path\"",
        ),
        Some(url) if url.password().is_some() => {
            let help = "name the credential in `secrets`, and send it through `headers`";
            reader.error(
                place,
                "`url` holds a password, and results record the url",
                help,
            );
        }
        Some(_) => {}
    }
}

fn endpoint(text: &str) -> Result<Endpoint, String> {
    let parse = || {
        let (host, port) = text.rsplit_once(':')?;
        let (wildcard, name) = host.split_at(if host.starts_with("*.") { 2 } else { 0 });
        let host = match url::Host::parse(name).ok()? {
            url::Host::Domain(name) if !name.contains('*') => format!("{wildcard}{name}"),
            url::Host::Ipv4(address) if wildcard.is_empty() => address.to_string(),
            url::Host::Ipv6(address) if wildcard.is_empty() => address.to_string(),
            _ => return None,
        };
        Some(Endpoint {
            host,
            port: port.parse().ok().filter(|port| *port > 0)?,
        })
    };
    parse().ok_or_else(|| format!("{} in `egress` is not a host and a port", quoted(text)))
}

fn host_path(reader: &mut Reader, path: &str, place: &Place) -> Option<PathBuf> {
    let found = match path.strip_prefix('~') {
        None if path.is_empty() => Err("the path is empty".into()),
        None => Ok(reader.root.join(path)),
        Some(rest) => std::env::home_dir()
            .filter(|_| rest.is_empty() || rest.starts_with('/'))
            .map(|home| home.join(rest.trim_start_matches('/')))
            .ok_or_else(|| format!("cannot find the home folder in {}", quoted(path))),
    };
    reader.accept(
        found,
        place,
        "give an absolute path, one that starts with `~/`, or one relative to the root",
    )
}

fn home_file(reader: &mut Reader, entry: &Entry) -> Option<(String, PathBuf)> {
    let destination = reader.below(
        entry.key.strip_prefix("~/").unwrap_or(&entry.key),
        &entry.place,
    );
    destination.zip(host_path(
        reader,
        entry.value.as_text()?,
        &entry.value.place,
    ))
}

fn fault_exit_codes(reader: &mut Reader, node: &Node) -> BTreeMap<i32, FaultClass> {
    let listed = node
        .items("fault_exit_codes")
        .iter()
        .filter_map(Node::as_number);
    let mut codes: BTreeMap<_, _> = listed
        .map(|code| (code as i32, FaultClass::Transport))
        .collect();
    for entry in node.entries("fault_exit_codes") {
        let code = entry
            .key
            .parse::<std::num::NonZeroU8>()
            .map(|code| i32::from(code.get()));
        let code =
            code.map_err(|_| format!("{} is not an exit code from 1 to 255", quoted(&entry.key)));
        codes.extend(
            reader
                .accept(code, &entry.place, "write { 75 = \"rate-limit\" }")
                .zip(entry.value.as_choice()),
        );
    }
    codes
}

fn prices(reader: &mut Reader, node: &Node) -> Option<Prices> {
    for entry in node
        .as_entries()
        .iter()
        .filter(|entry| entry.value.as_number().is_some_and(|price| price < 0.0))
    {
        reader.error(
            &entry.value.place,
            "a price cannot be negative",
            "give US dollars per million tokens",
        );
    }
    Some(Prices {
        input: node.number("input")?,
        output: node.number("output")?,
        cached: node.number("cached"),
    })
}

fn record_map(reader: &mut Reader, map: &Node) -> BTreeMap<String, crate::expr::Expr> {
    let mut fields = BTreeMap::new();
    for Entry { key, place, .. } in map.as_entries() {
        if !RECORD_FIELDS.contains(&key.as_str()) {
            let help = suggest(key, RECORD_FIELDS.iter().copied(), "");
            reader.error(place, format!("unknown key {} in `map`", quoted(key)), help);
        }
        fields.extend(
            reader
                .expression(map, key, &[&["row", "index"]])
                .map(|expression| (key.clone(), expression)),
        );
    }
    fields
}
