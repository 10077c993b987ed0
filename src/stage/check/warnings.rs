//! Keeps the warnings of a project with many suites few enough to be read.

use std::collections::{HashMap, HashSet};

use super::select;
use crate::{
    format::{Request, Suite},
    manifest::{Diagnostic, Project, Severity},
    text::count,
};

/// How many warnings of one kind are shown. The rest are counted.
const MOST_ALIKE: usize = 3;

/// A request that names suites gets all of their warnings and none of the others'. Any other gets each kind once.
pub fn thin_out(diagnostics: &mut Vec<Diagnostic>, project: &Project, request: &Request) {
    if request.suites.is_empty() {
        fold_alike(diagnostics);
        return;
    }
    let asked_for = sources(project, select::matching_suites(project, request));
    let of_any_suite = sources(project, &project.manifest.suites);
    diagnostics.retain(|diagnostic| {
        let file = &*diagnostic.place.file;
        diagnostic.severity != Severity::Warning
            || asked_for.contains(file)
            || !of_any_suite.contains(file)
    });
}

fn sources<'p>(
    project: &'p Project,
    suites: impl IntoIterator<Item = &'p Suite>,
) -> HashSet<&'p str> {
    suites
        .into_iter()
        .flat_map(|suite| &project.contracts[&suite.contract].sources)
        .map(String::as_str)
        .collect()
}

/// A habit of a repository shows in hundreds of its files, and would bury everything else.
fn fold_alike(diagnostics: &mut Vec<Diagnostic>) {
    let mut alike = HashMap::<String, usize>::new();
    for diagnostic in diagnostics.iter() {
        if diagnostic.severity == Severity::Warning {
            *alike.entry(diagnostic.message.clone()).or_default() += 1;
        }
    }
    alike.retain(|_, places| *places > MOST_ALIKE);
    let mut shown = HashSet::new();
    diagnostics.retain_mut(|diagnostic| {
        let Some(places) = alike.get(&diagnostic.message) else {
            return true;
        };
        if !shown.insert(diagnostic.message.clone()) {
            return false;
        }
        let more = count(places - 1, "more place");
        diagnostic.message += &format!(" (and in {more}; `check SUITE` shows all of one suite's)");
        true
    });
}
