//! Builds text for a terminal, in colour or not.

use std::fmt::Display;

use console::Style;

use crate::format::result::Verdict;

/// Whether text is styled with escape sequences.
#[derive(Clone, Copy, PartialEq)]
pub enum Colour {
    On,
    Off,
}

impl Colour {
    /// Follows whether stdout is a terminal, `NO_COLOR` and `CLICOLOR_FORCE`.
    pub fn for_stdout() -> Self {
        if console::colors_enabled() {
            Self::On
        } else {
            Self::Off
        }
    }

    pub fn for_stderr() -> Self {
        if console::colors_enabled_stderr() {
            Self::On
        } else {
            Self::Off
        }
    }

    pub(super) fn paint(self, style: Style, text: impl Display) -> String {
        style
            .force_styling(self == Self::On)
            .apply_to(text)
            .to_string()
    }
}

/// How much a command says.
#[derive(Clone, Copy, PartialEq)]
pub enum Verbosity {
    Normal,
    /// There is no progress, and a summary has only the deferrals and the verdict.
    Quiet,
}

/// The lines of a terminal view, as they are added.
pub(super) struct TerminalText {
    text: String,
    pub colour: Colour,
}

impl TerminalText {
    pub fn new(colour: Colour) -> Self {
        Self {
            text: String::new(),
            colour,
        }
    }

    /// Adds a line, without the spaces that padding may have left at its end.
    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text += line.as_ref().trim_end_matches(' ');
        self.text.push('\n');
    }

    /// Adds whole lines just as they are.
    pub fn append(&mut self, lines: &str) {
        self.text += lines;
    }

    pub fn paint(&self, style: Style, text: impl Display) -> String {
        self.colour.paint(style, text)
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn finish(self) -> String {
        self.text
    }
}

pub(super) fn verdict_style(verdict: Verdict) -> Style {
    let bold = Style::new().bold();
    match verdict {
        Verdict::Pass => bold.green(),
        Verdict::Unscored => bold,
        Verdict::Waived | Verdict::Concerns | Verdict::Inconclusive | Verdict::Interrupted => {
            bold.yellow()
        }
        Verdict::Weak => bold.magenta(),
        Verdict::Fail | Verdict::Invalid | Verdict::Defective => bold.red(),
    }
}
