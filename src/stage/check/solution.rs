//! A case's `solution`, as the answer of a target that got it right.

use super::hollow;
use crate::{
    format::{Case, FileState, HollowKind, Observation},
    layer::{FileChange, Layer},
    manifest::{self, Diagnostic, LoadedContract},
    sandbox::FileTree,
};

/// Works out the files that it changes in `tree`, which has the case's own. A case without one changes nothing.
pub fn changes(loaded: &LoadedContract, case: &Case, tree: &FileTree) -> Result<Layer, String> {
    let Some(solution) = &case.solution else {
        return Ok(Layer::default());
    };
    manifest::apply_solution(loaded, solution, &|path| tree.file(path)).map_err(|why| {
        format!(
            "the `solution` of case `{}` cannot be applied: {why}",
            case.id
        )
    })
}

/// What a target would leave that makes these changes and says nothing.
pub fn observation(
    loaded: &LoadedContract,
    case: &Case,
    tree: &FileTree,
    changes: &Layer,
) -> Observation {
    let mut observation = hollow::observation(HollowKind::Nothing, &loaded.contract, case, tree);
    for (path, change) in &changes.0 {
        let state = match change {
            FileChange::Remove => {
                observation.deleted.push(path.clone());
                continue;
            }
            FileChange::Link { target } => FileState::Link(target.clone()),
            FileChange::Write { bytes, .. } => match str::from_utf8(bytes) {
                Ok(text) => FileState::Text(text.into()),
                Err(_) => FileState::binary(bytes),
            },
        };
        observation.files.insert(path.clone(), state);
    }
    observation
}

/// Finds the solutions that do not fit their case's files, or that nothing would test.
pub(super) fn diagnostics(loaded: &LoadedContract, tree: &FileTree) -> Vec<Diagnostic> {
    let contract = &loaded.contract;
    let mut found = Vec::new();
    for case in contract.cases.iter().filter(|case| case.solution.is_some()) {
        if !contract
            .verify_for(case)
            .any(|verify| verify.tests_only_files())
        {
            let message = format!(
                "case `{}` has a `solution`, and no `verify` that tests its files",
                case.id
            );
            let help = "add one whose `stdin` does not read the answer, or remove the `solution`";
            found.push(Diagnostic::new(&case.place, message, help));
        } else if let Err(message) =
            changes(loaded, case, &tree.with_layer(&loaded.layer(&case.files)))
        {
            let help = "make the change to the files that the case starts with, and save what `git diff --relative` prints in the root";
            found.push(Diagnostic::new(&case.place, message, help));
        }
    }
    found
}
