//! Holds a judge to answers whose right verdict is known.

use super::{
    Question, Scorer,
    evaluate::{Ruling, View, applies},
    stats::{at_least, kappa},
};
use crate::format::{
    Answer, Calibration, Case, Conformance, Example, FileState, Matcher, Observation,
};

impl Scorer<'_> {
    pub(super) fn examples(&self) -> &[Example] {
        self.contract
            .judge
            .as_ref()
            .map_or(&[], |judge| &judge.calibration)
    }

    /// The observation that calibration example `index` stands for, with its case.
    pub fn example(&self, index: usize) -> (Case, Observation) {
        let example = &self.examples()[index];
        let named = self
            .contract
            .cases
            .iter()
            .find(|case| Some(&case.id) == example.case.as_ref());
        let case = named.cloned().unwrap_or_else(|| Case {
            id: format!("calibration/{index}"),
            place: example.place.clone(),
            input: example.input.clone().into(),
            data: example.data.clone().into(),
            ..Case::default()
        });
        let files = example
            .files
            .iter()
            .map(|(path, text)| (path.clone(), FileState::Text(text.clone())));
        let turns = vec![Answer::saying(&example.answer)];
        (
            case,
            Observation {
                turns,
                files: files.collect(),
                ..Observation::default()
            },
        )
    }

    /// The judge questions about that example.
    pub fn example_questions(&self, index: usize) -> Vec<Question> {
        let (case, mut observation) = self.example(index);
        let mut questions = Vec::new();
        // An oracle with `each` shows its next question once the last has an outcome.
        loop {
            let asked = questions.len();
            for ruling in self.example_rulings(index, &case, &observation) {
                if let Ruling::Ask(question) = ruling
                    && observation
                        .replies
                        .insert(question.key, Err(question.unanswered()))
                        .is_none()
                {
                    questions.push(question);
                }
            }
            if questions.len() == asked {
                return questions;
            }
        }
    }

    fn example_rulings(&self, index: usize, case: &Case, observation: &Observation) -> Vec<Ruling> {
        let named = &self.examples()[index].oracle;
        let oracles = self
            .contract
            .oracles_for(case)
            .map(|(_, oracle)| oracle)
            .filter(|oracle| {
                matches!(oracle.matcher, Matcher::Judge(_))
                    && (named.is_none() || *named == oracle.id)
                    && applies(oracle.when.as_ref(), case) == Ok(true)
            });
        View::new(self, case, observation)
            .with_findings(|view, _| oracles.map(|oracle| view.rule(oracle)).collect())
    }

    /// Takes each example's index with its observation and replies, once per attempt.
    pub fn calibration(&self, judged: &[(usize, &Observation)]) -> Calibration {
        let examples = self.examples();
        let settings = self.contract.judge.as_ref();
        let min_agreement = settings.map_or(1.0, |judge| judge.min_agreement);
        let (mut pairs, mut differing, mut fault) = (Vec::new(), Vec::new(), None);
        for &(index, observation) in judged {
            let rulings = self.example_rulings(index, &self.example(index).0, observation);
            let pass = !rulings.is_empty() && rulings.iter().all(Ruling::held);
            if pass || rulings.iter().any(Ruling::broken) {
                pairs.push((examples[index].pass, pass));
                differing.extend((examples[index].pass != pass).then_some(index));
            } else if let Some(Ruling::Undecided(cause)) =
                rulings.into_iter().find(|ruling| !ruling.held())
            {
                fault = fault.or(Some(cause));
            }
        }
        let expected = judged
            .len()
            .max(examples.len() * settings.map_or(1, |judge| judge.attempts) as usize);
        let (agreed, missing) = (pairs.len() - differing.len(), expected - pairs.len());
        let kappa = kappa(&pairs);
        let (decision, basis) = if examples.is_empty() {
            (
                Conformance::Unmeasured,
                Some("there are no calibration examples".into()),
            )
        } else if examples
            .iter()
            .all(|example| example.pass == examples[0].pass)
        {
            let basis = "every example has the same label, which a judge can match without reading; add the other kind";
            (Conformance::DoesNotMeet, Some(basis.into()))
        } else if !at_least((agreed + missing) as f64 / expected as f64, min_agreement) {
            let basis = format!(
                "the judge agreed with {agreed} of {} labels, under {min_agreement}",
                pairs.len()
            );
            (Conformance::DoesNotMeet, Some(basis))
        } else if missing > 0 {
            let cause = fault.map(|fault| format!(" ({fault})")).unwrap_or_default();
            (
                Conformance::Unmeasured,
                Some(format!(
                    "{missing} of {expected} verdicts are missing{cause}"
                )),
            )
        } else if kappa.is_none_or(|kappa| kappa <= 0.0) {
            (
                Conformance::DoesNotMeet,
                Some("the judge agrees with the labels no more than chance would".into()),
            )
        } else {
            (Conformance::Meets, None)
        };
        differing.sort_unstable();
        differing.dedup();
        Calibration {
            examples: examples.len(),
            verdicts: pairs.len(),
            agreement: (!pairs.is_empty()).then(|| agreed as f64 / pairs.len() as f64),
            kappa,
            min_agreement,
            decision,
            basis,
            disagreements: differing
                .into_iter()
                .map(|index| examples[index].place.clone())
                .collect(),
        }
    }
}
