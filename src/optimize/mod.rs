//! `optimize`: a proposer rewrites one file, the development cases rank its candidates, and the held-out cases decide.
//! Each measurement is an ordinary run of a patch.

mod measure;
mod pool;
mod proposal;
mod result;
mod verdict;

use std::{sync::Arc, time::Duration};

pub use result::{Decision, HeldOut, Optimization, Round, Stop, Tally};

use self::{
    measure::{Measurement, Meter, Void},
    pool::{Candidate, Pool},
};
use crate::{
    error::Error,
    format::{Adapter, Fault, Purpose, Request, Split, SplitChoice},
    manifest::Project,
    mutate::text_of,
    run::{Event, Observer, Options, require_prices},
    stage::{
        check::{self, PlannedRun},
        digest::{self, SnapshotMode, matching_files},
        trials::Runners,
    },
};

/// Rounds in a row with no net new passing case, after which no more are paid for.
const PATIENCE: usize = 3;
/// A suite's own timeout may be far too short for rewriting a file.
const LEAST_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Goal {
    /// From the root.
    pub file: String,
    /// A runner of the manifest.
    pub proposer: String,
    pub max_rounds: Option<usize>,
}

/// `request` names one suite on one runner. The limits in `options` are for all rounds together.
pub fn optimize(
    project: Project,
    request: &Request,
    goal: &Goal,
    options: &Options,
    observer: Observer,
    on_round: &dyn Fn(&Round),
) -> Result<Optimization, Error> {
    let request = Request {
        purpose: Purpose::Candidate,
        split: Some(SplitChoice::Dev),
        ..request.clone()
    };
    let base = check::plan(
        check::validate(
            digest::run(project, &request, SnapshotMode::Freeze)?,
            &request,
        )?,
        &request,
    )?;
    base.checked
        .warnings
        .iter()
        .for_each(|warning| observer(Event::Warning(warning)));
    let original = admissible(&base, goal)?;
    let lab = Arc::new(Runners::open(&base, &[&goal.proposer]));
    options.interrupt.watch(&lab);
    require_prices(&base, &lab, options)?;
    lab.ready(&goal.proposer)
        .map_err(|fault| Error::Environment(format!("the proposer cannot start: {fault}")))?;

    let evaluation = &base.plan.evaluations[0];
    let result = Optimization {
        schema: crate::format::FORMAT,
        suite: evaluation.suite.id.clone(),
        file: goal.file.clone(),
        proposer: goal.proposer.clone(),
        confinement: lab.sandbox().ok().map(|sandbox| sandbox.confinement()),
        ..Optimization::default()
    };
    let meter = Meter::new(&base, options, observer)?;
    let mut search = Search {
        base: &base,
        goal,
        options,
        lab,
        meter,
        original,
        result,
    };
    let (decision, reason) = match search.decide(on_round) {
        Ok(decided) => decided,
        Err(Void::Unfit(reason) | Void::Unmeasured(reason)) => (Decision::Inconclusive, reason),
        Err(Void::Weak(reason)) => (Decision::Weak, reason),
        Err(Void::Interrupted) => (
            Decision::Interrupted,
            "finished trials are kept for `--reuse`".into(),
        ),
        Err(Void::Error(error)) => return Err(error),
    };
    let (launches, cost) = search.meter.spent();
    Ok(Optimization {
        decision,
        exit: decision.exit(),
        reason,
        launches,
        cost,
        ..search.result
    })
}

/// The file's text, unless no honest verdict could come of this goal.
fn admissible(base: &PlannedRun, goal: &Goal) -> Result<String, Error> {
    let refuse = |why: String| Err(Error::Usage(why));
    let [evaluation] = &base.plan.evaluations[..] else {
        return refuse(
            "`optimize` takes one suite on one runner; choose the runner with --runner".into(),
        );
    };
    let (suite, runners, file) = (
        &evaluation.suite,
        &base.checked.project.manifest.runners,
        &goal.file,
    );
    if !runners.contains_key(&goal.proposer) {
        let known = runners
            .keys()
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(", ");
        return refuse(format!(
            "--with `{}` is not a runner of the manifest, which has {known}",
            goal.proposer
        ));
    }
    let names = [&goal.proposer, &evaluation.runner.name];
    if let Some(name) = names
        .into_iter()
        .find(|name| runners[*name].adapter == Adapter::Records)
    {
        return refuse(format!(
            "runner `{name}` only reads records, so it can neither write nor try a candidate"
        ));
    }
    let loaded = &base.checked.project.contracts[&suite.contract];
    if !loaded
        .contract
        .cases
        .iter()
        .any(|case| case.split == Split::HeldOut)
    {
        return refuse(format!(
            "suite `{}` has no held-out case, so nothing could tell an improvement from overfitting; give some cases \
             split = \"held-out\"",
            suite.id
        ));
    }
    let is_fixture = matching_files(&base.checked.tree, &suite.fixtures)
        .iter()
        .any(|(path, _)| path == file);
    if is_fixture
        || base
            .checked
            .project
            .withheld
            .contains(&base.checked.project.root.join(file))
    {
        return refuse(format!(
            "{file} is part of the evaluation, which a proposer may not change"
        ));
    }
    if base
        .checked
        .project
        .root
        .join(file)
        .canonicalize()
        .is_ok_and(|real| real != base.checked.project.root.join(file))
    {
        return refuse(format!(
            "{file} is not a plain path; name the file itself, without links or `..`"
        ));
    }
    text_of(&base.checked.tree, file).ok_or_else(|| {
        Error::Usage(format!("--file {file} is not a UTF-8 text file that the target can see; paths start at the root"))
    })
}

struct Search<'a> {
    base: &'a PlannedRun,
    goal: &'a Goal,
    options: &'a Options,
    /// For the proposer. It knows the target's secrets too.
    lab: Arc<Runners>,
    meter: Meter<'a>,
    original: String,
    result: Optimization,
}

impl Search<'_> {
    fn decide(&mut self, on_round: &dyn Fn(&Round)) -> Result<(Decision, String), Void> {
        if self.lab.secrets.redact(&self.original) != self.original {
            let why = format!(
                "{} holds the value of a secret, which no proposer may be sent",
                self.goal.file
            );
            return Err(Error::Usage(why).into());
        }
        let start = self.of_original(Split::Dev)?;
        self.result.before = Some(start.tally());
        let mut pool = Pool::new(Candidate {
            round: 0,
            text: self.original.clone(),
            measured: start,
        });
        let stop = self.rounds(&mut pool, on_round)?;
        self.result.stopped = Some(stop);
        let Some(winner) = pool.winner() else {
            return Ok(verdict::without_winner(stop, &self.result.rounds));
        };
        (self.result.winner, self.result.after) =
            (Some(winner.round), Some(winner.measured.tally()));

        let patch = proposal::patch(&self.goal.file, &self.original, &winner.text);
        let before = self.of_original(Split::HeldOut)?;
        let after = match self.meter.measure(Some(&patch), Split::HeldOut) {
            Err(Void::Unfit(why)) => {
                return Ok((Decision::Rejected, format!("on the held-out cases, {why}")));
            }
            measured => measured?,
        };
        let held_out = verdict::compare(&before, &after);
        let (decision, reason) = verdict::of_winner(&held_out, self.base, pool.original(), winner);
        self.result.held_out = Some(held_out);
        self.result.patch = (decision == Decision::Accepted).then_some(patch);
        Ok((decision, reason))
    }

    fn of_original(&mut self, split: Split) -> Result<Measurement, Void> {
        self.meter.measure(None, split).map_err(|void| match void {
            Void::Unfit(why) => Error::Invalid(why).into(),
            other => other,
        })
    }

    fn rounds(&mut self, pool: &mut Pool, on_round: &dyn Fn(&Round)) -> Result<Stop, Void> {
        let mut idle = 0;
        loop {
            let number = self.result.rounds.len() + 1;
            match () {
                () if pool.is_solved() => return Ok(Stop::AllPass),
                () if idle == PATIENCE => return Ok(Stop::NoProgress),
                () if self.goal.max_rounds.is_some_and(|most| number > most) => {
                    return Ok(Stop::Rounds);
                }
                () if !self.meter.affords_round() => return Ok(Stop::Budget),
                () => {}
            }
            let (parent, best) = (pool.next_parent(), pool.most_passing());
            let mut round = Round {
                number,
                parent,
                ..Round::default()
            };
            let prompt = proposal::prompt(
                &self.goal.file,
                self.base.plan.contract(&self.base.plan.evaluations[0]),
                pool,
                parent,
                &self.result.rounds,
            );
            let reply = self.ask(&prompt);
            if self.options.interrupt.is_set() {
                return Err(Void::Interrupted);
            }
            let tried = match &reply {
                Ok(reply) => self.try_reply(reply, number, pool),
                Err(fault) => Err(Void::Unmeasured(format!(
                    "the proposer gave no answer: {}",
                    fault.message
                ))),
            };
            match tried {
                Ok(candidate) => {
                    round.measured = Some(candidate.measured.tally());
                    (round.gained, round.lost) =
                        candidate.measured.against(&pool.get(parent).measured);
                    round.kept = pool.add(candidate);
                }
                Err(Void::Unfit(why)) => round.refused = Some(why),
                Err(Void::Unmeasured(why) | Void::Weak(why)) => round.fault = Some(why),
                Err(void) => return Err(void),
            }
            on_round(&round);
            self.result.rounds.push(round);
            if reply.is_err() {
                return Ok(Stop::Proposer);
            }
            idle = if pool.most_passing() > best {
                0
            } else {
                idle + 1
            };
        }
    }

    /// The proposer starts in an empty workspace, and so knows only what the prompt tells it.
    fn ask(&mut self, prompt: &str) -> Result<String, Fault> {
        let (name, lab) = (&self.goal.proposer, &self.lab);
        let timeout = self.base.plan.evaluations[0]
            .suite
            .timeout
            .max(LEAST_TIMEOUT);
        let is_live = self.base.checked.project.manifest.runners[name].is_live();
        let reply = lab.call(name, |runner, sandbox| {
            let reply = runner.ask(sandbox, &lab.secrets.redact(prompt), timeout);
            let usage = reply
                .as_ref()
                .map_or_else(|fault| fault.usage.as_deref().copied(), |reply| reply.usage);
            self.meter.charge_proposal(usage, is_live && reply.is_ok());
            reply
        });
        lab.secrets.scrub(reply).map(|reply| reply.text)
    }

    fn try_reply(&mut self, reply: &str, round: usize, pool: &Pool) -> Result<Candidate, Void> {
        let text =
            proposal::file_in(reply, &self.original).map_err(|why| Void::Unfit(why.into()))?;
        if pool.has_tried(&text) {
            return Err(Void::Unfit("this text has been measured already".into()));
        }
        let patch = proposal::patch(&self.goal.file, &self.original, &text);
        Ok(Candidate {
            round,
            measured: self.meter.measure(Some(&patch), Split::Dev)?,
            text,
        })
    }
}
