//! Counts how often the agent was offered the suite's skill, and loaded it.

use crate::{
    format::{HeldOutParts, SkillResult, SkillUse},
    ledger::{Arm, EvaluationState, TrialScores},
    stage::trials::Sample,
};

/// It is `None` if no trial was about a skill.
pub fn result(
    state: &EvaluationState,
    scores: &TrialScores,
    sample: &Sample,
    held_out: &mut HeldOutParts,
) -> Option<SkillResult> {
    let not_offered = SkillUse {
        offered: Some(false),
        ..SkillUse::default()
    };
    let mut counts = SkillResult {
        offered: Some(0),
        ..SkillResult::default()
    };
    let keys = state
        .own_cases()
        .flat_map(|case| sample.keys(Arm::Clean, case));
    for (key, trial) in keys.filter_map(|key| Some((key, scores.get(key)?))) {
        let seen = match &trial.skill {
            Some(seen) => seen,
            None if trial.fault().is_some_and(|fault| fault.skill_not_offered) => &not_offered,
            None => continue,
        };
        counts.trials += 1;
        counts.loaded += u32::from(seen.loaded);
        counts.offered = counts
            .offered
            .zip(seen.offered)
            .map(|(count, offered)| count + u32::from(offered));
        if let Some(other) = &seen.instead {
            *counts.instead.entry(other.clone()).or_default() += 1;
            if state.is_held_out(key) {
                *held_out.skills_instead.entry(other.clone()).or_default() += 1;
            }
        }
    }
    (counts.trials > 0).then_some(counts)
}
