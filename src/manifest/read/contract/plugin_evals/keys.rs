//! The keys of `case.yaml`, and of the front matter of `prompt.md` and of graders.

use crate::manifest::grammar::spec::{
    KeySpec, LABEL, TEXTS, TableSpec,
    ValueType::{Any, Bool, Choice, Either, Integer, List, Map, Number, Table, Text},
    optional, required,
};

const VERSION: KeySpec = optional("schema_version", LABEL, "the format's version, \"1.1\"");
const NAME: KeySpec = optional("name", LABEL, "the name in reports");
const DESCRIPTION: KeySpec = optional("description", Any, "a note for people");
const OUTCOME: KeySpec = optional("expected_outcome", Any, "a note for people");
const TAGS: KeySpec = optional("tags", Either(&[Text, List(&LABEL)]), "labels for --tag");
const PLUGINS: KeySpec = optional("plugins", TEXTS, "plugin folders, from the case's");
const RUNS: KeySpec = optional("runs", Integer(1, 50), "the trials in each arm");
const MODEL: KeySpec = optional("model", Text, "the agent's model");
const TURNS: KeySpec = optional("max_turns", Integer(1, 200), "the most turns");
const TIMEOUT: KeySpec = optional("timeout_seconds", Integer(1, 3600), "the most seconds");
const ALLOWED: KeySpec = optional("allowed_tools", TEXTS, "the tools to grant");
const DISALLOWED: KeySpec = optional("disallowed_tools", TEXTS, "the tools to take away");
const SYSTEM: KeySpec = optional("append_system_prompt", Text, "more system prompt");
const ENV: KeySpec = optional("env", Map(&Either(&[Text, Number, Bool])), "variables");
const PUBLISH: KeySpec = optional("artifact_publish", Bool, "whether artifacts are published");
const FLAGS: KeySpec = optional("growthbook_overrides", Map(&Any), "feature flags");

pub const MOCK_MD: TableSpec = TableSpec {
    name: "a mock's front matter",
    keys: &[
        optional("type", Choice(&["fixed", "agent"]), "what answers"),
        optional("expect", Map(&Any), "what the arguments must be"),
        optional("error", Bool, "whether the body is an error"),
        optional("tools", TEXTS, "the tools that an agent answers"),
        optional("abort_when", Any, "when an agent ends the run"),
    ],
};

pub const PROMPT_MD: TableSpec = TableSpec {
    name: "prompt.md",
    keys: &[
        VERSION,
        NAME,
        DESCRIPTION,
        OUTCOME,
        TAGS,
        PLUGINS,
        RUNS,
        MODEL,
        TURNS,
        TIMEOUT,
        ALLOWED,
        DISALLOWED,
        SYSTEM,
        ENV,
        PUBLISH,
        FLAGS,
    ],
};

pub const CASE_YAML: TableSpec = TableSpec {
    name: "case.yaml",
    keys: &[
        VERSION,
        NAME,
        DESCRIPTION,
        OUTCOME,
        TAGS,
        PLUGINS,
        RUNS,
        optional("context", Table(&CONTEXT), "what the run starts from"),
        optional("execution", Table(&EXECUTION), "how the agent is run"),
        optional("graders", List(&Map(&Any)), "a list of graders"),
    ],
};

pub const CONTEXT: TableSpec = TableSpec {
    name: "`context`",
    keys: &[
        optional("scaffold_script", Text, "the path of a Bash script"),
        optional("history_file", Text, "the path of a transcript"),
        optional("add_dirs", TEXTS, "folders that the agent may read"),
    ],
};

pub const EXECUTION: TableSpec = TableSpec {
    name: "`execution`",
    keys: &[
        optional("prompt", Text, "the text to send"),
        MODEL,
        TURNS,
        TIMEOUT,
        ALLOWED,
        DISALLOWED,
        SYSTEM,
        ENV,
        PUBLISH,
        FLAGS,
    ],
};

const TYPE: KeySpec = required("type", Text, "the kind of grader");
const WEIGHT: KeySpec = optional("weight", Number, "its part in the score");
const ARM: KeySpec = optional("arm", Choice(&["with-only", "both"]), "where it is scored");
const TOOL: KeySpec = required("tool", Text, "the name of a tool");
const INPUT_MATCH: KeySpec = optional("input_match", Text, "a pattern for the call's input");
const CRITERIA: KeySpec = optional("criteria", Text, "what the judge looks for");

const FILE_TARGET: TableSpec = TableSpec {
    name: "a grader's file",
    keys: &[
        required("source", Choice(&["file"]), "`file`"),
        required("path", Text, "the file's path in the workspace"),
    ],
};

const CALL: TableSpec = TableSpec {
    name: "a grader's call",
    keys: &[TOOL, INPUT_MATCH],
};

const fn target(name: &'static str) -> KeySpec {
    const NAMED: &[&str] = &["last_message", "trace", "files", "mock_calls"];
    let value_type = Either(&[Choice(NAMED), Table(&FILE_TARGET)]);
    optional(name, value_type, "what the grader looks at")
}

const fn call(name: &'static str) -> KeySpec {
    let value_type = Either(&[Text, Table(&CALL)]);
    required(name, value_type, "a tool, or { tool, input_match }")
}

const fn count(name: &'static str) -> KeySpec {
    optional(name, Integer(0, 1 << 30), "a number of calls")
}

/// Each type of grader, with its keys.
pub const GRADERS: [(&str, TableSpec); 6] = [
    ("regex", REGEX),
    ("tool_used", TOOL_USED),
    ("tool_order", TOOL_ORDER),
    ("file_exists", FILE_EXISTS),
    ("llm", LLM),
    ("baseline", BASELINE),
];

const REGEX: TableSpec = TableSpec {
    name: "a `regex` grader",
    keys: &[
        TYPE,
        NAME,
        WEIGHT,
        ARM,
        optional("pattern", Text, "a JavaScript pattern, in quotes"),
        optional("flags", Text, "JavaScript's flags, such as `i`"),
        optional("match", Text, "`contains`, `not_contains` or `count:N`"),
        target("target"),
    ],
};

const TOOL_USED: TableSpec = TableSpec {
    name: "a `tool_used` grader",
    keys: &[
        TYPE,
        NAME,
        WEIGHT,
        ARM,
        TOOL,
        INPUT_MATCH,
        count("min"),
        count("max"),
    ],
};

const TOOL_ORDER: TableSpec = TableSpec {
    name: "a `tool_order` grader",
    keys: &[TYPE, NAME, WEIGHT, ARM, call("before"), call("after")],
};

const FILE_EXISTS: TableSpec = TableSpec {
    name: "a `file_exists` grader",
    keys: &[
        TYPE,
        NAME,
        WEIGHT,
        ARM,
        required("path", Text, "a glob of workspace paths"),
        optional("exists", Bool, "false if no such file may be created"),
    ],
};

const LLM: TableSpec = TableSpec {
    name: "an `llm` grader",
    keys: &[TYPE, NAME, WEIGHT, ARM, CRITERIA, target("focus")],
};

const BASELINE: TableSpec = TableSpec {
    name: "a `baseline` grader",
    keys: &[
        TYPE,
        NAME,
        WEIGHT,
        ARM,
        CRITERIA,
        required("baseline_file", Text, "the path of a transcript"),
    ],
};
