//! What the snapshot looks for in the project's files: copies of the answers, and declared secrets.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock},
};

use aho_corasick::AhoCorasick;
use globset::GlobSet;

use super::answer_copies::{AnswerCopies, OUTPUT_WORDS};
use crate::{
    digest::Digest,
    format::Place,
    globs::path_glob_set,
    manifest::{Diagnostic, Project, Severity},
    runner::secret_marks,
    sandbox::{FileClass, FileScreen},
    secret::as_utf8_and_utf16,
};

pub struct ProjectScreen {
    copies: AnswerCopies,
    /// The files that the manifest means its targets to have, whatever they look like.
    wanted: BTreeSet<String>,
    fixtures: GlobSet,
    /// The texts that show a secret in a file.
    secret_marks: Vec<String>,
    /// What `home` copies from the project itself.
    logins: Vec<PathBuf>,
    /// Finds the [`OUTPUT_WORDS`] and then the secret marks. Most runs read no file, and never need it.
    searcher: OnceLock<AhoCorasick>,
    criteria: u32,
    /// Each copy that a user may not expect to be withheld, with its original.
    surprises: Mutex<BTreeSet<(String, String)>>,
}

impl ProjectScreen {
    pub fn new(project: &Project, withheld: &BTreeSet<PathBuf>, wanted: BTreeSet<String>) -> Self {
        let manifest = &project.manifest;
        let fixtures: Vec<_> = manifest
            .suites
            .iter()
            .flat_map(|suite| suite.fixtures.clone())
            .collect();
        let secret_marks: Vec<_> = manifest.runners.values().flat_map(secret_marks).collect();
        let sources = manifest
            .runners
            .values()
            .flat_map(|runner| runner.home.values());
        let logins: Vec<_> = sources
            .flat_map(|source| source.strip_prefix(&project.root))
            .map(Path::to_owned)
            .collect();
        let copies = AnswerCopies::new(project, withheld);
        // So few bits tell nothing of a secret.
        let Digest([a, b, c, d, ..]) = Digest::of_json(&(
            copies.answer_files(),
            &wanted,
            &fixtures,
            &secret_marks,
            &logins,
        ));
        Self {
            copies,
            wanted,
            fixtures: path_glob_set(&fixtures).unwrap_or_default(),
            secret_marks,
            logins,
            searcher: OnceLock::new(),
            criteria: u32::from_le_bytes([a, b, c, d]),
            surprises: Mutex::default(),
        }
    }

    /// A warning for each copy that was withheld, in case a target needs it.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let surprises = self
            .surprises
            .lock()
            .expect("nothing panics under this lock");
        let warnings = surprises.iter().map(|(copy, original)| {
            let place = Place::line(&original.as_str().into(), 1);
            let message = format!("`{copy}` repeats this file, and so is withheld from trials too");
            let help = "remove it or add it to `workspace.exclude`; if the target needs it, list it in the suite's `fixtures`";
            Diagnostic { severity: Severity::Warning, ..Diagnostic::new(&place, message, help) }
        });
        warnings.collect()
    }

    pub fn is_wanted(&self, path: &str) -> bool {
        self.wanted.contains(path) || self.fixtures.is_match(path)
    }

    fn searcher(&self) -> &AhoCorasick {
        self.searcher.get_or_init(|| {
            let words = OUTPUT_WORDS.into_iter().map(Vec::from);
            let marks = self
                .secret_marks
                .iter()
                .flat_map(|mark| as_utf8_and_utf16(mark));
            AhoCorasick::new(words.chain(marks)).expect("secrets fit in memory")
        })
    }

    fn gives_answers_away(&self, path: &str, content: &[u8], marks: FoundMarks) -> bool {
        if self.copies.is_backup(path) || (marks.output_word && self.copies.is_own_output(content))
        {
            return true;
        }
        let mut original = self.copies.original_of(path, content);
        if marks.output_word {
            original = original.or_else(|| self.copies.patched_by(content));
        }
        let Some(original) = original else {
            return false;
        };
        // No target needs a contract.
        if !original.ends_with(".toml") {
            let mut surprises = self
                .surprises
                .lock()
                .expect("nothing panics under this lock");
            surprises.insert((path.into(), original.into()));
        }
        true
    }
}

/// What the searcher found in a file.
#[derive(Clone, Copy, Default)]
struct FoundMarks {
    output_word: bool,
    secret: bool,
}

impl FileScreen for ProjectScreen {
    fn criteria(&self) -> u32 {
        self.criteria
    }

    fn is_suspect(&self, path: &str, size: u64) -> bool {
        self.copies.may_be_copy(path, size)
    }

    fn classify(&self, path: &str, start: &[u8]) -> FileClass {
        let mut marks = FoundMarks::default();
        for found in self.searcher().find_overlapping_iter(start) {
            if found.pattern().as_usize() < OUTPUT_WORDS.len() {
                marks.output_word = true;
            } else {
                marks.secret = true;
            }
        }
        let is_login = self
            .logins
            .iter()
            .any(|login| Path::new(path).starts_with(login));
        if !self.is_wanted(path) && self.gives_answers_away(path, start, marks) {
            FileClass::Withheld
        } else if marks.secret || is_login {
            FileClass::HoldsSecret
        } else {
            FileClass::Plain
        }
    }
}
