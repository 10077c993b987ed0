//! The result of `admit`, as `--json` writes it.

use serde::{Deserialize, Serialize};

use crate::{
    exit::Exit,
    format::{Confinement, RunnerIdentity, Usage},
};

#[derive(Serialize, Deserialize)]
pub struct Admission {
    pub schema: u32,
    pub exit: u8,
    pub confinement: Confinement,
    pub runner: RunnerIdentity,
    pub points: Vec<AdmissionPoint>,
    pub usage: Option<Usage>,
}

impl Admission {
    pub fn exit_status(&self) -> Exit {
        exit_status(&self.points)
    }
}

pub(super) fn exit_status(points: &[AdmissionPoint]) -> Exit {
    if points.iter().any(|point| point.state == PointState::Failed) {
        Exit::Fail
    } else {
        Exit::Success
    }
}

/// One thing that a suite would rely on, and what the launches showed of it.
#[derive(Serialize, Deserialize)]
pub struct AdmissionPoint {
    pub id: String,
    pub state: PointState,
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PointState {
    Proven,
    /// Nothing showed that it works, nor that it does not.
    Unproven,
    /// It works, at a risk.
    Warning,
    /// It does not work. This is the only state that keeps a runner from being admitted.
    Failed,
    NotApplicable,
}

crate::display_as_serialized!(PointState);
