//! An authoring error or a warning, and how it is shown.

use std::path::Path;

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic};
use serde::Serialize;

use super::excerpt::{SourceExcerpt, make_printable};
use crate::format::Place;

/// The one error that `init` mends, by adding a suite.
pub const NO_SUITE: &str = "the manifest has no suite";

/// Something wrong or doubtful in a manifest, a contract or a case file.
#[derive(Clone, Debug, Serialize)]
pub struct Diagnostic {
    /// Where the fault is written.
    pub place: Place,
    /// What is wrong there.
    pub message: String,
    /// A way to mend it.
    pub help: String,
    /// Whether it stops a command.
    pub severity: Severity,
}

/// What a diagnostic stops.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// An error stops every command that needs the project.
    Error,
    /// A gap in the coverage of subjects stops `check` and full sweeps. A targeted run only warns of it.
    Coverage,
    /// A warning stops nothing.
    Warning,
}

impl Diagnostic {
    /// Makes an error.
    pub fn new(place: &Place, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self {
            place: place.clone(),
            message: message.into(),
            help: help.into(),
            severity: Severity::Error,
        }
    }

    pub(super) fn with_severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    /// Draws the diagnostic for a terminal, with an excerpt of its line, which is read from below `root`.
    pub fn render(&self, root: &Path, colour: bool) -> String {
        let theme = if colour {
            GraphicalTheme::unicode()
        } else {
            GraphicalTheme::unicode_nocolor()
        };
        let handler = GraphicalReportHandler::new_themed(theme)
            .with_wrap_lines(false)
            .with_context_lines(0);
        let mut rendered = String::new();
        handler
            .render_report(&mut rendered, self.to_report(root).as_ref())
            .expect("the mark lies within the excerpt");
        rendered
    }

    fn to_report(&self, root: &Path) -> miette::Report {
        let severity = match self.severity {
            Severity::Warning => miette::Severity::Warning,
            Severity::Error | Severity::Coverage => miette::Severity::Error,
        };
        let mut diagnostic = MietteDiagnostic::new(make_printable(&self.message))
            .with_severity(severity)
            .with_help(make_printable(&self.help));
        let Some(excerpt) = SourceExcerpt::read(root, &self.place) else {
            // It is the excerpt's heading that names the place, so without one the message must.
            diagnostic.message = make_printable(&format!("{}: {}", self.place, self.message));
            return miette::Report::new(diagnostic);
        };
        let label = LabeledSpan::underline(excerpt.marked);
        miette::Report::new(diagnostic.with_label(label)).with_source_code(excerpt)
    }
}
