//! Finds a manifest, and loads it with everything that it names.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
};

use jiff::{Timestamp, civil::Date, tz::TimeZone};

use super::{
    borrowed_url::fill_borrowed_urls,
    contract::outline::ContractOutlines,
    deferrals::read_deferrals,
    pairing,
    reader::Reader,
    runners::{DeclaredRunners, read_runners},
    subjects::match_subjects,
    suite_contracts::read_contracts,
    suite_patterns::expand_suites,
    suites::{DeclaredSuite, read_suites, require_some_suite},
    waivers::read_waivers,
    withheld,
};
use crate::manifest::{
    diagnostic::Diagnostic,
    files,
    grammar::manifest_keys::MANIFEST,
    parse::{toml_source::TomlSource, tree::Node},
    paths,
    project::Project,
    settings::{Manifest, WorkspaceSettings},
    suggest::quoted,
};

/// Finds the nearest `evals.toml` or `manifests/evals.toml` at or above `folder`.
pub fn find_manifest(folder: &Path) -> Option<PathBuf> {
    for ancestor in folder.ancestors() {
        for name in ["evals.toml", "manifests/evals.toml"] {
            let path = ancestor.join(name);
            if path.is_file() {
                return Some(path);
            }
        }
    }
    None
}

/// Loads the other manifests that lie beside the project's, or where [`find_manifest`] looks.
pub fn load_siblings(project: &Project) -> Vec<Project> {
    let mut folders = BTreeSet::from([project.root.clone(), project.root.join("manifests")]);
    folders.extend(project.manifest_path.parent().map(Path::to_owned));
    let paths = folders
        .iter()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    paths
        .filter(|path| {
            path.extension() == Some("toml".as_ref()) && !project.withheld.contains(path)
        })
        .filter(|path| {
            let folder = path.parent().unwrap_or(path);
            parse_manifest(path, folder)
                .is_ok_and(|(_, tree)| tree.get("schema").is_some() && tree.get("suite").is_some())
        })
        .flat_map(|path| load(&path))
        .collect()
}

/// Reads everything, and finds every authoring error that needs no workspace.
///
/// It fails only if the manifest cannot be opened. Any other trouble is among the project's diagnostics.
pub fn load(manifest: &Path) -> io::Result<Project> {
    load_on(manifest, expiry_date_of(Timestamp::now()))
}

/// The day that a moment counts as for waivers and deferrals. It is in UTC, so that all machines agree.
pub fn expiry_date_of(moment: Timestamp) -> Date {
    TimeZone::UTC.to_datetime(moment).date()
}

/// As [`load`], with `today` deciding what has expired.
pub fn load_on(manifest: &Path, today: Date) -> io::Result<Project> {
    files::open_regular(manifest)?;
    // Only the folder is resolved: a manifest that is a link belongs to the project in which the link lies.
    let absolute = std::path::absolute(manifest)?;
    let folder = absolute.parent().unwrap_or(&absolute).canonicalize()?;
    let manifest_path = folder.join(absolute.file_name().unwrap_or_default());
    let mut project = Project {
        withheld: BTreeSet::from([manifest_path.canonicalize()?, manifest_path.clone()]),
        answer_files: BTreeSet::new(),
        root: folder,
        manifest_path,
        manifest: Manifest::default(),
        contracts: BTreeMap::new(),
        diagnostics: Vec::new(),
    };
    match parse_manifest(&project.manifest_path, &project.root) {
        Ok((root, tree)) => {
            project.root = root;
            read_project(&mut project, tree, today);
        }
        Err(diagnostics) => project.diagnostics = diagnostics,
    }
    Ok(project)
}

/// Gives the project's root, and the manifest's tree with its places relative to that root.
fn parse_manifest(manifest: &Path, folder: &Path) -> Result<(PathBuf, Node), Vec<Diagnostic>> {
    let name = paths::relative(folder, manifest);
    let mut source =
        TomlSource::read(folder, name.into()).map_err(|diagnostic| vec![diagnostic])?;
    let tree = source.parse()?;
    let Some(written_root) = tree.text("root") else {
        return Ok((folder.into(), tree));
    };
    let root = match folder.join(written_root).canonicalize() {
        Ok(root) if root.is_dir() => root,
        _ => {
            let message = format!("the root {} is not a folder", quoted(written_root));
            let help = "give a folder relative to the manifest, such as \"..\"";
            return Err(vec![Diagnostic::new(tree.place_of("root"), message, help)]);
        }
    };
    // Every place holds the file's name, which is only now known, so the text is parsed again.
    source.file = paths::relative(&root, manifest).into();
    Ok((root, source.parse()?))
}

fn read_project(project: &mut Project, mut tree: Node, today: Date) {
    let root = project.root.clone();
    let mut reader = Reader::new(&root);
    reader.validate(&MANIFEST, &mut tree);
    project.manifest.confinement = tree.choice("confinement").unwrap_or_default();
    if let Some(workspace) = tree.get("workspace") {
        project.manifest.workspace = read_workspace(&mut reader, workspace);
    }
    // Without its root, every path would seem wrong.
    if tree.has_invalid("root") {
        project.diagnostics = reader.into_diagnostics();
        return;
    }

    let mut runners = read_runners(&mut reader, &tree);
    fill_borrowed_urls(&mut reader, &tree, &mut runners);
    for runner in runners.settings.values() {
        if let Some(records) = &runner.path {
            project.withheld.extend(paths::locations(&root, records));
        }
    }
    require_some_suite(&mut reader, &tree);
    expand_suites(&mut reader, &mut tree);
    let mut suites = read_suites(&mut reader, &tree, &runners);
    let outlines = add_contracts(&mut reader, project, &mut suites, &runners);
    add_suites(&mut reader, project, suites, &runners, &outlines);
    project.manifest.runners = runners.settings;
    project.manifest.deferred = read_deferrals(&mut reader, &tree, today);
    project.manifest.subjects = match_subjects(&mut reader, &tree);
    project.manifest.waivers = read_waivers(&mut reader, &tree, project, &outlines, today);

    project.diagnostics.extend(reader.into_diagnostics());
    sort_and_deduplicate(&mut project.diagnostics, &tree.place.file);
}

fn read_workspace(reader: &mut Reader, table: &Node) -> WorkspaceSettings {
    let exclude = reader.globs(table, "exclude");
    let mut provision = Vec::new();
    for (pattern, place) in table.texts_with_places("provision") {
        provision.extend(reader.matching_paths(pattern, place));
    }
    WorkspaceSettings {
        exclude,
        provision,
        mode: table.choice("mode").unwrap_or_default(),
    }
}

/// Reads each contract that a suite names, once and in parallel, and adds it and its withheld files to the project.
fn add_contracts(
    reader: &mut Reader,
    project: &mut Project,
    suites: &mut [DeclaredSuite],
    runners: &DeclaredRunners,
) -> ContractOutlines {
    let root = reader.root;
    let readings = read_contracts(root, suites);

    let mut outlines = ContractOutlines::new();
    // So far only the manifest and the records are withheld, and no trial may ever see those.
    let mut never_shown = project.withheld.clone();
    for (path, reading) in readings {
        never_shown.extend(reading.withheld.never_shown);
        project.withheld.extend(reading.withheld.showable);
        project.diagnostics.extend(reading.diagnostics);
        if let Some((loaded, outline)) = reading.salvaged {
            pairing::check_respondents(reader, &loaded.contract, runners);
            project.contracts.insert(path.clone(), loaded);
            outlines.insert(path, outline);
        }
    }
    // One contract may attach a file that holds the answers of another, which shows only once all are read.
    for (path, loaded) in &mut project.contracts {
        loaded
            .showable
            .retain(|file| !never_shown.contains(&root.join(file)));
        withheld::check_leaks(reader, &outlines[path].given_to_target, &never_shown);
    }
    project.withheld.extend(never_shown.iter().cloned());
    never_shown.remove(&project.manifest_path);
    project.answer_files = never_shown;
    outlines
}

/// Checks each suite against its contract and runners, and adds it to the project if its contract could be read.
fn add_suites(
    reader: &mut Reader,
    project: &mut Project,
    suites: Vec<DeclaredSuite>,
    runners: &DeclaredRunners,
    outlines: &ContractOutlines,
) {
    for mut declared in suites {
        let Some(loaded) = project.contracts.get(&declared.suite.contract) else {
            continue;
        };
        let outline = &outlines[&declared.suite.contract];
        pairing::complete_suite(reader, &mut declared, &loaded.contract, outline, runners);
        let mut suite = declared.suite;
        withheld::check_runner_commands(reader, &suite, loaded, runners, &project.withheld);
        suite
            .runners
            .retain(|name| runners.settings.contains_key(name));
        project.manifest.suites.push(suite);
    }
}

/// Sorts diagnostics by place, with the manifest's first, and keeps one of each.
fn sort_and_deduplicate(diagnostics: &mut Vec<Diagnostic>, manifest_file: &str) {
    diagnostics.sort_by_key(|diagnostic| {
        let place = &diagnostic.place;
        let is_elsewhere = &*place.file != manifest_file;
        (is_elsewhere, place.file.clone(), place.line, place.span.0)
    });
    // Suites can share a contract, and contracts can share a case file.
    let mut seen = BTreeSet::new();
    diagnostics.retain(|diagnostic| {
        seen.insert((diagnostic.place.to_string(), diagnostic.message.clone()))
    });
}
