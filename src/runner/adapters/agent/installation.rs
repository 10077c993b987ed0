//! Where an agent CLI is installed, and which version it is.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::Value;

use crate::{
    format::{Denial, DenialKind},
    runner::{
        context::SessionContext,
        support::{json::owned_string, process_output::into_answer, program::RunnerProgram},
    },
    sandbox::{Sandbox, is_executable},
};

const VERSION_TIMEOUT: Duration = Duration::from_secs(20);

/// An npm package as it is installed on the host.
struct NpmPackage {
    folder: PathBuf,
    version: String,
}

impl NpmPackage {
    /// The package called `name`, if the program's executable is inside it.
    fn holding(program: &RunnerProgram, name: &str) -> Option<Self> {
        let executable = program.executable()?.canonicalize().ok()?;
        let folder = executable
            .ancestors()
            .find(|folder| folder.ends_with(name))?;
        Self::at(folder)
    }

    fn at(folder: &Path) -> Option<Self> {
        let bytes = fs::read(folder.join("package.json")).ok()?;
        let description: Value = serde_json::from_slice(&bytes).ok()?;
        Some(Self {
            folder: folder.into(),
            version: owned_string(&description["version"])?,
        })
    }
}

/// The CLI's version. The CLI itself is asked only if no package says, since Gemini takes seconds to answer.
pub fn version(program: &RunnerProgram, package_name: &str, sandbox: &Sandbox) -> Option<String> {
    match NpmPackage::holding(program, package_name) {
        Some(package) => Some(package.version),
        None => ask_for_version(program, sandbox),
    }
}

/// The version of whichever npm package the program's executable is in.
pub fn package_version(program: &RunnerProgram) -> Option<String> {
    let executable = program.executable()?.canonicalize().ok()?;
    let mut installed = executable
        .ancestors()
        .take_while(|folder| folder.iter().any(|part| part == "node_modules"));
    Some(installed.find_map(NpmPackage::at)?.version)
}

/// Whether what was refused is a look into a folder above the program's installation.
pub fn is_listing_above(program: &RunnerProgram, denial: &Denial) -> bool {
    let installed = program.executable().map(Path::canonicalize);
    denial.kind == DenialKind::Read
        && matches!(installed, Some(Ok(path)) if path.starts_with(&denial.what))
}

/// Runs `--version`. A failure is passed over: a CLI that cannot start shows it in the first trial, with the evidence.
fn ask_for_version(program: &RunnerProgram, sandbox: &Sandbox) -> Option<String> {
    let context = SessionContext::for_question(sandbox, VERSION_TIMEOUT);
    let mut launch = program.launch(&context);
    launch.argv.push("--version".into());
    let mut workspace = program.workspace(&context).ok()?;
    let answer = into_answer(workspace.run(&launch, b"").ok()?);
    if answer.crashed() {
        return None;
    }
    answer
        .stdout
        .split_whitespace()
        .find(|word| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.'))
        .map(String::from)
}

/// The native programs that npm installs for a package's launcher, in `NAME-PLATFORM/vendor`.
pub fn native_programs(program: &RunnerProgram, package_name: &str) -> Vec<String> {
    let Some(package) = NpmPackage::holding(program, package_name) else {
        return Vec::new();
    };
    let (scope, name) = package_name.split_once('/').unwrap_or_default();
    // npm puts a platform's package either beside the launcher's or inside it.
    let beside = package.folder.with_file_name("");
    let inside = package.folder.join("node_modules").join(scope);
    let mut programs = Vec::new();
    for folder in [beside, inside] {
        let Ok(entries) = fs::read_dir(folder) else {
            continue;
        };
        for entry in entries.flatten() {
            if entry.file_name().to_string_lossy().starts_with(name) {
                add_executables(&entry.path().join("vendor"), &mut programs);
            }
        }
    }
    programs
}

fn add_executables(folder: &Path, programs: &mut Vec<String>) {
    let walk = ignore::WalkBuilder::new(folder)
        .standard_filters(false)
        .build();
    for file in walk.flatten() {
        if is_executable(file.path()) {
            programs.push(file.path().display().to_string());
        }
    }
}
