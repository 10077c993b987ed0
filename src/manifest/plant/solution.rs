//! Applies a case's `solution`.

use super::{patch::apply_patch, workspace_file::FileLookup};
use crate::{format::Solution, layer::Layer, manifest::project::LoadedContract};

/// Works out the files that a solution changes. `lookup` has the case's own files.
pub fn apply_solution(
    loaded: &LoadedContract,
    solution: &Solution,
    lookup: FileLookup,
) -> Result<Layer, String> {
    match solution {
        Solution::Patch(diff) => apply_patch(diff, lookup),
        Solution::Files(files) => Ok(loaded.layer(files)),
    }
}
