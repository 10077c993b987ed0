//! The keys of the manifest, apart from those of a runner.

use super::{
    runner_keys::RUNNER,
    spec::{SCHEMA_VERSION, TEXTS, TableSpec, ValueType::*, optional, required},
};

/// The rules that a suite can list in `require`. Each is also a concern that a waiver can name.
pub const COVERAGE_RULES: &[&str] = &[
    "malformed-input",
    "whole-body",
    "per-record",
    "omission-and-completeness",
    "success-indicator-separation",
    "state-change-read-back",
    "sibling-cross-check",
];

/// The fault classes that a target can cause itself, and that `fail_on` may therefore name.
const OWN_FAULTS: &[&str] = &["timeout", "resource", "parser", "missing-artifact"];

/// The top level of the manifest, from which all its other tables can be reached.
pub static MANIFEST: TableSpec = TableSpec {
    name: "the manifest's top level",
    keys: &[
        required(
            "schema",
            SCHEMA_VERSION,
            "the version of this format, as in schema = 1",
        ),
        optional(
            "root",
            Text,
            "the project's folder, relative to the manifest; other paths start from it",
        ),
        optional(
            "subjects",
            TEXTS,
            "globs; each match needs a behavioral suite or a deferral",
        ),
        optional(
            "workspace",
            Table(&WORKSPACE),
            "what trials see of the project",
        ),
        optional(
            "confinement",
            Choice(&["auto", "namespaces", "landlock", "off"]),
            "how targets are confined",
        ),
        optional(
            "runner",
            Map(&Table(&RUNNER)),
            "how to reach a target or judge, as [runner.NAME]",
        ),
        optional(
            "suite",
            List(&Table(&SUITE)),
            "a contract and the runners that are held to it",
        ),
        optional(
            "deferred",
            List(&Table(&DEFERRAL)),
            "evaluation work that is still owed",
        ),
        optional(
            "waiver",
            List(&Table(&WAIVER)),
            "a case, probe or concern that does not gate for now",
        ),
    ],
};

static WORKSPACE: TableSpec = TableSpec {
    name: "[workspace]",
    keys: &[
        optional("exclude", TEXTS, "globs that trials do not see"),
        optional(
            "provision",
            TEXTS,
            "ignored folders, such as node_modules, that trials do see",
        ),
        optional(
            "mode",
            Choice(&["auto", "overlay", "copy"]),
            "how each trial gets its own workspace",
        ),
    ],
};

static SUITE: TableSpec = TableSpec {
    name: "[[suite]]",
    keys: &[
        optional(
            "id",
            Text,
            "the suite's name, in letters, digits, `-`, `_` and `.`; without one, each subject gets a suite",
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
        optional(
            "subject",
            TEXTS,
            "the path that it evaluates, a glob, or a list of them",
        ),
        optional(
            "type",
            Choice(&["behavioral", "routing"]),
            "only a behavioral suite covers a subject",
        ),
        optional(
            "prompts",
            Map(&Text),
            "templates by name, each tried in place of the contract's `prompt`",
        ),
        optional("fixtures", TEXTS, "globs of the files that it depends on"),
        optional(
            "workspace",
            Text,
            "\"empty\", or a folder that trials work in instead of the project",
        ),
        optional(
            "setup",
            List(&Text),
            "a program that gets the project ready, such as a build",
        ),
        optional(
            "setup_egress",
            TEXTS,
            "the hosts that `setup` may reach, as \"host:port\"",
        ),
        optional(
            "repetitions",
            Integer(1, 1_000_000),
            "trials of each case, and on a live suite the fewest; 3 by default",
        ),
        optional(
            "max_repetitions",
            Integer(1, 1_000_000),
            "the most trials of a case, where a live suite's result is too close to call",
        ),
        optional(
            "against",
            Text,
            "a second arm to compare with: \"none\", \"baseline\" or a git revision",
        ),
        optional(
            "thresholds",
            Map(&Any),
            "a comparison for each measure, as in { pass_rate = \">= 0.9\" }",
        ),
        optional(
            "floors",
            Table(&FLOORS),
            "the lowest catch rate for each class of probe, as in { defect = 0.8 }",
        ),
        optional(
            "tier",
            Choice(&["deterministic", "smoke", "full"]),
            "the cheapest tier that launches it",
        ),
        optional(
            "capabilities",
            Table(&CAPABILITIES),
            "what the target may write and start",
        ),
        optional(
            "timeout",
            Text,
            "the time for one trial, such as \"30s\" or \"10m\"",
        ),
        optional(
            "memory",
            Text,
            "the memory for one trial, such as \"512MiB\"",
        ),
        optional(
            "processes",
            Integer(1, 4_194_304),
            "the most processes and threads in one trial",
        ),
        optional(
            "output",
            Text,
            "the most that a trial may print, such as \"16MiB\"",
        ),
        optional(
            "writes",
            Text,
            "the most that a trial may write to files, such as \"1GiB\"",
        ),
        optional(
            "fail_on",
            List(&Choice(OWN_FAULTS)),
            "faults that count as the target's own failure",
        ),
        optional(
            "require",
            List(&Choice(COVERAGE_RULES)),
            "coverage rules that raise a concern instead of a hint",
        ),
        optional(
            "gate",
            Table(&GATE),
            "what lets a live suite block a pull request",
        ),
    ],
};

static FLOORS: TableSpec = TableSpec {
    name: "`floors`",
    keys: &[
        optional(
            "defect",
            Fraction,
            "the share of defect probes that must be caught",
        ),
        optional(
            "zero-action",
            Fraction,
            "the share of zero-action probes that must be caught",
        ),
        optional(
            "gameability",
            Fraction,
            "the share of gameability probes that must be caught",
        ),
    ],
};

static CAPABILITIES: TableSpec = TableSpec {
    name: "`capabilities`",
    keys: &[
        optional(
            "write",
            Either(&[Bool, List(&Text)]),
            "true, false, or the workspace folders that may be written",
        ),
        optional(
            "exec",
            Either(&[Bool, List(&Text)]),
            "true, false, or the names of the programs that may be started",
        ),
    ],
};

static GATE: TableSpec = TableSpec {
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

static DEFERRAL: TableSpec = TableSpec {
    name: "[[deferred]]",
    keys: &[
        optional("subject", TEXTS, "the paths that have no suite yet"),
        optional("id", Text, "a name for owed work that is not a subject"),
        required("owner", Text, "who owes the work"),
        required("missing_evidence", Text, "what is not yet known"),
        required("exit_condition", Text, "what will end the deferral"),
        optional(
            "expires",
            Text,
            "the last day on which it holds, as YYYY-MM-DD",
        ),
    ],
};

static WAIVER: TableSpec = TableSpec {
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
