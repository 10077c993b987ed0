//! Marks where two texts differ, word by word, and leaves out the long stretches in which they agree.

use std::{sync::LazyLock, time::Duration};

use regex::Regex;
use serde::Serialize;
use similar::{DiffTag, TextDiff};

/// How many bytes stay on each side of a difference.
const CONTEXT_BYTES: usize = 100;
/// About how many bytes the two sides may have together.
const MAX_BYTES: usize = 4_000;
/// A diff that takes longer than this comes out coarser, and is still true.
const DEADLINE: Duration = Duration::from_millis(50);

/// A word, or any other character by itself. A very long word is several, so that a difference deep in it is found.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)\w{1,24}|.").expect("the pattern is valid"));

/// Each side is a list of pieces, with whether the other side lacks that piece. `types.d.ts` has it too.
#[derive(Default, Serialize)]
pub struct Difference {
    old: Vec<(String, bool)>,
    new: Vec<(String, bool)>,
}

impl Difference {
    pub fn between(old: &str, new: &str) -> Self {
        let old = tokens(old);
        let new = tokens(new);
        let diff = TextDiff::configure()
            .timeout(DEADLINE)
            .diff_slices(&old, &new);
        let mut difference = Self::default();
        let mut bytes = 0;
        for operation in diff.ops() {
            if bytes > MAX_BYTES {
                difference.old.push((" […]".into(), false));
                difference.new.push((" […]".into(), false));
                break;
            }
            let (tag, old_range, new_range) = operation.as_tag_tuple();
            let differs = tag != DiffTag::Equal;
            let end_bytes = if differs {
                MAX_BYTES / 8
            } else {
                CONTEXT_BYTES
            };
            for (side, tokens) in [
                (&mut difference.old, &old[old_range]),
                (&mut difference.new, &new[new_range]),
            ] {
                if !tokens.is_empty() {
                    let text = ends(tokens.concat(), end_bytes);
                    bytes += text.len();
                    side.push((text, differs));
                }
            }
        }
        difference
    }
}

fn tokens(text: &str) -> Vec<&str> {
    TOKEN.find_iter(text).map(|token| token.as_str()).collect()
}

fn ends(text: String, end_bytes: usize) -> String {
    if text.len() <= 3 * end_bytes {
        return text;
    }
    let head = &text[..text.floor_char_boundary(end_bytes)];
    let tail = &text[text.ceil_char_boundary(text.len() - end_bytes)..];
    format!("{head} […] {tail}")
}
