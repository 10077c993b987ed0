//! Gets a trial's answer, turn by turn, and runs the `verify` programs on what it left.

use std::time::Instant;

use super::{Attempt, Bench, ended_by_itself};
use crate::{
    format::{
        Answer, DEPTH_LIMIT, Fault, FaultClass, FileState, Observation, Usage, Verification, Verify,
    },
    globs,
    layer::Layer,
    oracle::Outcome,
    runner::{
        self, Runner, TrialSetup,
        prompt::{next_turn, turn_count},
    },
    sandbox::{Sandbox, Workspace},
    stage::{Arm, hindrance, preflight, result::Mode},
    store::TrialRecord,
    variables::trial_scope,
};

impl Attempt<'_> {
    pub(super) fn observe(&self, record: &mut TrialRecord) -> Result<Observation, Fault> {
        let Bench {
            lab,
            budget,
            checked,
            ..
        } = self.bench;
        let evaluation = self.sheet.evaluation;
        if let Some(given) = &self.given {
            return self.verify_given(given.clone()?);
        }
        // An answer that nobody can judge would be paid for in vain.
        evaluation
            .judge
            .iter()
            .try_for_each(|judge| lab.ready(&judge.name).map(drop))?;
        let (name, launches) = (&evaluation.runner.name, evaluation.mode == Mode::Headless);
        let observation = lab.call(name, |runner, sandbox| {
            if !launches {
                return self.converse(runner, sandbox);
            }
            budget.admit(true)?;
            record.launches += 1;
            let converse = || self.converse(runner, sandbox);
            let is_local = !checked.project.manifest.runners[name].command.is_empty();
            let observed = if is_local {
                lab.ramp.start(converse)
            } else {
                converse()
            };
            let usage = observed
                .as_ref()
                .map_or_else(|fault| fault.usage.as_deref().copied(), Observation::usage);
            let answered = observed.as_ref().is_ok_and(ended_by_itself);
            budget.charge(
                usage,
                (answered && checked.project.manifest.runners[name].is_live()).then_some(name),
            );
            record.spent = Usage::total([record.spent, usage]);
            observed
        })?;
        // A guess from one case's stderr must not stop a runner, unless it is the runner's first word.
        if observation.last().is_some_and(|answer| answer.crashed())
            && preflight::first_trial(self.sheet) == Some(self.key)
            && let Outcome::Fault(fault) =
                self.sheet.scorer.trial(self.case, Ok(&observation)).outcome
            && checked.project.manifest.runners[name].is_live()
        {
            lab.note(name, &fault);
        }
        Ok(observation)
    }

    fn converse(&self, runner: &Runner, sandbox: &Sandbox) -> Result<Observation, Fault> {
        let (contract, case, began) = (self.sheet.contract, self.case, Instant::now());
        let trial = TrialSetup {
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
                    return Err(Fault::new(
                        FaultClass::Launch,
                        format!("the prompt cannot be rendered: {error}"),
                    ));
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
        observation.before = self
            .tree
            .earlier_texts(observation.files.keys().chain(&observation.deleted));
        let checked = self.bench.checked;
        let command = &checked.project.manifest.runners[&self.sheet.evaluation.runner.name].command;
        let hindered = |turn: &Answer| {
            hindrance::behind(checked, &turn.stderr, &observation.denied)
                .or_else(|| hindrance::unstarted(checked, command, &turn.stderr))
        };
        let mut crashes = observation
            .turns
            .iter()
            .filter(|turn| turn.crashed() && turn.record.is_none());
        if let Some(fault) = crashes.find_map(hindered)
            && matches!(
                self.sheet.scorer.trial(case, Ok(&observation)).outcome,
                Outcome::Failed(_)
            )
        {
            return Err(Fault {
                usage: observation.usage().map(Box::new),
                ..fault
            });
        }
        workspace
            .iter()
            .for_each(|workspace| self.verify(workspace, &mut observation));
        Ok(observation)
    }

    fn has_verify(&self) -> bool {
        self.key.arm != Arm::Calibration
            && !(self.sheet.contract.verify.is_empty() && self.case.verify.is_empty())
    }

    fn verify_given(&self, mut observation: Observation) -> Result<Observation, Fault> {
        if self.has_verify() {
            let mut made = Layer::default();
            for (path, state) in &observation.files {
                if let FileState::Text(text) = state {
                    made.write(path, text.as_bytes(), false);
                }
            }
            let workspace = self
                .bench
                .lab
                .sandbox()?
                .workspace(&self.tree.layer.under(&made), &Default::default())?;
            self.verify(&workspace, &mut observation);
        }
        Ok(observation)
    }

    /// The project's version of the test script that a `verify` runs, which the target must not rewrite to pass.
    /// A script that is no test, or that the suite names as a subject or fixture, is the target's to change.
    fn own_test(&self, program: &Verify) -> Layer {
        const TEST_WORDS: [&str; 7] =
            ["test", "spec", "check", "verif", "hidden", "grade", "smoke"];
        let suite = &self.sheet.evaluation.suite;
        let is_test = |script: &&str| {
            script
                .to_lowercase()
                .split(['/', '_', '-', '.'])
                .any(|word| {
                    TEST_WORDS
                        .iter()
                        .any(|start| word.starts_with(start) && word.len() <= start.len() + 2)
                })
        };
        let is_given = |script: &str| {
            self.case.files.contains_key(script)
                || globs::globs(&[&suite.subjects[..], &suite.fixtures].concat())
                    .is_ok_and(|given| given.is_match(script))
        };
        let script = hindrance::script_of(&program.command)
            .filter(is_test)
            .filter(|script| !is_given(script));
        Layer(
            script
                .and_then(|script| Some((script.to_owned(), self.tree.file(script)?)))
                .into_iter()
                .collect(),
        )
    }

    fn verify(&self, finished: &Workspace, observation: &mut Observation) {
        for program in self.sheet.contract.verify.iter().chain(&self.case.verify) {
            let scope = || trial_scope(&self.case.input, &self.case.data, observation);
            let verification = match program
                .stdin
                .as_ref()
                .map(|stdin| self.tree.render(stdin, &scope()))
                .transpose()
            {
                Ok(stdin) => {
                    let (files, stdin) = (
                        self.own_test(program)
                            .under(&self.loaded.layer(&program.files)),
                        stdin.unwrap_or_default().0,
                    );
                    runner::verify(
                        finished,
                        &self.sheet.evaluation.suite,
                        program,
                        &files,
                        &stdin,
                    )
                }
                Err(error) => Verification::CannotRun(format!(
                    "its stdin cannot be rendered from this answer: {error}"
                )),
            };
            let hindered = match &verification {
                Verification::Exited {
                    exit: 1..,
                    stdout,
                    stderr,
                } => hindrance::untested(self.bench.checked, program, &format!("{stdout}{stderr}")),
                _ => None,
            };
            observation.verify.insert(
                program.id.clone(),
                hindered.map_or(verification, Verification::Fault),
            );
        }
    }
}
