//! Regular expressions.

use std::sync::Arc;

use regex::{Match, Regex};
use serde_json::Value;

use super::cache::CompileCache;

/// Compiles a pattern of trialrun's own, which is known to be valid.
pub fn own_pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

#[derive(Clone)]
pub struct Pattern(Arc<Regex>);

impl Pattern {
    pub fn new(source: &str) -> Result<Self, String> {
        static CACHE: CompileCache<Regex> = CompileCache::new();
        CACHE.get_or_compile(source, || compile(source)).map(Self)
    }

    pub fn source(&self) -> &str {
        self.0.as_str()
    }

    /// Whether it matches anywhere in the text.
    pub fn is_match(&self, text: &str) -> bool {
        self.0.is_match(text)
    }

    /// Lists, over all matches, a table of the named groups if there are any, else each group, else
    /// the match itself.
    pub(super) fn captures(&self, text: &str) -> Vec<Value> {
        let names: Vec<&str> = self.0.capture_names().flatten().collect();
        let mut all = Vec::new();
        for found in self.0.captures_iter(text) {
            if !names.is_empty() {
                let table = names
                    .iter()
                    .map(|&name| (name, group_text(found.name(name))));
                all.push(table.collect());
            } else if found.len() > 1 {
                all.extend(found.iter().skip(1).map(group_text));
            } else {
                all.push(group_text(found.get(0)));
            }
        }
        all
    }
}

fn compile(source: &str) -> Result<Regex, String> {
    Regex::new(source).map_err(|error| {
        // The library draws the pattern over several lines, and gives the cause in the last.
        let drawing = error.to_string();
        let last_line = drawing.lines().last().unwrap_or_default();
        let cause = last_line.trim_start_matches("error: ");
        format!("not a valid regular expression: {cause}")
    })
}

/// A group that took no part in the match is the empty string.
fn group_text(group: Option<Match>) -> Value {
    group.map_or("", |group| group.as_str()).into()
}
