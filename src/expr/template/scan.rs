//! Scans a template's source with regular expressions, since the library does not expose its syntax tree.

use std::sync::LazyLock;

use regex::Regex;

const MAX_TAG_TOKENS: usize = 2000;
const MAX_BRANCHES: usize = 500;

const STRING_LITERAL: &str = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#;
const COMMENT_OR_RAW_BLOCK: &str = r"\{#.*?#\}|\{%[-+]?\s*raw\s*[-+]?%\}.*?endraw\s*[-+]?%\}";

/// Group 1 is a `{{ … }}` or `{% … %}` tag. An unclosed one runs to the end of the source.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    multiline_regex(&format!(
        r#"{COMMENT_OR_RAW_BLOCK}|(\{{[{{%](?:{STRING_LITERAL}|[^"'])*?(?:[}}%]\}}|$))"#
    ))
});

static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| multiline_regex(&format!(r"{STRING_LITERAL}|[[:word:]]+|[[:punct:]]")));

/// A call of the function `read` with a string literal that has no escapes.
static READ_CALL: LazyLock<Regex> = LazyLock::new(|| {
    multiline_regex(r#"[^.[:word:]]read\s*\(\s*(?:"([^"\\]*)"|'([^'\\]*)')\s*\)"#)
});

/// The library compiles a chain of operators or branches by recursion, and sets no limit on it.
pub fn check_chain_lengths(source: &str) -> Result<(), String> {
    if source.len() > MAX_TAG_TOKENS && tags(source).any(has_too_many_tokens) {
        return Err(format!(
            "a tag of the template is unclosed, or has more than {MAX_TAG_TOKENS} words and signs"
        ));
    }
    if source.contains("elif") {
        let branches = tags(source).filter(|tag| tag.contains("elif")).count();
        if branches > MAX_BRANCHES {
            return Err(format!(
                "the template has more than {MAX_BRANCHES} `elif` branches"
            ));
        }
    }
    Ok(())
}

/// The literal paths given to `read()`, sorted.
pub fn literal_reads(source: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for tag in tags(source) {
        for call in READ_CALL.captures_iter(tag) {
            let (_, [path]) = call.extract();
            paths.push(path.to_owned());
        }
    }
    paths.sort();
    paths.dedup();
    paths
}

/// The tags of a template, other than those in comments and raw blocks.
/// Whether a tag has this word, bare or in quotes.
pub fn has_name(source: &str, name: &str) -> bool {
    let mut tokens = tags(source).flat_map(|tag| TOKEN.find_iter(tag));
    tokens.any(|token| token.as_str().trim_matches(['"', '\'']) == name)
}

fn tags(source: &str) -> impl Iterator<Item = &str> {
    TAG.captures_iter(source)
        .filter_map(|found| found.get(1))
        .map(|tag| tag.as_str())
}

fn has_too_many_tokens(tag: &str) -> bool {
    TOKEN.find_iter(tag).nth(MAX_TAG_TOKENS).is_some()
}

/// Compiles a pattern in which `.` also matches a line break.
fn multiline_regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?s){pattern}")).expect("a valid pattern")
}
