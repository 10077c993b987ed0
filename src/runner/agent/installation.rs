//! Where a CLI is installed, and which version it is.

use std::{fs, path::PathBuf, time::Duration};

use serde_json::Value;

use super::cli::string;
use crate::{
    runner::{
        Setting,
        program::{Program, answer_of},
    },
    sandbox::{Sandbox, is_executable},
};

/// The npm package that holds the CLI, and its version.
fn package(program: &Program, name: &str) -> Option<(PathBuf, String)> {
    let path = program.executable()?.canonicalize().ok()?;
    let folder = path.ancestors().find(|folder| folder.ends_with(name))?;
    let description: Value =
        serde_json::from_slice(&fs::read(folder.join("package.json")).ok()?).ok()?;
    Some((folder.into(), string(&description["version"])?))
}

/// Asks the CLI only if no package says: Gemini takes seconds to answer. A CLI that cannot start shows it in
/// the first trial, with the evidence.
pub fn version(program: &Program, package_name: &str, sandbox: &Sandbox) -> Option<String> {
    if let Some((_, version)) = package(program, package_name) {
        return Some(version);
    }
    let setting = Setting::new(sandbox, Duration::from_secs(20), None);
    let mut launch = program.launch(&setting);
    launch.argv.push("--version".into());
    let finished = program
        .workspace(&setting, &program.policy(&setting))
        .ok()?
        .run(&launch, b"")
        .ok()?;
    let answer = Some(answer_of(finished)).filter(|answer| !answer.crashed())?;
    let is_version =
        |word: &&str| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.');
    answer
        .stdout
        .split_whitespace()
        .find(is_version)
        .map(Into::into)
}

/// The native programs that npm installs beside a package's launcher, in `NAME-PLATFORM/vendor`.
pub fn programs(program: &Program, package_name: &str) -> Vec<String> {
    let Some((own, _)) = package(program, package_name) else {
        return Vec::new();
    };
    let (scope, name) = package_name.split_once('/').unwrap_or_default();
    let siblings = [own.with_file_name(""), own.join("node_modules").join(scope)];
    let platforms = siblings.iter().flat_map(fs::read_dir).flatten().flatten();
    let platforms = platforms.filter(|entry| entry.file_name().to_string_lossy().starts_with(name));
    let files = platforms.flat_map(|entry| {
        ignore::WalkBuilder::new(entry.path().join("vendor"))
            .standard_filters(false)
            .build()
            .flatten()
    });
    files
        .filter(|file| is_executable(file.path()))
        .map(|file| file.path().display().to_string())
        .collect()
}
