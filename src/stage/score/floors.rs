//! Each class of probes' catch rate, against the floor that it must reach.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    format::{
        Conformance, ProbeClass,
        result::{Decision, ProbeResult, ProbeState, Strength},
    },
    ledger::EvaluationState,
    oracle::stats,
};

pub struct ClassOutcome {
    pub strength: Strength,
    /// Unlike the strength's own decision, this tells a floor that was missed from one that faults left open.
    pub conformance: Conformance,
}

impl ClassOutcome {
    /// Whether this class speaks for the evaluation. With no floor to meet, that takes catching every probe.
    pub fn earns_trust(&self) -> bool {
        match self.strength.decision {
            Decision::Undeclared => self.strength.caught == self.strength.total,
            _ => self.conformance == Conformance::Meets,
        }
    }
}

/// The classes that this run answers for. Canaries have no floor, since each one must be caught.
pub fn classes(
    state: &EvaluationState,
    probes: &[ProbeResult],
) -> BTreeMap<ProbeClass, ClassOutcome> {
    let evaluation = state.evaluation;
    let rules = state.plan.rules();
    let mut classes: BTreeSet<_> = probes.iter().map(|probe| probe.class).collect();
    // A declared floor with no probe at all is missed. One whose probes this run merely leaves out is not in play.
    if rules.floors_need_probes && evaluation.launches_target() && !evaluation.partial {
        for &class in evaluation.suite.floors.keys() {
            if !state
                .contract
                .probes
                .iter()
                .any(|probe| probe.class == class)
            {
                classes.insert(class);
            }
        }
    }
    classes.remove(&ProbeClass::Canary);
    let mut outcomes = BTreeMap::new();
    for class in classes {
        let floor = evaluation
            .suite
            .floors
            .get(&class)
            .copied()
            .or(rules.default_floor);
        outcomes.insert(class, CatchCounts::of(class, probes).against(floor));
    }
    outcomes
}

#[derive(Default)]
struct CatchCounts {
    total: usize,
    /// The probes that are not waived. The next two count among these.
    gating: usize,
    caught: usize,
    unmeasured: usize,
}

impl CatchCounts {
    fn of(class: ProbeClass, probes: &[ProbeResult]) -> Self {
        let mut counts = Self::default();
        for probe in probes.iter().filter(|probe| probe.class == class) {
            counts.total += 1;
            if probe.waived {
                continue;
            }
            counts.gating += 1;
            match probe.state {
                ProbeState::Caught => counts.caught += 1,
                ProbeState::Unmeasured => counts.unmeasured += 1,
                ProbeState::Missed | ProbeState::Unqualified => {}
            }
        }
        counts
    }

    fn against(&self, floor: Option<f64>) -> ClassOutcome {
        let Self {
            total,
            gating,
            caught,
            unmeasured,
        } = *self;
        let (conformance, basis) = if self.would_reach(caught, floor) {
            (Conformance::Meets, None)
        } else if total == 0 {
            (
                Conformance::DoesNotMeet,
                Some("it has no probe of this class".to_owned()),
            )
        } else if self.would_reach(caught + unmeasured, floor) {
            (
                Conformance::Unmeasured,
                Some(format!(
                    "{caught} of {gating} caught, and {unmeasured} unmeasured"
                )),
            )
        } else {
            (
                Conformance::DoesNotMeet,
                Some(format!("{caught} of {gating} caught")),
            )
        };
        let decision = match (floor, conformance) {
            (None, _) => Decision::Undeclared,
            (_, Conformance::Meets) => Decision::Meets,
            _ => Decision::DoesNotMeet,
        };
        let interval = (total > 0).then(|| stats::wilson(caught as f64 / total as f64, total));
        let (low, high) = interval.unzip();
        ClassOutcome {
            strength: Strength {
                caught,
                total,
                low,
                high,
                floor,
                decision,
                basis,
            },
            conformance,
        }
    }

    fn would_reach(&self, catches: usize, floor: Option<f64>) -> bool {
        match floor {
            None | Some(0.0) => true,
            Some(_) if self.total == 0 => false,
            Some(_) if self.gating == 0 => true,
            Some(floor) => stats::at_least(catches as f64 / self.gating as f64, floor),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_floor_is_met_missed_or_left_open_by_faults() {
        use Conformance::{DoesNotMeet, Meets, Unmeasured};
        // Total, gating, caught, unmeasured; then the floor, the conformance, and whether that earns trust.
        let table = [
            ([4, 4, 4, 0], Some(1.0), Meets, true),
            ([4, 4, 3, 0], Some(1.0), DoesNotMeet, false),
            ([4, 4, 3, 1], Some(1.0), Unmeasured, false),
            ([4, 4, 2, 1], Some(1.0), DoesNotMeet, false),
            ([10, 10, 7, 0], Some(0.7), Meets, true),
            ([4, 3, 3, 0], Some(1.0), Meets, true),
            ([2, 0, 0, 0], Some(1.0), Meets, true),
            ([0, 0, 0, 0], Some(0.5), DoesNotMeet, false),
            ([0, 0, 0, 0], Some(0.0), Meets, true),
            ([4, 4, 3, 0], None, Meets, false),
            ([4, 4, 4, 0], None, Meets, true),
        ];
        for (counts, floor, conformance, earns_trust) in table {
            let [total, gating, caught, unmeasured] = counts;
            let outcome = CatchCounts {
                total,
                gating,
                caught,
                unmeasured,
            }
            .against(floor);
            assert_eq!(
                (outcome.conformance, outcome.earns_trust()),
                (conformance, earns_trust),
                "{counts:?} against {floor:?}"
            );
        }
    }
}
