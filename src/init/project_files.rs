//! Lists a project's files as trials would see them.

use std::{collections::BTreeSet, path::Path};

use crate::{
    error::Error,
    sandbox::{FileSelection, Snapshot},
};

/// Skills in these folders belong to other projects.
const PACKAGE_FOLDERS: [&str; 2] = ["node_modules", "site-packages"];

/// The paths of the files that trials would see, less installed packages.
pub fn visible_files(root: &Path) -> Result<BTreeSet<String>, Error> {
    let selection = FileSelection {
        root: root.into(),
        exclude: PACKAGE_FOLDERS
            .iter()
            .map(|folder| format!("**/{folder}"))
            .collect(),
        ..FileSelection::default()
    };
    let snapshot = Snapshot::scan(&selection)
        .map_err(|error| Error::Environment(format!("cannot list the project's files: {error}")))?;
    Ok(snapshot.files().map(|(path, _)| path.to_owned()).collect())
}
