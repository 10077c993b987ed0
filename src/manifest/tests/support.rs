//! The projects and the assertions that these tests share.

use std::{io::Write, sync::Arc};

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

pub use super::project_folder::ProjectFolder;
use crate::{
    format::Contract,
    manifest::{self, Diagnostic, Project},
};

/// A sound case.
pub const CASE: &str = "[[case]]\nid = \"a\"\ninput = \"hi\"\nexpect = [{ equals = \"hi\" }]\n";
/// The keys of a runner that echoes its prompt.
pub const ECHO: &str = "command = [\"cat\"]";

/// Makes a project with this contract, whose runner echoes its prompt.
pub fn echoing(contract: &str) -> ProjectFolder {
    ProjectFolder::with_runner(ECHO, "", contract)
}

/// Makes a project whose manifest has `top` at its start and `end` at its end.
pub fn with_manifest(top: &str, end: &str, contract: &str) -> ProjectFolder {
    let project = ProjectFolder::with_runner(ECHO, end, contract);
    let manifest = format!("{top}\n{}", project.read("evals.toml"));
    project.file("evals.toml", manifest)
}

/// Makes a project whose cases are the rows of one file, which this `entry` of `cases` names.
pub fn with_rows(entry: &str, name: &str, content: impl AsRef<[u8]>) -> ProjectFolder {
    let contract = format!("cases = [{entry}]\n[[expect]]\nthat = \"text == input\"\n");
    echoing(&contract).file(name, content)
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// Loads a project as on 15 June 2030.
pub fn load(project: &ProjectFolder) -> Project {
    let path = manifest::find_manifest(project.root()).unwrap();
    manifest::read::load::load_on(&path, jiff::civil::date(2030, 6, 15)).unwrap()
}

/// Loads a project, which must have no diagnostic.
#[track_caller]
pub fn sound(project: &ProjectFolder) -> Project {
    let loaded = load(project);
    assert!(loaded.diagnostics.is_empty(), "{:#?}", loaded.diagnostics);
    loaded
}

/// Gives the contract of a project that has no diagnostic.
#[track_caller]
pub fn contract(project: &ProjectFolder) -> Arc<Contract> {
    sound(project).contracts["suite.toml"].contract.clone()
}

/// Gives the id, the input and the data of each case.
#[track_caller]
pub fn cases(project: &ProjectFolder) -> Value {
    let contract = contract(project);
    contract
        .cases
        .iter()
        .map(|case| json!([case.id, case.input, case.data]))
        .collect()
}

fn on_one_line(diagnostic: &Diagnostic) -> String {
    let Diagnostic {
        place,
        message,
        help,
        severity,
    } = diagnostic;
    format!("{severity:?} {place}: {message} | {help}")
}

/// Says how a project differs from having exactly one diagnostic, with each `…`-separated part of `wanted` in it.
pub fn mismatch(project: &ProjectFolder, wanted: &str) -> Option<String> {
    let found: Vec<_> = load(project).diagnostics.iter().map(on_one_line).collect();
    if found.len() == 1 && wanted.split('…').all(|part| found[0].contains(part)) {
        return None;
    }
    Some(format!("wanted only {wanted:?}, found {found:#?}"))
}

/// Asserts that there is no [`mismatch`].
#[track_caller]
pub fn has_only(project: &ProjectFolder, wanted: &str) {
    if let Some(difference) = mismatch(project, wanted) {
        panic!("{difference}");
    }
}

/// Asserts that `check` finds no mismatch in any of the rows, and otherwise shows all that it finds.
#[track_caller]
pub fn each_has_only<T>(check: impl Fn(T) -> Option<String>, rows: impl IntoIterator<Item = T>) {
    let differences: Vec<_> = rows.into_iter().filter_map(check).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// Holds each line of a table, `TOML => wanted`, to [`mismatch`]. A ` ; ` in the TOML stands for a line break.
#[track_caller]
pub fn check_table(project: impl Fn(&str) -> ProjectFolder, rows: &str) {
    let rows = rows.lines().filter_map(|row| row.trim().split_once("=> "));
    each_has_only(
        |(toml, wanted)| mismatch(&project(&toml.replace(" ; ", "\n")), wanted),
        rows,
    );
}
