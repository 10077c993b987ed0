//! Which files a workspace holds, where that depends on the user's environment.

use super::host::ONE_CASE;
use crate::project::Project;

#[test]
fn a_users_global_ignore_file_changes_no_digest() {
    let project = Project::shell("echo held", ONE_CASE);
    project.git("init -q");
    let plain = project.trialrun("digest").exits(0).stdout;

    let home = Project::empty().file(".config/git/ignore", "target.sh");
    let project = project.env("HOME", home.root().to_str().unwrap());
    assert_eq!(project.trialrun("digest").exits(0).stdout, plain);
}
