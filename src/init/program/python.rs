//! Finds how a Python project is run and tested.

use std::collections::BTreeSet;

use super::detected::{DetectedProgram, ProjectView, command};

const PROJECT_FILES: &[&str] = &[
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
];
const USUAL_SCRIPTS: &[&str] = &["main.py", "app.py", "cli.py", "agent.py"];

/// Where the project's programs are installed.
enum PythonEnvironment {
    /// This tool's `run` finds them.
    Managed(&'static str),
    Folder(&'static str),
    OnPath,
}

impl PythonEnvironment {
    fn of(project: &ProjectView) -> Self {
        // With no environment, uv would try to install one.
        if project.has("uv.lock") && project.root.join(".venv").is_dir() {
            return Self::Managed("uv");
        }
        if project.has("poetry.lock") {
            return Self::Managed("poetry");
        }
        let mut folders = [".venv", "venv", "env"].into_iter();
        match folders.find(|folder| project.root.join(folder).join("pyvenv.cfg").is_file()) {
            Some(folder) => Self::Folder(folder),
            None => Self::OnPath,
        }
    }

    fn command(&self, program: &str, arguments: &[&str]) -> Vec<String> {
        let start = match self {
            Self::Managed(tool) => command(&[tool, "run", program]),
            Self::Folder(folder) => vec![format!("{folder}/bin/{program}")],
            Self::OnPath => command(&[program]),
        };
        [start, command(arguments)].concat()
    }
}

pub fn detect(project: &ProjectView) -> Option<DetectedProgram> {
    if !PROJECT_FILES.iter().any(|name| project.has(name)) {
        return None;
    }
    let environment = PythonEnvironment::of(project);
    Some(DetectedProgram {
        language: "Python",
        tests_are_scripts: false,
        setup: None,
        run: entry_point(project, &environment),
        tests: tests(project, &environment),
    })
}

fn entry_point(project: &ProjectView, environment: &PythonEnvironment) -> Option<Vec<String>> {
    if let Some(script) = first_script(project) {
        return Some(environment.command(&script, &[]));
    }
    if let Some(file) = USUAL_SCRIPTS.iter().find(|name| project.has(name)) {
        return Some(environment.command("python3", &[file]));
    }
    let mut packages = project
        .paths()
        .filter_map(|path| path.trim_start_matches("src/").strip_suffix("/__main__.py"));
    let package = packages.find(|name| !name.contains('/'))?;
    Some(environment.command("python3", &["-m", package]))
}

fn first_script(project: &ProjectView) -> Option<String> {
    let settings: serde_json::Value = toml::from_str(&project.text("pyproject.toml")).ok()?;
    let scripts = settings
        .pointer("/project/scripts")
        .or(settings.pointer("/tool/poetry/scripts"))?;
    scripts.as_object()?.keys().next().cloned()
}

fn tests(project: &ProjectView, environment: &PythonEnvironment) -> Vec<Vec<String>> {
    let files: Vec<_> = project.paths().filter(|path| is_test_file(path)).collect();
    if files.is_empty() {
        return Vec::new();
    }
    let mut settings = PROJECT_FILES.iter().map(|name| project.text(name));
    if settings.any(|text| text.contains("pytest"))
        || files
            .iter()
            .any(|path| !project.text(path).contains("TestCase"))
    {
        // A project's `-qq` would hide how many tests passed.
        return vec![environment.command("python3", &["-m", "pytest", "--verbosity=0"])];
    }
    let has_suffix = files.iter().any(|path| path.ends_with("_test.py"));
    let pattern = if has_suffix { "*test*.py" } else { "test*.py" };
    let starts = files.iter().map(|path| discovery_start(project, path));
    let mut commands = Vec::new();
    for start in starts.collect::<BTreeSet<_>>() {
        let arguments = [
            "-m", "unittest", "discover", "-v", "-s", start, "-p", pattern,
        ];
        commands.push(environment.command("python3", &arguments));
    }
    commands
}

/// Discovery enters only packages, so it must start in the nearest folder that is none.
fn discovery_start<'p>(project: &ProjectView, mut path: &'p str) -> &'p str {
    while let Some((folder, _)) = path.rsplit_once('/') {
        if !project.has(&format!("{folder}/__init__.py")) {
            return folder;
        }
        path = folder;
    }
    "."
}

fn is_test_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.ends_with("_test.py") || (name.starts_with("test_") && name.ends_with(".py"))
}
