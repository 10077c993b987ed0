//! Shows where two trials differ, for a defect that the oracles missed.

use serde_json::json;

use crate::format::{FileState, Observation, result::SideBySide};

/// The most characters of an answer that a result quotes.
const QUOTED: usize = 600;

/// The first part in which the two differ, quoted from a little before the difference.
pub fn first_difference(clean: &Observation, edited: &Observation) -> Option<SideBySide> {
    let clean_parts = named_parts(clean);
    let edited_parts = named_parts(edited);
    for (name, _) in clean_parts.iter().chain(&edited_parts) {
        let clean = part(&clean_parts, name);
        let edited = part(&edited_parts, name);
        if clean == edited {
            continue;
        }
        let mut start = 0;
        if clean.len().max(edited.len()) > QUOTED {
            let shared = clean
                .chars()
                .zip(edited.chars())
                .take_while(|(a, b)| a == b)
                .count();
            start = shared.saturating_sub(QUOTED / 4);
        }
        return Some(SideBySide {
            part: name.clone(),
            clean: excerpt(clean, start),
            edited: excerpt(edited, start),
        });
    }
    None
}

fn part<'a>(parts: &'a [(String, String)], wanted: &str) -> &'a str {
    parts
        .iter()
        .find(|(name, _)| name == wanted)
        .map_or("(absent)", |(_, text)| text)
}

fn excerpt(text: &str, start: usize) -> String {
    let before = if start > 0 { "…" } else { "" };
    let middle: String = text.chars().skip(start).take(QUOTED).collect();
    let after = if text.chars().nth(start + QUOTED).is_some() {
        "…"
    } else {
        ""
    };
    format!("{before}{middle}{after}")
}

/// Each part of an observation as text, under the name that an oracle would read it by.
fn named_parts(observation: &Observation) -> Vec<(String, String)> {
    let mut parts = Vec::new();
    for (index, turn) in observation.turns.iter().enumerate() {
        let step = if observation.turns.len() > 1 {
            format!("steps[{index}].")
        } else {
            String::new()
        };
        let http_status = turn.http.as_ref().map(|head| head.status);
        let values = [
            ("text", turn.text().to_owned()),
            ("exit", json!(turn.exit).to_string()),
            ("status", turn.status().to_owned()),
            ("json", json!(turn.structured).to_string()),
            ("http.status", json!(http_status).to_string()),
            ("tools", json!(turn.tools).to_string()),
            ("mock_calls", json!(turn.mock_calls).to_string()),
        ];
        parts.extend(values.map(|(name, value)| (format!("{step}{name}"), value)));
    }
    for (path, file) in &observation.files {
        let text = match file {
            FileState::Text(text) => text.clone(),
            other => json!(other).to_string(),
        };
        parts.push((format!("files[{path:?}]"), text));
    }
    parts.push(("deleted".into(), observation.deleted.join("\n")));
    parts
}
