//! What this host can enforce, found by trying.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{FileSelection, Launch, Sandbox, Snapshot, broken, jail::landlock_version};
use crate::{
    format::{Confinement, Fault},
    layer::Layer,
    policy::{Policy, WorkspaceMode},
};

/// One line of `trialrun doctor`.
#[derive(serde::Serialize)]
pub struct HostFeature {
    pub what: String,
    pub enforced: bool,
    pub detail: String,
}

fn finding(what: &str, enforced: bool, detail: impl Into<String>) -> HostFeature {
    HostFeature {
        what: what.into(),
        enforced,
        detail: detail.into(),
    }
}

/// Runs a shell that reads a file, and tells whether the audit saw that.
fn rehearse(tier: Confinement, mode: WorkspaceMode) -> Result<bool, Fault> {
    let (project, cache) = (
        tempfile::tempdir().map_err(broken)?,
        tempfile::tempdir().map_err(broken)?,
    );
    let snapshot = Snapshot::freeze(
        &FileSelection {
            root: project.path().into(),
            ..FileSelection::default()
        },
        cache.path(),
    );
    let sandbox = Sandbox::first_that_works(Arc::new(snapshot.map_err(broken)?), &[tier], mode)?;
    let mut layer = Layer::default();
    layer.write("file", [], false);
    let mut workspace = sandbox.workspace(&layer, &Policy::default())?;
    let argv = ["/bin/sh", "-c", ": < file"].map(String::from).into();
    workspace.run(
        &Launch {
            argv,
            env: BTreeMap::new(),
            deadline: Instant::now() + Duration::from_secs(30),
        },
        &[],
    )?;
    Ok(workspace
        .effects()?
        .opened
        .is_some_and(|opened| opened == ["file"]))
}

/// What `auto` would pick, if anything, and what this host can and cannot enforce.
pub fn host_features() -> (Option<Confinement>, Vec<HostFeature>) {
    let namespaces = rehearse(Confinement::Namespaces, WorkspaceMode::Copy);
    let overlay = rehearse(Confinement::Namespaces, WorkspaceMode::Overlay);
    let landlock = rehearse(Confinement::Landlock, WorkspaceMode::Copy);
    let tiers = [
        (Confinement::Namespaces, &namespaces),
        (Confinement::Landlock, &landlock),
    ];
    let best = tiers
        .iter()
        .find_map(|(tier, outcome)| Some((*tier, *outcome.as_ref().ok()?)));

    let tried = |what, outcome: &Result<bool, Fault>, works: &str| {
        finding(
            what,
            outcome.is_ok(),
            outcome
                .as_ref()
                .map_or_else(|fault| &*fault.message, |_| works),
        )
    };
    let either = |what, enforced, yes, no| finding(what, enforced, if enforced { yes } else { no });
    let version = landlock_version();
    let mut findings = vec![
        tried(
            "namespaces tier",
            &namespaces,
            "private files, processes and network",
        ),
        tried(
            "overlay workspaces",
            &overlay,
            "a trial's cost does not grow with the project",
        ),
        tried(
            "landlock tier",
            &landlock,
            &format!("Landlock version {version}"),
        ),
        either(
            "capabilities",
            version >= 2,
            "`write` and `exec` hold",
            "`write` and `exec` need Landlock, so such suites end in a fault",
        ),
        either(
            "audit",
            best.is_some_and(|(_, audited)| audited),
            "opens and refusals are recorded",
            "trialrun may not read the calls of its own children here",
        ),
        either(
            "memory and process limits",
            Path::new("/proc/thread-self/children").exists(),
            "measured over the whole process tree",
            "this kernel does not list a process's children, so only the `namespaces` tier can end them all",
        ),
    ];
    if landlock.is_ok() {
        let racy =
            "checked by the audit alone, which a program that races its own calls can get past";
        findings.push(either(
            "landlock tier: truncating host files",
            version >= 3,
            "refused by the kernel",
            racy,
        ));
        findings.push(either(
            "landlock tier: listening beyond loopback",
            version >= 4,
            "refused by the kernel",
            racy,
        ));
        findings.push(finding(
            "landlock tier: hiding names",
            false,
            "the names and sizes of host files, and the list of processes, stay visible",
        ));
    }
    (best.map(|(tier, _)| tier), findings)
}
