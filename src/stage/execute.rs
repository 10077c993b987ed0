//! Carries out a run: seals the plan, hands the DAG to the scheduler, and stores the result.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, OnceLock, Weak,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
};

use super::{
    Arm, Checked, Ledger, Request, Sheet, Stage, TrialKey, aggregate,
    budget::Budget,
    check::check_for,
    folder::{self, Opened},
    graph::{Graph, Job},
    lab::Lab,
    ledger::{Closing, Needs},
    preflight,
    qualify::{Qualified, Search},
    result::{RunResult, SuiteResult},
    score,
    trials::Bench,
};
use crate::{
    error::Error,
    format::{Adapter, Observation},
    manifest::{Diagnostic, Project},
    sandbox,
    schedule::{self, Step},
    store::{Record, TrialName},
};

/// How a run is carried out. None of it changes what a trial measures.
#[derive(Clone, Default)]
pub struct Options {
    /// Trials at once. By default the cores for local targets, and 8 for each live runner.
    pub jobs: Option<usize>,
    /// Starts of the target, retries included.
    pub max_launches: Option<u64>,
    /// In US dollars.
    pub max_cost: Option<f64>,
    pub resume: Option<Resume>,
    /// Take earlier runs' trials whose identity is unchanged.
    pub reuse: bool,
    /// Show held-out details in the returned result. The stored one never has them.
    pub reveal: bool,
    /// For `Purpose::Manual`: the answers.
    pub given: HashMap<TrialName, Observation>,
    pub interrupt: Interrupt,
}

/// The folder of the run to go on with.
#[derive(Clone)]
pub struct Resume(pub std::path::PathBuf);

/// Stops a run from another thread. Finished trials are kept.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<(AtomicBool, Mutex<Vec<Weak<Lab>>>)>);

impl Interrupt {
    /// Returns whether anything was being launched.
    pub fn now(&self) -> bool {
        self.flag().store(true, Ordering::SeqCst);
        let labs: Vec<_> = self
            .0
            .1
            .lock()
            .expect("nothing panics under this lock")
            .iter()
            .filter_map(Weak::upgrade)
            .collect();
        labs.iter().for_each(|lab| lab.interrupt());
        !labs.is_empty()
    }

    pub fn is_set(&self) -> bool {
        self.flag().load(Ordering::SeqCst)
    }

    /// For as long as this lab lives, an interruption ends its work.
    pub(super) fn watch(&self, lab: &Arc<Lab>) {
        let mut labs = self.0.1.lock().expect("nothing panics under this lock");
        labs.retain(|lab| lab.strong_count() > 0);
        labs.push(Arc::downgrade(lab));
        if self.is_set() {
            lab.interrupt();
        }
    }

    fn flag(&self) -> &AtomicBool {
        &self.0.0
    }
}

/// The one stream from which every display of a run in progress is fed.
pub enum Event<'a> {
    Warning(&'a Diagnostic),
    Note(&'a str),
    /// Nothing has been launched yet. The ledger holds what a resumed run already has.
    Planned(&'a Ledger<'a>),
    Trial {
        sheet: &'a Sheet<'a>,
        key: TrialKey,
    },
    /// This invocation's cost so far, in US dollars.
    Spent(f64),
}

pub type Observer<'a> = &'a (dyn Fn(Event) + Sync);

/// Checks the project and runs `request`.
pub fn run(project: Project, request: &Request, options: &Options) -> Result<RunResult, Error> {
    run_with(project, request, options, &|_| {})
}

/// As [`run`], telling `observer` of its progress.
pub fn run_with(
    project: Project,
    request: &Request,
    options: &Options,
    observer: Observer,
) -> Result<RunResult, Error> {
    let launches = request.reaches(Stage::Preflight);
    let checked = check_for(project, request, launches)?;
    checked
        .warnings
        .iter()
        .for_each(|warning| observer(Event::Warning(warning)));
    if launches {
        carry_out(checked, options, observer)
    } else {
        Ok(aggregate::unlaunched(&checked))
    }
}

/// Runs a plan whose snapshot is frozen.
pub(super) fn carry_out(
    mut checked: Checked,
    options: &Options,
    observer: Observer,
) -> Result<RunResult, Error> {
    let check_ms = checked
        .began
        .elapsed()
        .saturating_sub(checked.digest_time)
        .as_millis() as u64;
    let lab = Arc::new(Lab::open(&checked));
    options.interrupt.watch(&lab);
    lab.identify(&mut checked.plan);
    require_prices(&checked, &lab, options)?;

    let Opened {
        folder,
        log: reader,
        recall,
        resumed,
    } = folder::open(&mut checked, options, observer)?;
    let ledger = Ledger::new(&checked.plan, Some(reader.clone()));
    let tail = if resumed {
        ledger.replay(|_| true)?.0
    } else {
        reader.start()
    };
    ledger.forget_unmeasured();
    ledger.begin_invocation();
    let log = folder.append_from(tail)?;
    log.append(&Record::Opened {
        digest_ms: checked.digest_time.as_millis() as u64,
        check_ms,
    })?;
    observer(Event::Planned(&ledger));

    let graph = Graph::compile(&ledger, &checked.project, options.jobs);
    let (budget, cancelled) = (
        Budget::new(options.max_launches, options.max_cost),
        options.interrupt.flag(),
    );
    let bench = Bench {
        checked: &checked,
        lab: &lab,
        log: &log,
        budget: &budget,
        recall: &recall,
        given: &options.given,
        cancelled,
    };
    let scores = ledger.sheets.iter().map(|_| OnceLock::new()).collect();
    let work = Work {
        ledger: &ledger,
        graph: &graph,
        bench,
        observer,
        scores,
        surveys: Mutex::default(),
        broken: OnceLock::new(),
        options,
    };
    thread::scope(|scope| {
        let (first_trial, ended) = mpsc::sync_channel(1);
        let (lab, spare) = (&lab, graph.width().saturating_sub(ledger.sheets.len()));
        scope.spawn(move || lab.prewarm(spare, &ended));
        schedule::run(&graph.dag, &graph.limits, cancelled, |job| {
            let step = work.perform(job);
            if matches!(job, Job::Trial { .. }) {
                let _ = first_trial.try_send(());
            }
            step
        });
    });
    let Work { scores, broken, .. } = work;
    drop(graph);
    sandbox::release_freed_memory();
    if let Some(error) = broken.into_inner() {
        return Err(Error::Environment(format!(
            "{error}. Finished trials are kept: go on with `trialrun run --resume {}`",
            folder.id()
        )));
    }

    let closing = Closing {
        interrupted: options.interrupt.is_set(),
        duration_ms: checked.began.elapsed().as_millis() as u64,
    };
    log.append(&Record::Closed {
        interrupted: closing.interrupted,
        duration_ms: closing.duration_ms,
    })?;
    if checked
        .plan
        .evaluations
        .iter()
        .any(|evaluation| evaluation.live)
    {
        log.sync()?;
    }
    let scored = scores.into_iter().zip(&ledger.sheets);
    let suites = scored.map(|(done, sheet)| {
        done.into_inner()
            .unwrap_or_else(|| score::suite(&ledger, sheet))
    });
    let mut result = aggregate::run(&checked.plan, suites.collect(), closing, Some(log.chain()));
    let revealed = options.reveal.then(|| result.clone());
    result.conceal();
    folder.write_result(&result)?;
    Ok(revealed.unwrap_or(result))
}

/// A limit that cannot be kept is refused, not ignored. A `command` may report its own cost, so it gets its first launch.
pub(super) fn require_prices(checked: &Checked, lab: &Lab, options: &Options) -> Result<(), Error> {
    let runners = &checked.project.manifest.runners;
    let unpriced = lab
        .runners()
        .filter(|runner| !runner.is_priced())
        .map(|runner| &runners[&runner.identity().name]);
    match unpriced
        .filter(|_| options.max_cost.is_some())
        .find(|runner| runner.is_live() && runner.adapter != Adapter::Command)
    {
        None => Ok(()),
        Some(runner) => Err(Error::Usage(format!(
            "--max-cost cannot be kept: runner `{}` reports no cost; give it `prices = {{ input = …, output = … }}`, \
             in dollars per million tokens, or use --max-launches",
            runner.name
        ))),
    }
}

/// What each node of the DAG does.
struct Work<'a> {
    ledger: &'a Ledger<'a>,
    graph: &'a Graph,
    bench: Bench<'a>,
    observer: Observer<'a>,
    options: &'a Options,
    scores: Vec<OnceLock<SuiteResult>>,
    surveys: Mutex<HashMap<TrialName, Arc<Mutex<()>>>>,
    /// The log could not be written, so nothing more may be spent.
    broken: OnceLock<crate::error::Error>,
}

impl Work<'_> {
    fn perform(&self, job: Job) -> Step<Job> {
        let sheet = |index: u32| &self.ledger.sheets[index as usize];
        match job {
            Job::Preflight { sheet: index } => self.decide(index, self.preflight(sheet(index))),
            Job::Qualify {
                sheet: index,
                probe,
            }
            | Job::Plant {
                sheet: index,
                probe,
            } => {
                let (sheet, book) = (sheet(index), sheet(index).book());
                let search = Search::new(sheet, &book, &sheet.evaluation.probes[probe as usize]);
                let decided = search
                    .qualify()
                    .and_then(|qualified| match (qualified, job) {
                        (Qualified::Witness(witness), Job::Plant { .. }) => {
                            search.votes(witness).map(|_| true)
                        }
                        _ => Ok(matches!(qualified, Qualified::Witness(_))),
                    });
                self.decide(index, decided)
            }
            Job::Trial { sheet: index, key } => self.trial(sheet(index), key),
            // With nothing to overlap, scoring waits until the graph's memory is free.
            Job::Score { .. } if self.scores.len() == 1 => Step::Done,
            Job::Score { sheet: index } => {
                self.scores[index as usize].get_or_init(|| score::suite(self.ledger, sheet(index)));
                Step::Done
            }
            // The first two made this graph; the last follows it, since it must also follow an interruption.
            Job::Digest | Job::Check | Job::Aggregate | Job::Survey { .. } => Step::Done,
        }
    }

    fn preflight(&self, sheet: &Sheet) -> Result<bool, Needs> {
        let book = sheet.book();
        if !preflight::clear(self.ledger, sheet, &book)? {
            return Ok(false);
        }
        let hollow = preflight::untested_hollow(sheet).into_iter();
        let needs: Needs = hollow
            .filter_map(|kind| preflight::accepts_hollow(sheet, &book, kind).err())
            .flatten()
            .collect();
        if needs.is_empty() {
            Ok(true)
        } else {
            Err(needs)
        }
    }

    fn decide(&self, sheet: u32, decided: Result<bool, Needs>) -> Step<Job> {
        match decided {
            Ok(true) => Step::Done,
            Ok(false) => Step::Failed,
            Err(needs) => Step::After(
                needs
                    .into_iter()
                    .map(|key| self.graph.trial(sheet, key))
                    .collect(),
            ),
        }
    }

    /// A trial that ends in a fault is still done: what follows from the fault is for its descendants to say.
    fn trial(&self, sheet: &Sheet, key: TrialKey) -> Step<Job> {
        // Only a shard's own clean trials can be asked for by two probes at once.
        let turn = matches!(key.arm, Arm::Survey { .. }).then(|| {
            let mut turns = self.surveys.lock().expect("nothing panics under this lock");
            turns.entry(sheet.name(key)).or_default().clone()
        });
        let _turn = turn.as_ref().map(|turn| turn.lock());
        if sheet.book().get(key).is_none() {
            match self.bench.perform(sheet, key) {
                Ok(()) => {
                    self.bench
                        .budget
                        .cost()
                        .into_iter()
                        .for_each(|cost| (self.observer)(Event::Spent(cost)));
                    (self.observer)(Event::Trial { sheet, key });
                }
                Err(error) => {
                    self.broken.get_or_init(|| error);
                    self.options.interrupt.now();
                }
            }
        }
        Step::Done
    }
}
