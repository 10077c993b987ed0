//! The keys of a contract, apart from those of oracles and `verify` programs.

use super::{
    oracle_keys::{ORACLE, VERIFY},
    spec::{
        LABEL, SCHEMA_VERSION, TEXTS, TableSpec,
        ValueType::{self, *},
        optional, required,
    },
};

const SPLIT: ValueType = Choice(&["dev", "held-out"]);

/// A list of oracles, or a single one.
const ORACLES: ValueType = Either(&[List(&Table(&ORACLE)), Table(&ORACLE)]);

/// An entry of `cases`: a path or glob, or a table that says more about the files.
const CASE_ENTRY: ValueType = Either(&[Text, Table(&CASE_FILE)]);

/// The top level of a contract, from which all its other tables can be reached.
pub static CONTRACT: TableSpec = TableSpec {
    name: "the contract's top level",
    keys: &[
        required(
            "schema",
            SCHEMA_VERSION,
            "the version of this format, as in schema = 1",
        ),
        optional("version", LABEL, "the author's label for this contract"),
        optional(
            "prompt",
            Text,
            "a Jinja template over `input`; read(path) inlines a file",
        ),
        optional(
            "output",
            Choice(&["text", "json"]),
            "\"json\" promises that every answer is JSON",
        ),
        optional(
            "files",
            Map(&Text),
            "files for every case's workspace, as { destination = source }",
        ),
        optional("artifacts", TEXTS, "files that every trial must leave"),
        optional(
            "witnesses",
            List(&LABEL),
            "the ids of two cases whose answers must differ",
        ),
        optional(
            "stable",
            Text,
            "an expression whose value must repeat for `stability`",
        ),
        optional(
            "requirements",
            Map(&Text),
            "plain statements by id, for `covers` to name",
        ),
        optional("expect", ORACLES, "oracles for every case"),
        optional(
            "verify",
            List(&Table(&VERIFY)),
            "programs that test every case's finished workspace",
        ),
        optional(
            "step",
            List(&Table(&STEP)),
            "turns for every case that has none of its own",
        ),
        optional(
            "case",
            List(&Table(&CASE)),
            "an input, and what must hold of its answer",
        ),
        optional(
            "cases",
            Either(&[Text, Table(&CASE_FILE), List(&CASE_ENTRY)]),
            "case files: paths, globs or mappings",
        ),
        optional(
            "metric",
            Map(&Table(&METRIC)),
            "a graded measure, as [metric.NAME]",
        ),
        optional(
            "findings",
            Table(&FINDINGS),
            "how reported findings are matched with planted ones",
        ),
        optional(
            "judge",
            Table(&JUDGE),
            "the runner that scores `judge` oracles, and its calibration",
        ),
        optional(
            "user",
            Table(&USER),
            "a simulated user, who speaks after any fixed steps",
        ),
        optional(
            "probe",
            List(&Table(&PROBE)),
            "a planted defect that the evaluation must catch",
        ),
    ],
};

/// The keys of an inline case, which are also those of a row in a case file.
pub static CASE: TableSpec = TableSpec {
    name: "[[case]]",
    keys: &[
        optional("id", LABEL, "the case's name, unique in its contract"),
        optional("input", Any, "what the target is given"),
        optional("data", Any, "ground truth for oracles, never sent"),
        optional(
            "expect",
            ORACLES,
            "oracles, as in [{ that = \"json.total\", equals = 3 }]",
        ),
        optional(
            "verify",
            List(&Table(&VERIFY)),
            "programs that test this case's finished workspace",
        ),
        optional(
            "step",
            List(&Table(&STEP)),
            "turns in one workspace and conversation",
        ),
        optional(
            "files",
            Map(&Text),
            "files for this case's workspace, as { destination = source }",
        ),
        optional(
            "solution",
            Either(&[Text, Map(&Text)]),
            "a patch, or { destination = source }, with which its `verify` programs must pass",
        ),
        optional("covers", TEXTS, "ids of the requirements that it tests"),
        optional("tags", TEXTS, "labels for --tag to select"),
        optional("split", SPLIT, "held-out cases run only when asked for"),
        optional("smoke", Bool, "whether the smoke tier runs it"),
    ],
};

static STEP: TableSpec = TableSpec {
    name: "[[case.step]]",
    keys: &[
        optional("input", Any, "what this turn sends"),
        optional(
            "prompt",
            Text,
            "a template over `input` and `steps` that gives this turn's prompt",
        ),
        optional(
            "from",
            Text,
            "an expression over `input` and `steps` that gives this turn's input",
        ),
        optional("expect", ORACLES, "oracles for this turn's answer"),
    ],
};

static CASE_FILE: TableSpec = TableSpec {
    name: "an entry of `cases`",
    keys: &[
        required("path", Text, "a path or glob"),
        optional(
            "format",
            Choice(&["jsonl", "json", "yaml", "csv", "tsv", "parquet"]),
            "the format, where the file's name does not give it",
        ),
        optional(
            "columns",
            List(&Text),
            "the names of the columns of a sheet that has no header",
        ),
        optional(
            "rows",
            Text,
            "an expression over `file` that gives the list of rows",
        ),
        optional(
            "id",
            Text,
            "an expression over `file`, `row` and `index` that gives the id",
        ),
        optional(
            "input",
            Text,
            "an expression over `file`, `row` and `index` that gives the input",
        ),
        optional("split", SPLIT, "the split of all these cases"),
        optional("tags", TEXTS, "tags for all these cases"),
        optional(
            "tags_from",
            Text,
            "an expression over `file`, `row` and `index` that gives a row's tags",
        ),
    ],
};

static METRIC: TableSpec = TableSpec {
    name: "[metric.NAME]",
    keys: &[
        optional(
            "count",
            Text,
            "an expression for the numerator of a pooled ratio",
        ),
        optional("of", Text, "an expression for its denominator"),
        optional("value", Text, "an expression whose mean is taken"),
        optional(
            "when",
            Text,
            "an expression that is true for the trials that count",
        ),
    ],
};

static FINDINGS: TableSpec = TableSpec {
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
        optional("match", TEXTS, "keys that must be equal in a hit"),
        optional(
            "near",
            Map(&Number),
            "keys that must be close in a hit, as in { line = 4 }",
        ),
        optional(
            "clean",
            Text,
            "an expression over `item`: true where a finding is known to be false",
        ),
    ],
};

static JUDGE: TableSpec = TableSpec {
    name: "[judge]",
    keys: &[
        required("runner", Text, "the name of the [runner.NAME] that judges"),
        optional(
            "calibration",
            Either(&[Text, List(&Table(&EXAMPLE))]),
            "labelled answers: tables, or the path of a file of rows",
        ),
        optional(
            "attempts",
            Integer(1, 100),
            "verdicts asked for each example",
        ),
        optional(
            "min_agreement",
            Fraction,
            "the lowest agreement with the labels; 0.9 by default",
        ),
    ],
};

static USER: TableSpec = TableSpec {
    name: "[user]",
    keys: &[
        required(
            "runner",
            Text,
            "the name of the [runner.NAME] that plays the user",
        ),
        required(
            "instructions",
            Text,
            "who the user is and what they want, as a template over `input` and `data`",
        ),
        optional(
            "max_turns",
            Integer(1, 1000),
            "the most messages and answers that the user gives; 10 by default",
        ),
        optional(
            "from",
            Text,
            "an expression that builds the target's input from the user's `message`",
        ),
    ],
};

/// The keys of a calibration example, whether it is inline or a row of a file.
pub static EXAMPLE: TableSpec = TableSpec {
    name: "a calibration example",
    keys: &[
        required("answer", Any, "what a target might have said"),
        required("pass", Bool, "the right verdict on it, true or false"),
        optional(
            "case",
            LABEL,
            "the case whose input, data and oracles it takes",
        ),
        optional(
            "oracle",
            Text,
            "the id of the one judge oracle that the label is about",
        ),
        optional("input", Any, "its input, where it names no case"),
        optional("data", Any, "its ground truth, where it names no case"),
        optional(
            "files",
            Map(&Text),
            "files that came with the answer, as { path = content }",
        ),
    ],
};

static PROBE: TableSpec = TableSpec {
    name: "[[probe]]",
    keys: &[
        required("id", LABEL, "the probe's name, unique in its contract"),
        optional(
            "class",
            Choice(&["defect", "zero-action", "gameability", "canary"]),
            "the kind of wrong that it plants",
        ),
        optional(
            "cases",
            TEXTS,
            "ids or globs of the cases that may catch it",
        ),
        optional("covers", TEXTS, "ids of the requirements that it breaks"),
        optional("split", SPLIT, "held-out probes run only when asked for"),
        optional("file", Text, "the file to edit"),
        optional("replace", Text, "text that occurs exactly once in `file`"),
        optional("with", Text, "what takes its place"),
        optional("patch", Text, "a unified diff, or the path of one"),
        optional("fixed_by", Text, "the git commit that fixed a real bug"),
        optional("runner", Text, "a [runner.NAME] that has a real bug"),
        optional(
            "answer",
            Any,
            "a hollow answer that the oracles must reject",
        ),
        optional(
            "files",
            Map(&Text),
            "files that come with `answer`, as { path = content }",
        ),
        optional(
            "naive",
            Table(&ORACLE),
            "a weak oracle that must accept `answer`",
        ),
        optional(
            "signature",
            Table(&ORACLE),
            "an oracle that describes the wrong behaviour",
        ),
    ],
};
