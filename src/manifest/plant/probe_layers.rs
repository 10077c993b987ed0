//! The result of planting a probe.

use crate::layer::Layer;

/// The changes to the workspace for a probe's two arms.
#[derive(Clone, Debug, Default)]
pub struct ProbeLayers {
    /// The files with the defect planted in them.
    pub wrong: Layer,
    /// For `fixed_by`, the files as that commit left them. Other probes take today's files as right, and leave
    /// this empty.
    pub right: Layer,
}

impl ProbeLayers {
    pub(super) fn from_wrong(wrong: Layer) -> Self {
        Self {
            wrong,
            right: Layer::default(),
        }
    }
}
