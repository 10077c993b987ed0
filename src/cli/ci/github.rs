//! The GitHub Actions workflow: one job for each tier.

use std::collections::BTreeSet;

use super::{Pipeline, indented};
use crate::{cli::output, error::Error, format::Suite, history, runner};

const MOST_MATRIX_JOBS: u16 = 256;

const HEAD: &str = "\
# Written by `trialrun ci`. Run that again after adding a runner, a gate or a live suite's first baseline.
name: trialrun

on:
  pull_request:
  schedule:
    - cron: \"17 4 * * *\"
  workflow_dispatch:
    inputs:
      tier:
        description: How much to launch
        type: choice
        options: [smoke, full]
        default: smoke
  release:
    types: [published]

permissions:
  contents: read

jobs:
";

const INSTALL: &str = "\
cargo install --locked --git \"${TRIALRUN_GIT:?set this repository variable to the git URL of trialrun}\" trialrun";
const REPORTS: &str = "--json \"$RESULTS/result.json\" --junit \"$RESULTS/junit.xml\" \\\n  --html \"$RESULTS/report.html\" --markdown \"$GITHUB_STEP_SUMMARY\"";

const ON_PULL_REQUEST: &str = "github.event_name == 'pull_request'";
/// A fork's pull request gets no secrets, so a live suite could only be inconclusive there.
const FROM_THIS_REPOSITORY: &str =
    "github.event.pull_request.head.repo.full_name == github.repository";
const ON_SMOKE: &str = "github.event_name == 'schedule' || inputs.tier == 'smoke'";
const ON_FULL: &str = "github.event_name == 'release' || inputs.tier == 'full'";

pub fn workflow(pipeline: &Pipeline, shards: u16, install: Option<&str>) -> Result<String, Error> {
    if shards > MOST_MATRIX_JOBS {
        return Err(Error::Usage(format!(
            "GitHub runs at most {MOST_MATRIX_JOBS} jobs in a matrix"
        )));
    }
    let (trialrun, all) = (&pipeline.trialrun, pipeline.all_suites());
    let job = |name, condition: &str, suites, command| Job {
        pipeline,
        install: install.unwrap_or(INSTALL),
        name,
        condition: condition.into(),
        suites,
        command,
        compare: true,
        settings: String::new(),
        inputs: "",
        artifact: format!("trialrun-{name}"),
    };
    let run = |selection: &str| format!("{trialrun} run {selection} {REPORTS}");
    let gated = gated_suites(pipeline);
    let mut jobs = vec![job(
        "deterministic",
        ON_PULL_REQUEST,
        &[],
        run("--tier deterministic"),
    )];
    if !gated.is_empty() {
        let ids = gated
            .iter()
            .map(|suite| suite.id.as_str())
            .collect::<Vec<_>>()
            .join(" ");
        let condition = format!("{ON_PULL_REQUEST} && {FROM_THIS_REPOSITORY}");
        jobs.push(Job {
            settings: "needs: deterministic\n".into(),
            ..job("gated", &condition, &gated, run(&ids))
        });
    }
    jobs.push(job("smoke", ON_SMOKE, &all, run("--tier smoke")));
    if shards == 1 {
        jobs.push(job("full", ON_FULL, &all, run("--tier full")));
    } else {
        let numbers = (1..=shards)
            .map(|number| number.to_string())
            .collect::<Vec<_>>()
            .join(", ");
        jobs.push(Job {
            settings: format!("strategy:\n  fail-fast: false\n  matrix:\n    shard: [{numbers}]\n"),
            compare: false,
            artifact: "trialrun-shard-${{ matrix.shard }}".into(),
            ..job(
                "shard",
                ON_FULL,
                &all,
                format!("{trialrun} run --tier full --shard \"${{{{ matrix.shard }}}}/{shards}\""),
            )
        });
        jobs.push(Job {
            settings: "needs: shard\n".into(),
            inputs: "- uses: actions/download-artifact@v5\n  with:\n    pattern: trialrun-shard-*\n    path: ${{ runner.temp }}/shards\n",
            ..job("full", &format!("${{{{ !cancelled() && ({ON_FULL}) }}}}"), &[], format!("{trialrun} merge \"$RUNNER_TEMP/shards\" {REPORTS}"))
        });
    }
    Ok(HEAD.to_owned()
        + &jobs
            .iter()
            .map(|job| indented(&job.render(), 2))
            .collect::<Vec<_>>()
            .join("\n"))
}

/// The live suites that may block a pull request.
fn gated_suites<'a>(pipeline: &Pipeline<'a>) -> Vec<&'a Suite> {
    let mut suites = pipeline.all_suites();
    suites.retain(|suite| suite.live && suite.gate.is_some());
    suites.retain(|suite| {
        let ready = suite
            .runners
            .iter()
            .all(|runner| history::baseline_path(pipeline.project, &suite.id, runner).is_file());
        if !ready {
            output::say(&format!(
                "note: `{}` has a gate but lacks a baseline, so it stays off pull requests\n",
                suite.id
            ));
        }
        ready
    });
    suites
}

struct Job<'a> {
    pipeline: &'a Pipeline<'a>,
    install: &'a str,
    name: &'a str,
    condition: String,
    /// Those whose secrets and agents it needs.
    suites: &'a [&'a Suite],
    command: String,
    compare: bool,
    settings: String,
    /// Steps that fetch what the command reads.
    inputs: &'a str,
    artifact: String,
}

impl Job<'_> {
    fn render(&self) -> String {
        let Self {
            pipeline,
            name,
            condition,
            settings,
            artifact,
            ..
        } = self;
        let step = |name: &str, keys: &str, script: &str| {
            format!(
                "- name: {name}\n{}  run: |\n{}",
                indented(keys, 2),
                indented(script, 4)
            )
        };
        let mut steps = String::from(
            "- uses: actions/checkout@v5\n  with:\n    fetch-depth: 0\n    persist-credentials: false\n",
        );
        steps += &step(
            "Install trialrun",
            "env:\n  TRIALRUN_GIT: ${{ vars.TRIALRUN_GIT }}",
            self.install,
        );
        let agents = pipeline
            .runners(self.suites)
            .filter_map(|settings| runner::agent_needs(settings.adapter));
        let packages: Vec<_> = agents
            .map(|(_, package)| package)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        if !packages.is_empty() {
            steps += "- uses: actions/setup-node@v5\n  with:\n    node-version: 22\n";
            steps += &step(
                "Install the agents",
                "",
                &format!("npm install --global {}", packages.join(" ")),
            );
        }
        steps += self.inputs;
        let results = "env:\n  RESULTS: ${{ runner.temp }}/results\n";
        let secrets = pipeline
            .secrets(self.suites)
            .into_iter()
            .map(|name| format!("  {name}: ${{{{ secrets.{name} }}}}\n"));
        steps += &step(
            "Evaluate",
            &secrets.fold(results.to_owned(), |keys, secret| keys + &secret),
            &self.command,
        );
        if self.compare {
            steps += &step(
                "Compare with the baselines",
                "",
                &format!("{} compare --if-baseline", pipeline.trialrun),
            );
        }
        let gather = format!(
            "mkdir -p \"$RESULTS\"\nif [ -d {0} ]; then cp -R {0} \"$RESULTS/\"; fi",
            pipeline.runs
        );
        steps += &step(
            "Gather the evidence",
            &format!("if: always()\n{results}"),
            &gather,
        );
        steps += &format!(
            "- uses: actions/upload-artifact@v4\n  if: always()\n  with:\n    name: {artifact}\n    path: ${{{{ runner.temp }}}}/results\n    overwrite: true\n"
        );
        let body = format!(
            "if: {condition}\n{settings}runs-on: ubuntu-latest\nsteps:\n{}",
            indented(&steps, 2)
        );
        format!("{name}:\n{}", indented(&body, 2))
    }
}
