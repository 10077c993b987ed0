//! `bundles.json`, which `export` writes beside its prompts and `import` reads.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Request, TrialName};

#[derive(Serialize, Deserialize)]
pub struct BundleIndex {
    pub schema: u32,
    pub request: Request,
    pub bundles: Vec<Bundle>,
}

/// The files of one trial that is answered by hand, relative to the index.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Bundle {
    #[serde(flatten)]
    pub trial: TrialName,
    /// Its name has the digest of its text, so a reply to an older bundle is never taken for a reply to this one.
    pub prompt: PathBuf,
    /// The files for the replies, one for each turn.
    pub replies: Vec<PathBuf>,
    /// A folder for the files that the target made.
    pub files: PathBuf,
}
