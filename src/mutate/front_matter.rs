//! Edits of a document's front matter. Values may change, but not the keys, nor what identifies the file.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::Regex;

use super::{
    draft::DraftEdit,
    prose::{self, pattern},
    wording,
};

const IDENTIFYING_KEYS: [&str; 4] = ["name", "id", "version", "license"];

/// The length of the YAML or TOML front matter in bytes, or 0 if there is none.
pub fn length(text: &str) -> usize {
    let options = Options::ENABLE_YAML_STYLE_METADATA_BLOCKS
        | Options::ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS;
    // Only the first block is asked about: further down, text between two rules is not metadata.
    match Parser::new_ext(text, options).into_offset_iter().next() {
        Some((Event::Start(Tag::MetadataBlock(_)), span)) => span.end,
        _ => 0,
    }
}

pub fn edits(front_matter: &str) -> Vec<DraftEdit> {
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:- +)?([\w.-]+) *[:=](?:\s+[|>][-+0-9]*$|\s|$)"));
    let mut edits = Vec::new();
    for line in prose::lines(front_matter, 0..front_matter.len()) {
        let value_start = match KEY.captures(&front_matter[line.clone()]) {
            Some(key) if IDENTIFYING_KEYS.contains(&&key[1]) => continue,
            Some(key) => line.start + key[0].len(),
            None => line.start,
        };
        edits.extend(wording::code_edits(front_matter, value_start..line.end));
    }
    edits
}
