//! The checks of the evaluation's catches: its floors and its canaries.

use super::builder::{VerdictBuilder, exact_digits};
use crate::{
    format::{
        Conformance, ProbeClass,
        result::{ProbeState, Unqualified, Verdict},
    },
    stage::score::floors,
};

impl VerdictBuilder<'_> {
    /// Returns `Meets` if the catch rates are grounds for trust.
    pub(super) fn check_floors(&mut self) -> Conformance {
        let classes = floors::classes(self.state, &self.result.probes);
        let caught_one = classes.values().any(|outcome| outcome.strength.caught > 0);
        let earns_trust = caught_one && classes.values().all(floors::ClassOutcome::earns_trust);
        for (class, outcome) in classes {
            let floor = outcome.strength.floor.map(exact_digits).unwrap_or_default();
            let basis = outcome.strength.basis.as_deref().unwrap_or_default();
            match outcome.conformance {
                Conformance::Meets => {}
                Conformance::DoesNotMeet => self.add(
                    Verdict::Weak,
                    format!("the {class} floor of {floor} is missed: {basis}"),
                ),
                Conformance::Unmeasured => self.add_unmeasured(&format!(
                    "the {class} floor of {floor} is undecided, with {basis}"
                )),
            }
            self.result.strength.insert(class, outcome.strength);
        }
        let any_unmeasured = self
            .result
            .probes
            .iter()
            .any(|probe| probe.state == ProbeState::Unmeasured);
        if any_unmeasured && self.state.plan.rules().needs_every_probe {
            self.add_unmeasured("some edits went unmeasured");
        }
        if earns_trust {
            Conformance::Meets
        } else {
            Conformance::Unmeasured
        }
    }

    /// A canary is a defect so gross that missing it means the trials do not reach the target at all.
    pub(super) fn check_canaries(&mut self) {
        let canaries = self
            .result
            .probes
            .iter()
            .filter(|probe| probe.class == ProbeClass::Canary && !probe.waived);
        for canary in canaries.cloned().collect::<Vec<_>>() {
            let id = &canary.id;
            match (canary.state, canary.reason) {
                (ProbeState::Caught, _) => {}
                (ProbeState::Unmeasured, _) => self.add_unmeasured(&format!("the canary `{id}` went unmeasured")),
                // A failing target must be reported as that, and `invalid` would outrank it.
                (_, Some(Unqualified::CleanFails)) => self.add(Verdict::Weak, format!("the canary `{id}` has no case that passes clean")),
                _ => self.add(Verdict::Invalid, format!("the canary `{id}` was not caught, so these trials do not measure the target")),
            }
        }
    }
}
