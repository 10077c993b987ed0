//! Executes a planned run: seals the plan, hands the DAG to the scheduler, and stores the result.

use std::{
    sync::{Arc, Mutex, mpsc},
    thread,
};

use super::{DagNode, Event, Graph, Observer, Options, nodes::NodeRunner, resume};
use crate::{
    error::Error,
    format::{Adapter, Record, Stage, result::RunResult},
    ledger::{Closing, Ledger},
    sandbox, schedule,
    stage::{
        aggregate,
        check::PlannedRun,
        trials::{Budget, Runners, Setups, TrialContext, UntouchedRuns},
    },
    store::RunFolder,
};

/// A run's result, with the lock on its folder.
pub struct FinishedRun {
    pub result: RunResult,
    /// `prune` spares the run while this lives, so that it can be read back for reports. An unstored run has none.
    pub folder: Option<RunFolder>,
}

impl FinishedRun {
    pub fn unstored(result: RunResult) -> Self {
        Self {
            result,
            folder: None,
        }
    }
}

/// Takes a plan through the stages after `check`. If it launches anything, its snapshot must be frozen.
pub fn execute(
    mut planned: PlannedRun,
    options: &Options,
    observer: Observer,
) -> Result<FinishedRun, Error> {
    if !planned.plan.request.reaches(Stage::Preflight) {
        return Ok(FinishedRun::unstored(result_without_launches(&planned)));
    }
    let clock = planned.checked.clock;
    let opened = Record::Opened {
        digest_ms: clock.digest_ms(),
        check_ms: clock.since_digest_ms(),
    };
    let runners = Arc::new(Runners::open(&planned, &[]));
    options.interrupt.watch(&runners);
    runners.complete_plan(&mut planned.plan);
    require_prices(&planned, &runners, options)?;

    let run = resume::open_run(&mut planned, options, observer)?;
    let ledger = Ledger::with_log(&planned.plan, run.log.clone());
    let tail = if run.resumed {
        ledger.replay(|_| true)?.0
    } else {
        run.log.start()
    };
    ledger.forget_unmeasured();
    ledger.begin_invocation();
    let log = run.folder.append_from(tail)?;
    log.append(&opened)?;
    observer(Event::Planned(&ledger));

    let context = TrialContext {
        planned: &planned,
        runners: &runners,
        log: &log,
        budget: &Budget::new(options.max_launches, options.max_cost),
        cache: &run.cache,
        setups: &Setups::default(),
        untouched_runs: &UntouchedRuns::default(),
        kept_bytes: &Mutex::default(),
        cancelled: options.interrupt.flag(),
    };
    let mut result = run_graph(&run.folder.id(), &ledger, context, options, observer)?;
    let revealed = options.reveal.then(|| result.clone());
    result.conceal();
    run.folder.write_result(&result)?;
    Ok(FinishedRun {
        result: revealed.unwrap_or(result),
        folder: Some(run.folder),
    })
}

fn run_graph(
    run_id: &str,
    ledger: &Ledger,
    context: TrialContext,
    options: &Options,
    observer: Observer,
) -> Result<RunResult, Error> {
    let runners = context.runners;
    let mut graph = Graph::compile(
        ledger,
        &context.planned.checked.project.manifest,
        options.jobs,
    );
    for (runner, limit) in &graph.call_limits {
        runners.limit_calls(runner, *limit);
    }
    // Each evaluation's preflight leaves one workspace behind.
    let spare_workspaces = graph.width().saturating_sub(ledger.evaluations.len());
    let dag = std::mem::take(&mut graph.dag);
    let nodes = NodeRunner::new(ledger, &graph, context, options, observer);
    let last_nodes = thread::scope(|scope| {
        let (tell_trial_ended, trial_ended) = mpsc::sync_channel(1);
        // A host that is out of threads does without spare workspaces.
        let _ = thread::Builder::new().spawn_scoped(scope, move || {
            runners.prewarm(spare_workspaces, &trial_ended)
        });
        schedule::run(dag, &graph.lanes, options.interrupt.flag(), |node| {
            let outcome = nodes.perform(node);
            if matches!(node, DagNode::Trial(..)) {
                let _ = tell_trial_ended.try_send(());
            }
            outcome
        })
    });
    if let Some(error) = nodes.log_error() {
        return Err(Error::Environment(format!(
            "{error}. Finished trials are kept: go on with `trialrun run --resume {run_id}`"
        )));
    }
    sandbox::release_freed_memory();
    for node in last_nodes {
        nodes.perform(node);
    }
    nodes.into_result()
}

/// The result of a run that stops before preflight. It is not stored.
fn result_without_launches(planned: &PlannedRun) -> RunResult {
    let closing = Closing {
        interrupted: false,
        duration_ms: planned.checked.clock.elapsed_ms(),
    };
    let mut result = aggregate::of_ledger(&Ledger::empty(&planned.plan), closing, None);
    result.conceal();
    result
}

/// A limit that cannot be kept is refused, not ignored. A `command` may report its own cost, so it gets its first launch.
pub fn require_prices(
    planned: &PlannedRun,
    runners: &Runners,
    options: &Options,
) -> Result<(), Error> {
    if options.max_cost.is_none() {
        return Ok(());
    }
    for runner in runners.opened().filter(|runner| !runner.is_priced()) {
        let settings = &planned.checked.project.manifest.runners[&runner.identity().name];
        if settings.is_live() && settings.adapter != Adapter::Command {
            return Err(Error::Usage(format!(
                "--max-cost cannot be kept: runner `{}` reports no cost; give it `prices = {{ input = …, output = … }}`, \
                 in dollars per million tokens, or use --max-launches",
                settings.name
            )));
        }
    }
    Ok(())
}
