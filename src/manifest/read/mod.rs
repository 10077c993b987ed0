//! Builds typed values from checked trees, a file for each kind of table.
//!
//! Reading goes on after a defect, with a stand-in for what was broken, so that one pass finds every defect and none
//! is reported again as the cause of another.

mod accounting;
mod case_files;
mod cases;
mod contracts;
mod foreign;
mod judge;
mod named;
mod oracles;
mod pairing;
mod probes;
mod reader;
mod runners;
mod suites;
mod thresholds;

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::{Path, PathBuf},
};

use jiff::civil::Date;
use rayon::prelude::*;

use self::{contracts::Outline, reader::Reader};
use super::{
    Diagnostic, Manifest, Project, WorkspaceSettings, diagnostic::quoted, document::Source, keys,
    paths, text, tree::Node,
};

/// Reads everything and finds every defect that needs no workspace. `Err` only if the manifest cannot be opened.
pub fn load(manifest: &Path, today: Date) -> io::Result<Project> {
    text::regular(manifest)?;
    let absolute = std::path::absolute(manifest)?;
    let folder = absolute.parent().unwrap_or(&absolute).canonicalize()?;
    let manifest_path = folder.join(absolute.file_name().unwrap_or_default());
    let mut project = Project {
        withheld: BTreeSet::from([manifest_path.canonicalize()?, manifest_path.clone()]),
        root: folder,
        manifest_path,
        manifest: Manifest::default(),
        contracts: BTreeMap::new(),
        defects: Vec::new(),
    };
    match parse(&project.manifest_path, &project.root) {
        Ok((root, tree)) => {
            project.root = root;
            read(&mut project, tree, today);
        }
        Err(defects) => project.defects = defects,
    }
    Ok(project)
}

/// The root, and the manifest with its places relative to that root.
fn parse(manifest: &Path, folder: &Path) -> Result<(PathBuf, Node), Vec<Diagnostic>> {
    let mut source = Source::read(folder, paths::relative(folder, manifest).into())
        .map_err(|defect| vec![defect])?;
    let tree = source.parse()?;
    let Some(given) = tree.text("root") else {
        return Ok((folder.into(), tree));
    };
    let root = folder
        .join(given)
        .canonicalize()
        .ok()
        .filter(|root| root.is_dir())
        .ok_or_else(|| {
            let help = "give a folder relative to the manifest, such as \"..\"";
            vec![Diagnostic::new(
                tree.at("root"),
                format!("the root {} is not a folder", quoted(given)),
                help,
            )]
        })?;
    source.file = paths::relative(&root, manifest).into();
    Ok((root, source.parse()?))
}

fn read(project: &mut Project, mut tree: Node, today: Date) {
    let root = project.root.clone();
    let mut reader = Reader::new(&root);
    reader.enforce(&keys::MANIFEST, &mut tree);
    project.manifest.confinement = tree.choice("confinement").unwrap_or_default();
    project.manifest.workspace = tree
        .get("workspace")
        .map(|node| workspace(&mut reader, node))
        .unwrap_or_default();
    // Without its root, every path would seem wrong.
    if tree.has("root") && tree.get("root").is_none() {
        return project.defects.extend(reader.into_defects());
    }
    let runners = runners::read(&mut reader, &tree);
    let records = runners
        .all
        .values()
        .filter_map(|runner| runner.path.as_deref());
    project
        .withheld
        .extend(records.flat_map(|path| named::locations(&root, path)));
    let suites = suites::read(&mut reader, &tree, &runners);

    let paths: BTreeSet<_> = suites
        .iter()
        .map(|(suite, _)| &suite.contract)
        .filter(|path| !path.is_empty())
        .collect();
    let read: Vec<_> = paths
        .into_par_iter()
        .map(|path| (path.clone(), contracts::read(&root, path)))
        .collect();
    let mut outlines: BTreeMap<String, Outline> = BTreeMap::new();
    let mut closed = project.withheld.clone();
    for (path, contract) in read {
        closed.extend(contract.closed);
        project.withheld.extend(contract.withheld);
        project.defects.extend(contract.defects);
        if let Some((loaded, outline)) = contract.salvaged {
            pairing::check_judge(&mut reader, &loaded.contract, &runners);
            project.contracts.insert(path.clone(), loaded);
            outlines.insert(path, outline);
        }
    }
    for (loaded, outline) in project.contracts.values_mut().zip(outlines.values()) {
        loaded
            .showable
            .retain(|path| !closed.contains(&root.join(path)));
        named::check_leaks(&mut reader, &outline.given, &closed);
    }
    project.withheld.extend(closed);
    for (mut suite, node) in suites {
        if let Some(loaded) = project.contracts.get(&suite.contract) {
            let outline = &outlines[&suite.contract];
            pairing::pair(
                &mut reader,
                &mut suite,
                node,
                &loaded.contract,
                outline,
                &runners,
            );
            pairing::check_programs(&mut reader, &suite, loaded, &runners, &project.withheld);
            suite.runners.retain(|name| runners.all.contains_key(name));
            project.manifest.suites.push(suite);
        }
    }
    project.manifest.runners = runners.all;
    accounting::read(&mut reader, &tree, project, &outlines, today);
    project.defects.extend(reader.into_defects());

    let manifest = &tree.place.file;
    project.defects.sort_by_key(|d| {
        (
            d.place.file != *manifest,
            d.place.file.clone(),
            d.place.line,
            d.place.span.0,
        )
    });
    // Suites can share a contract, and contracts a case file.
    let mut seen = BTreeSet::new();
    project
        .defects
        .retain(|defect| seen.insert((defect.place.to_string(), defect.message.clone())));
}

fn workspace(reader: &mut Reader, node: &Node) -> WorkspaceSettings {
    WorkspaceSettings {
        exclude: reader.globs(node, "exclude"),
        provision: node
            .located("provision")
            .filter_map(|(path, place)| reader.below(path, place))
            .collect(),
        mode: node.choice("mode").unwrap_or_default(),
    }
}
