//! The ways in which a contract places and changes files.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A `files` table: each path in the workspace, with the path below the project's root that it is copied from.
pub type Files = BTreeMap<String, String>;

/// Replaces text that occurs exactly once in a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Edit {
    pub file: String,
    pub replace: String,
    pub with: String,
}
