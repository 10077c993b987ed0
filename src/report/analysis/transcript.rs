//! One trial as a list of titled sections, for `explain` and the HTML report.

use std::{borrow::Cow, cmp::Reverse, time::Duration};

use serde::Serialize;
use serde_json::{Map, Value};
use similar::TextDiff;

use crate::{
    format::{
        Answer, Denial, Evidence, FileState, Observation, ProbeKind, Verification, VerifyRun,
        result::SideBySide,
    },
    ledger::TrialDetail,
};

/// The bytes that a section costs beside its text, so that a flood of empty ones is bounded too.
const SECTION_OVERHEAD: usize = 64;
/// However small the allowance, a transcript may keep this many sections.
const MIN_SECTIONS: usize = 8;
const MAX_TITLE_BYTES: usize = 200;
const MAX_PLANTED_BYTES: usize = 4_000;
/// JSON that is longer than this is spread over several lines.
const MAX_COMPACT_JSON_BYTES: usize = 72;
/// A diff that takes longer than this comes out coarser, and is still true.
const DIFF_DEADLINE: Duration = Duration::from_millis(50);
/// The fields of a record that are shown in other ways.
const FIELDS_SHOWN_ELSEWHERE: [&str; 5] = ["case", "repetition", "exit", "tools", "usage"];

/// What a section holds, which decides how a view styles it.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SectionKind {
    Input,
    Tool,
    Answer,
    Diff,
    Log,
    Note,
}

/// One titled text of a transcript. Neither is inert yet. The HTML page's script knows it as a `Part`.
#[derive(Serialize)]
pub struct TranscriptSection<'a> {
    pub kind: SectionKind,
    pub title: String,
    pub text: Cow<'a, str>,
    /// How many bytes were cut from the middle of the text. In the note on dropped sections, it is their number.
    pub cut: usize,
}

impl<'a> TranscriptSection<'a> {
    fn new(kind: SectionKind, title: impl Into<String>, text: impl Into<Cow<'a, str>>) -> Self {
        let mut title = title.into();
        title.truncate(title.floor_char_boundary(MAX_TITLE_BYTES));
        Self {
            kind,
            title,
            text: text.into(),
            cut: 0,
        }
    }

    /// Cuts the middle and keeps both ends, since a conclusion or an error tends to come last.
    fn shorten(&mut self, max_bytes: usize) {
        if self.text.len() <= max_bytes {
            return;
        }
        let tail_bytes = max_bytes / 3;
        let head_end = self.text.floor_char_boundary(max_bytes - tail_bytes);
        let tail_start = self.text.ceil_char_boundary(self.text.len() - tail_bytes);
        self.cut = tail_start - head_end;
        let head = &self.text[..head_end];
        let tail = &self.text[tail_start..];
        self.text = format!("{head}\n[… {} bytes cut …]\n{tail}", self.cut).into();
    }
}

/// The trial's transcript, cut to about `allowance` bytes in all.
pub fn sections<'a>(trial: &'a TrialDetail, allowance: usize) -> Vec<TranscriptSection<'a>> {
    let mut transcript = TranscriptBuilder::default();
    if !trial.case.input.is_null() {
        let input = display_json(&trial.case.input.value()).into_owned();
        transcript.add(SectionKind::Input, "input", input);
    }
    match &trial.record.evidence {
        Evidence::Observed(observation) => transcript.add_observation(observation),
        Evidence::Fault(fault) => transcript.add_denials(&fault.denied),
    }
    let mut sections = transcript.sections;
    // Overhead may take half of the allowance, which leaves the other half for text.
    let max_sections = (allowance / (2 * SECTION_OVERHEAD)).max(MIN_SECTIONS);
    drop_excess_sections(&mut sections, max_sections);
    share_allowance(&mut sections, allowance);
    sections
}

/// Tool calls are what there can be thousands of, so the last of them go before any answer does.
fn drop_excess_sections(sections: &mut Vec<TranscriptSection>, max_sections: usize) {
    let total = sections.len();
    if total <= max_sections {
        return;
    }
    let others = sections
        .iter()
        .filter(|section| section.kind != SectionKind::Tool)
        .count();
    let max_tool_calls = max_sections.saturating_sub(others);
    let mut tool_calls = 0;
    sections.retain(|section| {
        if section.kind != SectionKind::Tool {
            return true;
        }
        tool_calls += 1;
        tool_calls <= max_tool_calls
    });
    sections.truncate(max_sections);

    let dropped = total - sections.len();
    let text = format!("{dropped} more parts are left out");
    let mut note = TranscriptSection::new(SectionKind::Note, "cut", text);
    note.cut = dropped;
    sections.push(note);
}

/// Shortens the texts to fit `allowance`, so that short ones stay whole and the long ones share what is left.
///
/// Going from the shortest to the longest, each section may take an equal share of the bytes that remain. What it
/// does not use raises the share of those after it. No share is below the overhead, so that each keeps a few words.
fn share_allowance(sections: &mut [TranscriptSection], allowance: usize) {
    let mut remaining = allowance.saturating_sub(sections.len() * SECTION_OVERHEAD);
    let mut longest_first: Vec<_> = sections.iter_mut().collect();
    longest_first.sort_by_key(|section| Reverse(section.text.len()));
    while let Some(shortest) = longest_first.pop() {
        let share = remaining / (longest_first.len() + 1);
        shortest.shorten(share.max(SECTION_OVERHEAD));
        remaining = remaining.saturating_sub(shortest.text.len());
    }
}

/// Collects a trial's sections at their full length, in the order in which they are shown.
#[derive(Default)]
struct TranscriptBuilder<'a> {
    sections: Vec<TranscriptSection<'a>>,
}

impl<'a> TranscriptBuilder<'a> {
    fn add(&mut self, kind: SectionKind, title: impl Into<String>, text: impl Into<Cow<'a, str>>) {
        self.sections
            .push(TranscriptSection::new(kind, title, text));
    }

    fn add_observation(&mut self, observation: &'a Observation) {
        for (number, turn) in (1..).zip(&observation.turns) {
            if observation.turns.len() > 1 {
                self.add_turn(&format!("step {number}: "), turn);
            } else {
                self.add_turn("", turn);
            }
        }
        if let Some(last) = observation.last()
            && let Some(user) = &last.user
        {
            let ending = if user.done {
                "the simulated user said that it was done"
            } else {
                "the simulated user was not done"
            };
            self.add(SectionKind::Note, "end", ending);
        }
        for (path, state) in &observation.files {
            self.add_written_file(path, state, observation.before.get(path));
        }
        for path in &observation.deleted {
            let diff = match observation.before.get(path) {
                Some(old) => unified_diff(old, ""),
                None => String::new(),
            };
            self.add(SectionKind::Diff, format!("deleted {path}"), diff);
        }
        self.add_denials(&observation.denied);
        for (id, verification) in &observation.verify {
            self.add_verification(id, verification);
        }
        for reply in observation.replies.values() {
            let text = match reply {
                Ok(reply) => Cow::from(&reply.text),
                Err(fault) => Cow::from(fault.to_string()),
            };
            self.add(SectionKind::Log, "reply of a judge or oracle program", text);
        }
    }

    /// `prefix` starts each title, and tells the steps of a conversation apart.
    fn add_turn(&mut self, prefix: &str, turn: &'a Answer) {
        let user = turn.user.as_deref();
        let message = user.and_then(|user| user.message.as_deref());
        if let Some(message) = message {
            self.add(
                SectionKind::Input,
                format!("{prefix}simulated user"),
                message,
            );
        }
        if let Some(input) = &turn.input
            && (message.is_none() || input.as_str() != message)
        {
            self.add(
                SectionKind::Input,
                format!("{prefix}input"),
                display_json(input),
            );
        }
        for asked in user.iter().flat_map(|user| &user.questions) {
            self.add(
                SectionKind::Answer,
                format!("{prefix}question to the user"),
                &asked.question,
            );
            match &asked.answer {
                Some(answer) => self.add(
                    SectionKind::Input,
                    format!("{prefix}simulated user"),
                    answer,
                ),
                None => self.add(
                    SectionKind::Note,
                    format!("{prefix}not answered"),
                    "`max_turns` are spent",
                ),
            }
        }
        for call in turn.tools.iter().flatten() {
            let mut text = display_json(&call.input).into_owned();
            if !call.output.is_null() {
                text += "\n→ ";
                text += &display_json(&call.output);
            }
            self.add(
                SectionKind::Tool,
                format!("{prefix}tool {}", call.name),
                text,
            );
        }
        if !turn.reasoning.is_empty() {
            self.add(
                SectionKind::Log,
                format!("{prefix}reasoning"),
                &turn.reasoning,
            );
        }
        let title = format!("{prefix}answer{}", describe_ending(turn));
        self.add(SectionKind::Answer, title, &turn.stdout);
        if let Some(value) = &turn.structured {
            self.add(
                SectionKind::Log,
                format!("{prefix}structured result"),
                display_json(value),
            );
        }
        let other_fields = other_record_fields(turn);
        if !other_fields.is_empty() {
            let text = display_json(&other_fields.into()).into_owned();
            self.add(SectionKind::Log, "the rest of the record", text);
        }
        if !turn.stderr.is_empty() {
            self.add(SectionKind::Log, format!("{prefix}stderr"), &turn.stderr);
        }
    }

    /// A text file is shown as a diff, and any other as a note on what it is.
    fn add_written_file(&mut self, path: &str, state: &FileState, old_text: Option<&String>) {
        let note = match state {
            FileState::Text(text) => return self.add_text_file(path, text, old_text),
            FileState::Binary { size, digest } => {
                format!("{size} bytes that are not text, {digest}")
            }
            FileState::Oversize { size } => format!("{size} bytes, more than evidence keeps"),
            FileState::Link(target) => format!("a link to {target}"),
            FileState::Special => "a FIFO, socket or device".into(),
        };
        self.add(SectionKind::Note, format!("wrote {path}"), note);
    }

    fn add_text_file(&mut self, path: &str, text: &str, old_text: Option<&String>) {
        match old_text {
            Some(old) => self.add(
                SectionKind::Diff,
                format!("changed {path}"),
                unified_diff(old, text),
            ),
            None => self.add(
                SectionKind::Diff,
                format!("wrote {path}"),
                unified_diff("", text),
            ),
        }
    }

    /// Adds a note for each thing that the sandbox refused the target.
    fn add_denials(&mut self, denials: &[Denial]) {
        for denial in denials {
            self.add(SectionKind::Note, "refused", denial.to_string());
        }
    }

    fn add_verification(&mut self, id: &str, verification: &'a Verification) {
        match verification {
            Verification::Exited(VerifyRun {
                exit,
                stdout,
                stderr,
                ..
            }) => {
                let title = format!("verify {id} (exit {exit})");
                self.add(SectionKind::Log, title, format!("{stdout}{stderr}"));
            }
            Verification::CannotRun(why) => {
                self.add(SectionKind::Note, format!("verify {id}"), why)
            }
            Verification::Fault(fault) => {
                self.add(SectionKind::Note, format!("verify {id}"), fault.to_string());
            }
        }
    }
}

/// How a turn ended, such as ` (exit 2)`. It is empty for a process that simply finished.
fn describe_ending(turn: &Answer) -> String {
    if let Some(response) = &turn.http {
        format!(" (HTTP {})", response.status)
    } else if let Some(signal) = turn.signal {
        format!(" (signal {signal})")
    } else if let Some(exit) = turn.exit
        && exit != 0
    {
        format!(" (exit {exit})")
    } else if turn.status() != "finished" {
        format!(" ({})", turn.status())
    } else {
        String::new()
    }
}

/// For an answer that was read from a file of records: the fields that no other section shows.
fn other_record_fields(turn: &Answer) -> Map<String, Value> {
    let mut others = Map::new();
    if let Some(Value::Object(fields)) = &turn.record {
        for (name, value) in fields {
            let is_the_answer = value.as_str() == Some(&turn.stdout);
            if !is_the_answer && !FIELDS_SHOWN_ELSEWHERE.contains(&name.as_str()) {
                others.insert(name.clone(), value.clone());
            }
        }
    }
    others
}

/// Shows a string as its own text, and any other value as JSON.
fn display_json(value: &Value) -> Cow<'_, str> {
    if let Value::String(text) = value {
        return text.into();
    }
    let compact = value.to_string();
    if compact.len() <= MAX_COMPACT_JSON_BYTES {
        compact.into()
    } else {
        format!("{value:#}").into()
    }
}

/// The defect that a probe plants. `line` is where an edit begins in its file.
pub fn planted_defect(kind: &ProbeKind, line: Option<u32>) -> TranscriptSection<'_> {
    let mut section = match kind {
        ProbeKind::Edit(edit) => {
            let title = match line {
                Some(line) => format!("planted in {}:{line}", edit.file),
                None => format!("planted in {}", edit.file),
            };
            fragment_diff(title, &edit.replace, &edit.with)
        }
        ProbeKind::Patch(patch) => {
            TranscriptSection::new(SectionKind::Diff, "planted by a patch", patch)
        }
        ProbeKind::FixedBy(revision) => {
            let text = format!("what {revision} fixed");
            TranscriptSection::new(SectionKind::Note, "planted from history", text)
        }
        ProbeKind::Runner(name) => {
            TranscriptSection::new(SectionKind::Note, "the runner that has the defect", name)
        }
        ProbeKind::Hollow { answer, .. } => {
            TranscriptSection::new(SectionKind::Answer, "the hollow answer", answer)
        }
    };
    section.shorten(MAX_PLANTED_BYTES);
    section
}

/// How a missed defect changed the answer.
pub fn changed_answer(answers: &SideBySide) -> TranscriptSection<'static> {
    let title = format!("{}, clean (-) and with the defect (+)", answers.part);
    fragment_diff(title, &answers.clean, &answers.edited)
}

/// A diff of two fragments. It has no hunk headers, since their line numbers would mean nothing.
fn fragment_diff(title: String, old: &str, new: &str) -> TranscriptSection<'static> {
    let text: String = unified_diff(old, new)
        .split_inclusive('\n')
        .filter(|line| !line.starts_with('@'))
        .collect();
    TranscriptSection::new(SectionKind::Diff, title, text)
}

fn unified_diff(old: &str, new: &str) -> String {
    let diff = TextDiff::configure()
        .timeout(DIFF_DEADLINE)
        .diff_lines(old, new);
    diff.unified_diff().missing_newline_hint(false).to_string()
}
