//! The lines of `trialrun doctor` on Linux.

use std::path::Path;

use super::landlock_rules::{
    LANDLOCK_NETWORK, LANDLOCK_OLDEST, LANDLOCK_TRUNCATE, landlock_version,
};
use crate::{
    format::{Confinement, Fault},
    policy::WorkspaceMode,
    sandbox::backend::{HostFeature, SmokeTest},
};

const BY_KERNEL: &str = "refused by the kernel";
const BY_AUDIT_ALONE: &str =
    "checked by the audit alone, which a program that races its own calls can get past";

/// A feature that the host has or lacks, with what to say in either case.
struct FeatureCheck {
    what: &'static str,
    enforced: bool,
    if_enforced: &'static str,
    otherwise: &'static str,
}

impl From<FeatureCheck> for HostFeature {
    fn from(check: FeatureCheck) -> Self {
        let detail = if check.enforced {
            check.if_enforced
        } else {
            check.otherwise
        };
        Self {
            what: check.what.to_owned(),
            enforced: check.enforced,
            detail: detail.to_owned(),
        }
    }
}

/// Returns the tier that `auto` would pick, if any, and what this host can and cannot enforce.
pub fn detect(smoke_test: SmokeTest) -> (Option<Confinement>, Vec<HostFeature>) {
    let namespaces = smoke_test(Confinement::Namespaces, WorkspaceMode::Copy);
    let overlay = smoke_test(Confinement::Namespaces, WorkspaceMode::Overlay);
    let landlock = smoke_test(Confinement::Landlock, WorkspaceMode::Copy);
    let (best, audit_works) = match (&namespaces, &landlock) {
        (Ok(audited), _) => (Some(Confinement::Namespaces), *audited),
        (_, Ok(audited)) => (Some(Confinement::Landlock), *audited),
        _ => (None, false),
    };

    let isolation = "private files, processes and network";
    let cost = "a trial's cost does not grow with the project";
    let version = format!("Landlock version {}", landlock_version());
    let audit = FeatureCheck {
        what: "audit",
        enforced: audit_works,
        if_enforced: "opens and refusals are recorded",
        otherwise: "trialrun may not read the calls of its own children here",
    };
    let mut features = vec![
        tested("namespaces tier", &namespaces, isolation),
        tested("overlay workspaces", &overlay, cost),
        tested("landlock tier", &landlock, &version),
        capabilities().into(),
        audit.into(),
        process_limits().into(),
    ];
    if landlock.is_ok() {
        features.extend(landlock_tier_details());
    }
    (best, features)
}

fn tested(what: &str, outcome: &Result<bool, Fault>, if_working: &str) -> HostFeature {
    let detail = match outcome {
        Ok(_) => if_working,
        Err(fault) => &fault.message,
    };
    HostFeature {
        what: what.to_owned(),
        enforced: outcome.is_ok(),
        detail: detail.to_owned(),
    }
}

fn capabilities() -> FeatureCheck {
    FeatureCheck {
        what: "capabilities",
        enforced: landlock_version() >= LANDLOCK_OLDEST,
        if_enforced: "`write` and `exec` hold",
        otherwise: "`write` and `exec` need Landlock, so such suites end in a fault",
    }
}

fn process_limits() -> FeatureCheck {
    FeatureCheck {
        what: "memory and process limits",
        enforced: Path::new("/proc/thread-self/children").exists(),
        if_enforced: "measured over the whole process tree",
        otherwise: "this kernel does not list a process's children, so only the `namespaces` tier can end them all",
    }
}

fn landlock_tier_details() -> [HostFeature; 3] {
    let truncating = FeatureCheck {
        what: "landlock tier: truncating host files",
        enforced: landlock_version() >= LANDLOCK_TRUNCATE,
        if_enforced: BY_KERNEL,
        otherwise: BY_AUDIT_ALONE,
    };
    let listening = FeatureCheck {
        what: "landlock tier: listening beyond loopback",
        enforced: landlock_version() >= LANDLOCK_NETWORK,
        if_enforced: BY_KERNEL,
        otherwise: BY_AUDIT_ALONE,
    };
    let hiding = HostFeature {
        what: "landlock tier: hiding names".to_owned(),
        enforced: false,
        detail: "the names and sizes of host files, and the list of processes, stay visible"
            .to_owned(),
    };
    [truncating.into(), listening.into(), hiding]
}
