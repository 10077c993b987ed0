//! Follows one session's requests for what they show of skills.

use std::{collections::BTreeSet, path::Path};

use super::{
    cli::AgentDialect,
    relay::{RelayedCalls, RequestWatch},
    skills::{TrialSkills, is_described, is_listed, is_mentioned, mark_loads},
    tool_calls,
};
use crate::{format::ToolCall, runner::context::TrialSetup};

pub struct SkillWatch {
    dialect: &'static dyn AgentDialect,
    pub skills: TrialSkills,
    ends_at_load: bool,
}

impl SkillWatch {
    pub fn new(dialect: &'static dyn AgentDialect, trial: Option<&TrialSetup>) -> Self {
        let skills = trial
            .map(|trial| TrialSkills::of(trial.suite, trial.tree, trial.case.trigger.as_deref()));
        Self {
            dialect,
            skills: skills.unwrap_or_default(),
            ends_at_load: trial.is_some_and(|trial| trial.ends_at_load),
        }
    }

    /// Whether the model was told of a tested skill. It is `None` if there is none, or no agent's request was seen.
    pub fn was_offered(&self, relayed: &RelayedCalls) -> Option<bool> {
        self.skills.tested().next()?;
        if relayed.offered_tools.is_empty() && !relayed.was_cut_short {
            return None;
        }
        let markers = self.dialect.skill_markers();
        let sent = &relayed.marked_texts;
        Some(self.skills.tested().any(|skill| {
            let is_known = match markers {
                Some(markers) => is_listed(skill, markers, sent),
                None => sent.iter().any(|text| is_mentioned(skill, text)),
            };
            // A skill competes with its siblings by its description, so its name alone is no offer.
            is_known && (!self.skills.has_siblings() || is_described(skill, markers, sent))
        }))
    }

    /// Each request repeats the turns before it, whose marked texts are in `earlier`.
    pub fn with_loads(
        &self,
        calls: Vec<ToolCall>,
        relayed: &RelayedCalls,
        earlier: &BTreeSet<String>,
    ) -> Vec<ToolCall> {
        mark_loads(
            self.dialect,
            &self.skills,
            calls,
            relayed.marked_texts.difference(earlier),
        )
    }
}

impl RequestWatch for SkillWatch {
    fn is_marked(&self, text: &str) -> bool {
        match self.dialect.skill_markers() {
            Some(markers) => text.starts_with(markers.instructions) || text.contains(markers.list),
            None => self.skills.tested().any(|skill| is_mentioned(skill, text)),
        }
    }

    fn has_seen_enough(&self, relayed: &RelayedCalls) -> bool {
        if !self.ends_at_load {
            return false;
        }
        let calls = tool_calls::join(self.dialect, &relayed.tool_calls, Vec::new(), Path::new(""));
        let calls = self.with_loads(calls, relayed, &BTreeSet::new());
        calls.iter().any(|call| self.skills.is_tested_load(call))
    }
}
