//! The files of a suite whose `workspace` is not the project.

use std::path::Path;

use crate::{
    command_line::words_of,
    format::{OwnWorkspace, Suite},
    layer::Layer,
    manifest::RunnerSettings,
    sandbox::FileTree,
};

/// The fixture folder's files at the top, and the scripts without which the runner or the `setup` could not start.
pub fn files(suite: &Suite, runner: &RunnerSettings, project: &FileTree) -> Option<Layer> {
    let mut layer = Layer::default();
    if let OwnWorkspace::Fixture(folder) = suite.workspace.as_ref()? {
        for (path, source) in project.files_below(folder) {
            layer
                .0
                .extend(project.file(&source).map(|file| (path, file)));
        }
    }
    let mut scripts = named_files(&runner.command, project);
    if let Some(setup) = &suite.setup {
        scripts.0.extend(named_files(&setup.command, project).0);
    }
    Some(scripts.with_layer(&layer))
}

/// The project's files that a command names.
pub fn named_files(command: &[String], project: &FileTree) -> Layer {
    let words = words_of(command).into_iter();
    let files = words
        .filter(|word| Path::new(word).is_relative())
        .filter_map(|path| {
            let file = project.file(&path)?;
            Some((path, file))
        });
    Layer(files.collect())
}

pub fn fixture_folder(suite: &Suite) -> Option<&str> {
    match &suite.workspace {
        Some(OwnWorkspace::Fixture(folder)) => Some(folder),
        Some(OwnWorkspace::Empty) | None => None,
    }
}
