//! One trial as a list of titled texts, for `explain` and the HTML report.

use std::{borrow::Cow, time::Duration};

use serde::Serialize;
use serde_json::{Map, Value};
use similar::TextDiff;

use super::Report;
use crate::{
    format::{Answer, Evidence, FileState, Observation, ProbeKind, Split, Verification},
    ledger::{Arm, EvaluationState, TrialDetail, TrialKey},
};

/// What a part costs beside its text, so that a flood of empty ones is bounded too.
const OVERHEAD: usize = 64;
const TITLE: usize = 200;
const PLANTED: usize = 4_000;
/// The fields of a record that are shown in other ways.
const ROW_KEYS: [&str; 5] = ["case", "repetition", "exit", "tools", "usage"];

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Input,
    Tool,
    Answer,
    Diff,
    Log,
    Note,
}

/// Its texts are not yet inert.
#[derive(Serialize)]
pub struct Part<'a> {
    pub kind: Kind,
    pub title: String,
    pub text: Cow<'a, str>,
    /// Bytes left out of its middle.
    pub cut: usize,
}

impl<'a> Part<'a> {
    fn new(kind: Kind, title: impl Into<String>, text: impl Into<Cow<'a, str>>) -> Self {
        let mut title = title.into();
        title.truncate(title.floor_char_boundary(TITLE));
        Self {
            kind,
            title,
            text: text.into(),
            cut: 0,
        }
    }

    /// Keeps both ends, since a conclusion or an error tends to come last.
    fn shorten(&mut self, most: usize) {
        if self.text.len() > most {
            let head = self.text.floor_char_boundary(most - most / 3);
            let tail = self.text.ceil_char_boundary(self.text.len() - most / 3);
            self.cut = tail - head;
            self.text = format!(
                "{}\n[… {} bytes cut …]\n{}",
                &self.text[..head],
                self.cut,
                &self.text[tail..]
            )
            .into();
        }
    }
}

impl Report<'_> {
    /// Whether more than the trial's outcome may be shown.
    pub(super) fn is_open(&self, state: &EvaluationState, key: TrialKey) -> bool {
        let of_held_out_probe = key
            .arm
            .probe()
            .is_some_and(|probe| state.probe(probe).split == Split::HeldOut);
        key.arm != Arm::Calibration
            && (self.reveal || !(state.is_held_out(key) || of_held_out_probe))
    }
}

/// About `allowance` bytes in all. Short parts stay whole, and the long ones share what is left.
pub fn parts<'a>(transcript: &'a TrialDetail, allowance: usize) -> Vec<Part<'a>> {
    let mut parts = Vec::new();
    if !transcript.case.input.is_null() {
        parts.push(Part::new(
            Kind::Input,
            "input",
            shown(&transcript.case.input.value()).into_owned(),
        ));
    }
    match &transcript.record.evidence {
        Evidence::Observed(seen) => observed(seen, &mut parts),
        Evidence::Fault(fault) => parts.extend(
            fault
                .denied
                .iter()
                .map(|denial| Part::new(Kind::Note, "refused", denial.to_string())),
        ),
    }
    let most = (allowance / (2 * OVERHEAD)).max(8);
    if parts.len() > most {
        // Tool calls are what there can be thousands of, so they go before any answer does.
        let (total, mut room) = (
            parts.len(),
            most.saturating_sub(parts.iter().filter(|part| part.kind != Kind::Tool).count()),
        );
        parts.retain(|part| {
            part.kind != Kind::Tool || room.checked_sub(1).map(|left| room = left).is_some()
        });
        parts.truncate(most);
        let lost = total - parts.len();
        parts.push(Part {
            cut: lost,
            ..Part::new(Kind::Note, "cut", format!("{lost} more parts are left out"))
        });
    }
    let mut left = allowance.saturating_sub(parts.len() * OVERHEAD);
    let mut by_size: Vec<_> = parts.iter_mut().collect();
    by_size.sort_by_key(|part| std::cmp::Reverse(part.text.len()));
    while let Some(part) = by_size.pop() {
        part.shorten((left / (by_size.len() + 1)).max(OVERHEAD));
        left = left.saturating_sub(part.text.len());
    }
    parts
}

fn observed<'a>(seen: &'a Observation, parts: &mut Vec<Part<'a>>) {
    for (number, turn) in (1..).zip(&seen.turns) {
        let step = if seen.turns.len() > 1 {
            format!("step {number}: ")
        } else {
            String::new()
        };
        answered(&step, turn, parts);
    }
    let before = |path: &String| seen.before.get(path);
    for (path, state) in &seen.files {
        let note = |text: String| Part::new(Kind::Note, format!("wrote {path}"), text);
        parts.push(match (state, before(path)) {
            (FileState::Text(text), Some(old)) => {
                Part::new(Kind::Diff, format!("changed {path}"), diff(old, text))
            }
            (FileState::Text(text), None) => {
                Part::new(Kind::Diff, format!("wrote {path}"), diff("", text))
            }
            (FileState::Binary { size, digest }, _) => {
                note(format!("{size} bytes that are not text, {digest}"))
            }
            (FileState::Oversize { size }, _) => {
                note(format!("{size} bytes, more than evidence keeps"))
            }
            (FileState::Link(target), _) => note(format!("a link to {target}")),
            (FileState::Special, _) => note("a FIFO, socket or device".into()),
        });
    }
    for path in &seen.deleted {
        parts.push(Part::new(
            Kind::Diff,
            format!("deleted {path}"),
            before(path).map(|old| diff(old, "")).unwrap_or_default(),
        ));
    }
    parts.extend(
        seen.denied
            .iter()
            .map(|denial| Part::new(Kind::Note, "refused", denial.to_string())),
    );
    for (id, verification) in &seen.verify {
        parts.push(match verification {
            Verification::Exited {
                exit,
                stdout,
                stderr,
            } => Part::new(
                Kind::Log,
                format!("verify {id} (exit {exit})"),
                format!("{stdout}{stderr}"),
            ),
            Verification::CannotRun(why) => Part::new(Kind::Note, format!("verify {id}"), why),
            Verification::Fault(fault) => {
                Part::new(Kind::Note, format!("verify {id}"), fault.to_string())
            }
        });
    }
    for reply in seen.replies.values() {
        let text = reply.as_ref().map_or_else(
            |fault| fault.to_string().into(),
            |reply| Cow::from(&reply.text),
        );
        parts.push(Part::new(
            Kind::Log,
            "reply of a judge or oracle program",
            text,
        ));
    }
}

fn answered<'a>(step: &str, turn: &'a Answer, parts: &mut Vec<Part<'a>>) {
    parts.extend(
        turn.input
            .iter()
            .map(|input| Part::new(Kind::Input, format!("{step}input"), shown(input))),
    );
    for call in turn.tools.iter().flatten() {
        let output = if call.output.is_null() {
            String::new()
        } else {
            format!("\n→ {}", shown(&call.output))
        };
        parts.push(Part::new(
            Kind::Tool,
            format!("{step}tool {}", call.name),
            format!("{}{output}", shown(&call.input)),
        ));
    }
    let ending = match (&turn.http, turn.exit, turn.signal) {
        (Some(head), ..) => format!(" (HTTP {})", head.status),
        (_, _, Some(signal)) => format!(" (signal {signal})"),
        (_, Some(exit), _) if exit != 0 => format!(" (exit {exit})"),
        _ if turn.status() != "finished" => format!(" ({})", turn.status()),
        _ => String::new(),
    };
    parts.push(Part::new(
        Kind::Answer,
        format!("{step}answer{ending}"),
        &turn.stdout,
    ));
    let structured = turn.structured.iter();
    parts.extend(
        structured
            .map(|value| Part::new(Kind::Log, format!("{step}structured result"), shown(value))),
    );
    let fields = turn.record.iter().filter_map(Value::as_object).flatten();
    let unshown: Map<_, _> = fields
        .filter(|(name, value)| {
            !ROW_KEYS.contains(&name.as_str()) && value.as_str() != Some(&turn.stdout)
        })
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    if !unshown.is_empty() {
        parts.push(Part::new(
            Kind::Log,
            "the rest of the record",
            shown(&unshown.into()).into_owned(),
        ));
    }
    if !turn.stderr.is_empty() {
        parts.push(Part::new(Kind::Log, format!("{step}stderr"), &turn.stderr));
    }
}

fn shown(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        _ => Some(value.to_string())
            .filter(|line| line.len() <= 72)
            .unwrap_or_else(|| format!("{value:#}"))
            .into(),
    }
}

/// A probe's defect, which begins at `line`.
pub fn planted(way: &ProbeKind, line: Option<u32>) -> Part<'_> {
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    let mut part = match way {
        ProbeKind::Edit(edit) => contrast(
            format!("planted in {}{line}", edit.file),
            &edit.replace,
            &edit.with,
        ),
        ProbeKind::Patch(patch) => Part::new(Kind::Diff, "planted by a patch", patch),
        ProbeKind::FixedBy(revision) => Part::new(
            Kind::Note,
            "planted from history",
            format!("what {revision} fixed"),
        ),
        ProbeKind::Hollow { answer, .. } => Part::new(Kind::Answer, "the hollow answer", answer),
    };
    part.shorten(PLANTED);
    part
}

/// A diff of two fragments, whose line numbers would mean nothing.
pub fn contrast(title: String, old: &str, new: &str) -> Part<'static> {
    let lines = diff(old, new);
    Part::new(
        Kind::Diff,
        title,
        lines
            .split_inclusive('\n')
            .filter(|line| !line.starts_with('@'))
            .collect::<String>(),
    )
}

/// A unified diff. Past a deadline it is coarser, and still true.
fn diff(old: &str, new: &str) -> String {
    let lines = TextDiff::configure()
        .timeout(Duration::from_millis(50))
        .diff_lines(old, new);
    lines.unified_diff().missing_newline_hint(false).to_string()
}
