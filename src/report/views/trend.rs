//! `trend` as plain text: a heading for each series of comparable runs, and a line for each run.

use crate::{figures::decimals, history::TrendSeries, text::inert};

/// How many characters of a commit's id are shown.
const COMMIT_WIDTH: usize = 7;

pub fn render(all_series: &[TrendSeries]) -> String {
    let mut out = String::new();
    for series in all_series {
        write_heading(&mut out, series);
        write_runs(&mut out, series);
    }
    out
}

fn write_heading(out: &mut String, series: &TrendSeries) {
    *out += &format!("{} on {}", series.suite, series.runner);
    if let Some(model) = &series.model {
        *out += &format!(" ({})", inert(model));
    }
    if !series.differences.is_empty() {
        *out += &format!(", with other {}", inert(&series.differences.join(", ")));
    }
    out.push('\n');
}

fn write_runs(out: &mut String, series: &TrendSeries) {
    for point in &series.points {
        let commit = point
            .commit
            .as_deref()
            .and_then(|id| id.get(..COMMIT_WIDTH))
            .unwrap_or("-");
        *out += &format!(
            "    {}  {commit:COMMIT_WIDTH$}  {:12}  {}/{} cases, {}/{} caught",
            point.run,
            point.verdict.to_string(),
            point.passing_cases,
            point.cases,
            point.caught,
            point.probes,
        );
        for (name, value) in &point.measures {
            if let Some(value) = value {
                let digits = decimals(&[*value]);
                *out += &format!(", {} {value:.digits$}", inert(name));
            }
        }
        out.push('\n');
    }
}
