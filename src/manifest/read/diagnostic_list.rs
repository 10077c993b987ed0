//! Collects diagnostics, and folds those that would only repeat one another.

use std::{collections::HashMap, sync::Arc};

use crate::manifest::{
    diagnostic::{Diagnostic, Severity},
    suggest::quoted,
};

/// How many diagnostics are shown for one file. The rest are only counted.
const SHOWN_PER_FILE: usize = 200;

#[derive(Default)]
pub struct DiagnosticList {
    shown: Vec<ShownDiagnostic>,
    /// How many errors were added, whether they are shown or folded.
    error_count: usize,
    files: HashMap<Arc<str>, ShownInFile>,
    /// For each file and message, the index in `shown` of the diagnostic that a repeat is folded into.
    by_message: HashMap<(Arc<str>, String), usize>,
}

struct ShownDiagnostic {
    diagnostic: Diagnostic,
    /// How many later diagnostics it stands for.
    folded: usize,
}

#[derive(Default)]
struct ShownInFile {
    count: usize,
    /// The index in `DiagnosticList::shown` of the file's latest diagnostic.
    latest: usize,
}

impl DiagnosticList {
    pub fn error_count(&self) -> usize {
        self.error_count
    }

    /// Adds a diagnostic, which was found in the case with the id `case`, if any.
    pub fn push(&mut self, mut diagnostic: Diagnostic, case: Option<&str>) {
        let severity = diagnostic.severity;
        if severity == Severity::Error {
            self.error_count += 1;
        }
        // A slip in a file of rows tends to be in every row, and is mended at once. Each error in TOML was typed on
        // its own, and so is shown at its own line.
        let file = diagnostic.place.file.clone();
        let folds_repeats = !file.ends_with(".toml") || severity == Severity::Warning;
        let in_file = self.files.entry(file.clone()).or_default();
        let key = (file, diagnostic.message.clone());
        if folds_repeats && let Some(first) = self.by_message.get(&key) {
            self.shown[*first].folded += 1;
            return;
        }
        // Even past the limit, an error is never hidden behind a warning.
        if in_file.count >= SHOWN_PER_FILE
            && self.shown[in_file.latest].diagnostic.severity == severity
        {
            self.shown[in_file.latest].folded += 1;
            return;
        }
        in_file.count += 1;
        in_file.latest = self.shown.len();
        self.by_message.insert(key, self.shown.len());
        // The case is named only now, so that the same slip in different cases counts as a repeat.
        if let Some(case) = case {
            diagnostic.message = format!("case {}: {}", quoted(case), diagnostic.message);
        }
        self.shown.push(ShownDiagnostic {
            diagnostic,
            folded: 0,
        });
    }

    /// Gives the diagnostics to show, each of which says how many more it stands for.
    pub fn finish(self) -> Vec<Diagnostic> {
        let mut diagnostics = Vec::with_capacity(self.shown.len());
        for ShownDiagnostic {
            mut diagnostic,
            folded,
        } in self.shown
        {
            if folded > 0 {
                diagnostic.message += &format!(" (and {folded} more in this file)");
            }
            diagnostics.push(diagnostic);
        }
        diagnostics
    }
}
