//! The GitHub Actions workflow: which jobs it has, and the events that start each.

use super::{github_install::InstallSource, github_job::GithubJob, pipeline::Pipeline, yaml};
use crate::{error::Error, format::Suite, history, manifest::Project};

const MAX_MATRIX_JOBS: u16 = 256;

const HEAD: &str = "\
# Written by `trialrun ci`. Run that again after an upgrade, or a new runner, gate or first baseline of a live suite.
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

const REPORT_FLAGS: &str = r#"--json "$RESULTS/result.json" --junit "$RESULTS/junit.xml" \
  --html "$RESULTS/report.html" --markdown "$GITHUB_STEP_SUMMARY""#;

const DOWNLOAD_SHARDS_STEP: &str = "\
- uses: actions/download-artifact@v5
  with:
    pattern: trialrun-shard-*
    path: ${{ runner.temp }}/shards
";

/// The checkout has every branch, and is the pull request merged into this one.
const SINCE_BASE: &str = r#"--since "origin/$GITHUB_BASE_REF""#;

const ON_PULL_REQUEST: &str = "github.event_name == 'pull_request'";
/// A fork's pull request gets no secrets, so a live suite could only be inconclusive there.
const FROM_THIS_REPOSITORY: &str =
    "github.event.pull_request.head.repo.full_name == github.repository";
/// Nor does a run that Dependabot starts. The actor stays the same on a rerun, and changes when a person pushes.
const NOT_BY_DEPENDABOT: &str = "github.actor != 'dependabot[bot]'";
const ON_SMOKE: &str = "github.event_name == 'schedule' || inputs.tier == 'smoke'";
const ON_FULL: &str = "github.event_name == 'release' || inputs.tier == 'full'";

pub struct GithubWorkflow {
    pub text: String,
    /// The ids of the live suites that have a gate, but stay off pull requests for lack of a baseline.
    pub gates_without_baseline: Vec<String>,
}

/// Gives a workflow with one job for each tier.
pub fn github_workflow(
    pipeline: &Pipeline,
    shards: u16,
    source: &InstallSource,
) -> Result<GithubWorkflow, Error> {
    if shards > MAX_MATRIX_JOBS {
        return Err(Error::Usage(format!(
            "GitHub runs at most {MAX_MATRIX_JOBS} jobs in a matrix"
        )));
    }
    // A live suite may block a pull request only if it has a gate, and baselines to be compared with.
    let mut gated_suites = Vec::new();
    let mut gates_without_baseline = Vec::new();
    for suite in pipeline.all_suites() {
        if !suite.live || suite.gate.is_none() {
            continue;
        }
        if has_all_baselines(pipeline.project, suite) {
            gated_suites.push(suite);
        } else {
            gates_without_baseline.push(suite.id.clone());
        }
    }

    let jobs: Vec<_> = jobs(pipeline, gated_suites, shards)
        .iter()
        .map(|job| yaml::indent(&job.render(pipeline, source), 2))
        .collect();
    Ok(GithubWorkflow {
        text: format!("{HEAD}{}", jobs.join("\n")),
        gates_without_baseline,
    })
}

fn has_all_baselines(project: &Project, suite: &Suite) -> bool {
    suite
        .runners
        .iter()
        .all(|runner| history::baseline_path(project, &suite.id, runner).is_file())
}

fn jobs<'a>(
    pipeline: &Pipeline<'a>,
    gated_suites: Vec<&'a Suite>,
    shards: u16,
) -> Vec<GithubJob<'a>> {
    let mut jobs = vec![deterministic_job(pipeline)];
    if !gated_suites.is_empty() {
        jobs.push(gated_job(pipeline, gated_suites));
    }
    jobs.push(live_tier_job(pipeline, "smoke", ON_SMOKE));
    if shards == 1 {
        jobs.push(live_tier_job(pipeline, "full", ON_FULL));
    } else {
        jobs.push(shard_job(pipeline, shards));
        jobs.push(merge_job(pipeline));
    }
    jobs
}

/// This tier launches nothing live, so its job gets no secrets.
fn deterministic_job<'a>(pipeline: &Pipeline) -> GithubJob<'a> {
    let command = run_command(pipeline, &format!("--tier deterministic {SINCE_BASE}"));
    GithubJob {
        annotates: true,
        ..GithubJob::new("deterministic", ON_PULL_REQUEST, command)
    }
}

fn gated_job<'a>(pipeline: &Pipeline, suites: Vec<&'a Suite>) -> GithubJob<'a> {
    let ids: Vec<_> = suites.iter().map(|suite| suite.id.as_str()).collect();
    let command = run_command(
        pipeline,
        &format!("{} --against baseline {SINCE_BASE}", ids.join(" ")),
    );
    let condition = format!("{ON_PULL_REQUEST} && {FROM_THIS_REPOSITORY} && {NOT_BY_DEPENDABOT}");
    GithubJob {
        suites,
        extra_keys: "needs: deterministic\n".into(),
        // The run has measured the baseline's commit itself.
        compares_with_baselines: false,
        ..GithubJob::new("gated", &condition, command)
    }
}

/// A job that runs every suite on one tier, and is named after it.
fn live_tier_job<'a>(
    pipeline: &Pipeline<'a>,
    tier: &'static str,
    condition: &str,
) -> GithubJob<'a> {
    let command = run_command(pipeline, &format!("--tier {tier}"));
    GithubJob {
        suites: pipeline.all_suites(),
        ..GithubJob::new(tier, condition, command)
    }
}

/// The full tier as a matrix. A shard applies no threshold, so the reports and the comparison are left to the merge.
fn shard_job<'a>(pipeline: &Pipeline<'a>, shards: u16) -> GithubJob<'a> {
    let numbers: Vec<_> = (1..=shards).map(|number| number.to_string()).collect();
    let numbers = numbers.join(", ");
    let shard = "${{ matrix.shard }}";
    let command = format!(
        "{} run --tier full --shard \"{shard}/{shards}\"",
        pipeline.trialrun
    );
    GithubJob {
        suites: pipeline.all_suites(),
        extra_keys: format!("strategy:\n  fail-fast: false\n  matrix:\n    shard: [{numbers}]\n"),
        compares_with_baselines: false,
        artifact: format!("trialrun-shard-{shard}"),
        ..GithubJob::new("shard", ON_FULL, command)
    }
}

/// Joins the shards. It runs even if one of them failed, to report that.
fn merge_job<'a>(pipeline: &Pipeline) -> GithubJob<'a> {
    let condition = format!("${{{{ !cancelled() && ({ON_FULL}) }}}}");
    let command = format!(
        "{} merge \"$RUNNER_TEMP/shards\" {REPORT_FLAGS}",
        pipeline.trialrun
    );
    GithubJob {
        extra_keys: "needs: shard\n".into(),
        download_steps: DOWNLOAD_SHARDS_STEP,
        ..GithubJob::new("full", &condition, command)
    }
}

fn run_command(pipeline: &Pipeline, selection: &str) -> String {
    format!("{} run {selection} {REPORT_FLAGS}", pipeline.trialrun)
}
