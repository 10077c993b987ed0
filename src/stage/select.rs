//! Which suites, runners, cases and probes a request takes in.

use std::collections::BTreeSet;

use globset::GlobMatcher;

use super::{Purpose, Request, Stage, result::Skipped};
use crate::{
    error::Error,
    format::{
        Adapter, Case, Comparator, Contract, Measure, Probe, ProbeKind, Split, Statistic, Suite,
        Threshold, Tier,
    },
    manifest::{Project, id_glob},
};

/// Ids, any of which may be a glob.
pub struct IdFilter<'a> {
    literal: BTreeSet<&'a str>,
    globs: Vec<GlobMatcher>,
}

impl<'a> IdFilter<'a> {
    pub fn new(patterns: &'a [String]) -> Self {
        let globs = patterns
            .iter()
            .filter(|pattern| pattern.contains(['*', '?', '[', '{']));
        let globs = globs.filter_map(|pattern| id_glob(pattern).ok()).collect();
        Self {
            literal: patterns.iter().map(String::as_str).collect(),
            globs,
        }
    }

    /// An empty filter admits everything.
    pub fn admits(&self, id: &str) -> bool {
        self.literal.is_empty()
            || self.literal.contains(id)
            || self.globs.iter().any(|glob| glob.is_match(id))
    }
}

/// The indexes of the cases that could witness `probe`.
pub fn candidates(contract: &Contract, probe: &Probe) -> Vec<u32> {
    let filter = IdFilter::new(&probe.cases);
    indexes(&contract.cases, |case| {
        case.split == probe.split && filter.admits(&case.id)
    })
}

pub fn indexes<T>(items: &[T], keep: impl Fn(&T) -> bool) -> Vec<u32> {
    (0..)
        .zip(items)
        .filter(|(_, item)| keep(item))
        .map(|(index, _)| index)
        .collect()
}

pub struct Chosen {
    pub suite: Suite,
    pub runner: String,
    pub cases: Vec<u32>,
    pub probes: Vec<u32>,
    pub partial: bool,
}

pub fn select(project: &Project, request: &Request) -> Result<(Vec<Chosen>, Vec<Skipped>), Error> {
    let suites = &project.manifest.suites;
    require_known(
        "suite",
        &request.suites,
        suites.iter().map(|suite| suite.id.as_str()),
    )?;
    let named = IdFilter::new(&request.suites);
    let suites: Vec<_> = suites
        .iter()
        .filter(|suite| named.admits(&suite.id))
        .collect();
    let contract = |suite: &Suite| &*project.contracts[&suite.contract].contract;
    let cases = || {
        suites
            .iter()
            .flat_map(|suite| &contract(suite).cases)
            .filter(|case| request.includes(case.split))
    };
    let probes = suites
        .iter()
        .flat_map(|suite| &contract(suite).probes)
        .filter(|probe| request.includes(probe.split));
    require_known(
        "runner",
        &request.runners,
        suites
            .iter()
            .flat_map(|suite| &suite.runners)
            .map(String::as_str),
    )?;
    require_known("case", &request.cases, cases().map(|case| case.id.as_str()))?;
    require_known(
        "tag",
        &request.tags,
        cases().flat_map(|case| &case.tags).map(String::as_str),
    )?;
    let kind = if request.purpose == Purpose::Mutation {
        "edit"
    } else {
        "probe"
    };
    require_known(kind, &request.probes, probes.map(|probe| probe.id.as_str()))?;

    let (mut chosen, mut skipped, mut closed) = (Vec::new(), Vec::new(), Vec::new());
    let wanted = IdFilter::new(&request.runners);
    for suite in suites {
        let smoke = request.tier == Some(Tier::Smoke) && suite.live;
        for (position, runner) in suite
            .runners
            .iter()
            .filter(|runner| wanted.admits(runner))
            .enumerate()
        {
            let skip = |reason| Skipped {
                suite: suite.id.clone(),
                runner: runner.clone(),
                reason,
                replay: None,
            };
            if request.tier.is_some_and(|tier| tier < suite.tier) {
                skipped.push(skip(format!("it needs the {} tier", suite.tier)));
            } else if request.purpose == Purpose::Manual && position > 0 {
                break;
            } else if smoke && position > 0 {
                skipped.push(skip(
                    "the smoke tier tries only a suite's first runner".into(),
                ));
            } else {
                let launches = project.manifest.runners[runner].adapter != Adapter::Records;
                let mut choice = within(suite, runner, contract(suite), request, launches);
                if smoke {
                    reduce_to_smoke(&mut choice, contract(suite));
                }
                if !choice.cases.is_empty() {
                    chosen.push(choice);
                } else if !request.is_narrowed() && !request.includes(Split::HeldOut) {
                    closed.push(skip("all of its cases are held out".into()));
                }
            }
        }
    }
    if chosen.is_empty()
        && skipped.is_empty()
        && *request
            != (Request {
                until: request.until,
                ..Request::default()
            })
    {
        return Err(Error::Usage("no case matches this selection".into()));
    }
    if chosen.is_empty()
        && skipped.is_empty()
        && !closed.is_empty()
        && request.reaches(Stage::Preflight)
    {
        return Err(Error::Usage(
            "every case is held out: add development cases, or use `--split held-out`".into(),
        ));
    }
    skipped.append(&mut closed);
    Ok((chosen, skipped))
}

fn within(
    suite: &Suite,
    runner: &str,
    contract: &Contract,
    request: &Request,
    launches: bool,
) -> Chosen {
    let (ids, tags, named) = (
        IdFilter::new(&request.cases),
        IdFilter::new(&request.tags),
        IdFilter::new(&request.probes),
    );
    let tagged =
        |case: &Case| request.tags.is_empty() || case.tags.iter().any(|tag| tags.admits(tag));
    let mut cases = indexes(&contract.cases, |case| {
        request.includes(case.split) && ids.admits(&case.id) && tagged(case)
    });
    let can_plant = |probe: &Probe| match request.purpose {
        Purpose::BeforeState | Purpose::Candidate => false,
        purpose => {
            matches!(probe.kind, ProbeKind::Hollow { .. })
                || (launches && purpose != Purpose::Manual)
        }
    };
    // With a possible witness left out, a probe could be missed for no fault of the evaluation.
    let whole = |probe: &Probe| {
        !request.is_narrowed()
            || candidates(contract, probe)
                .iter()
                .all(|case| cases.binary_search(case).is_ok())
    };
    let probes = indexes(&contract.probes, |probe| {
        request.includes(probe.split) && named.admits(&probe.id) && can_plant(probe) && whole(probe)
    });
    if !request.probes.is_empty() {
        let needed = probes
            .iter()
            .flat_map(|&probe| candidates(contract, &contract.probes[probe as usize]));
        cases = needed.collect::<BTreeSet<_>>().into_iter().collect();
    }
    let partial = cases.len()
        < contract
            .cases
            .iter()
            .filter(|case| request.includes(case.split))
            .count();
    Chosen {
        suite: suite.clone(),
        runner: runner.into(),
        cases,
        probes,
        partial: partial || !request.probes.is_empty(),
    }
}

/// One case, once, held only to the thresholds that one trial can speak to.
fn reduce_to_smoke(choice: &mut Chosen, contract: &Contract) {
    let marked = choice
        .cases
        .iter()
        .find(|&&case| contract.cases[case as usize].smoke);
    choice.cases = marked
        .or(choice.cases.first())
        .copied()
        .into_iter()
        .collect();
    choice.probes.clear();
    choice.partial = true;
    choice.suite.repetitions = 1;
    let thresholds = &mut choice.suite.thresholds;
    let declared = thresholds.len();
    thresholds.retain(|threshold| match &threshold.measure {
        Measure::Stability | Measure::PassAny(2..) | Measure::PassAll(2..) => false,
        Measure::Metric { statistic, .. } => {
            !matches!(statistic, Statistic::Stdev | Statistic::Pstdev)
        }
        _ => true,
    });
    if thresholds.len() < declared
        && !thresholds
            .iter()
            .any(|threshold| threshold.measure == Measure::PassRate)
    {
        let (name, measure) = ("pass_rate".into(), Measure::PassRate);
        thresholds.push(Threshold {
            name,
            measure,
            comparison: Comparator::AtLeast,
            bound: 1.0,
        });
    }
}

/// A name that matches nothing is a slip, even beside others that match.
fn require_known<'a>(
    kind: &str,
    asked: &[String],
    known: impl Iterator<Item = &'a str> + Clone,
) -> Result<(), Error> {
    let found = |pattern: &&String| {
        let filter = IdFilter::new(std::slice::from_ref(pattern));
        known.clone().any(|id| filter.admits(id))
    };
    let Some(unknown) = asked.iter().find(|pattern| !found(pattern)) else {
        return Ok(());
    };
    let nearest = known
        .map(|id| (strsim::jaro_winkler(id, unknown), id))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let advice = match (nearest, kind) {
        (Some((likeness, id)), _) if likeness > 0.8 => format!("; did you mean `{id}`?"),
        (_, "case" | "probe") => "; held-out ones need `--split held-out`".into(),
        (_, "edit") => "; `--list` shows the ids".into(),
        (_, "runner") => "; a suite runs only on those in its `runner` list".into(),
        _ => String::new(),
    };
    Err(Error::Usage(format!(
        "no {kind} in this selection matches `{unknown}`{advice}"
    )))
}
