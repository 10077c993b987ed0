//! Which suites, runners, cases and probes a request takes in.

use std::collections::BTreeSet;

use globset::GlobMatcher;

use crate::{
    error::Error,
    format::{
        Adapter, Case, CaseIndex, Comparator, Contract, Measure, Probe, ProbeIndex, Request, Split,
        Stage, Statistic, Suite, Threshold, Tier, result::Skipped,
    },
    manifest::{Project, id_glob},
};

/// How alike, from 0 to 1, a name must be to be offered as what the user meant.
const LIKELY_SLIP: f64 = 0.8;

#[derive(Default)]
pub struct SuiteSelection {
    pub selected: Vec<SelectedSuite>,
    pub skipped: Vec<Skipped>,
}

/// One suite on one runner, with the cases and probes to run.
#[derive(Clone)]
pub struct SelectedSuite {
    pub suite: Suite,
    pub runner: String,
    pub cases: Vec<CaseIndex>,
    pub probes: Vec<ProbeIndex>,
    /// Some cases or probes of the chosen splits are left out.
    pub partial: bool,
}

/// Ids, any of which may be a glob.
struct IdFilter<'a> {
    literal: BTreeSet<&'a str>,
    globs: Vec<GlobMatcher>,
}

impl<'a> IdFilter<'a> {
    fn new(patterns: &'a [String]) -> Self {
        let globs = patterns
            .iter()
            .filter(|pattern| pattern.contains(['*', '?', '[', '{']));
        Self {
            literal: patterns.iter().map(String::as_str).collect(),
            globs: globs.filter_map(|pattern| id_glob(pattern).ok()).collect(),
        }
    }

    /// An empty filter admits everything.
    fn admits(&self, id: &str) -> bool {
        self.literal.is_empty()
            || self.literal.contains(id)
            || self.globs.iter().any(|glob| glob.is_match(id))
    }
}

/// The cases that could witness `probe`, in the contract's order.
pub fn candidates(contract: &Contract, probe: &Probe) -> Vec<CaseIndex> {
    let filter = IdFilter::new(&probe.cases);
    contract
        .indexed_cases()
        .filter(|(_, case)| case.split == probe.split && filter.admits(&case.id))
        .map(|(index, _)| index)
        .collect()
}

/// It is a usage error if the request names something that is not there, or selects nothing.
pub fn select(project: &Project, request: &Request) -> Result<SuiteSelection, Error> {
    let suites = named_suites(project, request)?;
    require_known_parts(project, &suites, request)?;

    let runner_filter = IdFilter::new(&request.runners);
    let mut selection = SuiteSelection::default();
    let mut all_held_out = Vec::new();
    for suite in suites {
        let runners = suite
            .runners
            .iter()
            .filter(|runner| runner_filter.admits(runner));
        for (position, runner) in runners.enumerate() {
            if request.tier.is_some_and(|tier| tier < suite.tier) {
                selection.skipped.push(skipped(
                    suite,
                    runner,
                    &format!("it needs the {} tier", suite.tier),
                ));
            } else if position > 0 && request.purpose.rules().answered_by_hand {
                break;
            } else if position > 0 && is_smoke_test(suite, request) {
                selection.skipped.push(skipped(
                    suite,
                    runner,
                    "the smoke tier tries only a suite's first runner",
                ));
            } else {
                let selected = select_within(project, suite, runner, request);
                if !selected.cases.is_empty() {
                    selection.selected.push(selected);
                } else if !request.is_narrowed() && !request.includes(Split::HeldOut) {
                    all_held_out.push(skipped(suite, runner, "all of its cases are held out"));
                }
            }
        }
    }
    // Where all is deferred, a pipeline's jobs have nothing to run, and that is no slip of theirs.
    let has_suites = !project.manifest.suites.is_empty();
    if has_suites && selection.selected.is_empty() && selection.skipped.is_empty() {
        explain_empty_selection(request, &all_held_out)?;
    }
    selection.skipped.append(&mut all_held_out);
    Ok(selection)
}

fn named_suites<'p>(project: &'p Project, request: &Request) -> Result<Vec<&'p Suite>, Error> {
    let all_suites = &project.manifest.suites;
    let variants = all_suites.iter().flat_map(|suite| &suite.variant);
    let ids = all_suites.iter().map(|suite| &suite.id);
    require_known(
        "suite",
        "",
        &request.suites,
        ids.chain(variants.map(|variant| &variant.suite)),
    )?;
    Ok(matching_suites(project, request))
}

/// The suites that the request names, or all if it names none.
pub fn matching_suites<'p>(project: &'p Project, request: &Request) -> Vec<&'p Suite> {
    let filter = IdFilter::new(&request.suites);
    let suites = project.manifest.suites.iter();
    suites
        .filter(|suite| filter.admits(&suite.id) || filter.admits(suite.declared_id()))
        .collect()
}

fn skipped(suite: &Suite, runner: &str, reason: &str) -> Skipped {
    Skipped {
        suite: suite.id.clone(),
        runner: runner.into(),
        reason: reason.into(),
        replay: None,
    }
}

fn is_smoke_test(suite: &Suite, request: &Request) -> bool {
    request.tier == Some(Tier::Smoke) && suite.live
}

/// Only a plain sweep that launches nothing anyway may select nothing.
fn explain_empty_selection(request: &Request, all_held_out: &[Skipped]) -> Result<(), Error> {
    let plain_sweep = Request {
        until: request.until,
        confinement: request.confinement,
        strict: request.strict,
        since: request.since.clone(),
        ..Request::default()
    };
    if *request != plain_sweep {
        return Err(Error::Usage("no case matches this selection".into()));
    }
    if !all_held_out.is_empty() && request.reaches(Stage::Preflight) {
        return Err(Error::Usage(
            "every case is held out: add development cases, or use `--split held-out`".into(),
        ));
    }
    Ok(())
}

fn select_within(
    project: &Project,
    suite: &Suite,
    runner: &str,
    request: &Request,
) -> SelectedSuite {
    let contract = &*project.contracts[&suite.contract].contract;
    let adapter = project.manifest.runners[runner].adapter;
    let mut cases = select_cases(contract, request);
    let probes = select_probes(contract, request, adapter, &cases);
    let names_probes = !request.probes.is_empty();
    if names_probes {
        let needed: BTreeSet<_> = probes
            .iter()
            .flat_map(|&probe| candidates(contract, contract.probe(probe)))
            .collect();
        cases = needed.into_iter().collect();
    }
    let in_splits = contract
        .cases
        .iter()
        .filter(|case| request.includes(case.split))
        .count();
    let mut selected = SelectedSuite {
        suite: suite.clone(),
        runner: runner.into(),
        partial: names_probes || cases.len() < in_splits,
        cases,
        probes,
    };
    if let Some(against) = &request.against {
        let own = selected.suite.against.replace(against.clone().into());
        // The gain that is asked over one arm is not owed over another.
        if own.is_some() && own != selected.suite.against {
            selected.suite.lift = None;
            selected.suite.assertion_lift = None;
        }
    }
    if is_smoke_test(suite, request) || !request.purpose.rules().has_second_arm {
        selected.suite.against = None;
        selected.suite.lift = None;
        selected.suite.assertion_lift = None;
    }
    if is_smoke_test(suite, request) {
        reduce_to_smoke_test(&mut selected, contract);
    }
    selected
}

fn select_cases(contract: &Contract, request: &Request) -> Vec<CaseIndex> {
    let ids = IdFilter::new(&request.cases);
    let tags = IdFilter::new(&request.tags);
    let mut cases = Vec::new();
    for (
        index,
        Case {
            id,
            split,
            tags: case_tags,
            ..
        },
    ) in contract.indexed_cases()
    {
        let is_tagged = request.tags.is_empty() || case_tags.iter().any(|tag| tags.admits(tag));
        if request.includes(*split) && ids.admits(id) && is_tagged {
            cases.push(index);
        }
    }
    cases
}

fn select_probes(
    contract: &Contract,
    request: &Request,
    adapter: Adapter,
    cases: &[CaseIndex],
) -> Vec<ProbeIndex> {
    let rules = request.purpose.rules();
    if !rules.plants_probes {
        return Vec::new();
    }
    let can_launch = adapter != Adapter::Records && !rules.answered_by_hand;
    let ids = IdFilter::new(&request.probes);
    let mut probes = Vec::new();
    for (index, probe) in contract.indexed_probes() {
        let is_asked_for = request.includes(probe.split) && ids.admits(&probe.id);
        if !is_asked_for || !(can_launch || probe.is_hollow()) {
            continue;
        }
        // With a possible witness left out, a probe could be missed for no fault of the evaluation.
        if !request.is_narrowed()
            || candidates(contract, probe)
                .iter()
                .all(|case| cases.binary_search(case).is_ok())
        {
            probes.push(index);
        }
    }
    probes
}

/// Leaves one case, once, held only to the thresholds that one trial can speak to.
fn reduce_to_smoke_test(selected: &mut SelectedSuite, contract: &Contract) {
    let marked = selected
        .cases
        .iter()
        .find(|&&case| contract.case(case).smoke);
    selected.cases = Vec::from_iter(marked.or(selected.cases.first()).copied());
    selected.probes.clear();
    selected.partial = true;
    selected.suite.repetitions = 1;
    selected.suite.max_repetitions = None;

    let thresholds = &mut selected.suite.thresholds;
    let declared = thresholds.len();
    thresholds.retain(|threshold| !needs_repetitions(&threshold.measure));
    let has_pass_rate = thresholds
        .iter()
        .any(|threshold| threshold.measure == Measure::PassRate);
    // Without this, dropping a suite's only threshold would let a failing trial pass.
    if thresholds.len() < declared && !has_pass_rate {
        thresholds.push(Threshold {
            name: "pass_rate".into(),
            measure: Measure::PassRate,
            comparison: Comparator::AtLeast,
            bound: 1.0,
        });
    }
}

fn needs_repetitions(measure: &Measure) -> bool {
    match measure {
        Measure::Stability | Measure::PassAny(2..) | Measure::PassAll(2..) => true,
        Measure::Metric { statistic, .. } => {
            matches!(statistic, Statistic::Stdev | Statistic::Pstdev)
        }
        _ => false,
    }
}

/// Requires that every runner, case, tag and probe that the request names is in one of `suites`.
fn require_known_parts(
    project: &Project,
    suites: &[&Suite],
    request: &Request,
) -> Result<(), Error> {
    const HELD_OUT: &str = "; held-out ones need `--split held-out`";
    let runners = suites.iter().flat_map(|suite| &suite.runners);
    require_known(
        "runner",
        "; a suite runs only on those in its `runner` list",
        &request.runners,
        runners,
    )?;

    let contracts = suites
        .iter()
        .map(|suite| &project.contracts[&suite.contract].contract);
    let cases = contracts
        .clone()
        .flat_map(|contract| &contract.cases)
        .filter(|case| request.includes(case.split));
    require_known(
        "case",
        HELD_OUT,
        &request.cases,
        cases.clone().map(|case| &case.id),
    )?;
    require_known("tag", "", &request.tags, cases.flat_map(|case| &case.tags))?;

    let probes = contracts
        .flat_map(|contract| &contract.probes)
        .filter(|probe| request.includes(probe.split));
    let probe_ids = probes.map(|probe| &probe.id);
    if request.purpose.rules().generates_probes {
        require_known(
            "edit",
            "; `--list` shows the ids",
            &request.probes,
            probe_ids,
        )
    } else {
        require_known("probe", HELD_OUT, &request.probes, probe_ids)
    }
}

/// A name that matches nothing is a slip, even beside others that match. `advice` is given if no name is near it.
fn require_known<'a>(
    noun: &str,
    advice: &str,
    patterns: &[String],
    known: impl Iterator<Item = &'a String> + Clone,
) -> Result<(), Error> {
    for pattern in patterns {
        let filter = IdFilter::new(std::slice::from_ref(pattern));
        if known.clone().any(|id| filter.admits(id)) {
            continue;
        }
        let nearest = known
            .map(|id| (strsim::jaro_winkler(id, pattern), id))
            .max_by(|a, b| a.0.total_cmp(&b.0));
        let advice = match nearest {
            Some((likeness, id)) if likeness > LIKELY_SLIP => format!("; did you mean `{id}`?"),
            _ => advice.into(),
        };
        return Err(Error::Usage(format!(
            "no {noun} in this selection matches `{pattern}`{advice}"
        )));
    }
    Ok(())
}
