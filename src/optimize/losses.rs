//! Finds the lines of the original that a rewrite has dropped or changed, and puts any of them back.

use std::{collections::BTreeSet, ops::Range};

use similar::{Algorithm, capture_diff_slices};

/// A line of the original that the rewrite no longer has, with the blank lines and fences that went with it.
struct Loss {
    old: Range<usize>,
    /// The line of the rewrite before which it belongs.
    position: usize,
    /// Whether that line looks like a new wording of it.
    is_reworded: bool,
}

/// How a line comes back if it has a new wording.
#[derive(Clone, Copy, PartialEq)]
pub enum Placement {
    Instead,
    Beside,
}

pub struct Losses<'a> {
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    losses: Vec<Loss>,
}

impl<'a> Losses<'a> {
    pub fn between(original: &'a str, rewrite: &'a str) -> Self {
        let mut found = Self {
            old: original.split_inclusive('\n').collect(),
            new: rewrite.split_inclusive('\n').collect(),
            losses: Vec::new(),
        };
        let [old, new] = [&found.old, &found.new]
            .map(|lines| lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>());
        let mut changes = capture_diff_slices(Algorithm::Patience, &old, &new);
        changes.retain(|change| change.tag() != similar::DiffTag::Equal);
        let added = changes.iter().flat_map(|change| &new[change.new_range()]);
        let added = spaced(added.flat_map(|line| line.split_whitespace()));
        for change in changes {
            found.add_change(change.old_range(), change.new_range(), &added);
        }
        found
    }

    /// A line is not lost if it is among the `added` words as it was: moved, wrapped anew, or added to.
    fn add_change(&mut self, old: Range<usize>, mut new: Range<usize>, added: &str) {
        let mut worded = old
            .clone()
            .filter(|&line| !words(self.old[line]).is_empty());
        let Some(mut line) = worded.next() else {
            return;
        };
        let mut start = old.start;
        loop {
            let next = worded.next();
            let end = next.unwrap_or(old.end);
            if !added.contains(&spaced(self.old[line].split_whitespace())) {
                let rewording = new
                    .clone()
                    .find(|&other| is_rewording(self.old[line], self.new[other]));
                self.losses.push(Loss {
                    old: start..end,
                    position: rewording.unwrap_or(new.start),
                    is_reworded: rewording.is_some(),
                });
                new.start = rewording.map_or(new.start, |position| position + 1);
            }
            let Some(next) = next else { return };
            line = next;
            start = next;
        }
    }

    /// Every loss, by its number.
    pub fn all(&self) -> Range<usize> {
        0..self.losses.len()
    }

    /// Whether a loss can stand beside its new wording. Two lines cannot both set one key.
    pub fn fits_beside(&self, number: usize) -> bool {
        let loss = &self.losses[number];
        let mut lines = self.old[loss.old.clone()].iter();
        loss.is_reworded && !lines.any(|line| set_same_key(line, self.new[loss.position]))
    }

    /// The rewrite with these losses put back. They are in ascending order.
    pub fn text_with(&self, restored: &[(usize, Placement)]) -> String {
        let mut lines = Vec::new();
        let mut taken = 0;
        for &(number, placement) in restored {
            let loss = &self.losses[number];
            lines.extend(&self.new[taken..loss.position]);
            lines.extend(&self.old[loss.old.clone()]);
            taken =
                loss.position + usize::from(loss.is_reworded && placement == Placement::Instead);
        }
        lines.extend(&self.new[taken..]);
        self.joined(&lines)
    }

    /// The last line of either text may lack its line break, and end up in the middle.
    fn joined(&self, lines: &[&str]) -> String {
        let has_crlf = self.old.first().is_some_and(|line| line.ends_with("\r\n"));
        let mut text = String::new();
        for line in lines {
            if !text.is_empty() && !text.ends_with('\n') {
                text += if has_crlf { "\r\n" } else { "\n" };
            }
            text += line;
        }
        text
    }
}

/// Joins words with a space on each side of each, so that one text is found in another only as whole words.
fn spaced<'w>(words: impl Iterator<Item = &'w str>) -> String {
    format!(" {} ", words.collect::<Vec<_>>().join(" "))
}

fn words(line: &str) -> BTreeSet<&str> {
    let parts = line.split(|letter: char| !letter.is_alphanumeric());
    parts.filter(|word| !word.is_empty()).collect()
}

/// Two lines are wordings of one thing if they set the same key, or share half of their words.
fn is_rewording(old: &str, new: &str) -> bool {
    let [old_words, new_words] = [old, new].map(words);
    let shared = old_words.intersection(&new_words).count();
    set_same_key(old, new) || 4 * shared >= old_words.len() + new_words.len()
}

/// A key is one word before a colon or an equals sign, as in front matter and settings.
fn set_same_key(old: &str, new: &str) -> bool {
    let [old_key, new_key] = [old, new].map(|line| Some(line.split_once([':', '='])?.0.trim()));
    old_key == new_key && old_key.is_some_and(|key| !key.is_empty() && !key.contains(' '))
}
