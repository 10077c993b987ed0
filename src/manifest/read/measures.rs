//! The names of measures, which thresholds use and which metrics and oracles must not take.

use crate::{
    format::{ASSERTION_RATE, LIFT, Measure, Statistic},
    manifest::parse::tree::parse_choice,
};

const BUILT_IN: &[(&str, Measure)] = &[
    ("pass_rate", Measure::PassRate),
    ("min_case_rate", Measure::MinCaseRate),
    ("stability", Measure::Stability),
    ("recall", Measure::Recall),
    ("clean_precision", Measure::CleanPrecision),
];

/// Lists the built-in measures as help texts write them.
pub fn built_in_measure_names<'a>() -> impl Iterator<Item = &'a str> + Clone {
    BUILT_IN
        .iter()
        .map(|(name, _)| *name)
        .chain(["pass@K", "pass^K", LIFT, ASSERTION_RATE])
}

/// Interprets the name of a measure. Any name that is not built in is taken for that of a metric, which may be
/// followed by a statistic, as in `score.stdev`.
pub fn parse_measure(name: &str) -> Measure {
    if let Some((_, measure)) = BUILT_IN.iter().find(|(built_in, _)| *built_in == name) {
        return measure.clone();
    }
    if let Some(draws) = draws_after("pass@", name) {
        return Measure::PassAny(draws);
    }
    if let Some(draws) = draws_after("pass^", name) {
        return Measure::PassAll(draws);
    }
    if let Some((metric, suffix)) = name.rsplit_once('.')
        && let Some(statistic) = parse_choice(suffix)
    {
        return Measure::Metric {
            name: metric.into(),
            statistic,
        };
    }
    Measure::Metric {
        name: name.into(),
        statistic: Statistic::Overall,
    }
}

/// Reads the K of `pass@K` or `pass^K`.
fn draws_after(prefix: &str, name: &str) -> Option<u32> {
    let draws = name.strip_prefix(prefix)?.parse().ok()?;
    (draws > 0).then_some(draws)
}

/// Whether a threshold on `name` would mean something other than a contract's own measure of that name.
pub fn is_reserved_name(name: &str) -> bool {
    !matches!(
        parse_measure(name),
        Measure::Metric {
            statistic: Statistic::Overall,
            ..
        }
    )
}
