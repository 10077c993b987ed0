//! Tests of the limits that no manifest can set, and so no run of the binary can show.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::{clock::TargetClock, launch::Launch, native, open::Sandbox, snapshot::Snapshot};
use crate::{
    format::{FaultClass, Limits},
    layer::Layer,
    policy::{Policy, WorkspaceMode},
};

/// Opens a sandbox in each tier that works on this host, of which there must be one.
fn confined_sandboxes() -> Vec<Sandbox> {
    let mut sandboxes = Vec::new();
    for &tier in native::backend().tiers() {
        match Sandbox::open(Arc::new(Snapshot::default()), tier, WorkspaceMode::Auto) {
            Ok(sandbox) => sandboxes.push(sandbox),
            Err(fault) => crate::skip::report(&fault.message),
        }
    }
    assert!(!sandboxes.is_empty(), "no confinement works here");
    sandboxes
}

/// Runs a script with room for 8 processes and 100,000 bytes, and returns the class of its fault.
fn fault_of(sandbox: &Sandbox, script: &str) -> Option<FaultClass> {
    let policy = Policy {
        limits: Limits {
            processes: 8,
            writes: 100_000,
            ..Limits::default()
        },
        ..Policy::default()
    };
    let launch = Launch {
        argv: ["sh", "-c", script].map(String::from).into(),
        env: BTreeMap::new(),
        clock: TargetClock::start(Duration::from_secs(60)),
    };
    let mut workspace = sandbox.workspace(&Layer::default(), &policy).unwrap();
    workspace.run(&launch, &[]).err().map(|fault| fault.class)
}

#[test]
fn processes_and_writes_are_limited() {
    let excessive = [
        "for i in 1 2 3 4 5 6 7 8 9; do sleep 600 & done; wait",
        "cat /dev/zero > big; echo done",
        "for place in . $HOME $TMPDIR; do head -c 40000 /dev/zero > $place/part; done",
    ];
    for sandbox in confined_sandboxes() {
        let tier = sandbox.confinement();
        for script in excessive {
            let fault = fault_of(&sandbox, script);
            assert_eq!(fault, Some(FaultClass::Resource), "{tier}: {script}");
        }
        let fault = fault_of(&sandbox, "head -c 90000 /dev/zero > fits");
        assert_eq!(fault, None, "{tier}");
    }
}
