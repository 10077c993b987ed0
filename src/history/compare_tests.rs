//! Tables for comparisons and their warnings, over small made-up outlines.

use super::{compare::compare, difference};
use crate::{
    digest::Digest,
    format::{
        CaseOutline, ChangeOutcome, Comparator, Measure, Outline, ProbeClass, ProbeOutline, Split,
        Threshold,
        result::{Digests, Mode, ProbeState, Verdict},
    },
    stage::digest::digest_of_no_files,
};

/// The passed and the failed trials of one case, out of two that were planned.
type TrialCounts = (u32, u32);
type OutlineEdit = fn(&mut Outline);

const PASS: TrialCounts = (2, 0);
const FAIL: TrialCounts = (0, 2);

/// A whole run with the cases `c0`, `c1` and so on.
fn outline(run: &str, cases: &[TrialCounts]) -> Outline {
    let mut outline = Outline {
        suite: "suite".into(),
        run: run.into(),
        started: String::new(),
        commit: None,
        scorer_version: 1,
        verdict: Verdict::Pass,
        mode: Mode::Headless,
        live: false,
        runner: Default::default(),
        settings: Digest::default(),
        declared: None,
        digests: Digests::default(),
        repetitions: 2,
        whole: vec![Split::Dev],
        thresholds: Vec::new(),
        floors: Default::default(),
        oracles: Default::default(),
        measures: Default::default(),
        probes: Default::default(),
        cases: Default::default(),
    };
    for (number, &(passed, failed)) in cases.iter().enumerate() {
        let case = CaseOutline {
            follow_ups: Default::default(),
            unmeasured: 0,
            passed,
            failed,
            split: Split::Dev,
            waived: false,
            oracles: Default::default(),
            question: Some(number.to_string()),
            data: None,
        };
        outline.cases.insert(format!("c{number}"), case);
    }
    outline
}

fn set_probe(outline: &mut Outline, state: ProbeState) {
    let probe = ProbeOutline {
        class: ProbeClass::Defect,
        state,
        split: Split::Dev,
        waived: false,
    };
    outline.probes.insert("p".into(), probe);
}

fn note_codes(before: Outline, after: Outline, history: &[Outline]) -> Vec<String> {
    let pair = compare(&[before], &[after], history).suites.remove(0);
    pair.notes.into_iter().map(|note| note.code).collect()
}

#[test]
fn one_broken_case_is_a_regression_unless_the_suite_is_live() {
    // A case before and after, then the verdict when the suite is not live, and when it is.
    let table = [
        (PASS, PASS, Verdict::Pass, Verdict::Pass),
        (FAIL, PASS, Verdict::Pass, Verdict::Pass),
        (FAIL, FAIL, Verdict::Pass, Verdict::Pass),
        (PASS, (1, 1), Verdict::Fail, Verdict::Pass),
        ((1, 1), FAIL, Verdict::Fail, Verdict::Pass),
        (PASS, (1, 0), Verdict::Inconclusive, Verdict::Inconclusive),
        (PASS, (0, 0), Verdict::Inconclusive, Verdict::Inconclusive),
        ((0, 0), FAIL, Verdict::Inconclusive, Verdict::Inconclusive),
    ];
    for (old, new, when_not_live, when_live) in table {
        for (live, expected) in [(false, when_not_live), (true, when_live)] {
            let after = Outline {
                live,
                ..outline("2", &[new])
            };
            let comparison = compare(&[outline("1", &[old])], &[after], &[]);
            assert_eq!(
                comparison.verdict, expected,
                "{old:?} to {new:?}, live: {live}"
            );
        }
    }
}

#[test]
fn a_probe_that_was_caught_has_to_stay_caught() {
    let table = [
        (Some(ProbeState::Caught), PASS, Verdict::Pass, 0),
        (Some(ProbeState::Missed), PASS, Verdict::Weak, 1),
        (Some(ProbeState::Unqualified), PASS, Verdict::Weak, 1),
        (Some(ProbeState::Unqualified), FAIL, Verdict::Fail, 0),
        (Some(ProbeState::Missed), FAIL, Verdict::Fail, 1),
        (Some(ProbeState::Unmeasured), PASS, Verdict::Inconclusive, 0),
        (None, PASS, Verdict::Weak, 1),
    ];
    for (state, case, verdict, lost_catches) in table {
        let mut before = outline("1", &[PASS]);
        set_probe(&mut before, ProbeState::Caught);
        let mut after = outline("2", &[case]);
        if let Some(state) = state {
            set_probe(&mut after, state);
        }
        let pair = compare(&[before], &[after], &[]).suites.remove(0);
        assert_eq!(pair.verdict, verdict, "{state:?}");
        assert_eq!(pair.lost_catches.len(), lost_catches, "{state:?}");
    }
}

#[test]
fn what_a_partial_run_lacks_is_left_out_and_not_lost() {
    let mut before = outline("1", &[PASS, PASS]);
    set_probe(&mut before, ProbeState::Caught);
    let after = Outline {
        whole: Vec::new(),
        ..outline("2", &[PASS])
    };
    let pair = compare(&[before], &[after], &[]).suites.remove(0);
    assert_eq!(pair.verdict, Verdict::Pass);
    assert_eq!(pair.left_out, ["c1"]);
    assert!(pair.removed.is_empty());
}

#[test]
fn live_suites_share_one_chance_of_a_false_alarm() {
    // The cases that each suite loses. To lose n in both their trials has a p-value of 6^-n.
    let table = [
        (vec![2], vec![false]),
        (vec![3], vec![true]),
        (vec![3, 0, 0, 0, 0, 0], vec![false; 6]),
        (
            vec![4, 0, 0, 0, 0, 0],
            vec![true, false, false, false, false, false],
        ),
        (
            vec![3, 4, 0, 0, 0, 0],
            vec![true, true, false, false, false, false],
        ),
    ];
    for (losses, expected) in table {
        let mut before = Vec::new();
        let mut after = Vec::new();
        for (number, lost) in losses.iter().enumerate() {
            let suite = format!("suite{number}");
            before.push(Outline {
                suite: suite.clone(),
                ..outline("1", &vec![PASS; *lost])
            });
            after.push(Outline {
                suite,
                live: true,
                ..outline("2", &vec![FAIL; *lost])
            });
        }
        let pairs = compare(&before, &after, &[]).suites;
        let regressed: Vec<_> = pairs.iter().map(|pair| pair.regressed).collect();
        assert_eq!(regressed, expected, "{losses:?}");
    }
}

#[test]
fn a_live_suite_is_better_worse_the_same_or_undecided() {
    // How many cases there are, and each one's trials before and after.
    let table = [
        (4, (80, 0), (0, 80), ChangeOutcome::Worse),
        (4, (0, 80), (80, 0), ChangeOutcome::Better),
        (4, (78, 2), (77, 3), ChangeOutcome::Same),
        (20, (3, 0), (3, 0), ChangeOutcome::Same),
        (2, (3, 0), (3, 0), ChangeOutcome::Undecided),
        (1, (3, 0), (0, 3), ChangeOutcome::Undecided),
    ];
    for (count, old, new, expected) in table {
        let after = Outline {
            live: true,
            ..outline("2", &vec![new; count])
        };
        let comparison = compare(&[outline("1", &vec![old; count])], &[after], &[]);
        assert_eq!(comparison.suites[0].outcome, expected, "{old:?} to {new:?}");
    }
}

#[test]
fn row_numbers_without_questions_hold_only_while_the_prompts_do() {
    let mut before = outline("1", &[PASS, PASS]);
    let mut after = outline("2", &[PASS, FAIL]);
    for side in [&mut before, &mut after] {
        let case = side.cases.remove("c1").unwrap();
        side.cases.insert("rows/1".into(), case);
    }
    for case in before.cases.values_mut() {
        case.question = None;
    }
    let before = [before];
    assert!(compare(&before, &[after.clone()], &[]).suites[0].regressed);
    after.digests.prompts = Digest::of("new");
    let pair = compare(&before, &[after], &[]).suites.remove(0);
    assert_eq!((pair.paired, pair.lost), (1, 0));
    assert_eq!(pair.removed, ["rows/1 (as it was)"]);
}

#[test]
fn a_regression_points_at_the_harness_only_if_the_target_is_unchanged() {
    let table: [(OutlineEdit, &[&str], bool); 5] = [
        (|_| {}, &[], false),
        (
            |run| run.digests.contract = Digest::of("new"),
            &["contract"],
            true,
        ),
        (
            |run| run.digests.workspace = Digest::of("new"),
            &["workspace"],
            true,
        ),
        (
            |run| run.digests.subject = Digest::of("new"),
            &["subject"],
            false,
        ),
        (
            |run| run.runner.model = Some("m".into()),
            &["model (none to m)"],
            false,
        ),
    ];
    for (change, names, is_noted) in table {
        let before = outline("1", &[PASS]);
        let mut after = outline("2", &[FAIL]);
        change(&mut after);
        let differences = difference::differences(&before, &after);
        assert_eq!(serde_json::json!(differences), serde_json::json!(names));
        assert_eq!(
            note_codes(before, after, &[]) == ["harness-only"],
            is_noted,
            "{names:?}"
        );
    }
}

#[test]
fn without_a_subject_the_workspace_counts_as_the_target() {
    let mut before = outline("1", &[PASS]);
    before.digests.subject = digest_of_no_files();
    let mut after = outline("2", &[FAIL]);
    after.digests = Digests {
        workspace: Digest::of("new"),
        ..before.digests
    };
    assert!(note_codes(before, after, &[]).is_empty());
}

#[test]
fn an_evaluation_that_was_eased_since_a_red_run_is_noted() {
    let mut red = outline("1", &[PASS, FAIL]);
    red.verdict = Verdict::Fail;
    red.oracles.insert("shared".into());
    red.floors.insert(ProbeClass::Defect, 0.8);
    red.thresholds.push(Threshold {
        name: "pass_rate".into(),
        measure: Measure::PassRate,
        comparison: Comparator::AtLeast,
        bound: 0.9,
    });
    set_probe(&mut red, ProbeState::Missed);
    let table: [(&str, OutlineEdit, bool); 9] = [
        ("nothing", |_| {}, false),
        ("a higher bound", |run| run.thresholds[0].bound = 1.0, false),
        ("a lower bound", |run| run.thresholds[0].bound = 0.5, true),
        ("no threshold", |run| run.thresholds.clear(), true),
        (
            "a lower floor",
            |run| run.floors = [(ProbeClass::Defect, 0.5)].into(),
            true,
        ),
        ("no oracle", |run| run.oracles.clear(), true),
        (
            "no passing case",
            |run| run.cases.retain(|id, _| id != "c0"),
            false,
        ),
        (
            "no failing case",
            |run| run.cases.retain(|id, _| id != "c1"),
            true,
        ),
        ("no missed probe", |run| run.probes.clear(), true),
    ];
    for (name, change, is_noted) in table {
        let mut after = Outline {
            run: "2".into(),
            ..red.clone()
        };
        change(&mut after);
        assert_eq!(
            note_codes(red.clone(), after, &[]) == ["loosened"],
            is_noted,
            "{name}"
        );
    }
}

#[test]
fn three_failing_runs_without_a_new_pass_have_stalled() {
    // The runs before one in which `c0` passes and `c1` fails, newest first.
    let table = [
        (vec![[PASS, FAIL]], false),
        (vec![[PASS, FAIL], [PASS, FAIL]], true),
        (vec![[PASS, FAIL], [(0, 0), (0, 0)]], false),
        (vec![[PASS, FAIL], [FAIL, FAIL]], false),
        (vec![[PASS, FAIL], [PASS, PASS]], false),
        (vec![[PASS, FAIL], [PASS, FAIL], [FAIL, FAIL]], false),
    ];
    for (earlier, is_noted) in table {
        let history: Vec<_> = ["8", "7", "6"]
            .iter()
            .zip(&earlier)
            .map(|(run, cases)| outline(run, cases))
            .collect();
        let codes = note_codes(history[0].clone(), outline("9", &[PASS, FAIL]), &history);
        assert_eq!(codes == ["stalled"], is_noted, "{earlier:?}");
    }
}
