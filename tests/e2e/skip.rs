//! Reports tests, and parts of tests, that this host cannot run.

use std::{
    env,
    io::{self, Write},
    path::PathBuf,
    thread,
};

/// Set by `.ci/run`, where a test that cannot run must fail.
const NO_SKIPS: &str = "TRIALRUN_TESTS_NO_SKIPS";

/// Says that the current test leaves something untested, or fails it where nothing may be skipped.
#[track_caller]
pub fn report(reason: &str) {
    let thread = thread::current();
    let test = thread.name().unwrap_or("a test");
    assert!(
        env::var_os(NO_SKIPS).is_none(),
        "{NO_SKIPS} is set, and {test} cannot run: {reason}"
    );
    // The test harness captures `eprintln!`, and shows it only for a test that fails.
    let line = format!("skipped: {test}: {reason}\n");
    io::stderr().write_all(line.as_bytes()).unwrap();
}

/// Whether `program` is missing, in which case the current test is reported as skipped and should return.
#[track_caller]
#[must_use]
pub fn without(program: &str) -> bool {
    let is_missing = find_program(program).is_none();
    if is_missing {
        report(&format!("{program} is not on PATH"));
    }
    is_missing
}

pub fn find_program(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}
