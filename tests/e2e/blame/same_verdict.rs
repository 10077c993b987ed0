//! A seeded property: neither `-j`, order, sharding, nor resuming or reusing after a change alters what a run finds.

use std::{collections::BTreeMap, fs, os::unix::fs::symlink};

use fastrand::Rng;
use serde_json::{Value, json};

use super::tiers;
use crate::project::Project;

/// It answers `good` if all that it depends on is as it was, unless its case asks it to go wrong in some way.
const TARGET: &str = r#"read -r behaviour _
case $behaviour in
    wrong) echo '"bad"'; exit;;
    crashes) echo 'KeyError: total' >&2; exit 1;;
    prose) echo Sorry; exit;;
    offline) echo 'connection refused' >&2; exit 1;;
    ignored) exec cat local.cfg;;
    declared) exit 77;;
esac
echo "$KEY" >&2
found=$(cat rule.txt deps/v ~/.cfg $READABLE/v 2>/dev/null | tr -d '\n')
[ "$found" = okokokok ] && [ -d out ] && [ "$LANG" = C.UTF-8 ] && echo '"good"' || echo '"bad"'"#;
const JUDGE: &str =
    "echo \"$(grep -o 'VERDICT-[0-9a-f]*' | head -1)\" '{\"score\": 1, \"quotes\": [\"good\"]}'";
const FAULTS: [&str; 4] = ["prose", "offline", "ignored", "declared"];

/// A project, and the folder outside it that it depends on.
struct World {
    project: Project,
    host: Project,
    cases: Vec<String>,
    lang: &'static str,
    tier: &'static str,
}

type Change = (&'static str, fn(&mut World));

/// Each turns a case that passed into one that does not.
const CHANGES: [Change; 17] = [
    ("a project file", |world| {
        world.project.write("rule.txt", "ok!")
    }),
    ("the target", |world| {
        world.project.replace("target.sh", "okokokok", "none")
    }),
    ("an empty folder", |world| {
        fs::remove_dir(world.project.path("out")).unwrap()
    }),
    ("a provisioned file", |world| {
        world.project.write("deps/v", "no")
    }),
    ("a provisioned folder", |world| {
        fs::remove_file(world.project.path("deps/v")).unwrap()
    }),
    ("a readable file", |world| {
        world.host.write("v1/data/v", "no")
    }),
    ("a readable folder", |world| {
        fs::remove_dir_all(world.host.path("v1")).unwrap()
    }),
    ("a link on the way to it", |world| {
        fs::remove_file(world.host.path("current")).unwrap();
        symlink("v2", world.host.path("current")).unwrap();
    }),
    ("`read`", |world| {
        world
            .project
            .replace("evals.toml", "current/data']", "v2/data']")
    }),
    ("a file of `home`", |world| world.host.write("one", "no")),
    ("`home`", |world| {
        world.project.replace("evals.toml", "/one'", "/two'")
    }),
    ("LANG", |world| world.lang = "POSIX"),
    ("a verify program", |world| {
        world.host.write("verify", "#!/bin/sh\nexit 1")
    }),
    ("an oracle program", |world| {
        world.host.write("oracle", "#!/bin/sh\necho false")
    }),
    ("the judge's script", |world| {
        world
            .project
            .replace("judge.sh", "\"score\": 1", "\"score\": 0")
    }),
    ("an oracle", |world| {
        world
            .project
            .replace("suite.toml", "equals = 'good'", "equals = 'best'")
    }),
    ("an oracle against a leak", |world| {
        world.project.replace(
            "suite.toml",
            "expect = [",
            "expect = [{ that = 'stderr', excludes = 'sk-' }, ",
        );
    }),
];

impl World {
    fn generate(rng: &mut Rng) -> Self {
        let host = Project::empty()
            .file("v1/data/v", "ok")
            .file("v2/data/v", "no")
            .file("one", "ok")
            .file("two", "no")
            .executable("verify", "#!/bin/sh\ntrue")
            .executable("oracle", "#!/bin/sh\necho true");
        symlink("v1", host.path("current")).unwrap();
        let outside = host.root().display();
        let runner = format!(
            "read = ['{outside}/current/data']\nhome = {{ '.cfg' = '{outside}/one' }}\nenv.READABLE = '{outside}/current/data'
             secrets = ['KEY']\nfault_exit_codes = {{ 77 = 'auth' }}\n[runner.j]\ncommand = ['sh', 'judge.sh']"
        );
        let suite = format!(
            "repetitions = {}\nthresholds = {{ pass_rate = '>= {}' }}\nfloors.defect = 1\n[workspace]\nprovision = ['deps']",
            rng.u32(1..=2),
            rng.choice([0.3, 0.6, 1.0]).unwrap()
        );
        let contract = format!(
            "output = 'json'\ncases = ['cases.jsonl']\njudge.runner = 'j'
             expect = [{{ that = 'json', equals = 'good' }}, {{ command = ['{outside}/oracle'] }}, {{ judge = 'Good?' }}]
             verify = [{{ id = 'v', command = ['{outside}/verify'] }}]
             probe = [{{ id = 'p', file = 'rule.txt', replace = 'ok', with = 'no' }}]"
        );
        let project = Project::shell_with(TARGET, &runner, &suite, &contract)
            .file(".gitignore", "deps\nlocal.cfg")
            .file("local.cfg", "")
            .file("deps/v", "ok")
            .file("rule.txt", "ok")
            .file("judge.sh", JUDGE)
            .env("KEY", "sk-made0up0key");
        fs::create_dir(project.path("out")).unwrap();
        let tier = rng.choice(tiers()).unwrap();
        let mut world = Self {
            project,
            host,
            cases: generate_cases(rng),
            lang: "C.UTF-8",
            tier,
        };
        world.shuffle_cases(rng);
        world
    }

    fn shuffle_cases(&mut self, rng: &mut Rng) {
        rng.shuffle(&mut self.cases);
        self.project.write("cases.jsonl", self.cases.join("\n"));
    }

    /// The verdict of a command, with how each case and probe ended.
    fn findings(&self, command: &str) -> Value {
        let output = self
            .project
            .command(&format!("{command} --json -"))
            .env("LANG", self.lang)
            .output()
            .unwrap();
        let result: Value = serde_json::from_slice(&output.stdout).unwrap();
        let suite = &result["suites"][0];
        let mut cases = BTreeMap::new();
        for case in suite["cases"]
            .as_array()
            .unwrap_or_else(|| panic!("{command}: {result:#}"))
        {
            cases.insert(
                case["id"].to_string(),
                [&case["passed"], &case["failed"], &case["faults"]],
            );
        }
        json!([
            result["exit"],
            suite["target"],
            suite["trust"],
            suite["probes"][0]["state"],
            cases
        ])
    }

    fn run(&self, flags: &str) -> Value {
        self.findings(&format!("run --confinement {} {flags}", self.tier))
    }

    fn run_in_shards(&self, count: usize) -> Value {
        for shard in 1..=count {
            self.run(&format!("--shard {shard}/{count}"));
        }
        let runs = self.project.runs();
        let shards: Vec<_> = runs[runs.len() - count..]
            .iter()
            .map(|run| format!("{run:?}"))
            .collect();
        self.findings(&format!("merge {}", shards.join(" ")))
    }
}

/// At least one is answered rightly. At most two end in faults, since three in a row stop a suite.
fn generate_cases(rng: &mut Rng) -> Vec<String> {
    let mut behaviours = vec!["right"];
    for _ in 0..rng.usize(1..=3) {
        behaviours.push(rng.choice(["right", "right", "wrong", "crashes"]).unwrap());
    }
    for _ in 0..rng.usize(0..=2) {
        behaviours.push(rng.choice(FAULTS).unwrap());
    }
    rng.shuffle(&mut behaviours);
    let numbered = behaviours.iter().enumerate();
    numbered
        .map(|(number, behaviour)| {
            json!({ "id": format!("c{number}"), "input": format!("{behaviour} {number}") })
                .to_string()
        })
        .collect()
}

#[test]
fn width_order_and_sharding_give_the_verdict_of_a_plain_run() {
    let mut exits = Vec::new();
    for seed in 0..12 {
        let mut rng = Rng::with_seed(seed);
        let mut world = World::generate(&mut rng);
        let plain = world.run("-j 1");
        assert_eq!(
            world.run(&format!("-j {}", rng.u32(2..=8))),
            plain,
            "seed {seed}: width"
        );
        assert_eq!(
            world.run_in_shards(rng.usize(2..=4)),
            plain,
            "seed {seed}: shards"
        );
        world.shuffle_cases(&mut rng);
        assert_eq!(world.run(""), plain, "seed {seed}: order");
        exits.push(plain[0].as_i64().unwrap());
    }
    assert!(
        [0, 1, 2].iter().all(|exit| exits.contains(exit)),
        "{exits:?}"
    );
}

#[test]
fn resuming_or_reusing_after_any_one_change_gives_the_verdict_of_a_fresh_run() {
    for (seed, (name, change)) in (100..).zip(CHANGES) {
        for flag in ["--resume", "--reuse"] {
            let mut rng = Rng::with_seed(seed);
            let mut world = World::generate(&mut rng);
            world.run(&format!("--max-launches {}", rng.u32(1..=4)));
            let before = world.run(flag);
            change(&mut world);
            let continued = world.run(flag);
            let fresh = world.run("");
            assert_eq!(continued, fresh, "{flag} after a change to {name}");
            assert_ne!(fresh, before, "a change to {name} made no difference");
        }
    }
}
