//! Authoring defects: where they are, and how they are shown.

use std::{
    io::{BufRead, Read},
    path::Path,
};

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, MietteError,
    MietteSpanContents, SourceCode, SourceSpan, SpanContents,
};
use serde::Serialize;

use super::text;
use crate::format::Place;

/// Characters of a long line that are shown before the marked text, and from its start.
const EXCERPT: (usize, usize) = (60, 100);

/// An authoring defect, or a warning.
#[derive(Clone, Debug, Serialize)]
pub struct Diagnostic {
    pub place: Place,
    pub message: String,
    pub help: String,
    pub severity: Severity,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Error,
    /// Blocks `check` and sweeps; a targeted run only warns.
    Coverage,
    Warning,
}

impl Diagnostic {
    pub fn new(place: &Place, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self {
            place: place.clone(),
            message: message.into(),
            help: help.into(),
            severity: Severity::Error,
        }
    }

    /// The miette diagnostic, with its source excerpt read from below `root`.
    pub fn render(&self, root: &Path, colour: bool) -> String {
        let warning = self.severity == Severity::Warning;
        let mut diagnostic = MietteDiagnostic::new(inert(&self.message))
            .with_severity(if warning {
                miette::Severity::Warning
            } else {
                miette::Severity::Error
            })
            .with_help(inert(&self.help));
        let report = match Excerpt::read(root, &self.place) {
            Some((excerpt, marked)) => {
                miette::Report::new(diagnostic.with_label(LabeledSpan::underline(marked)))
                    .with_source_code(excerpt)
            }
            None => {
                diagnostic.message = inert(&format!("{}: {}", self.place, self.message));
                miette::Report::new(diagnostic)
            }
        };
        let theme = if colour {
            GraphicalTheme::unicode()
        } else {
            GraphicalTheme::unicode_nocolor()
        };
        let handler = GraphicalReportHandler::new_themed(theme)
            .with_wrap_lines(false)
            .with_context_lines(0);
        let mut shown = String::new();
        handler
            .render_report(&mut shown, report.as_ref())
            .expect("the mark lies within the excerpt");
        shown
    }
}

/// Part of one line, which knows its number in the file.
struct Excerpt {
    name: String,
    line: usize,
    /// Characters cut from the line's start.
    cut: usize,
    text: String,
}

impl Excerpt {
    fn read(root: &Path, place: &Place) -> Option<(Self, SourceSpan)> {
        let line = (place.line as usize).checked_sub(1)?;
        let mut file = text::open(&root.join(&*place.file))
            .ok()?
            .take(text::FILE_LIMIT);
        for _ in 0..line {
            file.skip_until(b'\n').ok()?;
        }
        let (start, length) = (place.span.0 as usize, place.span.1 as usize);
        let mut bytes = Vec::new();
        file.take((start + 4 * EXCERPT.1 + 4) as u64)
            .read_until(b'\n', &mut bytes)
            .ok()?;
        let (before, rest) = bytes.trim_ascii_end().split_at_checked(start)?;
        let (before, rest) = (
            String::from_utf8_lossy(before),
            String::from_utf8_lossy(rest),
        );
        let cut = before.chars().count().saturating_sub(EXCERPT.0);
        let before = inert(&before.chars().skip(cut).collect::<String>());
        let shown = &rest[..rest
            .char_indices()
            .nth(EXCERPT.1)
            .map_or(rest.len(), |(offset, _)| offset)];
        let marked = if length == 0 {
            shown
        } else {
            &shown[..shown.floor_char_boundary(length)]
        };
        let span = (before.len(), inert(marked).len()).into();
        let text = format!(
            "{before}{}{}",
            inert(shown),
            if shown.len() < rest.len() { "…" } else { "" }
        );
        (!text.is_empty()).then(|| {
            (
                Self {
                    name: inert(&place.file),
                    line,
                    cut,
                    text,
                },
                span,
            )
        })
    }
}

impl SourceCode for Excerpt {
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let column = self.cut
            + self
                .text
                .get(..span.offset())
                .map_or(0, |before| before.chars().count());
        let (name, whole) = (self.name.clone(), (0, self.text.len()).into());
        Ok(Box::new(MietteSpanContents::new_named(
            name,
            self.text.as_bytes(),
            whole,
            self.line,
            column,
            1,
        )))
    }
}

/// Text that cannot drive a terminal, reorder a line or start one of its own.
fn inert(text: &str) -> String {
    let shown = |c: char| match c {
        '\t' | '\n' => ' ',
        '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => '\u{fffd}',
        _ if c.is_control() => '\u{fffd}',
        _ => c,
    };
    text.chars().map(shown).collect()
}

/// Users' text in backquotes, cut to fit a message.
pub(super) fn quoted(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(120)];
    format!(
        "`{shown}{}`",
        if shown.len() < text.len() { "…" } else { "" }
    )
}

/// The name that `given` is most likely a slip for.
pub(super) fn nearest<'a>(
    given: &str,
    names: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let plain = |name: &str| {
        name.chars()
            .take(200)
            .collect::<String>()
            .to_lowercase()
            .replace(['-', '_', ' '], "")
    };
    let given = plain(given);
    // A data set can have more ids than are worth comparing.
    let scored = names
        .into_iter()
        .take(5000)
        .map(|name| (strsim::osa_distance(&given, &plain(name)), name));
    let allowed = (given.chars().count() / 3).clamp(1, 3);
    scored
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

/// Help for a name that is not among `names`: the nearest, else the choices, else `otherwise`.
pub(super) fn suggest<'a>(
    given: &str,
    names: impl IntoIterator<Item = &'a str> + Clone,
    otherwise: &str,
) -> String {
    if let Some(name) = nearest(given, names.clone()) {
        return format!("did you mean {}?", quoted(name));
    }
    let choices: Vec<_> = names.into_iter().take(31).map(quoted).collect();
    match choices.len() {
        0 | 31 => otherwise.into(),
        _ if otherwise.is_empty() => format!("use one of {}", choices.join(", ")),
        _ => format!("use one of {}; or {otherwise}", choices.join(", ")),
    }
}
