//! Shards, merged, are the run that they were cut from.

use serde_json::json;

use super::numbered;
use crate::{
    pipeline::{column, scores},
    project::{Project, copy},
};

/// Case 7 fails. Each probe breaks one case, and the last breaks none that an oracle reads.
fn project() -> Project {
    let script = "read -r n; grep -qw $n wrong.txt && echo wrong || echo right; [ $n = 1 ] && echo one >one.txt; exit 0";
    let probe = |n| {
        format!(
            "[[probe]]\nid = \"p{n}\"\nfile = \"wrong.txt\"\nreplace = \"7\"\nwith = \"7 {n}\"\n"
        )
    };
    let contract = format!(
        "witnesses = [\"c0\", \"c1\"]\n{}{}",
        numbered(12),
        [2, 5, 9, 99].map(probe).concat()
    );
    Project::shell_with(
        script,
        "",
        "thresholds = { pass_rate = \">= 0.9\" }\nfloors = { defect = 0.75 }",
        &contract,
    )
    .file("wrong.txt", "7")
}

/// Runs a shard in a copy of the project, as another machine would.
fn shard(of: &Project, part: &str) -> Project {
    let machine = Project::empty();
    copy(of.root(), machine.root());
    let result = machine.result(&format!("run --shard {part}"), 0);
    assert_eq!(
        (&result["verdict"], &result["suites"][0]["measures"]),
        (&json!("unscored"), &json!({}))
    );
    machine
}

fn merge(shards: &[&Project]) -> String {
    shards.iter().fold("merge".into(), |command, shard| {
        format!("{command} {}", shard.root().display())
    })
}

#[test]
fn the_merged_result_equals_the_unsharded_one() {
    let project = project();
    let whole = scores(project.result("run", 0));
    for count in [1, 3, 20] {
        let shards: Vec<_> = (1..=count)
            .map(|index| shard(&project, &format!("{index}/{count}")))
            .collect();
        assert_eq!(
            scores(project.result(&merge(&shards.iter().rev().collect::<Vec<_>>()), 0)),
            whole,
            "{count} shards"
        );
    }
    assert_eq!(scores(project.result("score", 0)), whole);
    project.trialrun("accept").exits(0);
}

#[test]
fn thresholds_apply_only_at_merge() {
    let project = project().file("wrong.txt", "3 4 7");
    project
        .trialrun(&merge(&[&shard(&project, "1/2"), &shard(&project, "2/2")]))
        .exits(1);
}

#[test]
fn missing_repeated_mismatched_or_altered_shards_are_exit_3() {
    let project = project();
    let (one, two) = (shard(&project, "1/2"), shard(&project, "2/2"));
    project
        .trialrun(&merge(&[&one]))
        .exits(3)
        .says("missing shards: 2/2");
    project
        .trialrun(&merge(&[&one, &two, &two]))
        .exits(3)
        .says("shard 2/2 is repeated");
    project
        .trialrun(&merge(&[&one, &shard(&project, "2/3")]))
        .exits(3)
        .says("number of shards");
    project
        .trialrun(&merge(&[&one, &Project::empty()]))
        .exits(3)
        .says("holds no run");
    project.write("other.txt", "");
    project
        .trialrun(&merge(&[&one, &shard(&project, "2/2")]))
        .exits(3)
        .says("differ in workspace");
    let log = two.runs()[0].join("evidence.jsonl");
    std::fs::write(
        &log,
        std::fs::read_to_string(&log)
            .unwrap()
            .replacen("right", "rigth", 1),
    )
    .unwrap();
    project
        .trialrun(&merge(&[&one, &two]))
        .exits(3)
        .says("altered");
    assert!(project.runs().is_empty());
}

#[test]
fn a_cases_shard_depends_on_its_id_alone() {
    let owned = |cases| {
        let result = Project::shell("echo right", &numbered(cases)).result("run --shard 2/3", 0);
        column(&result["suites"][0]["cases"], "id").join(" ")
    };
    // The first eight bytes of each id's SHA-256, modulo 3, are 1.
    assert_eq!(owned(8), "c4 c5 c6");
    assert!(owned(30).starts_with(&owned(8)));
}

#[test]
fn auto_reads_slurms_and_kubernetes_variables() {
    let with = |variables: &[(&str, &str)]| {
        variables.iter().fold(project(), |project, (name, value)| {
            project.env(name, *value)
        })
    };
    let slurm = [
        ("SLURM_ARRAY_TASK_ID", "1"),
        ("SLURM_ARRAY_TASK_MIN", "0"),
        ("SLURM_ARRAY_TASK_COUNT", "3"),
    ];
    let kubernetes = [("JOB_COMPLETION_INDEX", "1"), ("TRIALRUN_SHARD_COUNT", "3")];
    for variables in [&slurm[..], &kubernetes] {
        assert_eq!(
            with(variables).result("run --shard auto", 0)["shard"],
            json!({ "index": 2, "count": 3 })
        );
    }
    with(&kubernetes[..1])
        .trialrun("run --shard auto")
        .exits(64)
        .says("TRIALRUN_SHARD_COUNT");
    with(&[]).trialrun("run --shard auto").exits(64);
}

#[test]
fn an_answer_that_varies_by_itself_is_no_miss_in_any_shard() {
    let cases: String = (0..6)
        .map(|n| format!("[[case]]\nid = \"c{n}\"\nexpect = [{{ matches = '^[0-9a-f ]+$' }}]\n"))
        .collect();
    let probes = ["p", "q"].map(|id| {
        format!(
            "[[probe]]\nid = \"{id}\"\nfile = \"target.sh\"\nreplace = \"-An\"\nwith = \" -An\"\n"
        )
    });
    let project = Project::shell_with(
        "od -An -N12 -tx1 /dev/urandom",
        "",
        "",
        &(cases + &probes.concat()),
    );
    let merged = project.result(
        &merge(&[&shard(&project, "1/2"), &shard(&project, "2/2")]),
        11,
    );
    assert_eq!(
        column(&merged["suites"][0]["probes"], "reason"),
        ["no-effect"; 2]
    );
}
