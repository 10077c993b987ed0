//! A suite's `thresholds`.

use std::collections::HashMap;

use super::{contracts::Outline, reader::Reader};
use crate::{
    format::{Comparator, Measure, Statistic, Suite, Threshold},
    manifest::{
        diagnostic::{quoted, suggest},
        tree::{Node, choice},
    },
};

const BUILT_IN: &[(&str, Measure)] = &[
    ("pass_rate", Measure::PassRate),
    ("min_case_rate", Measure::MinCaseRate),
    ("stability", Measure::Stability),
    ("recall", Measure::Recall),
    ("clean_precision", Measure::CleanPrecision),
];

pub fn read(reader: &mut Reader, suite: &Node) -> Vec<Threshold> {
    let (mut thresholds, mut seen) = (Vec::new(), HashMap::new());
    for (name, entry) in suite
        .get("thresholds")
        .map(Node::leaves)
        .unwrap_or_default()
    {
        reader.unique(&mut seen, "threshold", &name, &entry.place);
        let Some((comparison, bound)) = entry.value.as_text().and_then(comparison) else {
            let example = entry.value.to_label().parse().unwrap_or(0.9);
            let message = format!(
                "the threshold for {} must be a comparison in quotes",
                quoted(&name)
            );
            let help =
                format!("write >=, >, <=, < or ==, then a plain number, as in \">= {example}\"");
            reader.error(&entry.value.place, message, help);
            continue;
        };
        let threshold = Threshold {
            measure: measure(&name),
            name,
            comparison,
            bound,
        };
        if let Some(slip) = slip(&threshold) {
            let message = format!("the threshold for {} {slip}", quoted(&threshold.name));
            let help =
                "check its direction and scale: rates run from 0 to 1, and deviations from 0 up";
            reader.error(&entry.value.place, message, help);
        }
        thresholds.push(threshold);
    }
    let counts_passes = |measure: &Measure| {
        matches!(
            measure,
            Measure::PassRate | Measure::MinCaseRate | Measure::PassAny(_) | Measure::PassAll(_)
        )
    };
    if !thresholds
        .iter()
        .any(|threshold| counts_passes(&threshold.measure))
    {
        let name = "pass_rate".into();
        thresholds.insert(
            0,
            Threshold {
                name,
                measure: Measure::PassRate,
                comparison: Comparator::AtLeast,
                bound: 1.0,
            },
        );
    }
    thresholds
}

fn comparison(text: &str) -> Option<(Comparator, f64)> {
    let text = text.trim();
    let (sign, number) = text.split_at(text.find(|c| !"<>=".contains(c))?);
    choice(sign).zip(
        number
            .trim()
            .parse()
            .ok()
            .filter(|bound: &f64| bound.is_finite()),
    )
}

/// Any name that is not built in is taken for a metric's.
pub fn measure(name: &str) -> Measure {
    let draws = |prefix| name.strip_prefix(prefix)?.parse().ok().filter(|k| *k > 0);
    let built_in = BUILT_IN
        .iter()
        .find(|(known, _)| *known == name)
        .map(|(_, measure)| measure.clone());
    built_in
        .or(draws("pass@").map(Measure::PassAny))
        .or(draws("pass^").map(Measure::PassAll))
        .unwrap_or_else(|| {
            let suffixed = name
                .rsplit_once('.')
                .and_then(|(name, suffix)| Some((name, choice(suffix)?)));
            let (name, statistic) = suffixed.unwrap_or((name, Statistic::Overall));
            Measure::Metric {
                name: name.into(),
                statistic,
            }
        })
}

/// `>= 0` on a rate is no slip: it is how a suite sets the default `pass_rate` aside.
fn slip(threshold: &Threshold) -> Option<&'static str> {
    let top = match threshold.measure {
        Measure::Metric {
            statistic: Statistic::Stdev | Statistic::Pstdev,
            ..
        } => f64::INFINITY,
        Measure::Metric { .. } => return None,
        _ => 1.0,
    };
    let bound = threshold.bound;
    let (never_passes, cannot_fail) = match threshold.comparison {
        Comparator::AtLeast => (bound > top, bound < 0.0),
        Comparator::Above => (bound >= top, bound < 0.0),
        Comparator::AtMost => (bound < 0.0, bound >= top),
        Comparator::Below => (bound <= 0.0, bound > top),
        Comparator::Exactly => (bound < 0.0 || bound > top, false),
    };
    never_passes
        .then_some("can never be met")
        .or(cannot_fail.then_some("can never be missed"))
}

/// Checks that the suite's contract gives every measure that its thresholds name.
pub fn check(reader: &mut Reader, suite: &Suite, node: &Node, outline: &Outline) {
    for (name, entry) in node.get("thresholds").map(Node::leaves).unwrap_or_default() {
        let repetitions = match measure(&name) {
            Measure::Recall | Measure::CleanPrecision if !outline.has_findings => {
                let help = "add [findings] to the contract, or remove the threshold";
                reader.error(
                    &entry.place,
                    format!("`{name}` is measured from findings, and there are none"),
                    help,
                );
                continue;
            }
            Measure::Metric { name: metric, .. }
                if !outline.measures.contains(&metric) && !outline.incomplete =>
            {
                let built_in = BUILT_IN
                    .iter()
                    .map(|(name, _)| *name)
                    .chain(["pass@K", "pass^K"]);
                let known = built_in.chain(outline.measures.iter().map(String::as_str));
                let help = suggest(
                    &metric,
                    known,
                    "define it as a [metric.NAME], or as an oracle with gate = false",
                );
                reader.error(
                    &entry.place,
                    format!("unknown measure {}", quoted(&name)),
                    help,
                );
                continue;
            }
            Measure::PassAny(draws) | Measure::PassAll(draws) => draws,
            Measure::Stability
            | Measure::Metric {
                statistic: Statistic::Stdev | Statistic::Pstdev,
                ..
            } => 2,
            _ => 1,
        };
        if suite.repetitions < repetitions {
            let message = format!(
                "{} cannot be measured with repetitions = {}",
                quoted(&name),
                suite.repetitions
            );
            reader.warn(
                &entry.place,
                message,
                format!("set `repetitions` to {repetitions} or more"),
            );
        }
    }
}
