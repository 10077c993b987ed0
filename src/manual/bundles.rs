//! Makes a bundle for each trial of a plan, and names its files.

use std::path::Path;

use super::{answerable::require_answerable, prompt_file::prompt_text};
use crate::{
    digest::Digest,
    error::Error,
    format::{Bundle, Case},
    ledger::{Arm, EvaluationState, Ledger, TrialKey},
    runner::prompt::turn_count,
    stage::{check::PlannedRun, digest::matching_files},
};

/// The most characters of a case's id that go into a file name.
const LONGEST_SLUG: usize = 48;

/// The bundles of all clean trials. `on_prompt` is given each with its prompt, so that prompts need not be kept.
pub fn of_plan(
    planned: &PlannedRun,
    mut on_prompt: impl FnMut(&Bundle, &str) -> Result<(), Error>,
) -> Result<Vec<Bundle>, Error> {
    let ledger = Ledger::empty(&planned.plan);
    for state in &ledger.evaluations {
        require_answerable(state)?;
    }
    let tree = &planned.checked.tree;
    let mut bundles = Vec::new();
    for state in &ledger.evaluations {
        let suite = &state.evaluation.suite;
        let loaded = &planned.checked.project.contracts[&suite.contract];
        let suite_files = matching_files(tree, &[&suite.subjects[..], &suite.fixtures].concat());
        for index in state.own_cases() {
            let case = state.case(index);
            let case_files = loaded.layer(&case.files);
            let paths = suite_files
                .iter()
                .map(|(path, _)| *path)
                .chain(case_files.0.keys().map(String::as_str))
                .collect();
            let prompt = prompt_text(state.contract, case, &tree.with_layer(&case_files), paths)?;
            let name = case_name(&case.id, &prompt);
            for key in state.repetitions(Arm::Clean, index) {
                let bundle = bundle_for(state, case, key, &name);
                on_prompt(&bundle, &prompt)?;
                bundles.push(bundle);
            }
        }
    }
    Ok(bundles)
}

/// The start of the names of a case's files: its id, made safe for any file system, and a digest of id and prompt.
///
/// Users keep replies under these names, so the bytes that are hashed must never change.
fn case_name(id: &str, prompt: &str) -> String {
    let slug: String = id
        .chars()
        .take(LONGEST_SLUG)
        .map(|letter| {
            if letter.is_ascii_alphanumeric() {
                letter
            } else {
                '-'
            }
        })
        .collect();
    format!("{slug}.{}", Digest::of_json(&(id, prompt)).short())
}

fn bundle_for(state: &EvaluationState, case: &Case, key: TrialKey, case_name: &str) -> Bundle {
    let folder = Path::new(&state.evaluation.suite.id);
    let stem = format!("{case_name}.{}", key.repetition);
    let replies = match turn_count(case) {
        1 => vec![folder.join(format!("{stem}.reply.md"))],
        turns => (1..=turns)
            .map(|turn| folder.join(format!("{stem}.reply-{turn}.md")))
            .collect(),
    };
    Bundle {
        trial: state.name(key),
        prompt: folder.join(format!("{stem}.prompt.md")),
        replies,
        files: folder.join(format!("{stem}.files")),
    }
}

#[cfg(test)]
mod tests {
    use super::case_name;

    #[test]
    fn a_bundle_keeps_the_name_that_the_first_release_gave_it() {
        let prompt = "# File \"a.md\"\n\n```\n# Title\n\n## Limits\n\nYou must ask at most 3 times. Stop.\n\n\
                      1. Read it.\n2. Send it.\n\n| A |\n|---|\n| b |\n\nStop.\n```\n\n# Task\n\nHello\n";
        assert_eq!(
            case_name("late_refund.1", prompt),
            "late-refund-1.9326836c7493"
        );
    }
}
