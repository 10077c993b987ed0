//! Tells from a command's arguments that it runs tests.

use std::path::Path;

use crate::{command_line::script_of, format::TestRunner};

/// With one of these flags a test runner only lists, builds or describes itself.
const RUNS_NOTHING: [&str; 9] = [
    "--version",
    "--help",
    "-h",
    "--collect-only",
    "--co",
    "--listTests",
    "--no-run",
    "--list",
    "-list",
];

pub fn runner_of(command: &[String]) -> Option<TestRunner> {
    let (program, arguments) = command.split_first()?;
    if RUNS_NOTHING.iter().any(|flag| has_flag(arguments, flag)) {
        return None;
    }
    let subcommand = arguments
        .iter()
        .find(|argument| !argument.starts_with(['-', '+']))
        .map(String::as_str);
    match stem(program) {
        "cargo" => matches!(subcommand, Some("test" | "t")).then_some(TestRunner::Cargo),
        "go" => {
            (subcommand == Some("test") && !has_flag(arguments, "-c")).then_some(TestRunner::Go)
        }
        "node" if has_flag(arguments, "--test") => Some(TestRunner::Node),
        "node" => named(script_of(command)?),
        name if name.starts_with("python") || name == "coverage" => {
            // `coverage run -m pytest` has the module further on, and `pytest -m slow` has a marker in its place.
            let mut modules = arguments.array_windows().filter(|[flag, _]| flag == "-m");
            modules
                .find_map(|[_, module]| named(module))
                .or_else(|| named(script_of(command)?))
        }
        _ => named(program),
    }
}

/// The arguments after the word that names the test runner, or else after the program.
pub fn runner_arguments(command: &[String]) -> &[String] {
    let position = command.iter().position(|word| named(word).is_some());
    command.get(position.unwrap_or(0) + 1..).unwrap_or_default()
}

fn has_flag(arguments: &[String], flag: &str) -> bool {
    arguments.iter().any(|argument| argument == flag)
}

fn named(program: &str) -> Option<TestRunner> {
    match stem(program) {
        "pytest" | "pytest-3" => Some(TestRunner::Pytest),
        "unittest" => Some(TestRunner::Unittest),
        "jest" => Some(TestRunner::Jest),
        "vitest" => Some(TestRunner::Vitest),
        _ => program.ends_with("py.test").then_some(TestRunner::Pytest),
    }
}

fn stem(program: &str) -> &str {
    Path::new(program)
        .file_stem()
        .and_then(|stem| stem.to_str())
        .unwrap_or_default()
}

/// The simple commands in the script after a shell's `-c`. They stand in for an audit where there is none.
pub fn commands_in_script(command: &[String]) -> Vec<Vec<String>> {
    let Some([_, script]) = command.array_windows().find(|[flag, _]| flag == "-c") else {
        return Vec::new();
    };
    script
        .split([';', '&', '|', '\n'])
        .filter_map(shlex::split)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::TestRunner::{Cargo, Go, Jest, Node, Pytest, Unittest, Vitest};

    #[test]
    fn a_runner_is_known_however_it_is_started() {
        for (line, runner) in [
            ("/opt/venv/bin/pytest -m slow", Some(Pytest)),
            ("python3.12 -B -m pytest -q", Some(Pytest)),
            ("python /opt/venv/bin/pytest", Some(Pytest)),
            ("coverage run -m pytest", Some(Pytest)),
            (
                "python3 -m coverage run -m unittest discover",
                Some(Unittest),
            ),
            ("node node_modules/jest/bin/jest.js", Some(Jest)),
            ("node_modules/.bin/vitest run", Some(Vitest)),
            ("node --experimental-strip-types --test", Some(Node)),
            ("cargo +stable --offline test", Some(Cargo)),
            ("go test ./...", Some(Go)),
            ("cargo test --no-run", None),
            ("cargo build --test a", None),
            ("go test -c", None),
            ("pytest --version", None),
            ("python3 -m pip show pytest", None),
            ("grep pytest requirements.txt", None),
            ("node check.js", None),
        ] {
            assert_eq!(runner_of(&shlex::split(line).unwrap()), runner, "{line}");
        }
    }
}
