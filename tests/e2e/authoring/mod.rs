//! Manifests, contracts and case files: what they load as, and the defects that are found in them.

mod accounting;
mod case_files;
mod defects;
mod diagnostics;
mod foreign;
mod limits;
mod planting;
mod properties;
mod saved;
mod values;

use std::sync::Arc;

use trialrun::{format::Contract, manifest};

use crate::project::Project;

const CASE: &str = "[[case]]\nid = \"a\"\ninput = \"hi\"\nexpect = [{ equals = \"hi\" }]\n";
const ECHO: &str = "command = [\"cat\"]";

/// A project whose runner echoes its prompt.
fn echoing(contract: &str) -> Project {
    Project::with_runner(ECHO, "", contract)
}

fn load(project: &Project) -> manifest::Project {
    manifest::load(
        &manifest::find(project.root()).unwrap(),
        jiff::civil::date(2030, 6, 15),
    )
    .unwrap()
}

/// Each defect on one line.
fn defects(project: &Project) -> Vec<String> {
    let line = |d: &manifest::Diagnostic| {
        format!("{:?} {}: {} | {}", d.severity, d.place, d.message, d.help)
    };
    load(project).defects.iter().map(line).collect()
}

/// The project, which must have no defect.
#[track_caller]
fn sound(project: &Project) -> manifest::Project {
    let loaded = load(project);
    assert!(loaded.defects.is_empty(), "{:#?}", defects(project));
    loaded
}

#[track_caller]
fn contract(project: &Project) -> Arc<Contract> {
    sound(project).contracts["suite.toml"].contract.clone()
}

/// Whether the project has one defect and no more, whose line has each `…`-separated part of `wanted`.
fn mismatch(project: &Project, wanted: &str) -> Option<String> {
    let found = defects(project);
    let fits = found.len() == 1 && wanted.split('…').all(|part| found[0].contains(part));
    (!fits).then(|| format!("wanted only {wanted:?}, found {found:#?}"))
}

#[track_caller]
fn has_only(project: &Project, wanted: &str) {
    each_has_only(|_| mismatch(project, wanted), [()]);
}

#[track_caller]
fn each_has_only<T>(check: impl Fn(T) -> Option<String>, rows: impl IntoIterator<Item = T>) {
    let wrong: Vec<_> = rows.into_iter().filter_map(check).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Holds each line of a table, `TOML => wanted`, to `mismatch`. A ` ; ` in the TOML is a line break.
#[track_caller]
fn table(project: impl Fn(&str) -> Project, rows: &str) {
    let rows = rows.lines().filter_map(|row| row.trim().split_once("=> "));
    each_has_only(
        |(toml, wanted)| mismatch(&project(&toml.replace(" ; ", "\n")), wanted),
        rows,
    );
}

/// A project with this added to the end of its manifest, and `top` to the start.
fn with_manifest(top: &str, end: &str, contract: &str) -> Project {
    let project = Project::with_runner(ECHO, end, contract);
    project.write(
        "evals.toml",
        format!("{top}\n{}", project.read("evals.toml")),
    );
    project
}

/// A project whose cases are the rows of one file.
fn with_rows(entry: &str, name: &str, content: impl AsRef<[u8]>) -> Project {
    echoing(&format!(
        "cases = [{entry}]\n[[expect]]\nthat = \"text == input\"\n"
    ))
    .file(name, content)
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}
