//! The one table of a suite's runners, prompts and arms, with a column for each, and what it shows.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{
    second_arm::{self, arm_names},
    suites::estimate,
};
use crate::{
    format::{
        ASSERTION_LIFT, ASSERTION_RATE, AgainstResult, ArmSummary, ChangeOutcome, Conformance,
        LIFT, Lineup, Measured, PairOutcome, Split,
        result::{Decision, ProbeState, SuiteResult},
    },
    report::input::Report,
    stage::score::is_blocked,
    text::{count, dollars, duration},
};

const PASS_RATE: &str = "pass_rate";

/// Its text is not yet inert. `types.d.ts` describes it too.
#[derive(Serialize)]
pub struct LineupTable {
    pub suite: String,
    pub columns: Vec<String>,
    pub rows: Vec<LineupRow>,
    /// The passed trials by tag, the tags in which the columns differ most first.
    pub tags: Vec<LineupRow>,
    /// Which evaluation is better, in sentences.
    pub findings: Vec<String>,
}

#[derive(Serialize)]
pub struct LineupRow {
    pub label: String,
    pub threshold: Option<String>,
    pub cells: Vec<LineupCell>,
}

/// It is empty where the row does not apply to the column.
#[derive(Default, Serialize)]
pub struct LineupCell {
    pub text: String,
    /// For a share: its low end, value and high end, from 0 to 1.
    range: Option<[f64; 3]>,
    decision: Option<Conformance>,
}

impl From<String> for LineupCell {
    fn from(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }
}

/// One arm, with the result of its evaluation.
#[derive(Clone, Copy)]
struct LineupColumn<'a> {
    arm: &'a ArmSummary,
    suite: &'a SuiteResult,
}

impl<'a> LineupColumn<'a> {
    fn measures(self) -> &'a BTreeMap<String, Measured> {
        match &self.suite.against {
            Some(against) if self.arm.is_second_arm => &against.measures,
            _ => &self.suite.measures,
        }
    }

    /// The result, unless this is its second arm.
    fn target(self) -> Option<&'a SuiteResult> {
        (!self.arm.is_second_arm).then_some(self.suite)
    }

    fn against(self) -> Option<&'a AgainstResult> {
        self.target()?.against.as_ref()
    }

    /// The passed and the measured trials of the cases with this tag.
    fn tagged(self, tag: &str) -> [u32; 2] {
        let splits = [&self.arm.tags, &self.arm.held_out_tags];
        let counts = splits.into_iter().filter_map(|tags| tags.get(tag));
        counts.fold([0, 0], |sum, more| [sum[0] + more[0], sum[1] + more[1]])
    }
}

pub fn tables<'a>(report: &'a Report) -> impl ExactSizeIterator<Item = LineupTable> + 'a {
    let lineups = report.result.lineups.iter();
    lineups.map(|lineup| table(report, lineup))
}

fn table(report: &Report, lineup: &Lineup) -> LineupTable {
    let columns: Vec<_> = lineup
        .arms
        .iter()
        .map(|arm| LineupColumn {
            arm,
            suite: &report.result.suites[arm.evaluation],
        })
        .collect();
    let mut rows = measure_rows(&columns);
    rows.extend(strength_rows(&columns));
    rows.extend(effort_rows(&columns));
    rows.retain(|row| row.cells.iter().any(|cell| !cell.text.is_empty()));
    let tags = tag_rows(&columns);
    let mut findings = findings(&lineup.pairs, &columns);
    let mut cases = columns[0].suite.cases.iter();
    if !tags.is_empty() && !report.reveal && cases.any(|case| case.split == Split::HeldOut) {
        findings.push("Held-out cases count under no tag without `--reveal`.".into());
    }
    LineupTable {
        suite: lineup.suite.clone(),
        columns: columns.iter().map(|&one| heading(one, &columns)).collect(),
        rows,
        tags,
        findings,
    }
}

/// What tells a column's evaluation from the others: its prompt, its runner, both, or nothing.
fn name(column: LineupColumn, all: &[LineupColumn]) -> Vec<String> {
    let mut parts = Vec::from_iter(column.arm.prompt.clone());
    let runner = &column.suite.runner;
    if all
        .iter()
        .any(|other| other.suite.runner.name != runner.name)
    {
        let declared = runner.declared_name();
        let has_other_models = all.iter().any(|other| {
            other.suite.runner.declared_name() == declared && other.suite.runner.name != runner.name
        });
        let is_only_runner = all
            .iter()
            .all(|other| other.suite.runner.declared_name() == declared);
        parts.push(match &runner.model {
            Some(model) if is_only_runner => model.clone(),
            Some(model) if has_other_models => format!("{declared}@{model}"),
            _ => runner.name.clone(),
        });
    }
    parts
}

fn heading(column: LineupColumn, all: &[LineupColumn]) -> String {
    let mut parts = name(column, all);
    if let Some(against) = &column.suite.against {
        parts.push(arm_names(against)[usize::from(column.arm.is_second_arm)].into());
    }
    parts.join(", ")
}

fn row<Cell: Into<LineupCell>>(
    label: &str,
    columns: &[LineupColumn],
    cell: impl Fn(LineupColumn) -> Option<Cell>,
) -> LineupRow {
    let cells = columns.iter().map(|&column| cell(column).map(Cell::into));
    LineupRow {
        label: label.into(),
        threshold: None,
        cells: cells.map(Option::unwrap_or_default).collect(),
    }
}

/// The pass rate, how each evaluation did against its second arm, and then the other measures.
fn measure_rows(columns: &[LineupColumn]) -> Vec<LineupRow> {
    let against = columns.iter().find_map(|column| column.against());
    let what = against.map_or("", |against| &against.what);
    let mut rows = vec![
        measure_row(PASS_RATE, columns),
        lift_row(LIFT, columns, |against| Some(&against.lift)),
        lift_row(ASSERTION_LIFT, columns, |against| {
            against.assertions_held.and(Some(&against.assertion_lift))
        }),
        row(&format!("against {what}"), columns, |column| {
            Some(outcome_cell(column.against()?.outcome))
        }),
        row("assertions held", columns, |column| {
            let held = column.suite.against.as_ref()?.assertions_held?;
            let [held, of] = if column.arm.is_second_arm {
                held.before
            } else {
                held.after
            };
            Some(format!("{held}/{of}"))
        }),
    ];
    let mut names = BTreeSet::new();
    for column in columns {
        let against = column.suite.against.as_ref();
        let repeats_passes = against.is_some_and(|against| against.assertions_held.is_none());
        for (name, measured) in &column.suite.measures {
            if name != ASSERTION_RATE || !repeats_passes || measured.threshold.is_some() {
                names.insert(name.as_str());
            }
        }
    }
    names.retain(|name| ![PASS_RATE, LIFT, ASSERTION_LIFT].contains(name));
    rows.extend(names.into_iter().map(|name| measure_row(name, columns)));
    rows
}

fn measure_row(name: &str, columns: &[LineupColumn]) -> LineupRow {
    let mut measures = columns.iter().filter_map(|one| one.measures().get(name));
    LineupRow {
        threshold: measures.find_map(|measured| measured.threshold.clone()),
        ..row(name, columns, |column| {
            let measured = column.measures().get(name)?;
            let range = match (measured.low, measured.value, measured.high) {
                (Some(low), Some(value), Some(high)) => Some([low, value, high]),
                _ => None,
            };
            Some(LineupCell {
                text: estimate(measured).unwrap_or("unmeasured".into()),
                range,
                decision: measured.decision,
            })
        })
    }
}

fn lift_row(
    name: &str,
    columns: &[LineupColumn],
    lift: fn(&AgainstResult) -> Option<&Measured>,
) -> LineupRow {
    let mut lifts = columns.iter().filter_map(|column| lift(column.against()?));
    LineupRow {
        threshold: lifts.find_map(|measured| measured.threshold.clone()),
        ..row(name, columns, |column| {
            let measured = lift(column.against()?)?;
            Some(LineupCell {
                text: second_arm::lift(measured, column.suite.live).unwrap_or("unmeasured".into()),
                range: None,
                decision: measured.decision,
            })
        })
    }
}

fn outcome_cell(outcome: ChangeOutcome) -> LineupCell {
    let (text, decision) = match outcome {
        ChangeOutcome::Better => ("better", Some(Conformance::Meets)),
        ChangeOutcome::Worse => ("worse", Some(Conformance::DoesNotMeet)),
        ChangeOutcome::Same => ("the same", None),
        ChangeOutcome::Undecided => ("cannot be told", None),
    };
    LineupCell {
        decision,
        ..String::from(text).into()
    }
}

/// The caught probes of each class. One that could not be tried is no miss.
fn strength_rows(columns: &[LineupColumn]) -> Vec<LineupRow> {
    let classes = columns.iter().flat_map(|one| one.suite.strength.keys());
    let rows = BTreeSet::from_iter(classes).into_iter().map(|class| {
        row(&format!("{class} probes caught"), columns, |column| {
            let suite = column.target()?;
            let strength = suite.strength.get(class)?;
            let probes = suite.probes.iter().filter(|probe| probe.class == *class);
            let untried = probes
                .filter(|probe| probe.state == ProbeState::Unmeasured || is_blocked(suite, probe))
                .count();
            let mut cell = LineupCell::from(format!("{}/{}", strength.caught, strength.total));
            match strength.decision {
                Decision::Meets => cell.decision = Some(Conformance::Meets),
                _ if untried > 0 => cell.text += &format!(", {untried} not tried"),
                Decision::DoesNotMeet => cell.decision = Some(Conformance::DoesNotMeet),
                Decision::Undeclared => {}
            }
            Some(cell)
        })
    });
    rows.collect()
}

fn effort_rows(columns: &[LineupColumn]) -> [LineupRow; 4] {
    [
        row("tokens a trial", columns, |column| {
            Some(format!("{:.0}", column.arm.tokens?))
        }),
        row("cost a trial", columns, |column| {
            column.arm.cost.map(dollars)
        }),
        row("median time", columns, |column| {
            Some(duration(column.arm.duration_ms?.median))
        }),
        row("95th-percentile time", columns, |column| {
            Some(duration(column.arm.duration_ms?.p95))
        }),
    ]
}

fn tag_rows(columns: &[LineupColumn]) -> Vec<LineupRow> {
    let mut tags = BTreeSet::new();
    for LineupColumn { arm, .. } in columns {
        tags.extend(arm.tags.keys().chain(arm.held_out_tags.keys()));
    }
    let rows = tags.into_iter().map(|tag| {
        row(tag, columns, |column| {
            let [passed, measured] = column.tagged(tag);
            if measured == 0 {
                return Some(String::from("unmeasured").into());
            }
            let rate = f64::from(passed) / f64::from(measured);
            Some(LineupCell {
                text: format!("{passed}/{measured}"),
                range: Some([0.0, rate, rate]),
                decision: None,
            })
        })
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by(|a, b| spread(b).total_cmp(&spread(a)));
    rows
}

/// The highest share in a row less the lowest.
fn spread(row: &LineupRow) -> f64 {
    let shares = row.cells.iter().filter_map(|cell| Some(cell.range?[1]));
    shares.clone().fold(0.0, f64::max) - shares.fold(1.0, f64::min)
}

/// Sets the leading evaluation against each of the others.
fn findings(pairs: &[PairOutcome], columns: &[LineupColumn]) -> Vec<String> {
    let Some(first) = pairs.first() else {
        return Vec::new();
    };
    let name_at = |position| {
        let column = columns.iter().find(|one| one.arm.evaluation == position);
        column.map_or(String::new(), |&one| name(one, columns).join(", "))
    };
    let leader = name_at(first.ahead);
    let mut findings = Vec::new();
    let mut needs_trials = false;
    for pair in pairs.iter().filter(|pair| pair.ahead == first.ahead) {
        let other = name_at(pair.behind);
        let Some(lift) = second_arm::lift(&pair.lift, pair.lift.low.is_some()) else {
            let why = pair.lift.basis.as_deref().unwrap_or_default();
            findings.push(format!(
                "`{leader}` and `{other}` cannot be compared: {why}."
            ));
            continue;
        };
        let relation = match pair.outcome {
            ChangeOutcome::Better => "is better than",
            ChangeOutcome::Worse => "is worse than",
            ChangeOutcome::Same => "passes as often as",
            ChangeOutcome::Undecided => "cannot be told from",
        };
        needs_trials |= pair.outcome == ChangeOutcome::Undecided;
        findings.push(format!("`{leader}` {relation} `{other}`: lift {lift}."));
    }
    if needs_trials {
        let trials = count(columns[0].suite.repetitions as usize, "trial");
        let mut advice = format!("The test takes {trials} of each case");
        if pairs.len() > 1 {
            advice += &format!(", and allows for {} pairs", pairs.len());
        }
        findings.push(advice + ". More cases or `repetitions` may settle it.");
    }
    findings
}
