//! Holds a judge to labelled examples: answers whose right verdict is known.
//!
//! Each example is made into a case and an observation, so that the judge is asked about it exactly
//! as about a trial.

use super::{
    conditions::surely_applies,
    evaluate::{CheckOutcome, evaluate_at_step},
    findings::with_findings,
    question::Question,
    stats::{at_least, kappa},
    view::TrialView,
};
use crate::format::{
    Answer, Calibration, Case, Conformance, Contract, Example, ExampleTurn, Fault, FileState,
    Matcher, Observation, Oracle,
};

pub fn examples(contract: &Contract) -> &[Example] {
    match &contract.judge {
        Some(judge) => &judge.calibration,
        None => &[],
    }
}

/// The case that an example names, or else one made of its own input and data.
pub fn example_case(contract: &Contract, index: usize) -> Case {
    let example = &examples(contract)[index];
    if let Some(id) = &example.case
        && let Some(case) = contract.cases.iter().find(|case| case.id == *id)
    {
        return case.clone();
    }
    Case {
        id: format!("calibration/{index}"),
        place: example.place.clone(),
        input: example.input.clone().into(),
        data: example.data.clone().into(),
        ..Case::default()
    }
}

/// The trial in which a target gave the example's answer and wrote its files.
pub fn example_observation(contract: &Contract, index: usize) -> Observation {
    let example = &examples(contract)[index];
    let files = example
        .files
        .iter()
        .map(|(path, text)| (path.clone(), FileState::Text(text.clone())))
        .collect();
    let mut turns: Vec<_> = example.turns.iter().map(ExampleTurn::to_answer).collect();
    match turns.last_mut() {
        Some(last) => last.stdout = example.answer.clone(),
        None => turns.push(Answer::saying(&example.answer)),
    }
    Observation {
        turns,
        files,
        ..Observation::default()
    }
}

/// Every question that the label of an example is about.
pub fn example_questions(
    contract: &Contract,
    index: usize,
    observation: &Observation,
) -> Vec<Question> {
    let named = examples(contract)[index].oracle.as_deref();
    judge_questions(contract, index, named, observation)
}

/// Every question that the judge would be asked if the example were a trial.
pub fn trial_questions(
    contract: &Contract,
    index: usize,
    observation: &Observation,
) -> Vec<Question> {
    judge_questions(contract, index, None, observation)
}

/// An oracle with `each` shows its next question only once the last has an outcome. So each question
/// gets a fault for a reply, and the oracles are evaluated again until no new one appears.
fn judge_questions(
    contract: &Contract,
    index: usize,
    named: Option<&str>,
    observation: &Observation,
) -> Vec<Question> {
    let case = example_case(contract, index);
    let mut observation = observation.clone();
    observation.replies.clear();
    let mut questions = Vec::new();
    loop {
        let known = questions.len();
        for outcome in evaluate_example(contract, named, &case, &observation) {
            if let CheckOutcome::Pending(question) = outcome
                && !observation.replies.contains_key(&question.key)
            {
                let placeholder = Err(question.unanswered_fault());
                observation.replies.insert(question.key, placeholder);
                questions.push(question);
            }
        }
        if questions.len() == known {
            return questions;
        }
    }
}

/// The judge oracles that apply to a case, each with the step that it belongs to.
pub fn judge_oracles<'a>(
    contract: &'a Contract,
    case: &'a Case,
) -> impl Iterator<Item = (Option<usize>, &'a Oracle)> {
    contract.oracles_for(case).filter(|(_, oracle)| {
        matches!(oracle.matcher, Matcher::Judge(_)) && surely_applies(oracle, case)
    })
}

/// Evaluates the judge oracles of an example: the `named` one, or else all.
fn evaluate_example(
    contract: &Contract,
    named: Option<&str>,
    case: &Case,
    observation: &Observation,
) -> Vec<CheckOutcome> {
    let view = TrialView::new(contract, case, observation);
    with_findings(&view, |view, _| {
        let mut outcomes = Vec::new();
        for (step, oracle) in judge_oracles(contract, case) {
            if named.is_none() || named == oracle.id.as_deref() {
                // An example that is only an answer stands for every step.
                let step = step.filter(|_| observation.turns.len() > 1);
                outcomes.push(evaluate_at_step(view, step, oracle));
            }
        }
        outcomes
    })
}

/// `judged` has an example's index, with its observation and replies, once for each attempt.
pub fn calibrate(contract: &Contract, judged: &[(usize, &Observation)]) -> Calibration {
    let examples = examples(contract);
    let settings = contract.judge.as_ref();
    let min_agreement = settings.map_or(1.0, |judge| judge.min_agreement);
    let attempts = settings.map_or(1, |judge| judge.attempts) as usize;

    let mut record = JudgeRecord {
        expected: judged.len().max(examples.len() * attempts),
        ..JudgeRecord::default()
    };
    for &(index, observation) in judged {
        let case = example_case(contract, index);
        let named = examples[index].oracle.as_deref();
        let outcomes = evaluate_example(contract, named, &case, observation);
        record.add(index, &examples[index], outcomes);
    }

    let verdicts = record.labels_and_verdicts.len();
    let (decision, basis) = match record.objection(examples, min_agreement) {
        Some((decision, basis)) => (decision, Some(basis)),
        None => (Conformance::Meets, None),
    };
    let mut disputed = record.disputed.clone();
    disputed.sort_unstable();
    disputed.dedup();
    Calibration {
        examples: examples.len(),
        verdicts,
        agreement: (verdicts > 0).then(|| record.agreed() as f64 / verdicts as f64),
        kappa: kappa(&record.labels_and_verdicts),
        min_agreement,
        decision,
        basis,
        disagreements: disputed
            .into_iter()
            .map(|index| examples[index].place.clone())
            .collect(),
    }
}

/// How the judge did over all attempts.
#[derive(Default)]
struct JudgeRecord {
    /// How many verdicts there should be.
    expected: usize,
    /// For each verdict that was given: whether the label is a pass, and whether the verdict is.
    labels_and_verdicts: Vec<(bool, bool)>,
    /// The example's index, for each verdict that differs from its label.
    disputed: Vec<usize>,
    /// The first fault that kept a verdict from being given.
    fault: Option<Fault>,
}

impl JudgeRecord {
    /// An example passes if all its oracles hold, and fails if any is broken.
    fn add(&mut self, index: usize, example: &Example, outcomes: Vec<CheckOutcome>) {
        let passed = !outcomes.is_empty() && outcomes.iter().all(CheckOutcome::held);
        if passed || outcomes.iter().any(CheckOutcome::broken) {
            self.labels_and_verdicts.push((example.pass, passed));
            if passed != example.pass {
                self.disputed.push(index);
            }
            return;
        }
        let first_open = outcomes.into_iter().find(|outcome| !outcome.held());
        if let Some(CheckOutcome::Undecided(fault)) = first_open {
            self.fault.get_or_insert(fault);
        }
    }

    fn agreed(&self) -> usize {
        self.labels_and_verdicts.len() - self.disputed.len()
    }

    /// Why the judge does not qualify, or why that is not known. It is `None` if the judge qualifies.
    fn objection(&self, examples: &[Example], min_agreement: f64) -> Option<(Conformance, String)> {
        let Some(first) = examples.first() else {
            let basis = "there are no calibration examples";
            return Some((Conformance::Unmeasured, basis.into()));
        };
        if examples.iter().all(|example| example.pass == first.pass) {
            let basis = "every example has the same label, which a judge can match without reading; add the other kind";
            return Some((Conformance::DoesNotMeet, basis.into()));
        }

        let given = self.labels_and_verdicts.len();
        let agreed = self.agreed();
        let missing = self.expected - given;
        // The judge falls short for certain only if it would with every missing verdict right.
        let best_agreement = (agreed + missing) as f64 / self.expected as f64;
        if !at_least(best_agreement, min_agreement) {
            let basis =
                format!("the judge agreed with {agreed} of {given} labels, under {min_agreement}");
            return Some((Conformance::DoesNotMeet, basis));
        }
        if missing > 0 {
            let mut basis = format!("{missing} of {} verdicts are missing", self.expected);
            if let Some(fault) = &self.fault {
                basis += &format!(" ({fault})");
            }
            return Some((Conformance::Unmeasured, basis));
        }
        if kappa(&self.labels_and_verdicts).is_none_or(|kappa| kappa <= 0.0) {
            let basis = "the judge agrees with the labels no more than chance would";
            return Some((Conformance::DoesNotMeet, basis.into()));
        }
        None
    }
}
