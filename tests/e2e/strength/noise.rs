//! How often verdicts are right on a seeded stand-in for a model that fails one trial in ten.
//!
//! `NOISE_SEED=7 cargo test --release --test e2e noise::benchmark -- --ignored --nocapture` prints the figures.

use std::{collections::HashMap, env, thread};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::project::Project;

/// What `init` writes for a live suite.
const THRESHOLDS: &str = "thresholds = { pass_rate = \">= 0.8\", min_case_rate = \">= 0.5\" }";
const LENIENT: &str = "thresholds = { pass_rate = \">= 0.01\" }\nfloors = { defect = 0.01 }";
/// A skill says how often a case fails, as in `<3:0.9>`, or all do, as in `<*:0.2>`.
const COIN_FLIPS: &str = "<2:0.5> <7:0.5> <11:0.5> <16:0.5>";

/// Its luck depends on the seed, the prompt and how often it has seen that prompt.
fn model(seed: String) -> String {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", server.server_addr());
    thread::spawn(move || {
        let mut asked = HashMap::<String, u64>::new();
        for mut request in server.incoming_requests() {
            let body: Value = serde_json::from_reader(request.as_reader()).unwrap();
            let prompt = body["messages"][0]["content"].as_str().unwrap();
            let times = asked.entry(prompt.into()).or_default();
            *times += 1;
            let hash = Sha256::digest(format!("{seed} {times} {prompt}"));
            let luck =
                f64::from(u32::from_be_bytes(hash[..4].try_into().unwrap())) / 2_f64.powi(32);
            let content = if luck < failure_rate(prompt) {
                "wrong"
            } else {
                "right"
            };
            let reply = json!({ "choices": [{ "message": { "content": content }, "finish_reason": "stop" }] });
            request
                .respond(tiny_http::Response::from_string(reply.to_string()))
                .unwrap();
        }
    });
    url
}

fn failure_rate(prompt: &str) -> f64 {
    let (skill, case) = prompt.rsplit_once("case ").unwrap();
    let rule = [case.trim(), "*"]
        .into_iter()
        .find_map(|name| skill.split_once(&format!("<{name}:")));
    rule.map_or(0.1, |(_, rest)| {
        rest.split_once('>').unwrap().0.parse().unwrap()
    })
}

/// The share of decisions that went one way, and the launches that each took.
#[derive(Default)]
struct Rate {
    hits: usize,
    decisions: usize,
    launches: u64,
}

impl Rate {
    fn share(&self) -> f64 {
        self.hits as f64 / self.decisions as f64
    }

    fn mean_launches(&self) -> f64 {
        self.launches as f64 / self.decisions as f64
    }
}

struct Benchmark {
    seed: String,
    runs: usize,
    /// Probes of one run share the clean prompts, and so deal out their luck in an order that timing decides.
    probes_per_run: usize,
    missed: Vec<&'static str>,
}

impl Benchmark {
    fn project(&self, cases: usize, suite: &str, skill: &str) -> Project {
        let url = model(format!("{} {cases} {suite} {skill}", self.seed));
        let runner = format!("adapter = \"chat\"\nmodel = \"stand-in\"\nurl = \"{url}\"");
        let mut contract = String::from(
            "prompt = \"{{ read('skill.md') }} case {{ input }}\"\nexpect = [{ equals = \"right\" }]\n",
        );
        for case in 0..cases {
            contract += &format!("[[case]]\nid = \"c{case:03}\"\ninput = \"{case}\"\n");
        }
        Project::with_runner(
            &runner,
            &format!("subject = \"skill.md\"\n{suite}"),
            &contract,
        )
        .file("skill.md", format!("Behave. {skill}"))
    }

    /// How often a run's suite is as `holds` says.
    fn repeat(&self, project: &Project, flags: &str, holds: impl Fn(&Value) -> bool) -> Rate {
        let mut rate = Rate::default();
        for _ in 0..self.runs {
            let suite = run(project, flags);
            rate.hits += usize::from(holds(&suite));
            rate.decisions += 1;
            rate.launches += suite["launches"].as_u64().unwrap();
        }
        rate
    }

    fn red(&self, skill: &str) -> Rate {
        self.repeat(&self.project(20, THRESHOLDS, skill), "", |suite| {
            suite["verdict"] == "fail"
        })
    }

    /// Accepts the skill `before`, and then measures `after` against that baseline.
    fn change(&self, before: &str, after: &str, holds: impl Fn(&Value) -> bool) -> Rate {
        let project = self.project(20, "thresholds = { pass_rate = \">= 0.01\" }", before);
        for step in ["init -q", "add -A", "commit -qm before"] {
            project.git(step);
        }
        project.trialrun("run").exits(0);
        project.trialrun("accept").exits(0);
        project.write("skill.md", format!("Behave well. {after}"));
        self.repeat(&project, "--against baseline", |suite| {
            holds(&suite["against"])
        })
    }

    fn regression(&self, before: &str, after: &str) -> Rate {
        self.change(before, after, |against| against["outcome"] == "worse")
    }

    /// Plants an edit for each case in turn. The launches are those beyond the clean trials.
    fn caught(&self, cases: usize, skill: &str, edit: fn(usize) -> String) -> Rate {
        let project = self.project(cases, LENIENT, skill);
        let contract = project.read("suite.toml");
        let mut rate = Rate::default();
        while rate.decisions < 2 * self.runs {
            let mut probes = String::new();
            for number in rate.decisions..rate.decisions + self.probes_per_run {
                // The stride spreads each run's defects over the order in which cases are tried.
                let with = format!("{} Edit{number}.", edit(number * 37 % cases));
                probes += &format!(
                    "[[probe]]\nid = \"p{number}\"\nfile = \"skill.md\"\nreplace = \"Behave.\"\nwith = \"{with}\"\n"
                );
            }
            project.write("suite.toml", contract.clone() + &probes);
            let suite = run(&project, "");
            rate.hits += suite["strength"]["defect"]["caught"].as_u64().unwrap() as usize;
            rate.decisions += self.probes_per_run;
            rate.launches +=
                suite["launches"].as_u64().unwrap() - suite["trials"]["expected"].as_u64().unwrap();
        }
        rate
    }

    fn row(&mut self, name: &'static str, rate: &Rate, meets: fn(f64, f64) -> bool) {
        let (share, launches) = (rate.share(), rate.mean_launches());
        println!(
            "| {name} | {} of {} ({:.1}%) | {launches:.1} |",
            rate.hits,
            rate.decisions,
            100.0 * share
        );
        if !meets(share, launches) {
            self.missed.push(name);
        }
    }

    fn thresholds(&mut self) {
        let good = self.red("");
        self.row("A good target is red", &good, |share, launches| {
            share <= 0.02 && launches <= 75.0
        });
        let broken = self.red("<5:0.9>");
        self.row("One case fails 9 times in 10: red", &broken, |share, _| {
            share >= 0.95
        });
    }

    fn regressions(&mut self) {
        let broken = self.regression("", "<5:0.9>");
        self.row(
            "That case's breaking is a regression",
            &broken,
            |share, _| share >= 0.9,
        );
        let unchanged = self.regression("", "");
        self.row("A false regression", &unchanged, |share, _| share <= 0.03);
        let flaky = self.regression(COIN_FLIPS, COIN_FLIPS);
        self.row("The same with four coin-flip cases", &flaky, |share, _| {
            share <= 0.03
        });
        let fallen = self.regression("<1:0> <2:0> <3:0> <4:0>", "<1:1> <2:1> <3:1> <4:1>");
        self.row(
            "Four cases fall from always to never: a regression",
            &fallen,
            |share, _| share == 1.0,
        );
    }

    fn probes(&mut self) {
        let among_20 = self.caught(20, "", |case| format!("<{case}:0.9>"));
        self.row(
            "A defect that breaks one case is caught",
            &among_20,
            |share, launches| share >= 0.97 && launches <= 35.0,
        );
        let among_100 = self.caught(100, "", |case| format!("<{case}:0.9>"));
        self.row("The same among 100 cases", &among_100, |share, launches| {
            share >= 0.97 && launches <= 105.0
        });
        let mild = self.caught(20, "", |case| format!("<{case}:0.6>"));
        self.row("One that breaks it 6 times in 10", &mild, |share, _| {
            share >= 0.6
        });
        let harmless = self.caught(20, COIN_FLIPS, |_| String::new());
        self.row(
            "A harmless edit is caught, with four coin-flip cases",
            &harmless,
            |share, _| share <= 0.02,
        );
    }

    /// Both targets are where the sampling stops at many different points.
    fn intervals(&mut self) {
        let project = self.project(20, THRESHOLDS, "<*:0.22>");
        let rate = self.repeat(&project, "", |suite| {
            covers(&suite["measures"]["pass_rate"], 0.78)
        });
        self.row(
            "The interval of `pass_rate` holds a true 0.78",
            &rate,
            |share, _| share >= 0.95,
        );
        let lift = self.change("<*:0.4>", "<*:0.25>", |against| {
            covers(&against["lift"], 0.15)
        });
        self.row(
            "The interval of `lift` holds a true 0.15",
            &lift,
            |share, _| share >= 0.94,
        );
    }
}

fn run(project: &Project, flags: &str) -> Value {
    let suite = project
        .trialrun(&format!("run -j 1 --json - {flags}"))
        .json()["suites"][0]
        .take();
    assert_eq!(suite["faults"], json!({}), "{suite}");
    std::fs::remove_dir_all(project.path(".trialrun/runs")).unwrap();
    suite
}

fn covers(measured: &Value, truth: f64) -> bool {
    (measured["low"].as_f64().unwrap()..=measured["high"].as_f64().unwrap()).contains(&truth)
}

fn benchmark_of(runs: usize) -> Benchmark {
    Benchmark {
        seed: env::var("NOISE_SEED").unwrap_or_default(),
        runs,
        probes_per_run: 1,
        missed: Vec::new(),
    }
}

#[test]
#[ignore = "makes over a million calls"]
fn benchmark() {
    let runs = env::var("NOISE_RUNS").map_or(500, |runs| runs.parse().unwrap());
    let mut benchmark = Benchmark {
        probes_per_run: 10,
        ..benchmark_of(runs)
    };
    println!("| Decision | Seen | Launches for each |\n|---|---|---|");
    benchmark.thresholds();
    benchmark.regressions();
    benchmark.probes();
    benchmark.intervals();
    assert_eq!(benchmark.missed, Vec::<&str>::new());
}

#[test]
fn a_broken_case_is_told_from_noise() {
    let benchmark = benchmark_of(5);
    assert_eq!(benchmark.red("").hits, 0);
    assert!(benchmark.red("<5:0.9>").hits >= 4);
    assert_eq!(benchmark.regression("", "").hits, 0);
    assert!(benchmark.regression("", "<5:0.9>").hits >= 4);
}

#[test]
fn defects_are_caught_and_harmless_edits_are_not() {
    let benchmark = benchmark_of(10);
    let real = benchmark.caught(20, "", |case| format!("<{case}:0.9>"));
    assert!(
        real.hits >= 18 && real.mean_launches() < 45.0,
        "{} in {}",
        real.hits,
        real.launches
    );
    assert!(benchmark.caught(20, COIN_FLIPS, |_| String::new()).hits <= 1);
}
