//! The keys of `[runner.NAME]`.

use super::spec::{
    TEXTS, TableSpec,
    ValueType::{self, *},
    optional, required,
};

pub const ADAPTERS: &[&str] = &[
    "command", "claude", "codex", "gemini", "acp", "chat", "http", "mcp", "records",
];

const FAULT: ValueType = Choice(&[
    "launch",
    "auth",
    "rate-limit",
    "transport",
    "timeout",
    "resource",
    "parser",
    "missing-artifact",
]);

/// A list of exit codes, or a table that gives each code its fault class.
const FAULT_CODES: ValueType = Either(&[List(&Integer(1, 255)), Map(&FAULT)]);

/// The keys of all adapters together. Which of them an adapter takes is checked when the runner is read.
pub static RUNNER: TableSpec = TableSpec {
    name: "[runner.NAME]",
    keys: &[
        optional(
            "adapter",
            Choice(ADAPTERS),
            "the kind of target; `command` by default",
        ),
        optional(
            "command",
            List(&Text),
            "a program and its arguments, with no shell, as in [\"sh\", \"agent.sh\"]",
        ),
        optional("model", Text, "the model that answers"),
        optional(
            "parameters",
            Map(&Any),
            "settings of the model, such as { temperature = 0 }",
        ),
        optional("label", Text, "a name for this set-up in results"),
        optional(
            "url",
            Text,
            "the address of the endpoint, starting with http:// or https://",
        ),
        optional(
            "url_from",
            Text,
            "the runner whose address to use, without a `url`",
        ),
        optional(
            "env",
            Map(&Text),
            "environment variables, as in { MODE = \"test\" }",
        ),
        optional(
            "env_file",
            Text,
            "a file of environment variables, such as \".env\"",
        ),
        optional(
            "pass_env",
            TEXTS,
            "names of environment variables to pass through",
        ),
        optional(
            "secrets",
            TEXTS,
            "names of environment variables to pass through and redact",
        ),
        optional(
            "egress",
            TEXTS,
            "the \"host:port\" addresses that the target may reach",
        ),
        optional(
            "read",
            TEXTS,
            "more paths on this host that the target may read",
        ),
        optional(
            "home",
            Map(&Text),
            "files to copy into the target's HOME, as { destination = source }",
        ),
        optional(
            "fault_exit_codes",
            FAULT_CODES,
            "exit codes that mean a broken environment: [75], or { 75 = \"auth\" }",
        ),
        optional(
            "retries",
            Integer(0, 100),
            "further attempts after a rate-limit or transport fault; by default, for a minute",
        ),
        optional(
            "concurrency",
            Integer(1, 65_536),
            "the most trials of this runner at one time",
        ),
        optional(
            "prices",
            Table(&PRICES),
            "US dollars per million tokens, as { input = 3, output = 15 }",
        ),
        optional(
            "api",
            Choice(&["openai", "anthropic", "gemini"]),
            "the API that the model is called through",
        ),
        optional(
            "skills_dir",
            Text,
            "the folder of the trial's HOME in which to install skills, such as \"~/.agents/skills\"",
        ),
        optional("path", Text, "the file of recorded answers"),
        optional(
            "map",
            Map(&Text),
            "for each field of a record, an expression over `row` and `index`",
        ),
        optional(
            "ready",
            Text,
            "the path that answers once the service is up, such as \"/health\"",
        ),
        optional(
            "headers",
            Map(&Text),
            "sent with every request; ${NAME} stands for a secret",
        ),
        optional("tools", TEXTS, "the MCP tools that may be called"),
    ],
};

static PRICES: TableSpec = TableSpec {
    name: "`prices`",
    keys: &[
        required("input", Number, "US dollars per million input tokens"),
        required("output", Number, "US dollars per million output tokens"),
        optional(
            "cached",
            Number,
            "US dollars per million cached input tokens; `input` by default",
        ),
        optional(
            "cache_write",
            Number,
            "US dollars per million tokens written to a cache; 1.25 times `input` by default",
        ),
    ],
};
