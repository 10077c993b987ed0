//! Finds what this host can enforce, by trying it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::{
    backend::HostFeature,
    clock::TargetClock,
    errors::sandbox_fault,
    launch::Launch,
    native,
    open::Sandbox,
    snapshot::{FileSelection, Snapshot},
};
use crate::{
    format::{Confinement, Fault},
    layer::{FileMode, Layer},
    policy::{Policy, WorkspaceMode},
};

/// Returns the tier that `auto` would pick, if any, and what this host can and cannot enforce.
pub fn host_features() -> (Option<Confinement>, Vec<HostFeature>) {
    native::backend().host_features(smoke_test)
}

/// Runs a shell that reads a file, and returns whether the audit saw that.
fn smoke_test(tier: Confinement, mode: WorkspaceMode) -> Result<bool, Fault> {
    let project = tempfile::tempdir().map_err(sandbox_fault)?;
    let cache = tempfile::tempdir().map_err(sandbox_fault)?;
    let selection = FileSelection {
        root: project.path().to_owned(),
        ..FileSelection::default()
    };
    let snapshot = Snapshot::freeze(&selection, cache.path()).map_err(sandbox_fault)?;
    let sandbox = Sandbox::first_that_works(Arc::new(snapshot), &[tier], mode)?;

    let mut layer = Layer::default();
    layer.write("file", [], FileMode::Plain);
    let mut workspace = sandbox.workspace(&layer, &Policy::default())?;
    let launch = Launch {
        argv: ["/bin/sh", "-c", ": < file"].map(String::from).into(),
        env: BTreeMap::new(),
        clock: TargetClock::start(Duration::from_secs(30)),
    };
    workspace.run(&launch, &[])?;
    let opened = workspace.effects()?.opened;
    Ok(opened.is_some_and(|opened| opened == ["file"]))
}
