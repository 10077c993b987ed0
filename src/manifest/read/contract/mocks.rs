//! Reads `[[mock]]`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    expr::Schema,
    format::{Callee, Mock, MockBody, MockResponse, Place},
    manifest::{
        parse::tree::Node,
        read::{
            expressions::{VariableGroups, read_expression},
            reader::Reader,
        },
        suggest::quoted,
    },
};

const CALL_VARIABLES: VariableGroups = &[&["args", "stdin"]];
const DEFAULT_SERVER: &str = "mocks";
/// The most bytes that models' APIs take in a tool's name.
const NAME_LIMIT: usize = 64;
/// A shell runs most of these by itself, and the rest are what starts it.
const UNMOCKABLE: [&str; 12] = [
    "bash", "cd", "echo", "env", "false", "kill", "printf", "pwd", "sh", "test", "time", "true",
];

/// Reads the `mock` of a contract or a case.
pub fn read_mocks(reader: &mut Reader, owner: &Node) -> Vec<Mock> {
    let mut mocks: Vec<Mock> = Vec::new();
    for table in owner.valid_items("mock") {
        let Some(mock) = read_mock(reader, table) else {
            continue;
        };
        if let Some(earlier) = mocks.iter().find(|earlier| hides(earlier, &mock)) {
            let message = format!("the mock at {} takes every call of this one", earlier.place);
            reader.error(
                &mock.place,
                message,
                "put the narrower mock first, or make the two one `sequence`",
            );
        }
        mocks.push(mock);
    }
    mocks
}

fn hides(earlier: &Mock, later: &Mock) -> bool {
    earlier.callee == later.callee && earlier.when.is_none() && earlier.takes_args(&later.args)
}

fn read_mock(reader: &mut Reader, table: &Node) -> Option<Mock> {
    let errors_before = reader.error_count();
    let callee = read_callee(reader, table)?;
    let args = match table.get("args") {
        None => Value::Null,
        Some(args) if args.is_table() == callee.is_command() => {
            let message = "`args` is a list for a command, and a table for a tool";
            let help = "write args = [\"pr\", \"view\"], or args = { id = 7 }";
            reader.error(&args.place, message, help);
            Value::Null
        }
        Some(args) if args.is_table() => args.to_json(),
        Some(_) => table.strings("args").into(),
    };
    let mock = Mock {
        place: table.place.clone(),
        args,
        when: read_expression(reader, table, "when", CALL_VARIABLES),
        reads_stdin: table.boolean("stdin").unwrap_or_default(),
        description: table.string("description"),
        input_schema: read_input_schema(reader, table),
        responses: read_responses(reader, table, &callee),
        callee,
        guards: BTreeMap::new(),
        plugin_file: None,
    };
    check_stdin_is_read(reader, &mock);
    (reader.error_count() == errors_before && !table.has_invalid_part()).then_some(mock)
}

fn read_callee(reader: &mut Reader, table: &Node) -> Option<Callee> {
    let help = "give it a `command` or a `tool`";
    let Some(kind) = reader.exclusive_key(table, &["command", "tool"], help) else {
        if !table.has_invalid_part() {
            reader.error(&table.place, "the mock stands for nothing", help);
        }
        return None;
    };
    let name = table.string(kind)?;
    let place = table.place_of(kind);
    if kind == "tool" {
        let server = table.text("server").unwrap_or(DEFAULT_SERVER);
        check_tool_name(reader, &name, place);
        check_tool_name(reader, server, table.place_of("server"));
        refuse_keys(reader, table, &["stdin"], "command");
        let server = Some(server.into());
        return Some(Callee { name, server });
    }
    refuse_keys(reader, table, &["server", "input_schema"], "tool");
    if !is_name(&name, "-_.+") {
        let help = "give the bare name, as in \"gh\", and put its arguments in `args`";
        reader.error(
            place,
            format!("{} is not a program's name", quoted(&name)),
            help,
        );
    } else if UNMOCKABLE.contains(&name.as_str()) {
        let message = format!(
            "{} is part of the shell, and cannot be mocked",
            quoted(&name)
        );
        reader.error(place, message, "mock the programs that the shell starts");
    }
    Some(Callee { name, server: None })
}

pub fn check_tool_name(reader: &mut Reader, name: &str, place: &Place) {
    if !is_name(name, "-_") {
        let message = format!("{} cannot be the name of a tool or a server", quoted(name));
        let help =
            "use up to 64 ASCII letters, digits, `-` and `_`, starting with a letter or digit";
        reader.error(place, message, help);
    }
}

fn is_name(name: &str, punctuation: &str) -> bool {
    name.len() <= NAME_LIMIT
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || punctuation.contains(character))
}

fn refuse_keys(reader: &mut Reader, table: &Node, keys: &[&str], owner: &str) {
    for key in keys.iter().filter(|key| table.has(key)) {
        let message = format!("`{key}` is only for the mock of a {owner}");
        reader.error(table.place_of(key), message, "remove it");
    }
}

fn read_input_schema(reader: &mut Reader, table: &Node) -> Option<Value> {
    let node = table.get("input_schema")?;
    let schema = node.to_json();
    let checked = match Schema::new(schema.clone()) {
        Ok(_) if schema["type"] != "object" => Err("a tool's arguments are a table".into()),
        compiled => compiled.map(|_| schema),
    };
    reader.ok_or_error(
        checked,
        &node.place,
        "write a schema with type = \"object\"",
    )
}

fn read_responses(reader: &mut Reader, table: &Node, callee: &Callee) -> Vec<MockResponse> {
    if !table.has("sequence") {
        return Vec::from_iter(read_response(reader, table, callee));
    }
    let help = "list its responses, as in sequence = [{ error = \"busy\" }, { reply = \"ok\" }]";
    reader.exclusive_key(table, &["sequence", "reply", "error", "from", "exit"], help);
    if table.items("sequence").is_empty() && !table.has_invalid("sequence") {
        reader.error(table.place_of("sequence"), "`sequence` is empty", help);
    }
    table
        .valid_items("sequence")
        .filter_map(|entry| read_response(reader, entry, callee))
        .collect()
}

fn read_response(reader: &mut Reader, table: &Node, callee: &Callee) -> Option<MockResponse> {
    let help = "give it one of `reply`, `error` and `from`; reply = \"\" says nothing";
    let Some(key) = reader.exclusive_key(table, &["reply", "error", "from"], help) else {
        if !table.has_invalid_part() {
            reader.error(&table.place, "the mock has no response", help);
        }
        return None;
    };
    if !callee.is_command() {
        refuse_keys(reader, table, &["exit"], "command");
    }
    let body = if key == "from" {
        MockBody::From(read_expression(reader, table, key, CALL_VARIABLES)?)
    } else {
        let text = table.get(key)?.to_text();
        if callee.is_command() && text.contains('\0') {
            let message = "a mocked command cannot print a NUL character";
            reader.error(table.place_of(key), message, "remove it");
        }
        MockBody::Text(text)
    };
    let is_error = key == "error";
    Some(MockResponse {
        body,
        is_error,
        exit: table
            .number("exit")
            .map_or(is_error.into(), |exit| exit as u8),
    })
}

/// Without `stdin = true` that variable is empty, and the target would be blamed for it.
fn check_stdin_is_read(reader: &mut Reader, mock: &Mock) {
    let computed = mock
        .responses
        .iter()
        .filter_map(|response| match &response.body {
            MockBody::From(expression) => Some(expression),
            _ => None,
        });
    let mut variables = computed
        .chain(&mock.when)
        .flat_map(|expression| expression.variables());
    if !mock.reads_stdin && variables.any(|name| name == "stdin") {
        let help = "add stdin = true to the mock of a command";
        reader.error(&mock.place, "the mock is given no `stdin`", help);
    }
}
