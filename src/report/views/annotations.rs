//! GitHub's workflow commands, which put each problem on its line in a pull request.

use std::{collections::HashMap, path::Path};

use crate::{
    format::{
        Place,
        result::{Reason, RunResult, Verdict},
    },
    report::input::{is_red_run, is_red_verdict},
    text::inert,
};

/// `suite_places` says where each suite is declared, and `workspace` is `GITHUB_WORKSPACE`.
pub fn render(
    result: &RunResult,
    suite_places: &HashMap<String, Place>,
    root: &Path,
    workspace: Option<&Path>,
) -> String {
    let repository = repository_top(root, workspace).unwrap_or(root);
    let mut lines = String::new();
    for problem in &result.problems {
        let annotation = Annotation {
            blocking: problem.blocking,
            place: problem.place.as_ref(),
            message: &problem.message,
            help: problem.help.as_deref(),
        };
        lines += &annotation.command(root, repository);
    }
    // A suite with several runners has the same reasons for each.
    for on_each_runner in result.suites.chunk_by(|a, b| a.id == b.id) {
        let suite = &on_each_runner[0];
        for reason in &suite.reasons {
            if reason.verdict == Verdict::Unscored {
                continue;
            }
            let annotation = Annotation {
                blocking: fails_the_run(result, reason),
                place: suite_places.get(&suite.id),
                message: &format!("{}: {}", suite.id, reason.message),
                help: None,
            };
            lines += &annotation.command(root, repository);
        }
    }
    lines
}

/// Under `--strict`, a concern fails the run too, and is then the run's verdict.
fn fails_the_run(result: &RunResult, reason: &Reason) -> bool {
    is_red_run(result) && (is_red_verdict(reason.verdict) || reason.verdict == result.verdict)
}

/// One error or warning for GitHub to show.
struct Annotation<'a> {
    blocking: bool,
    place: Option<&'a Place>,
    message: &'a str,
    help: Option<&'a str>,
}

impl Annotation<'_> {
    /// The workflow command, as a whole line.
    fn command(&self, root: &Path, repository: &Path) -> String {
        let level = if self.blocking { "error" } else { "warning" };
        let mut location = String::new();
        let mut message = self.message.to_owned();
        if let Some(place) = self.place {
            match location_properties(place, root, repository) {
                Some(properties) => location = properties,
                None => message = format!("{place}: {message}"),
            }
        }
        let mut command = format!("::{level} {location}title=trialrun::{}", escape(&message));
        if let Some(help) = self.help {
            command += &format!("%0A{}", escape(help));
        }
        command + "\n"
    }
}

/// The `file` and `line` properties, each with its comma. There are none for a file that the repository lacks.
fn location_properties(place: &Place, root: &Path, repository: &Path) -> Option<String> {
    let absolute = root.join(&*place.file).canonicalize().ok()?;
    let relative = absolute.strip_prefix(repository).ok()?;
    let file = escape(&relative.to_string_lossy())
        .replace(':', "%3A")
        .replace(',', "%2C");
    Some(format!("file={file},line={},", place.line.max(1)))
}

/// GitHub resolves paths from the top of the repository, which may be checked out below the workspace.
fn repository_top<'a>(root: &'a Path, workspace: Option<&Path>) -> Option<&'a Path> {
    let workspace = workspace
        .and_then(|folder| folder.canonicalize().ok())
        .filter(|folder| root.starts_with(folder));
    let mut checkouts = root
        .ancestors()
        .filter(|folder| folder.join(".git").exists());
    let Some(workspace) = workspace else {
        return checkouts.next();
    };
    let outermost = checkouts
        .filter(|folder| folder.starts_with(&workspace))
        .last();
    outermost.or_else(|| root.ancestors().find(|folder| *folder == workspace))
}

/// GitHub decodes percent escapes in a command. Line breaks need none, since inert text has no line breaks.
fn escape(text: &str) -> String {
    inert(text).replace('%', "%25")
}
