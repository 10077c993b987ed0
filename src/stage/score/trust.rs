//! The answer to "can this evaluation be trusted?". Every report shows the one that is decided here.

use crate::format::{
    Conformance, Split,
    result::{
        Decision, Note, ProbeResult, ProbeState, Strength, SuiteResult, Unqualified, Verdict,
    },
};

/// `earned` is what the probes' catch rates say by themselves. The suite must have all of its reasons.
pub(super) fn decide(suite: &SuiteResult, earned: Conformance) -> Conformance {
    if has_reason(suite, Verdict::Invalid) {
        Conformance::DoesNotMeet
    } else if has_only_blocked_probes(suite) {
        // A failing target disqualifies its probes, which says nothing against the evaluation.
        Conformance::Unmeasured
    } else if has_reason(suite, Verdict::Weak) {
        Conformance::DoesNotMeet
    } else {
        earned
    }
}

fn has_reason(suite: &SuiteResult, verdict: Verdict) -> bool {
    suite.reasons.iter().any(|reason| reason.verdict == verdict)
}

/// Whether all that counts against the evaluation is probes that failing cases kept from being tried.
pub fn has_only_blocked_probes(suite: &SuiteResult) -> bool {
    let mut uncaught = suite
        .probes
        .iter()
        .filter(|probe| probe.state != ProbeState::Caught && !probe.waived)
        .peekable();
    uncaught.peek().is_some()
        && uncaught.all(|probe| is_blocked(suite, probe))
        && accepted_hollow_answer(suite).is_none()
        && !suite.strength.values().any(is_floor_without_probes)
}

fn is_floor_without_probes(class: &Strength) -> bool {
    class.total == 0 && class.decision == Decision::DoesNotMeet
}

/// Whether the probe's witness may be among the cases that already fail, on which no defect can be tried.
pub fn is_blocked(suite: &SuiteResult, probe: &ProbeResult) -> bool {
    // A held-out probe's reason is concealed from reports, so it must not make a difference here.
    let is_known_unread =
        probe.split != Split::HeldOut && probe.reason == Some(Unqualified::Unread);
    suite.target == Conformance::DoesNotMeet
        && probe.state == ProbeState::Unqualified
        && !is_known_unread
}

/// The concern that the suite accepts a hollow answer, unless that is waived.
pub fn accepted_hollow_answer(suite: &SuiteResult) -> Option<&Note> {
    suite
        .concerns
        .iter()
        .find(|note| note.code == Note::HOLLOW_ANSWER && !note.waived)
}
