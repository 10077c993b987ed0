//! The keys of oracles and of `verify` programs, which a contract and its cases share.

use super::spec::{TableSpec, ValueType::*, optional, required};

/// The names of the built-in rubrics.
const RUBRICS: &[&str] = &["faithfulness", "relevancy"];

/// The keys of an oracle. That it has at most one matcher is checked when it is read.
pub static ORACLE: TableSpec = TableSpec {
    name: "an oracle in `expect`",
    keys: &[
        optional("id", Text, "its name in reports and thresholds"),
        optional(
            "that",
            Text,
            "a CEL expression over the evidence; `text` by default",
        ),
        optional(
            "each",
            Text,
            "an expression that gives a list; the oracle must hold for every `item`",
        ),
        optional(
            "when",
            Text,
            "an expression over `input` and `data`; the oracle applies where it is true",
        ),
        optional(
            "gate",
            Bool,
            "false records the oracle as a measure, and fails no trial",
        ),
        optional("equals", Any, "holds if the value is deeply equal to this"),
        optional(
            "one_of",
            List(&Any),
            "holds if the value equals one of these",
        ),
        optional(
            "contains",
            Any,
            "holds if the value has this substring, member or subset",
        ),
        optional(
            "excludes",
            Any,
            "holds if the value lacks this substring, member or subset",
        ),
        optional(
            "matches",
            Text,
            "holds if this regular expression is found in the value",
        ),
        optional(
            "equals_from",
            Text,
            "as `equals`, with an expression over `input` and `data` that gives the value",
        ),
        optional(
            "one_of_from",
            Text,
            "as `one_of`, with an expression over `input` and `data` that gives the list",
        ),
        optional(
            "contains_from",
            Text,
            "as `contains`, with an expression over `input` and `data` that gives the part",
        ),
        optional(
            "excludes_from",
            Text,
            "as `excludes`, with an expression over `input` and `data` that gives the part",
        ),
        optional(
            "matches_from",
            Text,
            "as `matches`, with an expression over `input` and `data` that gives the pattern",
        ),
        optional(
            "near",
            Table(&NEAR),
            "holds if the value is close, as in { value = 3.14, within = 0.01 }",
        ),
        optional(
            "schema",
            Either(&[Text, Map(&Any)]),
            "holds if the value fits this JSON Schema: a table or a path",
        ),
        optional(
            "judge",
            Either(&[Text, Table(&JUDGE_MATCHER)]),
            "holds if the judge scores it high enough",
        ),
        optional(
            "command",
            List(&Text),
            "holds if this program, given the evidence as JSON, prints true",
        ),
    ],
};

static NEAR: TableSpec = TableSpec {
    name: "`near`",
    keys: &[
        required(
            "value",
            Either(&[Number, Text]),
            "the right number, or an expression over `input` and `data` that gives it",
        ),
        required("within", Number, "the greatest distance from it"),
    ],
};

static JUDGE_MATCHER: TableSpec = TableSpec {
    name: "an oracle's `judge`",
    keys: &[
        optional(
            "instructions",
            Text,
            "a template that tells the judge what a good answer does",
        ),
        optional(
            "rubric",
            Either(&[Choice(RUBRICS), Map(&Any)]),
            "descriptions by score, or the name of a built-in rubric",
        ),
        optional(
            "threshold",
            Fraction,
            "the lowest passing score; 0.8 by default",
        ),
        optional("brief", Bool, "true gives the judge only the requirements"),
    ],
};

/// The keys of a program that tests a trial's finished workspace.
pub static VERIFY: TableSpec = TableSpec {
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
        optional("stdin", Text, "a template over the evidence"),
        optional(
            "files",
            Map(&Text),
            "files to add first, as { destination = source }",
        ),
        optional(
            "edit",
            Table(&EDIT),
            "a change to make first, as { file, replace, with }",
        ),
        optional(
            "timeout",
            Text,
            "its time limit, such as \"30s\"; the suite's by default",
        ),
        optional(
            "exit",
            Either(&[Integer(0, 255), Choice(&["nonzero"])]),
            "the exit code that passes; 0 by default",
        ),
        optional(
            "junit",
            Text,
            "a path or glob of the JUnit XML that it writes, as evidence that its tests passed",
        ),
        optional(
            "protect",
            List(&Text),
            "globs of the files in which the target's changes do not count",
        ),
        optional(
            "editable",
            List(&Text),
            "globs of the files that the target may change, though the tests depend on them",
        ),
    ],
};

static EDIT: TableSpec = TableSpec {
    name: "`edit`",
    keys: &[
        required("file", Text, "the file to change"),
        required("replace", Text, "text that occurs exactly once in it"),
        required("with", Text, "what takes its place"),
    ],
};
