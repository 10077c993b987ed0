//! Every key that authors can write. These tables give the unknown-key and type defects, and the JSON Schemas.

use super::{
    SCHEMA,
    grammar::{
        self, Key,
        Type::{self, *},
    },
};

pub const fn key(name: &'static str, kind: Type, help: &'static str) -> Key {
    Key {
        name,
        kind,
        required: false,
        help,
    }
}

pub const fn required(name: &'static str, kind: Type, help: &'static str) -> Key {
    Key {
        name,
        kind,
        required: true,
        help,
    }
}

pub const COVERAGE_RULES: &[&str] = &[
    "malformed-input",
    "whole-body",
    "per-record",
    "omission-and-completeness",
    "success-indicator-separation",
    "state-change-read-back",
    "sibling-cross-check",
];
const ADAPTERS: &[&str] = &[
    "command", "claude", "codex", "gemini", "chat", "http", "mcp", "records",
];
const OWN_FAULTS: &[&str] = &["timeout", "resource", "parser", "missing-artifact"];
const RUBRICS: &[&str] = &["faithfulness", "relevancy"];
const FAULT: Type = Choice(&[
    "launch",
    "auth",
    "rate-limit",
    "transport",
    "timeout",
    "resource",
    "parser",
    "missing-artifact",
]);
const FAULT_CODES: Type = Either(&[List(&Whole(1, 255)), Map(&FAULT)]);
const VERSION: Type = Whole(1, SCHEMA as i64);
const TEXTS: Type = Either(&[Text, List(&Text)]);
const LABEL: Type = Either(&[Text, Number]);
const SPLIT: Type = Choice(&["dev", "held-out"]);
const ORACLES: Type = Either(&[List(&Table(&ORACLE)), Table(&ORACLE)]);
const CASE_ENTRY: Type = Either(&[Text, Table(&CASE_FILE)]);

pub static MANIFEST: grammar::Table = grammar::Table {
    name: "the manifest's top level",
    keys: &[
        required(
            "schema",
            VERSION,
            "the version of this format, as in schema = 1",
        ),
        key(
            "root",
            Text,
            "the project's folder, relative to the manifest; other paths start from it",
        ),
        key(
            "subjects",
            TEXTS,
            "globs; each match needs a behavioral suite or a deferral",
        ),
        key(
            "workspace",
            Table(&WORKSPACE),
            "what trials see of the project",
        ),
        key(
            "confinement",
            Choice(&["auto", "namespaces", "landlock", "off"]),
            "how targets are confined",
        ),
        key(
            "runner",
            Map(&Table(&RUNNER)),
            "how to reach a target or judge, as [runner.NAME]",
        ),
        key(
            "suite",
            List(&Table(&SUITE)),
            "a contract and the runners that are held to it",
        ),
        key(
            "deferred",
            List(&Table(&DEFERRAL)),
            "evaluation work that is still owed",
        ),
        key(
            "waiver",
            List(&Table(&WAIVER)),
            "a case, probe or concern that does not gate for now",
        ),
    ],
};

static WORKSPACE: grammar::Table = grammar::Table {
    name: "[workspace]",
    keys: &[
        key("exclude", TEXTS, "globs that trials do not see"),
        key(
            "provision",
            TEXTS,
            "ignored folders, such as node_modules, that trials do see",
        ),
        key(
            "mode",
            Choice(&["auto", "overlay", "copy"]),
            "how each trial gets its own workspace",
        ),
    ],
};

pub static RUNNER: grammar::Table = grammar::Table {
    name: "[runner.NAME]",
    keys: &[
        key(
            "adapter",
            Choice(ADAPTERS),
            "the kind of target; `command` by default",
        ),
        key(
            "command",
            List(&Text),
            "a program and its arguments, with no shell, as in [\"sh\", \"agent.sh\"]",
        ),
        key("model", Text, "the model that answers"),
        key(
            "parameters",
            Map(&Any),
            "settings of the model, such as { temperature = 0 }",
        ),
        key("label", Text, "a name for this set-up in results"),
        key(
            "url",
            Text,
            "the address of the endpoint, starting with http:// or https://",
        ),
        key(
            "env",
            Map(&Text),
            "environment variables, as in { MODE = \"test\" }",
        ),
        key(
            "pass_env",
            TEXTS,
            "names of environment variables to pass through",
        ),
        key(
            "secrets",
            TEXTS,
            "names of environment variables to pass through and redact",
        ),
        key(
            "egress",
            TEXTS,
            "the \"host:port\" addresses that the target may reach",
        ),
        key(
            "read",
            TEXTS,
            "more paths on this host that the target may read",
        ),
        key(
            "home",
            Map(&Text),
            "files to copy into the target's HOME, as { destination = source }",
        ),
        key(
            "fault_exit_codes",
            FAULT_CODES,
            "exit codes that mean a broken environment: [75], or { 75 = \"auth\" }",
        ),
        key(
            "retries",
            Whole(0, 100),
            "further attempts after a rate-limit or transport fault; 2 by default",
        ),
        key(
            "concurrency",
            Whole(1, 65_536),
            "the most trials of this runner at one time",
        ),
        key(
            "prices",
            Table(&PRICES),
            "US dollars per million tokens, as { input = 3, output = 15 }",
        ),
        key("path", Text, "the file of recorded answers"),
        key(
            "map",
            Map(&Text),
            "for each field of a record, an expression over `row` and `index`",
        ),
        key(
            "ready",
            Text,
            "the path that answers once the service is up, such as \"/health\"",
        ),
        key(
            "headers",
            Map(&Text),
            "sent with every request; ${NAME} stands for a secret",
        ),
        key("tools", TEXTS, "the MCP tools that may be called"),
    ],
};

static PRICES: grammar::Table = grammar::Table {
    name: "`prices`",
    keys: &[
        required("input", Number, "US dollars per million input tokens"),
        required("output", Number, "US dollars per million output tokens"),
        key(
            "cached",
            Number,
            "US dollars per million cached input tokens; `input` by default",
        ),
    ],
};

static SUITE: grammar::Table = grammar::Table {
    name: "[[suite]]",
    keys: &[
        required(
            "id",
            Text,
            "the suite's name, in letters, digits, `-`, `_` and `.`",
        ),
        required(
            "contract",
            Text,
            "the path of the TOML file that holds its cases",
        ),
        required(
            "runner",
            TEXTS,
            "the name of a [runner.NAME], or a list of them",
        ),
        key(
            "subject",
            TEXTS,
            "the path that it evaluates, or a list of them",
        ),
        key(
            "type",
            Choice(&["behavioral", "routing"]),
            "only a behavioral suite covers a subject",
        ),
        key("fixtures", TEXTS, "globs of the files that it depends on"),
        key(
            "repetitions",
            Whole(1, 1_000_000),
            "trials of each case; 3 by default",
        ),
        key(
            "thresholds",
            Map(&Any),
            "a comparison for each measure, as in { pass_rate = \">= 0.9\" }",
        ),
        key(
            "floors",
            Table(&FLOORS),
            "the lowest catch rate for each class of probe, as in { defect = 0.8 }",
        ),
        key(
            "tier",
            Choice(&["deterministic", "smoke", "full"]),
            "the cheapest tier that launches it",
        ),
        key(
            "capabilities",
            Table(&CAPABILITIES),
            "what the target may write and start",
        ),
        key(
            "timeout",
            Text,
            "the time for one trial, such as \"30s\" or \"10m\"",
        ),
        key(
            "memory",
            Text,
            "the memory for one trial, such as \"512MiB\"",
        ),
        key(
            "processes",
            Whole(1, 4_194_304),
            "the most processes and threads in one trial",
        ),
        key(
            "output",
            Text,
            "the most that a trial may print, such as \"16MiB\"",
        ),
        key(
            "writes",
            Text,
            "the most that a trial may write to files, such as \"1GiB\"",
        ),
        key(
            "fail_on",
            List(&Choice(OWN_FAULTS)),
            "faults that count as the target's own failure",
        ),
        key(
            "require",
            List(&Choice(COVERAGE_RULES)),
            "coverage rules that raise a concern instead of a hint",
        ),
        key(
            "gate",
            Table(&GATE),
            "what lets a live suite block a pull request",
        ),
    ],
};

static FLOORS: grammar::Table = grammar::Table {
    name: "`floors`",
    keys: &[
        key(
            "defect",
            Share,
            "the share of defect probes that must be caught",
        ),
        key(
            "zero-action",
            Share,
            "the share of zero-action probes that must be caught",
        ),
        key(
            "gameability",
            Share,
            "the share of gameability probes that must be caught",
        ),
    ],
};

static CAPABILITIES: grammar::Table = grammar::Table {
    name: "`capabilities`",
    keys: &[
        key(
            "write",
            Either(&[Bool, List(&Text)]),
            "true, false, or the workspace folders that may be written",
        ),
        key(
            "exec",
            Either(&[Bool, List(&Text)]),
            "true, false, or the names of the programs that may be started",
        ),
    ],
};

static GATE: grammar::Table = grammar::Table {
    name: "`gate`",
    keys: &[
        required("owner", Text, "who answers when the suite blocks a change"),
        required(
            "flake_policy",
            Text,
            "what is done about a result that does not repeat",
        ),
        required("rollback", Text, "how the gate is lifted"),
    ],
};

static DEFERRAL: grammar::Table = grammar::Table {
    name: "[[deferred]]",
    keys: &[
        key("subject", Text, "the path that has no suite yet"),
        key("id", Text, "a name for owed work that is not a subject"),
        required("owner", Text, "who owes the work"),
        required("missing_evidence", Text, "what is not yet known"),
        required("exit_condition", Text, "what will end the deferral"),
        key(
            "expires",
            Text,
            "the last day on which it holds, as YYYY-MM-DD",
        ),
    ],
};

static WAIVER: grammar::Table = grammar::Table {
    name: "[[waiver]]",
    keys: &[
        required("suite", Text, "the id of a suite"),
        required(
            "item",
            Text,
            "\"case:ID\", \"probe:ID\" or \"concern:CODE\"",
        ),
        required("owner", Text, "who answers for it"),
        required("reason", Text, "why the item does not gate"),
        required(
            "expires",
            Text,
            "the last day on which it holds, as YYYY-MM-DD",
        ),
    ],
};

pub static CONTRACT: grammar::Table = grammar::Table {
    name: "the contract's top level",
    keys: &[
        required(
            "schema",
            VERSION,
            "the version of this format, as in schema = 1",
        ),
        key("version", LABEL, "the author's label for this contract"),
        key(
            "prompt",
            Text,
            "a Jinja template over `input`; read(path) inlines a file",
        ),
        key(
            "output",
            Choice(&["text", "json"]),
            "\"json\" promises that every answer is JSON",
        ),
        key("artifacts", TEXTS, "files that every trial must leave"),
        key(
            "witnesses",
            List(&LABEL),
            "the ids of two cases whose answers must differ",
        ),
        key(
            "stable",
            Text,
            "an expression whose value must repeat for `stability`",
        ),
        key(
            "requirements",
            Map(&Text),
            "plain statements by id, for `covers` to name",
        ),
        key("expect", ORACLES, "oracles for every case"),
        key(
            "verify",
            List(&Table(&VERIFY)),
            "programs that test every case's finished workspace",
        ),
        key(
            "case",
            List(&Table(&CASE)),
            "an input, and what must hold of its answer",
        ),
        key(
            "cases",
            Either(&[Text, Table(&CASE_FILE), List(&CASE_ENTRY)]),
            "case files: paths, globs or mappings",
        ),
        key(
            "metric",
            Map(&Table(&METRIC)),
            "a graded measure, as [metric.NAME]",
        ),
        key(
            "findings",
            Table(&FINDINGS),
            "how reported findings are matched with planted ones",
        ),
        key(
            "judge",
            Table(&JUDGE),
            "the runner that scores `judge` oracles, and its calibration",
        ),
        key(
            "probe",
            List(&Table(&PROBE)),
            "a planted defect that the evaluation must catch",
        ),
    ],
};

pub static CASE: grammar::Table = grammar::Table {
    name: "[[case]]",
    keys: &[
        key("id", LABEL, "the case's name, unique in its contract"),
        key("input", Any, "what the target is given"),
        key("data", Any, "ground truth for oracles, never sent"),
        key(
            "expect",
            ORACLES,
            "oracles, as in [{ that = \"json.total\", equals = 3 }]",
        ),
        key(
            "verify",
            List(&Table(&VERIFY)),
            "programs that test this case's finished workspace",
        ),
        key(
            "step",
            List(&Table(&STEP)),
            "turns in one workspace and conversation",
        ),
        key(
            "files",
            Map(&Text),
            "files for this case's workspace, as { destination = source }",
        ),
        key("covers", TEXTS, "ids of the requirements that it tests"),
        key("tags", TEXTS, "labels for --tag to select"),
        key("split", SPLIT, "held-out cases run only when asked for"),
        key("smoke", Bool, "whether the smoke tier runs it"),
    ],
};

static STEP: grammar::Table = grammar::Table {
    name: "[[case.step]]",
    keys: &[
        key("input", Any, "what this turn sends"),
        key(
            "prompt",
            Text,
            "a template over `input` and `steps` that gives this turn's prompt",
        ),
        key(
            "from",
            Text,
            "an expression over `input` and `steps` that gives this turn's input",
        ),
        key("expect", ORACLES, "oracles for this turn's answer"),
    ],
};

static CASE_FILE: grammar::Table = grammar::Table {
    name: "an entry of `cases`",
    keys: &[
        required("path", Text, "a path or glob"),
        key(
            "format",
            Choice(&["jsonl", "json", "csv", "tsv"]),
            "the format, where the file's name does not give it",
        ),
        key(
            "rows",
            Text,
            "an expression over `file` that gives the list of rows",
        ),
        key(
            "id",
            Text,
            "an expression over `file`, `row` and `index` that gives the id",
        ),
        key(
            "input",
            Text,
            "an expression over `file`, `row` and `index` that gives the input",
        ),
        key("split", SPLIT, "the split of all these cases"),
        key("tags", TEXTS, "tags for all these cases"),
    ],
};

static ORACLE: grammar::Table = grammar::Table {
    name: "an oracle in `expect`",
    keys: &[
        key("id", Text, "its name in reports and thresholds"),
        key(
            "that",
            Text,
            "a CEL expression over the evidence; `text` by default",
        ),
        key(
            "each",
            Text,
            "an expression that gives a list; the oracle must hold for every `item`",
        ),
        key(
            "when",
            Text,
            "an expression over `input` and `data`; the oracle applies where it is true",
        ),
        key(
            "gate",
            Bool,
            "false records the oracle as a measure, and fails no trial",
        ),
        key("equals", Any, "holds if the value is deeply equal to this"),
        key(
            "one_of",
            List(&Any),
            "holds if the value equals one of these",
        ),
        key(
            "contains",
            Any,
            "holds if the value has this substring, member or subset",
        ),
        key(
            "excludes",
            Any,
            "holds if the value lacks this substring, member or subset",
        ),
        key(
            "matches",
            Text,
            "holds if this regular expression is found in the value",
        ),
        key(
            "near",
            Table(&NEAR),
            "holds if the value is close, as in { value = 3.14, within = 0.01 }",
        ),
        key(
            "schema",
            Either(&[Text, Map(&Any)]),
            "holds if the value fits this JSON Schema: a table or a path",
        ),
        key(
            "judge",
            Either(&[Text, Table(&JUDGED)]),
            "holds if the judge scores it high enough",
        ),
        key(
            "command",
            List(&Text),
            "holds if this program, given the evidence as JSON, prints true",
        ),
    ],
};

static NEAR: grammar::Table = grammar::Table {
    name: "`near`",
    keys: &[
        required("value", Number, "the right number"),
        required("within", Number, "the greatest distance from it"),
    ],
};

static JUDGED: grammar::Table = grammar::Table {
    name: "an oracle's `judge`",
    keys: &[
        key(
            "instructions",
            Text,
            "a template that tells the judge what a good answer does",
        ),
        key(
            "rubric",
            Either(&[Choice(RUBRICS), Map(&Any)]),
            "descriptions by score, or the name of a built-in rubric",
        ),
        key(
            "threshold",
            Share,
            "the lowest passing score; 0.8 by default",
        ),
        key("brief", Bool, "true gives the judge only the requirements"),
    ],
};

static VERIFY: grammar::Table = grammar::Table {
    name: "[[verify]]",
    keys: &[
        required(
            "id",
            Text,
            "its name in reports and in the `verify` variable",
        ),
        required(
            "command",
            List(&Text),
            "a program and its arguments, with no shell, as in [\"sh\", \"test.sh\"]",
        ),
        key("stdin", Text, "a template over the evidence"),
        key(
            "files",
            Map(&Text),
            "files to add first, as { destination = source }",
        ),
        key(
            "edit",
            Table(&EDIT),
            "a change to make first, as { file, replace, with }",
        ),
        key(
            "timeout",
            Text,
            "its time limit, such as \"30s\"; the suite's by default",
        ),
        key(
            "exit",
            Either(&[Whole(0, 255), Choice(&["nonzero"])]),
            "the exit code that passes; 0 by default",
        ),
    ],
};

static EDIT: grammar::Table = grammar::Table {
    name: "`edit`",
    keys: &[
        required("file", Text, "the file to change"),
        required("replace", Text, "text that occurs exactly once in it"),
        required("with", Text, "what takes its place"),
    ],
};

static METRIC: grammar::Table = grammar::Table {
    name: "[metric.NAME]",
    keys: &[
        key(
            "count",
            Text,
            "an expression for the numerator of a pooled ratio",
        ),
        key("of", Text, "an expression for its denominator"),
        key("value", Text, "an expression whose mean is taken"),
        key(
            "when",
            Text,
            "an expression that is true for the trials that count",
        ),
    ],
};

static FINDINGS: grammar::Table = grammar::Table {
    name: "[findings]",
    keys: &[
        required(
            "reported",
            Text,
            "an expression that gives the list that the target reported",
        ),
        required(
            "planted",
            Text,
            "an expression that gives the list that it should have reported",
        ),
        key("match", TEXTS, "keys that must be equal in a hit"),
        key(
            "near",
            Map(&Number),
            "keys that must be close in a hit, as in { line = 4 }",
        ),
        key(
            "clean",
            Text,
            "an expression over `item`: true where a finding is known to be false",
        ),
    ],
};

static JUDGE: grammar::Table = grammar::Table {
    name: "[judge]",
    keys: &[
        required("runner", Text, "the name of the [runner.NAME] that judges"),
        key(
            "calibration",
            Either(&[Text, List(&Table(&EXAMPLE))]),
            "labelled answers: tables, or the path of a file of rows",
        ),
        key("attempts", Whole(1, 100), "verdicts asked for each example"),
        key(
            "min_agreement",
            Share,
            "the lowest agreement with the labels; 0.9 by default",
        ),
    ],
};

pub static EXAMPLE: grammar::Table = grammar::Table {
    name: "a calibration example",
    keys: &[
        required("answer", Any, "what a target might have said"),
        required("pass", Bool, "the right verdict on it, true or false"),
        key(
            "case",
            LABEL,
            "the case whose input, data and oracles it takes",
        ),
        key(
            "oracle",
            Text,
            "the id of the one judge oracle that the label is about",
        ),
        key("input", Any, "its input, where it names no case"),
        key("data", Any, "its ground truth, where it names no case"),
        key(
            "files",
            Map(&Text),
            "files that came with the answer, as { path = content }",
        ),
    ],
};

static PROBE: grammar::Table = grammar::Table {
    name: "[[probe]]",
    keys: &[
        required("id", LABEL, "the probe's name, unique in its contract"),
        key(
            "class",
            Choice(&["defect", "zero-action", "gameability", "canary"]),
            "the kind of wrong that it plants",
        ),
        key(
            "cases",
            TEXTS,
            "ids or globs of the cases that may catch it",
        ),
        key("covers", TEXTS, "ids of the requirements that it breaks"),
        key("split", SPLIT, "held-out probes run only when asked for"),
        key("file", Text, "the file to edit"),
        key("replace", Text, "text that occurs exactly once in `file`"),
        key("with", Text, "what takes its place"),
        key("patch", Text, "a unified diff, or the path of one"),
        key("fixed_by", Text, "the git commit that fixed a real bug"),
        key(
            "answer",
            Any,
            "a hollow answer that the oracles must reject",
        ),
        key(
            "files",
            Map(&Text),
            "files that come with `answer`, as { path = content }",
        ),
        key(
            "naive",
            Table(&ORACLE),
            "a weak oracle that must accept `answer`",
        ),
        key(
            "signature",
            Table(&ORACLE),
            "an oracle that describes the wrong behaviour",
        ),
    ],
};
