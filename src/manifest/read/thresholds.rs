//! Reads a suite's `thresholds`, and checks them against its contract.

use super::{
    contract::outline::ContractOutline,
    measures::{built_in_measure_names, parse_measure},
    reader::{Reader, SeenIds},
};
use crate::{
    format::{
        ASSERTION_LIFT, ASSERTION_RATE, Comparator, LIFT, Measure, Place, Statistic, Suite,
        Threshold,
    },
    manifest::{
        parse::tree::{Node, parse_choice},
        suggest::{quoted, suggest},
    },
};

/// Reads the thresholds of a suite's table. Unless one of them counts passes, every trial must pass.
pub fn read_thresholds(reader: &mut Reader, suite: &Node) -> Vec<Threshold> {
    let mut thresholds = Vec::new();
    if let Some(table) = suite.get("thresholds") {
        let mut names = SeenIds::new();
        for (name, entry) in table.dotted_entries() {
            reader.check_unique(&mut names, "threshold", &name, &entry.place);
            thresholds.extend(read_threshold(reader, name, &entry.value));
        }
    }
    if !thresholds.iter().any(counts_passes) {
        let all_pass = Threshold {
            name: "pass_rate".into(),
            measure: Measure::PassRate,
            comparison: Comparator::AtLeast,
            bound: 1.0,
        };
        thresholds.insert(0, all_pass);
    }
    thresholds
}

fn read_threshold(reader: &mut Reader, name: String, value: &Node) -> Option<Threshold> {
    let Some((comparison, bound)) = value.as_text().and_then(parse_comparison) else {
        // The usual slip is a bare number, which the help then repeats.
        let example = value.to_text().parse().unwrap_or(0.9);
        let message = format!(
            "the threshold for {} must be a comparison in quotes",
            quoted(&name)
        );
        let help = format!("write >=, >, <=, < or ==, then a plain number, as in \">= {example}\"");
        reader.error(&value.place, message, help);
        return None;
    };
    let threshold = Threshold {
        measure: parse_measure(&name),
        name,
        comparison,
        bound,
    };
    report_if_foregone(reader, &threshold, &value.place);
    Some(threshold)
}

fn report_if_foregone(reader: &mut Reader, threshold: &Threshold, place: &Place) {
    if let Some(outcome) = foregone_outcome(threshold) {
        let message = format!("the threshold for {} {outcome}", quoted(&threshold.name));
        let help = "check its direction and scale: rates run from 0 to 1, and deviations from 0 up";
        reader.error(place, message, help);
    }
}

/// Reads a text such as `>= 0.9`.
fn parse_comparison(text: &str) -> Option<(Comparator, f64)> {
    let text = text.trim();
    let sign_length = text.find(|character| !"<>=".contains(character))?;
    let (sign, number) = text.split_at(sign_length);
    let comparator = parse_choice(sign)?;
    let bound: f64 = number.trim().parse().ok()?;
    bound.is_finite().then_some((comparator, bound))
}

fn counts_passes(threshold: &Threshold) -> bool {
    matches!(
        threshold.measure,
        Measure::PassRate | Measure::MinCaseRate | Measure::PassAny(_) | Measure::PassAll(_)
    )
}

fn is_deviation(measure: &Measure) -> bool {
    matches!(
        measure,
        Measure::Metric {
            statistic: Statistic::Stdev | Statistic::Pstdev,
            ..
        }
    )
}

/// Describes a threshold whose result the range of its measure decides in advance.
///
/// `>= 0` on a rate is let pass, because it is how a suite sets the default `pass_rate` aside.
fn foregone_outcome(threshold: &Threshold) -> Option<&'static str> {
    let highest = match &threshold.measure {
        measure if is_deviation(measure) => f64::INFINITY,
        // A contract's own metric can have any range.
        Measure::Metric { .. } => return None,
        _ => 1.0,
    };
    let bound = threshold.bound;
    let (never_met, never_missed) = match threshold.comparison {
        Comparator::AtLeast => (bound > highest, bound < 0.0),
        Comparator::Above => (bound >= highest, bound < 0.0),
        Comparator::AtMost => (bound < 0.0, bound >= highest),
        Comparator::Below => (bound <= 0.0, bound > highest),
        Comparator::Exactly => (bound < 0.0 || bound > highest, false),
    };
    if never_met {
        Some("can never be met")
    } else if never_missed {
        Some("can never be missed")
    } else {
        None
    }
}

/// Settles the thresholds on the built-in measures whose names a contract may have taken for its own.
pub fn separate_lift(
    reader: &mut Reader,
    suite: &mut Suite,
    suite_table: &Node,
    outline: &ContractOutline,
) {
    let place = suite_table.place_of("thresholds");
    let is_built_in = |name: &str| !outline.measures.contains(name);
    if is_built_in(LIFT) {
        suite.lift = take_lift(reader, suite, LIFT, place);
    }
    if is_built_in(ASSERTION_LIFT) {
        suite.assertion_lift = take_lift(reader, suite, ASSERTION_LIFT, place);
    }
    if is_built_in(ASSERTION_RATE) {
        settle_assertion_rate(reader, suite, suite_table);
    }
}

/// Takes a threshold that needs both arms from among the others.
fn take_lift(
    reader: &mut Reader,
    suite: &mut Suite,
    name: &str,
    place: &Place,
) -> Option<Threshold> {
    let mut thresholds = suite.thresholds.iter();
    let position = thresholds.position(|threshold| threshold.name == name)?;
    let lift = suite.thresholds.remove(position);
    if lift.bound.abs() > 1.0 {
        let message = format!("the threshold for `{name}` must lie from -1 to 1");
        let help = "a lift is a difference of rates, so 10 points is 0.1";
        reader.error(place, message, help);
    }
    Some(lift)
}

/// A threshold on `assertion_rate` allows for failed assertions, so it sets the default one on `pass_rate` aside.
fn settle_assertion_rate(reader: &mut Reader, suite: &mut Suite, suite_table: &Node) {
    let Some(table) = suite_table.get("thresholds") else {
        return;
    };
    let mut is_bounded = false;
    for threshold in &suite.thresholds {
        if let Measure::Metric { name, .. } = &threshold.measure
            && name == ASSERTION_RATE
            && !is_deviation(&threshold.measure)
        {
            is_bounded = true;
            let as_rate = Threshold {
                measure: Measure::PassRate,
                ..threshold.clone()
            };
            report_if_foregone(reader, &as_rate, &table.place);
        }
    }
    if is_bounded && !table.has("pass_rate") {
        let thresholds = &mut suite.thresholds;
        thresholds.retain(|threshold| threshold.measure != Measure::PassRate);
    }
}

/// Checks that every measure in a suite's thresholds is given by its contract, and has enough repetitions.
pub fn check_measures(
    reader: &mut Reader,
    suite: &Suite,
    suite_table: &Node,
    outline: &ContractOutline,
) {
    let Some(table) = suite_table.get("thresholds") else {
        return;
    };
    for (name, entry) in table.dotted_entries() {
        if name != LIFT && name != ASSERTION_LIFT {
            check_measure(reader, &name, &entry.place, suite, outline);
        }
    }
}

fn check_measure(
    reader: &mut Reader,
    name: &str,
    place: &Place,
    suite: &Suite,
    outline: &ContractOutline,
) {
    match parse_measure(name) {
        Measure::Recall | Measure::CleanPrecision if !outline.has_findings => {
            let message = format!("`{name}` is measured from findings, and there are none");
            let help = "add [findings] to the contract, or remove the threshold";
            reader.error(place, message, help);
        }
        Measure::Metric { name: metric, .. }
            if metric != ASSERTION_RATE
                && !outline.measures.contains(&metric)
                && !outline.incomplete =>
        {
            let declared = outline.measures.iter().map(String::as_str);
            let otherwise = "define it as a [metric.NAME], or as an oracle with gate = false";
            let help = suggest(&metric, built_in_measure_names().chain(declared), otherwise);
            reader.error(place, format!("unknown measure {}", quoted(name)), help);
        }
        measure => {
            let needed = repetitions_needed(&measure);
            if suite.repetitions < needed {
                let message = format!(
                    "{} cannot be measured with repetitions = {}",
                    quoted(name),
                    suite.repetitions
                );
                let help = format!("set `repetitions` to {needed} or more");
                reader.warn(place, message, help);
            }
        }
    }
}

fn repetitions_needed(measure: &Measure) -> u32 {
    match measure {
        Measure::PassAny(draws) | Measure::PassAll(draws) => *draws,
        Measure::Stability => 2,
        _ if is_deviation(measure) => 2,
        _ => 1,
    }
}
