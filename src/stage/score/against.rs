//! How the target did against the second arm.

use super::cases;
use crate::{
    format::{Against, AgainstResult, CaseChange, Conformance, MeanChange, Measured, Threshold},
    ledger::{Arm, Effort, EvaluationState, TrialKey, TrialScores},
    oracle::{meets, paired_trials::RateChange, sequential::CaseDifference, stats::mean},
    stage::trials::{ArmComparison, Sample},
};

/// Returns the result, and how many trials of the two arms gave it nothing.
pub fn result(
    state: &EvaluationState,
    scores: &TrialScores,
    sample: &Sample,
    against: &Against,
) -> (AgainstResult, u32) {
    let (in_rounds, pooled) = sample.pooled(state, scores);
    let arms = ArmComparison::new(state, scores, state.own_cases(), |case| sample.trials(case));

    let mut measures = cases::measures(state, scores, sample, |case| {
        sample.scores(scores, Arm::Against, case)
    })
    .values;
    for measured in measures.values_mut() {
        measured.threshold = None;
        measured.decision = None;
    }
    let efforts = [Arm::Against, Arm::Clean].map(|arm| efforts(state, scores, sample, arm));
    let suite = &state.evaluation.suite;
    let mut result = AgainstResult {
        what: against.to_string(),
        commit: state.evaluation.against_commit.clone(),
        outcome: arms.outcome(pooled),
        lift: lift(&in_rounds, in_rounds.lift(), suite.lift.as_ref()),
        assertion_lift: lift(
            &in_rounds,
            in_rounds.assertion_lift(),
            suite.assertion_lift.as_ref(),
        ),
        assertions_held: in_rounds.has_several_assertions.then_some(in_rounds.held),
        measures,
        tokens: mean_change(&efforts, Effort::tokens),
        cost: mean_change(&efforts, Effort::cost),
        duration_ms: mean_change(&efforts, |effort| Some(effort.duration_ms as f64)),
        differ: Vec::new(),
        pass_either_way: Vec::new(),
    };
    list_cases(state, &arms, &mut result);
    (result, arms.unmeasured)
}

fn lift(
    arms: &ArmComparison,
    change: Option<RateChange>,
    threshold: Option<&Threshold>,
) -> Measured {
    let mut lift = Measured::default();
    if let Some(change) = change {
        lift.value = Some(change.value);
        lift.low = Some(change.low);
        lift.high = Some(change.high);
    }
    if arms.unmeasured > 0 {
        lift.basis = Some(format!(
            "{} trials of the two arms were not measured",
            arms.unmeasured
        ));
    } else if lift.value.is_none() {
        lift.basis = Some("no case has a check that both arms could meet".into());
    }
    if let Some(threshold) = threshold {
        lift.threshold = Some(threshold.to_string());
        lift.decision = Some(match (lift.value, &lift.basis) {
            (Some(value), None) if meets(threshold, value) => Conformance::Meets,
            (Some(_), None) => Conformance::DoesNotMeet,
            _ => Conformance::Unmeasured,
        });
    }
    lift
}

fn list_cases(state: &EvaluationState, arms: &ArmComparison, result: &mut AgainstResult) {
    for case in &arms.cases {
        let id = state.case(case.index).id.clone();
        let [passed, measured] = case.trials.after;
        match case.trials.is_lower() {
            Some(lost) => result.differ.push(CaseChange {
                case: id,
                lost,
                before: case.trials.before,
                after: case.trials.after,
                confirmed: case.difference == CaseDifference::Confirmed,
            }),
            None if passed == measured => result.pass_either_way.push(id),
            None => {}
        }
    }
    result
        .differ
        .sort_by_key(|change| (!change.lost, !change.confirmed));
}

/// What each trial of the whole rounds took. Follow-ups would give some cases more weight than others.
fn efforts<'s>(
    state: &EvaluationState,
    scores: &'s TrialScores,
    sample: &Sample,
    arm: Arm,
) -> Vec<&'s Effort> {
    let keys = state
        .own_cases()
        .flat_map(|case| TrialKey::up_to(arm, case, sample.rounds));
    keys.filter_map(|key| scores.get(key)?.effort.as_deref())
        .collect()
}

/// There is none unless both arms have the figure.
fn mean_change(
    efforts: &[Vec<&Effort>; 2],
    figure: impl Fn(&Effort) -> Option<f64>,
) -> Option<MeanChange> {
    let [before, after] = efforts.each_ref().map(|arm| {
        let figures: Vec<_> = arm.iter().filter_map(|effort| figure(effort)).collect();
        mean(&figures)
    });
    Some(MeanChange {
        before: before?,
        after: after?,
        change: after? - before?,
    })
}
