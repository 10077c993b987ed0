//! Checks that the withheld files of all contracts neither reach a target nor are needed by one.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use super::{reader::Reader, runners::DeclaredRunners};
use crate::{
    format::{Place, ProbeKind, Suite},
    globs::path_glob_set,
    manifest::{paths, project::LoadedContract, suggest::quoted},
};

/// Reports cases whose `files` would hand the target the answers of their own suite or of another.
pub fn check_leaks(
    reader: &mut Reader,
    given_to_target: &BTreeMap<String, Place>,
    never_shown: &BTreeSet<PathBuf>,
) {
    for (source, place) in given_to_target {
        let Ok(resolved) = reader.root.join(source).canonicalize() else {
            continue;
        };
        // A source may be a folder. Whatever lies at or below it sorts first among the paths from it on.
        if let Some(leaked) = never_shown.range(resolved.clone()..).next()
            && leaked.starts_with(&resolved)
        {
            let leaked = quoted(&paths::relative(reader.root, leaked));
            let message = format!("`files` would show the target {leaked}, which is withheld");
            let help = "keep the files that cases are given apart from contracts, case files, records and calibration";
            reader.error(place, message, help);
        }
    }
}

/// Warns of a runner whose `command` names a withheld file. The target would fail without it, and be blamed.
pub fn check_runner_commands(
    reader: &mut Reader,
    suite: &Suite,
    loaded: &LoadedContract,
    runners: &DeclaredRunners,
    withheld: &BTreeSet<PathBuf>,
) {
    for runner in runners.understood_for(suite) {
        for argument in &runner.command {
            if let Ok(path) = paths::within_root(argument)
                && withheld.contains(&reader.root.join(&path))
                && !is_seen_after_all(&path, suite, loaded)
            {
                let message = format!(
                    "runner {} names {}, which is withheld from trials",
                    quoted(&runner.name),
                    quoted(&path)
                );
                let help = "keep the target's files apart from those that contracts name, or list it in the suite's `fixtures`";
                reader.warn(&runner.place, message, help);
            }
        }
    }
}

/// Whether the suite's trials have a file at this withheld path: as a probe's target, a fixture or a case's file.
fn is_seen_after_all(path: &str, suite: &Suite, loaded: &LoadedContract) -> bool {
    let contract = &loaded.contract;
    if loaded.showable.contains(path) {
        let is_edited = contract
            .probes
            .iter()
            .any(|probe| matches!(&probe.kind, ProbeKind::Edit(edit) if edit.file == path));
        if is_edited || path_glob_set(&suite.fixtures).is_ok_and(|fixtures| fixtures.is_match(path))
        {
            return true;
        }
    }
    contract
        .cases
        .iter()
        .any(|case| case.files.contains_key(path))
}
