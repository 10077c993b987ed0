//! Recognises a project by its package manager's files.

use serde_json::Value;

use super::{
    detected::{DetectedProgram, ProjectView, command},
    python,
};

/// Projects in other languages often have a `package.json` or a `pyproject.toml` for their tools. So the language that
/// has tests comes first, and otherwise those two come last.
pub fn detect(project: &ProjectView) -> Option<DetectedProgram> {
    let found = [rust, go, python::detect, node].map(|detect| detect(project));
    let programs = found.into_iter().flatten();
    programs.min_by_key(|program| program.tests.is_empty())
}

fn rust(project: &ProjectView) -> Option<DetectedProgram> {
    if !project.has("Cargo.toml") {
        return None;
    }
    let mut sources = project.paths().filter(|path| path.ends_with(".rs"));
    let has_tests = sources.any(|path| project.text(path).contains("test]"));
    Some(DetectedProgram {
        language: "Rust",
        setup: Some(command(&["cargo", "build", "--quiet"])),
        run: project
            .has("src/main.rs")
            .then(|| command(&["cargo", "run", "--quiet"])),
        tests: Vec::from_iter(has_tests.then(|| command(&["cargo", "test", "--workspace"]))),
        tests_are_scripts: false,
    })
}

fn go(project: &ProjectView) -> Option<DetectedProgram> {
    if !project.has("go.mod") {
        return None;
    }
    let mut commands = project
        .paths()
        .filter_map(|path| path.strip_prefix("cmd/")?.strip_suffix("/main.go"));
    let package = if project.has("main.go") {
        Some(".".to_owned())
    } else {
        commands.next().map(|name| format!("./cmd/{name}"))
    };
    let has_tests = project.paths().any(|path| path.ends_with("_test.go"));
    Some(DetectedProgram {
        language: "Go",
        setup: Some(command(&["go", "build", "./..."])),
        run: package.map(|package| command(&["go", "run", &package])),
        tests: Vec::from_iter(has_tests.then(|| command(&["go", "test", "-v", "./..."]))),
        tests_are_scripts: false,
    })
}

fn node(project: &ProjectView) -> Option<DetectedProgram> {
    if !project.has("package.json") {
        return None;
    }
    let package: Value = serde_json::from_str(&project.text("package.json")).unwrap_or_default();
    let manager = if project.has("pnpm-lock.yaml") {
        "pnpm"
    } else {
        "npm"
    };
    let bin = &package["bin"];
    let first_bin = bin
        .as_object()
        .and_then(|programs| programs.values().next())
        .unwrap_or(bin);
    let run = match first_bin.as_str() {
        Some(file) => Some(command(&["node", file])),
        None => script(&package, manager, "start")
            .or_else(|| Some(command(&["node", package["main"].as_str()?]))),
    };
    Some(DetectedProgram {
        language: "Node",
        setup: script(&package, manager, "build"),
        run,
        tests: Vec::from_iter(script(&package, manager, "test")),
        tests_are_scripts: true,
    })
}

fn script(package: &Value, manager: &str, name: &str) -> Option<Vec<String>> {
    let text = package["scripts"][name].as_str()?;
    // `npm init` writes a test script that only says this.
    (!text.contains("no test specified")).then(|| command(&[manager, "--silent", "run", name]))
}
