//! Reads the `mocks` folders that apply to a case: one folder for each MCP server, and one file for each tool.

use std::{
    collections::BTreeMap,
    fs,
    path::Path,
    sync::{Arc, LazyLock},
};

use regex::Regex;
use serde_json::Value;

use super::{
    conditions::CaseFolder,
    documents::{MarkdownFile, read_markdown},
    folders::{MOCKS_FOLDER, PLUGIN_FILES, is_case, last_part, names_in, parent},
    keys::MOCK_MD,
};
use crate::{
    expr::{JsPattern, own_pattern},
    format::{ArgumentGuard, Callee, Mock, MockBody, MockResponse, Place},
    globs::normalize_path,
    manifest::{
        parse::tree::{Node, NodeKind},
        read::{
            contract::{draft::ContractDraft, mocks::check_tool_name},
            reader::Reader,
        },
        suggest::quoted,
    },
};

const TOOLS_FILE: &str = "_tools.json";
/// The name, less `.md`, of the file that answers several tools.
const SERVER_STEM: &str = "_server";
const TYPE_NAMES: [&str; 5] = ["string", "number", "boolean", "array", "object"];
/// How the text that Claude Code writes into a new mock begins.
const PLACEHOLDER: &str = "TODO: replace with the canned result";

/// A `{{file:…}}` up to its first field, which is how the paths of its files begin.
static FILE_START: LazyLock<Regex> = LazyLock::new(|| own_pattern(r"\{\{\s*file:\s*([^{}]*)(\{?)"));

/// For each server, the path of each of its files by name.
type ServerFiles = BTreeMap<String, BTreeMap<String, String>>;

/// `plugins` are the folders of the plugins that the case loads.
pub fn read_mocks(draft: &mut ContractDraft, folder: &CaseFolder, plugins: &[&str]) -> Vec<Mock> {
    let root = draft.reader.root;
    let mut mocks = Vec::new();
    for (name, files) in find_files(root, folder) {
        let owner = plugins
            .iter()
            .find_map(|plugin| plugin_server(root, plugin, &name));
        let (server, plugin_file) = owner.unzip();
        let server = server.unwrap_or(name);
        let listed = files
            .get(TOOLS_FILE)
            .and_then(|path| read_tool_list(draft, path));
        for mut mock in read_server(draft, &files, &server, folder) {
            let tool = &mock.callee.name;
            if let Some(entry) = listed.iter().flatten().find(|entry| entry["name"] == *tool) {
                mock.description = entry["description"].as_str().map(String::from);
                mock.input_schema = entry.get("inputSchema").cloned();
            }
            mock.plugin_file = plugin_file.clone();
            mocks.push(mock);
        }
    }
    mocks
}

/// Goes from the case up to its suite. The nearest file of a name wins.
fn find_files(root: &Path, case: &CaseFolder) -> ServerFiles {
    let mut servers = ServerFiles::new();
    let above = Path::new(case.path).ancestors();
    for level in above.take_while(|level| level.starts_with(case.suite)) {
        let mocks = level.join(MOCKS_FOLDER);
        if is_case(&root.join(&mocks)) {
            continue;
        }
        for server in visible_names(&root.join(&mocks)) {
            let folder = mocks.join(&server);
            for name in visible_names(&root.join(&folder)) {
                let path = folder.join(&name).to_string_lossy().into_owned();
                servers
                    .entry(server.clone())
                    .or_default()
                    .entry(name)
                    .or_insert(path);
            }
        }
    }
    servers
}

fn visible_names(folder: &Path) -> Vec<String> {
    let mut names = names_in(folder).unwrap_or_default();
    names.retain(|name| !name.starts_with('.') && !name.eq_ignore_ascii_case("readme.md"));
    names
}

/// If a folder of mocks stands for a server of this plugin, gives that server's full name and the plugin's file.
fn plugin_server(root: &Path, plugin: &str, folder_name: &str) -> Option<(String, String)> {
    let path_of = |file: &str| normalize_path(&format!("./{plugin}/{file}"));
    let read_json = |file: &str| -> Option<Value> {
        serde_json::from_slice(&fs::read(root.join(path_of(file))).ok()?).ok()
    };
    let (file, manifest) = PLUGIN_FILES
        .iter()
        .find_map(|file| Some((file, read_json(file)?)))?;
    let mut sources = match &manifest["mcpServers"] {
        Value::Array(several) => several.clone(),
        one => vec![one.clone()],
    };
    sources.push(".mcp.json".into());
    let plugin_name = manifest["name"].as_str().unwrap_or(last_part(plugin));
    for source in sources {
        let settings = source.as_str().and_then(read_json).unwrap_or(source);
        let servers = settings.get("mcpServers").unwrap_or(&settings).as_object();
        for server in servers.into_iter().flat_map(|servers| servers.keys()) {
            let full_name = as_tool_name(&format!("plugin_{plugin_name}_{server}"));
            if folder_name == as_tool_name(server) || folder_name == full_name {
                return Some((full_name, path_of(file)));
            }
        }
    }
    None
}

fn as_tool_name(name: &str) -> String {
    name.replace(
        |letter: char| !letter.is_ascii_alphanumeric() && letter != '-',
        "_",
    )
}

fn read_tool_list(draft: &mut ContractDraft, path: &str) -> Option<Vec<Value>> {
    let place = Place::line(&Arc::from(path), 1);
    let text = draft
        .files
        .read_support_file(&mut draft.reader, path, &place)?;
    let listed = serde_json::from_str::<Value>(&text)
        .map_err(|error| format!("this is not JSON: {error}"))
        .and_then(|response| {
            let tools = response.get("tools").unwrap_or(&response).as_array();
            tools.cloned().ok_or("this has no list of `tools`".into())
        });
    draft.reader.ok_or_error(
        listed,
        &place,
        "save the result of the server's `tools/list` here",
    )
}

/// A tool's own file wins over the server's.
fn read_server(
    draft: &mut ContractDraft,
    files: &BTreeMap<String, String>,
    server: &str,
    case: &CaseFolder,
) -> Vec<Mock> {
    let mut mocks = Vec::new();
    for (name, path) in files {
        let Some(stem) = name.strip_suffix(".md") else {
            continue;
        };
        let Some(mut file) = read_markdown(draft, path) else {
            continue;
        };
        let reader = &mut draft.reader;
        reader.validate(&MOCK_MD, &mut file.front_matter);
        let place = Place::line(&Arc::from(path.as_str()), 1);
        check_tool_name(reader, last_part(parent(path)), &place);
        let mut tools = answered_tools(reader, &file.front_matter, stem, &place);
        if stem == SERVER_STEM {
            tools.retain(|tool| !files.contains_key(&format!("{tool}.md")));
        }
        let expected = file.front_matter.entries("expect").iter();
        let guards: BTreeMap<_, _> = expected
            .filter_map(|entry| Some((entry.key.clone(), read_guard(reader, &entry.value)?)))
            .collect();
        let response = read_response(draft, file, parent(path), case);
        mocks.extend(tools.into_iter().map(|name| Mock {
            place: place.clone(),
            callee: Callee {
                name,
                server: Some(server.into()),
            },
            args: Value::Null,
            when: None,
            reads_stdin: false,
            description: None,
            input_schema: None,
            responses: vec![response.clone()],
            guards: guards.clone(),
            plugin_file: None,
        }));
    }
    mocks
}

fn answered_tools(reader: &mut Reader, table: &Node, stem: &str, place: &Place) -> Vec<String> {
    let mut tools = table.strings("tools");
    if stem != SERVER_STEM {
        if table.has("tools") {
            reader.error(
                table.place_of("tools"),
                "`tools` is only for _server.md",
                "remove it",
            );
        }
        tools = vec![stem.into()];
    } else if tools.is_empty() || table.text("type") != Some("agent") {
        let help = "put a fixed answer in a file that is named after its tool";
        reader.error(place, "_server.md needs `type: agent` and `tools`", help);
    } else if tools.len() > 1 && table.has("expect") {
        let help = "give the tool that it is for a file of its own";
        reader.error(
            table.place_of("expect"),
            "`expect` would guard several tools",
            help,
        );
    }
    for tool in &tools {
        check_tool_name(reader, tool, place);
    }
    tools
}

fn read_response(
    draft: &mut ContractDraft,
    file: MarkdownFile,
    folder: &str,
    case: &CaseFolder,
) -> MockResponse {
    let table = &file.front_matter;
    let is_played = table.text("type") == Some("agent");
    let (other_key, other_type) = if is_played {
        ("error", "fixed")
    } else {
        ("abort_when", "agent")
    };
    if table.has(other_key) {
        let message = format!("`{other_key}` needs `type: {other_type}`");
        draft
            .reader
            .error(table.place_of(other_key), message, "remove it");
    }
    if file.body.starts_with(PLACEHOLDER) || (is_played && file.body.is_empty()) {
        let help = "write the tool's result, or what the server does, below the front matter";
        draft
            .reader
            .error(&file.body_place, "the mock is not written yet", help);
    }
    let files = read_fixtures(draft, &file.body, folder, case, &file.body_place);
    let body = if is_played {
        draft
            .first_played_mock
            .get_or_insert(table.place_of("type").clone());
        // The model finds the files that its instructions name below them.
        let mut instructions = file.body;
        for (name, text) in files {
            instructions += &format!("\n\nThe file {name}:\n{text}");
        }
        MockBody::Played {
            instructions,
            abort_when: table.get("abort_when").map(Node::to_text),
        }
    } else {
        MockBody::Substituted {
            text: file.body,
            files,
        }
    };
    MockResponse {
        body,
        is_error: table.boolean("error").unwrap_or_default(),
        exit: 0,
    }
}

fn read_guard(reader: &mut Reader, node: &Node) -> Option<ArgumentGuard> {
    if node.is_table() {
        let help = "name a nested argument by its dotted path, as in `issue.title: string`";
        reader.error(&node.place, "a table cannot be expected", help);
        return None;
    }
    if let NodeKind::List(items) = &node.kind {
        return Some(ArgumentGuard::OneOf(
            items.iter().map(Node::to_text).collect(),
        ));
    }
    let text = node.to_text();
    if TYPE_NAMES.contains(&text.as_str()) {
        return Some(ArgumentGuard::Type(text));
    }
    match text
        .strip_prefix('/')
        .and_then(|rest| rest.rsplit_once('/'))
    {
        Some((source, flags)) if flags.chars().all(|flag| "is".contains(flag)) => {
            let help = "write it as JavaScript does, or put a literal text in a list";
            let pattern = reader.ok_or_error(JsPattern::new(source, flags), &node.place, help)?;
            Some(ArgumentGuard::Matches(pattern))
        }
        _ => Some(ArgumentGuard::OneOf(vec![text])),
    }
}

/// Reads the files beside a mock that its body may name, by their paths from the mock's folder.
fn read_fixtures(
    draft: &mut ContractDraft,
    body: &str,
    folder: &str,
    case: &CaseFolder,
    place: &Place,
) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    for found in FILE_START.captures_iter(body) {
        let written = found[1].trim().trim_start_matches("./");
        let has_field = !found[2].is_empty();
        let mut is_found = false;
        for path in case.material {
            let Some(name) = path.strip_prefix(&format!("{folder}/")) else {
                continue;
            };
            if name == written || (has_field && name.starts_with(written)) {
                is_found = true;
                let text = draft
                    .files
                    .read_support_file(&mut draft.reader, path, place);
                files.extend(text.map(|text| (name.to_owned(), text)));
            }
        }
        if !is_found {
            let message = format!(
                "no file beside this mock is {}",
                quoted(&format!("{written}{}", &found[2]))
            );
            draft
                .reader
                .error(place, message, "add the file, or mend its path");
        }
    }
    files
}
