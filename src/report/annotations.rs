//! GitHub's workflow commands, which put each problem on its line in a pull request.

use std::{collections::HashMap, path::Path};

use crate::{
    format::{
        Place,
        result::{RunResult, Verdict},
    },
    text::inert,
};

/// `suites` has the place of each suite's declaration, and `workspace` is `GITHUB_WORKSPACE`.
pub fn render(
    result: &RunResult,
    suites: &HashMap<String, Place>,
    root: &Path,
    workspace: Option<&Path>,
) -> String {
    let repository = repository(root, workspace);
    let annotation = |blocking: bool, place: Option<&Place>, message: &str, help: Option<&str>| {
        let located = place.and_then(|place| {
            let file = root.join(&*place.file).canonicalize().ok()?;
            let file = escaped(&file.strip_prefix(repository).ok()?.to_string_lossy());
            Some(format!(
                "file={},line={},",
                file.replace(':', "%3A").replace(',', "%2C"),
                place.line.max(1)
            ))
        });
        let elsewhere = place
            .filter(|_| located.is_none())
            .map(|place| format!("{place}: "))
            .unwrap_or_default();
        let help = help
            .map(|help| format!("%0A{}", escaped(help)))
            .unwrap_or_default();
        let (level, message) = (
            if blocking { "error" } else { "warning" },
            escaped(&(elsewhere + message)),
        );
        format!(
            "::{level} {}title=trialrun::{message}{help}\n",
            located.unwrap_or_default()
        )
    };
    let problems = result.problems.iter();
    let mut lines: String = problems
        .map(|problem| {
            annotation(
                problem.blocking,
                problem.place.as_ref(),
                &problem.message,
                problem.help.as_deref(),
            )
        })
        .collect();
    // A suite with several runners has the same reasons for each.
    for suite in result
        .suites
        .chunk_by(|a, b| a.id == b.id)
        .map(|runners| &runners[0])
    {
        for reason in suite
            .reasons
            .iter()
            .filter(|reason| reason.verdict != Verdict::Unscored)
        {
            let blocking = result.exit != 0
                && (reason.verdict.exit() != 0 || reason.verdict == result.verdict);
            lines += &annotation(
                blocking,
                suites.get(&suite.id),
                &format!("{}: {}", suite.id, reason.message),
                None,
            );
        }
    }
    lines
}

/// GitHub resolves paths from the top of the repository, which may be checked out below the workspace.
fn repository<'a>(root: &'a Path, workspace: Option<&Path>) -> &'a Path {
    let workspace = workspace
        .and_then(|folder| folder.canonicalize().ok())
        .filter(|folder| root.starts_with(folder));
    let mut checkouts = root
        .ancestors()
        .filter(|folder| folder.join(".git").exists());
    match workspace {
        None => checkouts.next(),
        Some(workspace) => {
            let outermost = checkouts
                .filter(|folder| folder.starts_with(&workspace))
                .last();
            outermost.or_else(|| root.ancestors().find(|folder| *folder == workspace))
        }
    }
    .unwrap_or(root)
}

fn escaped(text: &str) -> String {
    inert(text).replace('%', "%25")
}
