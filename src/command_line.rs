//! What can be read from a command's arguments without running it.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

use crate::{
    expr::{Scope, Template},
    globs::normalize_path,
};

static INTERPRETER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|/)(?:python[\d.]*|node|(?:ba|da|z)?sh|ruby|perl|php|g?awk)$")
        .expect("a valid pattern")
});

/// The script or module that a command hands to an interpreter, or runs by its path.
pub fn script_of(command: &[String]) -> Option<&str> {
    let (program, arguments) = command.split_first()?;
    let script = if INTERPRETER.is_match(program) {
        // After `-c` or `-e` comes code, not a file.
        let mut before_code = arguments
            .iter()
            .take_while(|flag| !["-c", "-e"].contains(&flag.as_str()));
        before_code.find(|word| !word.starts_with('-'))?
    } else if program.contains('/') {
        program
    } else {
        return None;
    };
    Some(script.trim_start_matches("./"))
}

/// The arguments and the words within them, as a shell's `-c` has them, each tidied as a path.
pub fn words_of(command: &[String]) -> BTreeSet<String> {
    let mut words = BTreeSet::new();
    for argument in command {
        words.insert(normalize_path(argument));
        let quoted = shlex::split(argument).unwrap_or_default();
        let bare = argument
            .split(|letter: char| letter.is_whitespace() || ";&|<>()`'\"=:,".contains(letter));
        for word in quoted.iter().map(String::as_str).chain(bare) {
            words.insert(normalize_path(word));
        }
    }
    words.remove("");
    words
}

/// Whether an argument is a template over the case.
pub fn reads_the_case(argument: &str) -> bool {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(\{\{|\{%-?\s)([^}]*[^}\w'\x22.])?(input|data)\b").expect("a valid pattern")
    });
    argument.contains('{') && TAG.is_match(argument)
}

/// The command with its templates rendered. Each stays one argument, whatever the case's values hold.
pub fn fill_in(command: &[String], case: &Scope) -> Result<Vec<String>, String> {
    let mut filled = Vec::new();
    for argument in command {
        if reads_the_case(argument) {
            filled.push(Template::new(argument)?.render_without_files(case)?);
        } else {
            filled.push(argument.clone());
        }
    }
    Ok(filled)
}
