//! What sound files load as.

use std::time::Duration;

use super::{project_folder::repository, support::*};
use crate::{
    format::{Matcher, Rubric, Tier},
    layer::{FileChange, FileMode},
    manifest::{self, DocumentKind, json_schema},
};
use serde_json::{Value, json};

pub const MANIFEST: &str = r#"schema = 1
confinement = "landlock"
workspace = { exclude = ["./docs/"], provision = ["node_modules"], mode = "copy" }
[runner.local]
command = ["cat"]
egress = ["*.Example.invalid:443", "[::1]:8080"]
fault_exit_codes = { 75 = "rate-limit" }
prices = { input = 3, output = 15.5 }
[[suite]]
id = "s"
contract = "suite.toml"
runner = ["local"]
thresholds = { score.stdev = "<= 3", "pass^2" = ">0.5", style = "== 1", recall = ">= .7" }
floors = { gameability = 0.5 }
capabilities = { write = ["out/"], exec = false }
timeout = "1m 30s"
memory = "1GiB"
fail_on = ["timeout", "resource", "parser", "missing-artifact"]
require = ["malformed-input", "whole-body", "per-record", "omission-and-completeness",
  "success-indicator-separation", "state-change-read-back", "sibling-cross-check"]
"#;

pub const CONTRACT: &str = r#"schema = 1
version = 2
prompt = """
Say
{{ input }}"""
requirements = { r = "It answers." }
metric.score.value = "json.score"
findings = { reported = "json.found", planted = "data", match = ["file"], near = { line = 4 } }
judge = { runner = "local", calibration = [{ answer = { a = 1 }, pass = false }] }
[[expect]]
id = "style"
gate = false
judge = { rubric = { 1 = "good", 0.5 = "fair" } }
[[case]]
id = 7
input = { day = "2030-01-02", n = 0x10 }
covers = "r"
expect = [{ each = "json.found", near = { value = 1, within = 0.5 } }]
verify = [{ id = "v", command = ["false"], exit = "nonzero" }]
step = [{ input = "one" }, { from = "steps[0].text" }]
[[probe]]
id = "p"
answer = { ok = true }
cases = ["7"]
"#;

/// Makes a project that uses most keys of the manifest and of a contract.
pub fn full() -> ProjectFolder {
    ProjectFolder::empty()
        .file("evals.toml", MANIFEST)
        .file("suite.toml", CONTRACT)
        .file("node_modules/a", "")
}

#[test]
fn defaults_are_filled_in() {
    let suite = sound(&echoing(CASE)).manifest.suites.remove(0);
    assert_eq!(
        (suite.repetitions, suite.tier, suite.live),
        (3, Tier::Deterministic, false)
    );
    assert_eq!(
        (suite.timeout, suite.limits.memory),
        (Duration::from_secs(600), 4 << 30)
    );
    let default =
        json!([{ "name": "pass_rate", "measure": "pass-rate", "comparison": ">=", "bound": 1.0 }]);
    assert_eq!(json!(suite.thresholds), default);

    let other = sound(&ProjectFolder::with_runner(
        ECHO,
        "thresholds.stability = \">= 1\"",
        CASE,
    ))
    .manifest
    .suites
    .remove(0);
    assert_eq!(json!(other.thresholds[..1]), default);
}

#[test]
fn the_manifest_s_keys_reach_its_values() {
    let manifest = sound(&full()).manifest;
    let runner = json!(manifest.runners["local"]);
    let suite = &manifest.suites[0];
    assert_eq!(
        runner["egress"],
        json!([{ "host": "*.example.invalid", "port": 443 }, { "host": "::1", "port": 8080 }])
    );
    assert_eq!(runner["fault_exit_codes"], json!({ "75": "rate-limit" }));
    assert_eq!(manifest.workspace.exclude, ["docs"]);
    let names: Vec<_> = suite
        .thresholds
        .iter()
        .map(|threshold| threshold.name.as_str())
        .collect();
    assert_eq!(names, ["score.stdev", "pass^2", "style", "recall"]);
    assert_eq!(
        json!(suite.thresholds[0].measure),
        json!({ "metric": { "name": "score", "statistic": "stdev" } })
    );
    assert_eq!(
        json!(suite.capabilities),
        json!({ "write": { "only": ["out"] }, "exec": { "only": [] } })
    );
    assert_eq!(
        (
            suite.live,
            suite.tier,
            suite.timeout.as_secs(),
            suite.limits.memory
        ),
        (true, Tier::Smoke, 90, 1 << 30)
    );
    assert_eq!((suite.fail_on.len(), suite.require.len()), (4, 7));
}

#[test]
fn the_contract_s_keys_reach_its_values() {
    let contract = contract(&full());
    let case = &contract.cases[0];
    assert_eq!(
        (case.id.as_str(), case.place.line, &case.input.value()),
        ("7", 14, &json!({ "day": "2030-01-02", "n": 16 }))
    );
    assert_eq!(
        (
            case.expect[0].that.source(),
            case.verify[0].exit,
            case.steps.len()
        ),
        ("item", None, 2)
    );
    let Matcher::Judge(judge) = &contract.expect[0].matcher else {
        panic!("not a judge")
    };
    assert!(
        matches!(&judge.rubric, Rubric::Anchors(anchors) if *anchors == [(0.5, "fair".into()), (1.0, "good".into())])
    );
    assert_eq!(
        contract.judge.as_ref().unwrap().calibration[0].answer,
        r#"{"a":1}"#
    );
    let probe = json!(contract.probes[0]);
    assert_eq!(
        (&probe["class"], &probe["way"]["hollow"]["answer"]),
        (&json!("gameability"), &json!(r#"{"ok":true}"#))
    );
}

#[test]
fn the_json_schemas_agree_with_the_loader() {
    for (which, text, slip) in [
        (DocumentKind::Manifest, MANIFEST, "memory"),
        (DocumentKind::Contract, CONTRACT, "covers"),
    ] {
        let fits = |text: &str| {
            jsonschema::is_valid(&json_schema(which), &toml::from_str::<Value>(text).unwrap())
        };
        assert!(fits(text));
        assert!(!fits(&text.replace(slip, "other")));
    }
}

#[test]
fn the_reference_pages_name_every_key() {
    fn keys(schema: &Value, found: &mut Vec<String>) {
        found.extend(
            schema["properties"]
                .as_object()
                .into_iter()
                .flat_map(|table| table.keys().cloned()),
        );
        let below = schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(|table| table.values());
        let below = below.chain(schema["anyOf"].as_array().into_iter().flatten());
        for inner in below
            .chain(schema.get("items"))
            .chain(schema.get("additionalProperties"))
        {
            keys(inner, found);
        }
    }
    for (which, page) in [
        (DocumentKind::Manifest, "docs/manifest.md"),
        (DocumentKind::Contract, "docs/contract.md"),
    ] {
        let page = std::fs::read_to_string(repository().join(page)).unwrap();
        let mut found = Vec::new();
        keys(&json_schema(which), &mut found);
        assert!(found.len() > 40);
        found.retain(|key| !page.contains(&format!("`{key}`")));
        assert_eq!(found, [""; 0]);
    }
}

#[test]
fn paths_start_from_the_root_wherever_the_manifest_is() {
    let project = echoing(CASE).file("deep/er/x", "");
    project.write(
        "manifests/evals.toml",
        format!("root = \"..\"\nbogus = 1\n{}", project.read("evals.toml")),
    );
    std::fs::remove_file(project.path("evals.toml")).unwrap();
    assert_eq!(
        manifest::find_manifest(&project.path("deep/er")),
        Some(project.path("manifests/evals.toml"))
    );
    has_only(
        &project,
        "Error manifests/evals.toml:2: unknown key `bogus`",
    );
}

/// Makes a project whose contract names a file in every way that it can.
fn naming_files() -> ProjectFolder {
    let contract = r#"cases = ["rows.csv"]
        judge = { runner = "local", calibration = "labels.csv" }
        expect = [{ command = ["sh", "./check.sh", "-x"] }, { schema = "shape.json" }, { judge = "Good?" }]
        verify = [{ id = "v", command = ["sh", "build.sh"], files = { tests = "hidden" } }]
        case = [{ id = "a", files = { "in.txt" = "given/a.txt" } }]
        probe = [{ id = "p", patch = "bug.diff" }, { id = "q", file = "target.sh", replace = "a", with = "b" }]"#;
    let project = ProjectFolder::with_runner(
        ECHO,
        "[runner.old]\nadapter = \"records\"\npath = \"old.jsonl\"",
        contract,
    );
    let project = project
        .file("rows.csv", "input\nx\n")
        .file("labels.csv", "Answer,Pass\nfine,TRUE\n");
    let plain = [
        "check.sh",
        "build.sh",
        "target.sh",
        "given/a.txt",
        "bug.diff",
        "old.jsonl",
        "hidden.txt",
        "hidden/b/c",
    ];
    plain.iter().fold(
        project.file("shape.json", "{}").executable("hidden/a", ""),
        |project, path| project.file(path, path),
    )
}

#[test]
fn the_evaluation_s_own_files_are_withheld_and_attached() {
    let project = sound(&naming_files());
    let withheld: Vec<_> = project
        .withheld
        .iter()
        .map(|path| {
            path.strip_prefix(&project.root)
                .unwrap()
                .display()
                .to_string()
        })
        .collect();
    let showable = "bug.diff check.sh given/a.txt hidden/a hidden/b/c";
    assert_eq!(
        withheld.join(" "),
        format!(
            "{} labels.csv old.jsonl rows.csv shape.json suite.toml",
            showable.replace("given", "evals.toml given")
        )
    );
    let loaded = &project.contracts["suite.toml"];
    assert_eq!(
        Vec::from_iter(loaded.showable.clone()).join(" "),
        format!("{showable} shape.json")
    );

    let tests = loaded.layer(&loaded.contract.verify[0].files).0;
    assert_eq!(Vec::from_iter(tests.keys()), ["tests/a", "tests/b/c"]);
    assert!(matches!(
        tests["tests/a"],
        FileChange::Write {
            mode: FileMode::Executable,
            ..
        }
    ));
    assert_eq!(
        Vec::from_iter(
            loaded
                .command_layer(&["sh".into(), "./check.sh".into()])
                .0
                .keys()
        ),
        ["check.sh"]
    );
}

#[test]
fn the_digest_follows_the_files_that_the_contract_names() {
    let digest = |project: &ProjectFolder| sound(project).contracts["suite.toml"].digest;
    let usual = digest(&naming_files());
    let changes = |path| {
        let project = naming_files();
        project.write(path, project.read(path) + "\n");
        digest(&project) != usual
    };
    let named = [
        "suite.toml",
        "rows.csv",
        "labels.csv",
        "shape.json",
        "check.sh",
        "hidden/b/c",
        "given/a.txt",
        "bug.diff",
    ];
    assert_eq!(named.map(changes), [true; 8]);
    assert_eq!(
        ["target.sh", "build.sh", "evals.toml"].map(changes),
        [false; 3]
    );
}

#[test]
fn a_long_contract_reads_the_same_as_a_short_one() {
    // Long contracts are parsed in stretches, which must not end in a string or part a table from its keys.
    let case = |n: usize| {
        let decoys = "\n[[case]]\nid = 'decoy'".repeat(if n == 700 { 9000 } else { 1 });
        let probe = if n.is_multiple_of(1500) {
            format!("[[probe]]\nid = 'p{n}'\nanswer = ''\n")
        } else {
            String::new()
        };
        let signature = if n % 1500 == 1400 {
            "[probe.signature]\nequals = 'x'\n"
        } else {
            ""
        };
        format!(
            "[[case]]\nid = 'c{n}'\ninput = '''é{decoys}'''\n{probe}{signature}[[case.expect]]\nequals = '{n}'\n"
        )
    };
    let text: String = (0..6000).map(case).collect();
    let read = contract(&echoing(&text));
    assert!(
        read.cases
            .iter()
            .map(|case| case.id.clone())
            .eq((0..6000).map(|n| format!("c{n}")))
    );
    assert!(
        read.cases.iter().all(
            |case| matches!(&case.expect[0].matcher, Matcher::Equals(n) if *n == case.id[1..])
        )
    );
    assert_eq!(
        read.probes
            .iter()
            .filter(|probe| probe.signature.is_some())
            .count(),
        4
    );

    let line = 2 + text
        .lines()
        .position(|line| line == "equals = '3500'")
        .unwrap();
    has_only(
        &echoing(&text.replace("equals = '3500'", "equal = '3500'")),
        &format!("suite.toml:{line}: case `c3500`"),
    );
}
