//! Java takes its home folder from the user database and its temporary folder to be `/tmp`, whatever `HOME` and
//! `TMPDIR` say. So the programs of a Maven or Gradle project are told the trial's.

use memchr::memmem;

use super::caches::has_file_named;
use crate::sandbox::{dirs::TrialDirs, snapshot::Snapshot};

pub const OPTIONS_VARIABLE: &str = "JAVA_TOOL_OPTIONS";

const BUILD_FILES: &[&str] = &["pom.xml", "build.gradle", "build.gradle.kts"];

/// Maven notes which repository each cached file came from, and without the user's settings would not know a mirror.
const IGNORE_ORIGINS: &str = "-Daether.enhancedLocalRepository.trackingFilename=_unused";

pub fn is_jvm_project(snapshot: &Snapshot) -> bool {
    BUILD_FILES
        .iter()
        .any(|name| has_file_named(snapshot, name))
}

pub fn options(dirs: &TrialDirs) -> String {
    let home = dirs.home.display();
    let temp = dirs.temp.display();
    format!(r#""-Duser.home={home}" "-Djava.io.tmpdir={temp}" {IGNORE_ORIGINS}"#)
}

/// Every JVM prints the options that it picks up. Where they are trialrun's, that is no part of the program's output.
pub fn remove_notices(output: &mut Vec<u8>, dirs: &TrialDirs) {
    let notice = format!("Picked up {OPTIONS_VARIABLE}: {}\n", options(dirs));
    let mut kept = Vec::with_capacity(output.len());
    let mut start = 0;
    for found in memmem::find_iter(output, &notice) {
        kept.extend(&output[start..found]);
        start = found + notice.len();
    }
    kept.extend(&output[start..]);
    *output = kept;
}
