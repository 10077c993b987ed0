//! Gives ids to things that promptfoo lets share a name.

use std::collections::HashMap;

use crate::text::brief;

/// Keeps an id within its limit of bytes.
const MAX_CHARACTERS: usize = 80;

/// The names given so far, each with the last number that was tried after it.
#[derive(Default)]
pub struct UniqueNames(HashMap<String, usize>);

impl UniqueNames {
    /// Gives `wanted` as one short line, followed by `-2`, `-3` and so on if that is taken.
    pub fn claim(&mut self, wanted: &str) -> String {
        let words: Vec<_> = wanted.split_whitespace().collect();
        let wanted = brief(&words.join(" "), MAX_CHARACTERS);
        let mut name = wanted.clone();
        while self.0.contains_key(&name) {
            let number = self.0.entry(wanted.clone()).or_default();
            *number += 1;
            name = format!("{wanted}-{number}");
        }
        self.0.insert(name.clone(), 1);
        name
    }
}
