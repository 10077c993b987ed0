//! Table tests of the pure decisions, from preflight to the verdict, against a scripted target that is never launched.

use std::fs;

use crate::{
    digest::Digest,
    format::{
        Answer, Conformance, Evidence, Fault, FaultClass, Observation, Plan, Request, TrialRecord,
        result::{ProbeState, SuiteResult, Unqualified, Verdict},
    },
    ledger::{Arm, Decided, EvaluationState, Ledger, TrialKey},
    stage::{
        check,
        digest::{self, SnapshotMode},
        preflight::Preflight,
        qualify::{self, Candidates, ProbeTrials, Qualification},
    },
    store::LogOffset,
};

/// A live suite of two cases, `a` and `b`, with three repetitions and one probe. `a` is the first candidate.
const MANIFEST: &str = r#"
    schema = 1
    runner.local = { command = ["target"], model = "noisy" }
    [[suite]]
    id = "s"
    contract = "suite.toml"
    runner = "local"
    thresholds = { pass_rate = ">= 0.8" }
    floors = { defect = 1 }
    max_repetitions = 3
"#;
const CONTRACT: &str = r#"
    schema = 1
    expect = [{ contains = "right" }]
    case = [{ id = "a", input = "1" }, { id = "b", input = "2" }]
    probe = [{ id = "p", file = "rule.txt", replace = "old", with = "new" }]
"#;

fn plan() -> Plan {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("evals.toml", MANIFEST),
        ("suite.toml", CONTRACT),
        ("rule.txt", "old"),
    ] {
        fs::write(root.path().join(name), text).unwrap();
    }
    let request = Request::default();
    let project = crate::load(root.path().join("evals.toml")).unwrap();
    let digested = digest::run(project, &request, SnapshotMode::Scan).unwrap();
    check::plan(check::validate(digested, &request).unwrap(), &request)
        .unwrap()
        .plan
}

/// For each case, what its three repetitions do in the clean, edited, restored and planted arms:
///
/// `p` passes, `f` fails, `x` is a fault, `c` passes with another answer, and `u` passes without opening the probe's
/// file. Every trial in the script must be asked for, and no other.
struct Script([&'static str; 2]);

impl Script {
    fn evidence(&self, key: TrialKey) -> Evidence {
        let arm = match key.arm {
            Arm::Clean => 0,
            Arm::Edited(_) => 1,
            Arm::Restored(_) => 2,
            Arm::Planted(_) => 3,
            other => panic!("{other:?} was asked for"),
        };
        let case = key.case.position();
        let leg = self.0[case].split(' ').nth(arm).unwrap_or_default();
        let (text, opened) = match leg.chars().nth(key.repetition as usize - 1) {
            Some('p') => (format!("right {case}"), vec!["rule.txt".into()]),
            Some('c') => ("still right".into(), vec!["rule.txt".into()]),
            Some('u') => (format!("right {case}"), Vec::new()),
            Some('f') => (format!("wrong {case}"), vec!["rule.txt".into()]),
            Some('x') => return Evidence::Fault(Fault::new(FaultClass::Transport, "scripted")),
            _ => panic!("{key:?} was asked for in {:?}", self.0),
        };
        Evidence::Observed(Observation {
            turns: vec![Answer::saying(text)],
            opened: Some(opened),
            ..Observation::default()
        })
    }

    /// Enters the trials that `decide` asks for, until it has its answer.
    fn settle<T>(&self, state: &EvaluationState, decide: impl Fn() -> Decided<T>) -> T {
        loop {
            let needed = match decide() {
                Ok(answer) => return answer,
                Err(needed) => needed,
            };
            for key in needed {
                let record = TrialRecord {
                    name: state.name(key),
                    identity: Digest::default(),
                    referee: None,
                    reused: None,
                    launches: 1,
                    spent: None,
                    user_spent: None,
                    started_ms: 0,
                    ended_ms: 0,
                    evidence: self.evidence(key),
                };
                state.enter(
                    key,
                    state.score(key, &record.evidence),
                    &record,
                    LogOffset::default(),
                );
            }
        }
    }

    fn run(&self, plan: &Plan) -> SuiteResult {
        let ledger = Ledger::empty(plan);
        let state = &ledger.evaluations[0];
        let candidates = Candidates::new(state.contract);
        let preflight = Preflight::new(state);
        if self.settle(state, || preflight.run(&ledger, &state.scores())) {
            self.settle(state, || {
                let scores = state.scores();
                let trials =
                    ProbeTrials::new(state, &scores, &candidates, &state.evaluation.probes[0]);
                if let Qualification::Witness(witness) = qualify::run(&trials)? {
                    trials.votes(witness)?;
                }
                Ok(())
            });
        }
        let result = super::run(&ledger, state, &candidates);
        let scripted = self.0.concat().matches(char::is_alphabetic).count();
        assert_eq!(result.launches as usize, scripted, "{:?}", self.0);
        result
    }
}

#[test]
fn a_probes_state_follows_from_its_trials_and_none_is_wasted() {
    use ProbeState::{Caught, Missed, Unmeasured};
    use Unqualified::{CleanFails, NoEffect, Unread};
    let unqualified = ProbeState::Unqualified;
    let table = [
        // The first clear witness ends the search.
        (["ppp fff ppp fff", "ppp"], Caught, None, Some("a")),
        (["ppp p", "ppp fff ppp ffp"], Caught, None, Some("b")),
        // A case that fails clean, or leaves the file unread, is not tried or is tried last.
        (["pff", "ppp fff ppp fff"], Caught, None, Some("b")),
        (["uuu", "ppp fff ppp fff"], Caught, None, Some("b")),
        // A suspect waits until no case has proved clearer.
        (["ppp ffp", "ppp fff ppp fff"], Caught, None, Some("b")),
        (["ppp ffp ppp fff", "ppp p"], Caught, None, Some("a")),
        (["ppf ffp", "ppp ffp ppp fff"], Caught, None, Some("b")),
        // Only the fresh trials vote.
        (["ppp fff ppp fpp", "ppp"], Missed, None, Some("a")),
        (["ppp fff ppp fxp", "ppp"], Unmeasured, None, Some("a")),
        (["ppp fff ppp xpp", "ppp"], Missed, None, Some("a")),
        // A changed answer is a miss only if the clean answer is steady.
        (["ppp c", "ppp p"], Missed, None, Some("a")),
        (["ppc c", "ppp p"], unqualified, Some(NoEffect), None),
        (["ppp p", "ppp p"], unqualified, Some(NoEffect), None),
        (["ppp fpp", "ppp p"], unqualified, Some(NoEffect), None),
        (["uuu u", "uuu"], unqualified, Some(Unread), None),
        (["fff", "ffp"], unqualified, Some(CleanFails), None),
        (
            ["ppp fff ffp", "ppp p"],
            unqualified,
            Some(CleanFails),
            None,
        ),
        // A fault is never a catch, and never a miss.
        (["ppp x", "ppp c"], Unmeasured, None, None),
        (["pxx", "ppp p"], Unmeasured, None, None),
        (["x", "x"], Unmeasured, None, None),
    ];
    let plan = plan();
    for (script, state, reason, witness) in table {
        let probe = Script(script).run(&plan).probes.remove(0);
        assert_eq!(
            (probe.state, probe.reason, probe.detail.witness.as_deref()),
            (state, reason, witness),
            "{script:?}"
        );
    }
}

#[test]
fn the_verdict_keeps_the_target_and_the_evaluation_apart() {
    use Conformance::{DoesNotMeet, Meets, Unmeasured};
    // The verdict, whether the target is good, and whether the evaluation can be trusted.
    let table = [
        (["ppp fff ppp fff", "ppp"], Verdict::Pass, Meets, Meets),
        // Two of three is on the bound, and the design allows no more trials.
        (["ppp fff ppp fff", "ppf"], Verdict::Concerns, Meets, Meets),
        (
            ["ppp fff ppp fff", "pff"],
            Verdict::Fail,
            DoesNotMeet,
            Meets,
        ),
        (["ppp c", "ppp p"], Verdict::Weak, Meets, DoesNotMeet),
        (["ppp c", "fff"], Verdict::Fail, DoesNotMeet, DoesNotMeet),
        // Failing cases cannot show a defect, which says nothing about the evaluation.
        (["fff", "fff"], Verdict::Fail, DoesNotMeet, Unmeasured),
        (["uuu u", "uuu"], Verdict::Weak, Meets, DoesNotMeet),
        // A fault leaves the target unmeasured, unless no outcome of that trial could have saved it.
        (
            ["ppp fff ppp fff", "ppx"],
            Verdict::Inconclusive,
            Unmeasured,
            Meets,
        ),
        (
            ["ppp fff ppp fff", "ffx"],
            Verdict::Fail,
            DoesNotMeet,
            Meets,
        ),
        (["ppp x", "ppp p"], Verdict::Inconclusive, Meets, Unmeasured),
        (["x", "x"], Verdict::Inconclusive, Unmeasured, Unmeasured),
    ];
    let plan = plan();
    for (script, verdict, target, trust) in table {
        let suite = Script(script).run(&plan);
        assert_eq!(
            (suite.verdict, suite.target, suite.trust),
            (verdict, target, trust),
            "{script:?}"
        );
    }
}
