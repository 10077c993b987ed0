//! A table of a suite's assertions, each with its own words and how often it held in each arm.

use super::second_arm::arm_names;
use crate::{
    format::result::{AssertionResult, SuiteResult},
    text::{brief, count},
};

/// The HTML and JSON reports have the rest.
const MOST_ROWS: usize = 20;
const NAME_WIDTH: usize = 60;
const TEXT_WIDTH: usize = 100;

/// The lines are inert. There are none where no case has several assertions, since the cases then say it all.
pub fn lines(suite: &SuiteResult) -> Vec<String> {
    if suite.cases.iter().all(|case| case.assertions.len() < 2) {
        return Vec::new();
    }
    let mut rows = Vec::new();
    for case in &suite.cases {
        rows.extend(
            case.assertions
                .iter()
                .map(|assertion| (&case.id, assertion)),
        );
    }
    let total = rows.len();
    // What differs between the arms comes first, and then what fails.
    rows.sort_by_key(|(_, assertion)| {
        let [held, of] = assertion.held;
        let differs = assertion
            .against
            .is_some_and(|other| other != assertion.held);
        (!differs || assertion.about_subject, held == of)
    });
    rows.truncate(MOST_ROWS);

    let headings = match &suite.against {
        Some(against) => arm_names(against).to_vec(),
        None => vec!["held"],
    };
    let mut lines = vec![format!("{}  assertion", columns(&headings))];
    lines.extend(
        rows.iter()
            .map(|(case, assertion)| row(case, assertion, headings.len())),
    );
    if total > MOST_ROWS {
        lines.push(format!(
            "and {}",
            count(total - MOST_ROWS, "more assertion")
        ));
    }
    lines
}

fn row(case: &str, assertion: &AssertionResult, arms: usize) -> String {
    let counts = [assertion.held].into_iter().chain(assertion.against);
    let cells: Vec<_> = counts
        .take(arms)
        .map(|[held, of]| format!("{held}/{of}"))
        .collect();
    let remark = if assertion.about_subject {
        " (not in the lift)"
    } else {
        ""
    };
    format!(
        "{}  case {}, `{}`{remark}: {}",
        columns(&cells),
        brief(case, NAME_WIDTH),
        brief(&assertion.id, NAME_WIDTH),
        brief(&assertion.text, TEXT_WIDTH)
    )
}

fn columns(cells: &[impl AsRef<str>]) -> String {
    let padded: Vec<_> = cells
        .iter()
        .map(|cell| format!("{:>7}", cell.as_ref()))
        .collect();
    padded.join("  ")
}
