//! `trialrun mutate`: runs generated edits as probes, lists them, or prints them for a contract.

use std::{num::NonZero, path::Path};

use crate::{
    cli::{
        delivery::Delivery,
        flags::{GlobalFlags, LaunchFlags, ReportFlags, parse_shard},
        output,
    },
    driver,
    error::Error,
    exit::Exit,
    format::{Mutant, MutationScope, Plan, Purpose, Request, Shard, SplitChoice, Stage},
    history,
    ledger::Ledger,
    manifest::Project,
    report::{mutation, progress::Progress},
    run::Event,
    run::FinishedRun,
    text::brief,
};

/// The flags that would be ignored where nothing is launched.
const LAUNCH_ONLY_FLAGS: [&str; 6] = ["resume", "min_score", "junit", "markdown", "html", "trials"];
/// A list of files in a note is cut off at this length.
const MAX_FILE_LIST_LENGTH: usize = 300;

/// Generate defects in a skill or prompt, and show which of its lines the evaluation protects
#[derive(clap::Args)]
#[command(after_help = "Examples:
  trialrun mutate refund --list
  trialrun mutate refund --since origin/main --min-score 0.8
  trialrun mutate refund --adopt negate-1f0c29ab >> suites/refund.toml")]
pub struct MutateArgs {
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
    #[arg(long, conflicts_with_all = LAUNCH_ONLY_FLAGS)]
    list: bool,
    /// Print this edit as a [[probe]] for the contract, launching nothing
    #[arg(long, value_name = "ID", conflicts_with_all = LAUNCH_ONLY_FLAGS, conflicts_with_all = ["list", "probes", "shard", "json"])]
    adopt: Vec<String>,
    /// Exit 11 unless this share of the edits is caught
    #[arg(long, value_name = "SHARE", value_parser = parse_share)]
    min_score: Option<f64>,
    /// Only this one of the suite's runners
    #[arg(long = "runner", value_name = "NAME")]
    runners: Vec<String>,
    /// Use this model in place of the runner's
    #[arg(long)]
    model: Option<String>,
    /// One part of the work, as I/N, or `auto` under Slurm and Kubernetes
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    shard: Option<Shard>,
    #[command(flatten)]
    launching: LaunchFlags,
    #[command(flatten)]
    reports: ReportFlags,
}

fn parse_share(text: &str) -> Result<f64, &'static str> {
    match text.parse::<f64>() {
        Ok(share) if (0.0..=1.0).contains(&share) => Ok(share),
        _ => Err("write a number from 0 to 1, such as 0.8"),
    }
}

impl MutateArgs {
    pub fn run(&self, global: &GlobalFlags) -> Result<Exit, Error> {
        if !self.list && self.adopt.is_empty() {
            let outcome = self.measure(global);
            return Delivery::new(global, &self.reports).new_run(outcome, Vec::new());
        }
        let plan = driver::plan(self.load_project(global)?, &self.request())?.plan;
        let mutants = selected_mutants(&plan);
        if !self.list
            && let Some(generated) = &plan.mutation
        {
            let mut declarations = String::new();
            for mutant in mutants {
                declarations += &mutation::declaration(generated, mutant);
            }
            output::print(&declarations)?;
        } else {
            self.print_listing(&plan, &mutants)?;
        }
        Ok(Exit::Success)
    }

    fn load_project(&self, global: &GlobalFlags) -> Result<Project, Error> {
        let project = global.load_project()?;
        self.reports.withhold(&project.root)?;
        Ok(project)
    }

    fn request(&self) -> Request {
        let scope = MutationScope {
            files: self.files.clone(),
            since: self.since.clone(),
            sample: self.sample.map(usize::from),
            seed: self.seed,
        };
        Request {
            suites: vec![self.suite.clone()],
            probes: self.probes.iter().chain(&self.adopt).cloned().collect(),
            runners: self.runners.clone(),
            model: self.model.clone(),
            split: Some(SplitChoice::Dev),
            shard: self.shard,
            purpose: Purpose::Mutation,
            mutation: Some(scope),
            min_score: self.min_score,
            ..Request::default()
        }
    }

    fn print_listing(&self, plan: &Plan, mutants: &[&Mutant]) -> Result<(), Error> {
        output::text_and_json(
            &mutation::listing(mutants),
            self.reports.json.as_deref(),
            &mutation::listing_as_json(mutants),
        )?;
        note_omissions(plan);
        let forecast = mutation::forecast(&Ledger::empty(plan), None);
        output::eprint(&format!("{forecast}\n"));
        Ok(())
    }

    fn measure(&self, global: &GlobalFlags) -> Result<FinishedRun, Error> {
        let project = self.load_project(global)?;
        let root = project.root.clone();
        let mut request = self.request();
        let options = self.launching.options(&root, &mut request)?;
        if self.has_nothing_to_do(&project, &request)? {
            output::note("no line that can be edited has changed, so nothing is launched");
            request.until = Some(Stage::Check);
        }
        let progress = Progress::new(root.clone(), global.verbosity());
        driver::run(project, &request, &options, &|event| {
            if let Event::Planned(ledger) = &event {
                note_omissions(ledger.plan);
                warn_of_cost(&root, ledger);
            }
            progress.observe(event);
        })
    }

    /// Whether `--since` leaves no edit to try. A shard goes ahead all the same, since `merge` expects its folder.
    fn has_nothing_to_do(&self, project: &Project, request: &Request) -> Result<bool, Error> {
        if self.since.is_none() || self.shard.is_some() {
            return Ok(false);
        }
        let planned = driver::plan(project.clone(), request)?;
        Ok(selected_mutants(&planned.plan).is_empty())
    }
}

/// The generated edits that the plan selects, and that belong to its shard. Every runner gets the same ones.
fn selected_mutants(plan: &Plan) -> Vec<&Mutant> {
    let (Some(mutation), Some(evaluation)) = (&plan.mutation, plan.evaluations.first()) else {
        return Vec::new();
    };
    evaluation
        .probes
        .iter()
        .map(|probe| &mutation.mutants[probe.index.position()])
        .filter(|mutant| plan.owns(&mutant.id))
        .collect()
}

/// Says which edits and files the plan leaves out.
fn note_omissions(plan: &Plan) {
    let Some(mutation) = &plan.mutation else {
        return;
    };
    let sampled = mutation.mutants.len();
    let generated = mutation.generated;
    if sampled < generated {
        output::note(&format!(
            "this is a sample of {sampled} out of {generated} edits"
        ));
    }
    let skipped_files = brief(&mutation.skipped.join(", "), MAX_FILE_LIST_LENGTH);
    if !skipped_files.is_empty() {
        output::note(&format!(
            "not UTF-8 text, and so not edited: {skipped_files}"
        ));
    }
}

/// Says what the run could cost, before its first launch, if any of its runners is live.
fn warn_of_cost(root: &Path, ledger: &Ledger) {
    if ledger
        .plan
        .evaluations
        .iter()
        .any(|evaluation| evaluation.live)
    {
        let price = history::recent_price(root, ledger.plan);
        let forecast = mutation::forecast(ledger, price);
        output::eprint(&format!(
            "{forecast}; --sample, --max-launches and --max-cost spend less\n"
        ));
    }
}
