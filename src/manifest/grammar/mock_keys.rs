//! The keys of `[[mock]]`.

use super::spec::{KeySpec, LABEL, TableSpec, ValueType::*, optional};

const REPLY: KeySpec = optional(
    "reply",
    Any,
    "what it answers: text, or a value to send as JSON",
);
const ERROR: KeySpec = optional("error", Any, "what it fails with");
const FROM: KeySpec = optional(
    "from",
    Text,
    "an expression over `args` and `stdin` that gives the reply",
);
const EXIT: KeySpec = optional(
    "exit",
    Integer(0, 255),
    "a command's exit code; 1 with `error`, and else 0",
);

pub static MOCK: TableSpec = TableSpec {
    name: "[[mock]]",
    keys: &[
        optional(
            "command",
            Text,
            "the name of the program that it stands for",
        ),
        optional("tool", Text, "the name of the MCP tool that it stands for"),
        optional("server", Text, "the tool's server; `mocks` by default"),
        optional("description", Text, "what the model is told of the tool"),
        optional(
            "input_schema",
            Map(&Any),
            "the JSON Schema that the model is shown for the tool",
        ),
        optional(
            "args",
            Either(&[List(&LABEL), Map(&Any)]),
            "a command's first arguments, or a subset of a tool's",
        ),
        optional(
            "when",
            Text,
            "an expression over `args` and `stdin` that is true for the calls that it answers",
        ),
        optional(
            "stdin",
            Bool,
            "whether the command reads its standard input",
        ),
        REPLY,
        ERROR,
        FROM,
        EXIT,
        optional(
            "sequence",
            List(&Table(&RESPONSE)),
            "one response for each call, of which the last repeats",
        ),
    ],
};

static RESPONSE: TableSpec = TableSpec {
    name: "an entry of `sequence`",
    keys: &[REPLY, ERROR, FROM, EXIT],
};
