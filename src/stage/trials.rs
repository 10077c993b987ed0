//! Stage 5: performs one trial of any arm, and puts its evidence in the log and its score in the ledger.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicBool, Ordering},
    time::Instant,
};

use super::{
    Arm, Checked, Sheet, TrialKey,
    budget::Budget,
    digest::{sent_digest, verify_digest},
    hindrance,
    hollow::pretend,
    lab::Lab,
    ledger::Entry,
    prompt::{Tree, next_turn, turn_count},
    recall::Recall,
    result::Mode,
};
use crate::{
    digest::Digest,
    evidence::{DEPTH_LIMIT, Fault, FaultClass, FileState, Observation, Reply, Usage, Verification},
    expr::Scope,
    layer::Layer,
    manifest::{Case, Loaded, Oracle, Way},
    runner::{self, Runner, Trial},
    sandbox::{Sandbox, Workspace},
    score::{Asks, Outcome, Question},
    store::{self, Evidence, Log, Record, TrialName, TrialRecord},
};

/// What all trials of a run share.
pub struct Bench<'a> {
    pub checked: &'a Checked,
    pub lab: &'a Lab,
    pub log: &'a Log,
    pub budget: &'a Budget,
    pub recall: &'a Recall,
    /// Answers that were collected by hand.
    pub given: &'a HashMap<TrialName, Observation>,
    pub cancelled: &'a AtomicBool,
}

impl Bench<'_> {
    /// Stores nothing of a trial that an interruption spoiled.
    pub fn perform(&self, sheet: &Sheet, key: TrialKey) -> Result<(), store::Error> {
        let example = (key.arm == Arm::Calibration).then(|| sheet.scorer.example(key.case as usize));
        let case = example.as_ref().map_or_else(|| sheet.case(key.case), |(case, _)| case);
        let loaded = &self.checked.project.contracts[&sheet.evaluation.suite.contract];
        let plant = |probe: u32| self.checked.plant(&sheet.evaluation.suite, probe);
        let tree = self.checked.tree.under(&loaded.layer(&case.files));
        let tree = match key.arm {
            Arm::Edited(probe) | Arm::Planted(probe) => tree.under(&plant(probe).wrong),
            Arm::Restored(probe) => tree.under(&plant(probe).right),
            _ => tree,
        };
        let given = example.as_ref().map(|(_, seen)| Ok(seen.clone())).or_else(|| self.given(sheet, key, &tree));
        Attempt { bench: self, sheet, key, case, loaded, tree, given }.perform()
    }

    /// The answer of a trial that does not launch the target.
    fn given(&self, sheet: &Sheet, key: TrialKey, tree: &Tree) -> Option<Result<Observation, Fault>> {
        let (contract, case) = (sheet.contract, sheet.case(key.case));
        match (key.arm, key.arm.probe().map(|probe| &sheet.probe(probe).way)) {
            (Arm::Hollow(kind), _) => Some(Ok(kind.observation(contract, case, tree))),
            (_, Some(Way::Hollow { answer, files, .. })) => {
                Some(Ok(pretend(contract, case, tree, files, |_| answer.clone())))
            }
            _ if sheet.evaluation.mode == Mode::Manual => {
                let missing = || Fault::new(FaultClass::MissingArtifact, "no reply was saved for this bundle");
                Some(self.given.get(&sheet.name(key)).cloned().ok_or_else(missing))
            }
            _ => None,
        }
    }

    fn now_ms(&self) -> u64 {
        self.checked.began.elapsed().as_millis() as u64
    }
}

struct Attempt<'a> {
    bench: &'a Bench<'a>,
    sheet: &'a Sheet<'a>,
    key: TrialKey,
    case: &'a Case,
    loaded: &'a Loaded,
    /// The files as this arm sees them.
    tree: Tree,
    given: Option<Result<Observation, Fault>>,
}

impl Attempt<'_> {
    fn perform(&self) -> Result<(), store::Error> {
        let (identity, started_ms) = (self.identity(), self.bench.now_ms());
        let mut record = Box::new(TrialRecord {
            name: self.sheet.name(self.key),
            identity,
            referee: None,
            reused: None,
            launches: 0,
            spent: None,
            started_ms,
            ended_ms: started_ms,
            evidence: Evidence::Observed(Observation::default()),
        });
        if let Some(earlier) = self.bench.recall.find(identity).find_map(|earlier| self.salvage(earlier)) {
            (record.evidence, record.reused, record.referee) = (earlier.evidence, earlier.reused, earlier.referee);
        } else {
            let observed = self.observe(&mut record);
            // The interruption itself may have ended the target.
            if self.bench.cancelled.load(Ordering::SeqCst) && !observed.as_ref().is_ok_and(ended_by_itself) {
                return Ok(());
            }
            record.evidence = self.bench.lab.secrets.scrub(observed.map_or_else(Evidence::Fault, Evidence::Observed));
        }
        loop {
            let questions = record.evidence.as_result().map(|seen| self.questions(seen)).unwrap_or_default();
            let paid_for = record.launches > 0 || record.spent.is_some();
            // What has been paid for is stored before the next wait, so that a kill loses none of it.
            if questions.is_empty() || (paid_for && self.sheet.evaluation.live) {
                record = self.store(record)?;
                if questions.is_empty() {
                    return Ok(());
                }
                (record.launches, record.spent) = (0, None);
            }
            let reply = self.ask(&questions[0], &mut record);
            if self.bench.cancelled.load(Ordering::SeqCst) && reply.is_err() {
                return self.store(record).map(drop);
            }
            if let Evidence::Observed(observation) = &mut record.evidence {
                observation.replies.insert(questions[0].key, self.bench.lab.secrets.scrub(reply));
                record.referee = Some(self.referee());
            }
        }
    }

    fn store(&self, mut record: Box<TrialRecord>) -> Result<Box<TrialRecord>, store::Error> {
        record.ended_ms = self.bench.now_ms();
        let entry = self.sheet.score(self.key, &record.evidence);
        let line = Record::Trial(record);
        let offset = self.bench.log.append(&line)?;
        let Record::Trial(record) = line else { unreachable!("it was just wrapped") };
        // A trial that took a second is worth the few milliseconds that make it outlive a power cut.
        if record.ended_ms - record.started_ms >= 1000 {
            self.bench.log.sync()?;
        }
        self.sheet.enter(self.key, entry, &record, offset);
        Ok(record)
    }

    /// Everything that could change what the target does. The oracles are no part of it.
    fn identity(&self) -> Digest {
        let (evaluation, contract) = (self.sheet.evaluation, self.sheet.contract);
        let suite = &evaluation.suite;
        let name = self.sheet.name(self.key);
        let verify = [&contract.verify, &self.case.verify];
        let verify = verify
            .iter()
            .any(|programs| !programs.is_empty())
            .then(|| (verify.map(|programs| verify_digest(self.loaded, programs)), &self.case.input, &self.case.data));
        Digest::of_json(&(
            (name, evaluation.digests.workspace, evaluation.runner.digest, self.sheet.plan.confinement),
            (&suite.capabilities, suite.limits, &suite.subjects),
            &self.bench.checked.project.manifest.workspace.provision,
            (sent_digest(contract, self.case, &self.tree), self.tree.layer.digest(), verify, &self.given),
        ))
    }

    fn referee(&self) -> Digest {
        let evaluation = self.sheet.evaluation;
        Digest::of_json(&(evaluation.digests.referee, evaluation.judge.as_ref().map(|judge| judge.digest)))
    }

    /// An earlier trial is worth having if it is measured, or lacks only replies.
    fn salvage(&self, mut earlier: TrialRecord) -> Option<TrialRecord> {
        let Evidence::Observed(observation) = &mut earlier.evidence else { return None };
        // The timeout is no part of the identity, so that raising it costs only the trials that ran out of time.
        if u128::from(observation.duration_ms) > self.sheet.evaluation.suite.timeout.as_millis() {
            return None;
        }
        let same_referee = earlier.referee == Some(self.referee());
        observation.replies.retain(|_, reply| same_referee && reply.is_ok());
        let unasked = !self.questions(observation).is_empty();
        (unasked || Entry::is_measured(&self.sheet.score(self.key, &earlier.evidence))).then_some(earlier)
    }

    fn observe(&self, record: &mut TrialRecord) -> Result<Observation, Fault> {
        let Bench { lab, budget, checked, .. } = self.bench;
        let evaluation = self.sheet.evaluation;
        if let Some(given) = &self.given {
            return self.verify_given(given.clone()?);
        }
        // An answer that nobody can judge would be paid for in vain.
        evaluation.judge.iter().try_for_each(|judge| lab.ready(&judge.name).map(drop))?;
        let (name, launches) = (&evaluation.runner.name, evaluation.mode == Mode::Headless);
        let observation = lab.call(name, |runner, sandbox| {
            if !launches {
                return self.converse(runner, sandbox);
            }
            budget.admit(true)?;
            record.launches += 1;
            let observed = self.converse(runner, sandbox);
            let usage = observed.as_ref().map_or_else(|fault| fault.usage.as_deref().copied(), Observation::usage);
            let answered = observed.as_ref().is_ok_and(ended_by_itself);
            budget.charge(usage, (answered && checked.project.manifest.runners[name].is_live()).then_some(name));
            record.spent = Usage::total([record.spent, usage]);
            observed
        })?;
        // A guess from one case's stderr must not stop a runner, unless it is the runner's first word.
        if observation.last().is_some_and(|answer| answer.crashed())
            && super::preflight::first_trial(self.sheet) == Some(self.key)
            && let Outcome::Fault(fault) = self.sheet.scorer.trial(self.case, Ok(&observation)).outcome
            && checked.project.manifest.runners[name].is_live()
        {
            lab.note(name, &fault);
        }
        Ok(observation)
    }

    fn converse(&self, runner: &Runner, sandbox: &Sandbox) -> Result<Observation, Fault> {
        let (contract, case, began) = (self.sheet.contract, self.case, Instant::now());
        let trial = Trial {
            suite: &self.sheet.evaluation.suite,
            contract,
            snapshot: &self.tree.snapshot,
            layer: &self.tree.layer,
            case: &case.id,
            repetition: self.key.repetition,
            keep_workspace: self.has_verify(),
        };
        let mut conversation = runner.open(sandbox, trial)?;
        let (mut observation, mut inlined) = (Observation::default(), Vec::new());
        while observation.turns.len() < turn_count(case) {
            let turn = match next_turn(contract, case, &observation, &self.tree) {
                Ok(turn) => turn,
                // An answer that the next step cannot be built from leaves that step unanswered, which fails.
                Err(_) if !observation.turns.is_empty() => break,
                Err(error) => {
                    return Err(Fault::new(FaultClass::Launch, format!("the prompt cannot be rendered: {error}")));
                }
            };
            let mut answer = conversation.send(&turn.prompt, &turn.input)?;
            answer.input = (!case.steps.is_empty()).then_some(turn.input);
            if !answer.can_be_stored() {
                return Err(Fault::new(
                    FaultClass::Parser,
                    format!("the answer is nested deeper than {DEPTH_LIMIT} levels"),
                ));
            }
            if let [step, _, ..] = &case.steps[observation.turns.len().min(case.steps.len())..]
                && step.reader_of_files().is_some()
            {
                answer.changes = conversation.changes()?;
            }
            inlined.extend(turn.inlined);
            observation.turns.push(answer);
        }
        observation.duration_ms = match self.sheet.evaluation.mode {
            Mode::Records => observation.turns.iter().map(|turn| turn.duration_ms).sum(),
            _ => began.elapsed().as_millis() as u64,
        };
        let workspace = conversation.finish(&mut observation)?;
        if let Some(opened) = observation.opened.as_mut().filter(|_| !inlined.is_empty()) {
            opened.extend(inlined.iter().map(|path| self.tree.real_path(path)));
            opened.sort();
            opened.dedup();
        }
        observation.before = self.tree.earlier_texts(observation.files.keys().chain(&observation.deleted));
        let mut crashes = observation.turns.iter().filter(|turn| turn.crashed() && turn.record.is_none());
        if let Some(fault) =
            crashes.find_map(|turn| hindrance::behind(self.bench.checked, &turn.stderr, &observation.denied))
            && matches!(self.sheet.scorer.trial(case, Ok(&observation)).outcome, Outcome::Failed(_))
        {
            return Err(Fault { usage: observation.usage().map(Box::new), ..fault });
        }
        workspace.iter().for_each(|workspace| self.verify(workspace, &mut observation));
        Ok(observation)
    }

    fn has_verify(&self) -> bool {
        self.key.arm != Arm::Calibration && !(self.sheet.contract.verify.is_empty() && self.case.verify.is_empty())
    }

    fn verify_given(&self, mut observation: Observation) -> Result<Observation, Fault> {
        if self.has_verify() {
            let mut made = Layer::default();
            for (path, state) in &observation.files {
                if let FileState::Text(text) = state {
                    made.write(path, text.as_bytes(), false);
                }
            }
            let workspace = self.bench.lab.sandbox()?.workspace(&self.tree.layer.under(&made), &Default::default())?;
            self.verify(&workspace, &mut observation);
        }
        Ok(observation)
    }

    fn verify(&self, finished: &Workspace, observation: &mut Observation) {
        for program in self.sheet.contract.verify.iter().chain(&self.case.verify) {
            let scope = || Scope::of_trial(&self.case.input, &self.case.data, observation);
            let verification = match program.stdin.as_ref().map(|stdin| self.tree.render(stdin, &scope())).transpose() {
                Ok(stdin) => {
                    let (files, stdin) = (self.loaded.layer(&program.files), stdin.unwrap_or_default().0);
                    runner::verify(finished, &self.sheet.evaluation.suite, program, &files, &stdin)
                }
                Err(error) => Verification::Unfit(format!("its stdin cannot be rendered from this answer: {error}")),
            };
            let hindered = match &verification {
                Verification::Exited { exit: 1.., stdout, stderr } => {
                    hindrance::behind(self.bench.checked, &format!("{stdout}{stderr}"), &[])
                }
                _ => None,
            };
            observation.verify.insert(program.id.clone(), hindered.map_or(verification, Verification::Fault));
        }
    }

    fn questions(&self, observation: &Observation) -> Vec<Question> {
        let extra: Vec<&Oracle> = self.sheet.probe_oracles(self.key.arm).into_iter().flatten().collect();
        let mut questions = match self.key.arm {
            Arm::Calibration => self.sheet.scorer.example_questions(self.key.case as usize),
            _ => self.sheet.scorer.questions(self.case, observation, &extra),
        };
        questions.retain(|question| !observation.replies.contains_key(&question.key));
        questions
    }

    fn ask(&self, question: &Question, record: &mut TrialRecord) -> Result<Reply, Fault> {
        let Bench { lab, budget, checked, .. } = self.bench;
        let suite = &self.sheet.evaluation.suite;
        let prompt = match &question.asks {
            Asks::Program { command, stdin } => {
                // It sees the clean project: a planted defect must not reach what judges it.
                let reply = runner::consult(lab.sandbox()?, suite, &self.loaded.command_layer(command), command, stdin);
                return match (reply, self.key.arm) {
                    // A program that trips over a hollow answer has not accepted it.
                    (Err(Fault { class: FaultClass::Judge, .. }), Arm::Hollow(_))
                        if !self.bench.cancelled.load(Ordering::SeqCst) =>
                    {
                        Ok(Reply { text: "false".into(), usage: None })
                    }
                    (reply, _) => reply,
                };
            }
            Asks::Judge { prompt } => prompt,
        };
        let judge = self.sheet.evaluation.judge.as_ref().expect("`check` requires a judge for judge oracles");
        let settings = &checked.project.manifest.runners[&judge.name];
        let mut rejection = String::new();
        for _ in 0..=settings.retries {
            let reply = lab.call(&judge.name, |runner, sandbox| {
                budget.admit(false)?;
                let reply = runner.ask(sandbox, prompt, suite.timeout);
                let usage = reply.as_ref().map_or_else(|fault| fault.usage.as_deref().copied(), |reply| reply.usage);
                budget.charge(usage, (reply.is_ok() && settings.is_live()).then_some(&judge.name));
                record.spent = Usage::total([record.spent, usage]);
                reply
            })?;
            match question.reject(&reply.text) {
                Some(why) => rejection = why,
                None => return Ok(reply),
            }
        }
        Err(Fault::new(FaultClass::Judge, format!("judge `{}` gave no verdict: {rejection}", judge.name)))
    }
}

fn ended_by_itself(observation: &Observation) -> bool {
    let verified = |verification| !matches!(verification, &Verification::Fault(_));
    observation.turns.iter().all(|turn| !turn.crashed()) && observation.verify.values().all(verified)
}
