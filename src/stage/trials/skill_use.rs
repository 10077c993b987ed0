//! Notes what a trial did with the skill that it is about.

use super::trial::Trial;
use crate::{
    format::{Adapter, Fault, FaultClass, Observation, SkillUse, ToolCall},
    ledger::Arm,
    runner::TrialSkills,
};

/// Whether nothing is asked of the trial but that its skill loads, or does not.
pub fn ends_at_load(trial: &Trial) -> bool {
    let contract = trial.state.contract;
    let trigger = trial.case.trigger.as_deref();
    trigger.is_some_and(|trigger| trigger.is_whole_case)
        && !contract.checks_every_case()
        && contract.artifacts.is_empty()
        && !contract.json_output
}

/// Fails if the agent was never offered the skill, since the trial then says nothing about it.
pub fn record(trial: &Trial, observation: &mut Observation) -> Result<(), Fault> {
    let trigger = trial.case.trigger.as_deref();
    let lists_calls = observation.turns.iter().any(|turn| turn.tools.is_some());
    let runners = &trial.context.checked().project.manifest.runners;
    let can_show_loads = runners[&trial.runner().name].installs_skills() && lists_calls;
    if !can_show_loads && trigger.is_none() {
        return Ok(());
    }
    let skills = TrialSkills::of(trial.suite(), &trial.tree, trigger);
    let named = trigger.and_then(|trigger| trigger.skill.as_deref());
    let mut seen = SkillUse::default();
    for turn in &mut observation.turns {
        seen.offered = seen.offered.max(turn.offered_skill.take());
        for call in turn.tools.iter_mut().flatten() {
            call.tested = if trigger.is_some() && trial.suite().subjects.is_empty() {
                is_load_of(call, named)
            } else {
                skills.is_tested_load(call)
            };
            seen.loaded |= call.tested;
            seen.instead = seen.instead.or(call.loaded_skill().map(String::from));
        }
    }
    if seen.loaded {
        seen.offered = seen.offered.map(|_| true);
    }
    if seen.loaded || trigger.is_some_and(|trigger| !trigger.should_load) {
        seen.instead = None;
    }
    if seen.offered == Some(false) && has_skill_as_it_is(trial.key.arm) {
        return Err(not_offered(trial, &skills, observation));
    }
    if skills.tested().next().is_some() {
        observation.skill = Some(Box::new(seen));
    }
    Ok(())
}

/// A program that reports its own calls may have skills that are no part of the project.
fn is_load_of(call: &ToolCall, name: Option<&str>) -> bool {
    call.loaded_skill()
        .is_some_and(|loaded| name.is_none_or(|name| name == loaded))
}

/// In any other arm, a skill that cannot be loaded is the very difference that is being measured.
fn has_skill_as_it_is(arm: Arm) -> bool {
    matches!(
        arm,
        Arm::Clean | Arm::Survey(_) | Arm::Repeat | Arm::Restored(_)
    )
}

fn not_offered(trial: &Trial, skills: &TrialSkills, observation: &Observation) -> Fault {
    let names: Vec<_> = skills.tested().map(|skill| skill.name.as_str()).collect();
    let mut message = format!(
        "`{}` never offered the skill `{}` to the model: its front matter may be refused, or hold it back with `paths` or \
         `disable-model-invocation`",
        trial.runner().adapter,
        names.join("`, `"),
    );
    if trial.runner().adapter == Adapter::Acp {
        message += ", or the agent may not look in `skills_dir`";
    }
    if skills.has_siblings() {
        let installed = skills.skills.len();
        message += &format!(
            ", or its description was cut short to make room for all {installed} skills of its folder"
        );
    }
    Fault {
        skill_not_offered: true,
        usage: observation.usage().map(Box::new),
        ..Fault::new(FaultClass::Launch, message)
    }
}
