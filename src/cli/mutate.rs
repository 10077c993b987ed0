use std::{num::NonZero, path::Path};

use super::{
    Exit, Global,
    options::Launching,
    output::{self, Reports},
};
use crate::{
    error::Error,
    format::{
        Mutant, MutationScope, Plan, Purpose, Request, Shard, SplitChoice, Stage, result::RunResult,
    },
    ledger::Ledger,
    manifest::Project,
    report::{mutation, progress::Progress},
    run::Event,
    store::Store,
    text,
};

/// How far back the price of a launch is looked for.
const RECENT_RUNS: usize = 20;
/// Flags that would be ignored where nothing is launched.
const OF_A_RUN: [&str; 5] = ["resume", "min_score", "junit", "markdown", "html"];

/// Generate defects in a skill or prompt, and show which of its lines the evaluation protects
#[derive(clap::Args)]
#[command(after_help = "Examples:
  trialrun mutate refund --list
  trialrun mutate refund --since origin/main --min-score 0.8
  trialrun mutate refund --adopt negate-1f0c29ab >> suites/refund.toml")]
pub struct Args {
    /// The suite, by its id
    suite: String,
    /// Only these files [default: the subject's, and those that the prompt inlines]
    #[arg(long = "file", value_name = "GLOB")]
    files: Vec<String>,
    /// Only lines that are new or changed since this git revision
    #[arg(long, value_name = "REV")]
    since: Option<String>,
    /// Only this many edits, drawn by --seed
    #[arg(long, value_name = "N")]
    sample: Option<NonZero<usize>>,
    /// Which sample is drawn
    #[arg(long, value_name = "N", default_value = "0", requires = "sample")]
    seed: u64,
    /// Only these edits, by id or glob
    #[arg(long = "probe", value_name = "ID")]
    probes: Vec<String>,
    /// Print the edits and what they could cost, launching nothing
    #[arg(long, conflicts_with_all = OF_A_RUN)]
    list: bool,
    /// Print this edit as a [[probe]] for the contract, launching nothing
    #[arg(long, value_name = "ID", conflicts_with_all = OF_A_RUN, conflicts_with_all = ["list", "probes", "shard", "json"])]
    adopt: Vec<String>,
    /// Exit 11 unless this share of the edits is caught
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_score: Option<f64>,
    /// Only this one of the suite's runners
    #[arg(long = "runner", value_name = "NAME")]
    runners: Vec<String>,
    /// Use this model in place of the runner's
    #[arg(long)]
    model: Option<String>,
    /// One part of the work, as I/N, or `auto` under Slurm and Kubernetes
    #[arg(long, value_name = "I/N", value_parser = super::shard::parse)]
    shard: Option<Shard>,
    #[command(flatten)]
    launching: Launching,
    #[command(flatten)]
    reports: Reports,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("write a number from 0 to 1, such as 0.8")
}

impl Args {
    pub fn run(&self, global: &Global) -> Exit {
        if !self.list && self.adopt.is_empty() {
            return self.reports.deliver(global, self.measure(global));
        }
        let project = global.load()?;
        self.reports.withhold(&project.root)?;
        let plan = crate::driver::plan(project, &self.request())?.plan;
        let edits = selected(&plan);
        if let Some(all) = plan.mutation.as_ref().filter(|_| !self.list) {
            return output::print(
                &edits
                    .iter()
                    .map(|edit| mutation::declaration(all, edit))
                    .collect::<String>(),
            )
            .map(|()| 0);
        }
        output::text_and_json(
            &mutation::listing(&edits),
            self.reports.json.as_deref(),
            &mutation::listing_as_json(&edits),
        )?;
        output::say(&(left_out(&plan) + &mutation::forecast(&Ledger::empty(&plan), None) + "\n"));
        Ok(0)
    }

    fn request(&self) -> Request {
        let (files, since, sample) = (
            self.files.clone(),
            self.since.clone(),
            self.sample.map(usize::from),
        );
        Request {
            suites: vec![self.suite.clone()],
            probes: [&self.probes[..], &self.adopt].concat(),
            runners: self.runners.clone(),
            model: self.model.clone(),
            split: Some(SplitChoice::Dev),
            shard: self.shard,
            purpose: Purpose::Mutation,
            mutation: Some(MutationScope {
                files,
                since,
                sample,
                seed: self.seed,
            }),
            min_score: self.min_score,
            ..Request::default()
        }
    }

    fn measure(&self, global: &Global) -> Result<RunResult, Error> {
        let project = global.load()?;
        self.reports.withhold(&project.root)?;
        let (root, mut request) = (project.root.clone(), self.request());
        let options = self.launching.options(&root, &mut request)?;
        if self.has_nothing_to_do(&project, &request)? {
            output::say("note: no line that can be edited has changed, so nothing is launched\n");
            request.until = Some(Stage::Check);
        }
        let progress = Progress::new(root.clone(), global.quiet);
        crate::driver::run(project, &request, &options, &|event| {
            if let Event::Planned(ledger) = &event {
                output::say(&left_out(ledger.plan));
                if ledger
                    .plan
                    .evaluations
                    .iter()
                    .any(|evaluation| evaluation.live)
                {
                    let forecast = mutation::forecast(ledger, recent_price(&root, ledger.plan));
                    output::say(&format!(
                        "{forecast}; --sample, --max-launches and --max-cost spend less\n"
                    ));
                }
            }
            progress.observe(event);
        })
    }

    /// A shard goes ahead all the same, since `merge` expects its folder.
    fn has_nothing_to_do(&self, project: &Project, request: &Request) -> Result<bool, Error> {
        let may_be_empty = self.since.is_some() && self.shard.is_none();
        Ok(may_be_empty
            && selected(&crate::driver::plan(project.clone(), request)?.plan).is_empty())
    }
}

fn selected(plan: &Plan) -> Vec<&Mutant> {
    let Some((mutation, evaluation)) = plan.mutation.as_ref().zip(plan.evaluations.first()) else {
        return Vec::new();
    };
    let edits = evaluation
        .probes
        .iter()
        .map(|probe| &mutation.mutants[probe.index.position()]);
    edits.filter(|edit| plan.owns(&edit.id)).collect()
}

fn left_out(plan: &Plan) -> String {
    let Some(mutation) = &plan.mutation else {
        return String::new();
    };
    let (taken, all) = (mutation.mutants.len(), mutation.generated);
    let sample =
        (taken < all).then(|| format!("note: this is a sample of {taken} out of {all} edits\n"));
    let files = text::brief(&mutation.skipped.join(", "), 300);
    let skipped =
        (!files.is_empty()).then(|| format!("note: not UTF-8 text, and so not edited: {files}\n"));
    sample.into_iter().chain(skipped).collect()
}

/// The dearest launch among the plan's runners, each in its newest run of this suite that has a cost.
fn recent_price(root: &Path, plan: &Plan) -> Option<f64> {
    let runs = Store::at(root).runs();
    let results = || {
        runs.iter()
            .take(RECENT_RUNS)
            .filter_map(|run| run.result().ok())
    };
    let prices = plan.evaluations.iter().map(|now| {
        let same = results().flat_map(|result| result.suites);
        same.filter(|then| {
            then.id == now.suite.id && then.runner.digest == now.runner.digest && then.launches > 0
        })
        .find_map(|then| Some(then.usage?.cost? / then.launches as f64))
    });
    prices
        .collect::<Option<Vec<_>>>()?
        .into_iter()
        .reduce(f64::max)
}
