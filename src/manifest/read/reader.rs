//! What reading any table needs: somewhere to report to, and checks for the small values that many tables have.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    path::Path,
    time::Duration,
};

use super::diagnostic_list::DiagnosticList;
use crate::{
    format::Place,
    globs::{normalize_path, path_glob_set},
    manifest::{
        diagnostic::{Diagnostic, Severity},
        files,
        grammar::{spec::TableSpec, validate::validate_table},
        parse::tree::Node,
        paths,
        suggest::quoted,
    },
};

/// The most bytes in the name of a suite or a runner.
const NAME_LIMIT: usize = 100;
/// The most bytes in any other id.
const ID_LIMIT: usize = 500;
const SHORTEST_TIMEOUT: Duration = Duration::from_millis(1);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// Ids of one kind, each with the place where it was first written.
pub type SeenIds = HashMap<String, Place>;

/// The state of reading the manifest or one contract.
///
/// A method that returns `None` for a bad value has reported it, so the caller has nothing to add.
pub struct Reader<'a> {
    pub root: &'a Path,
    /// The id of the case being read, with which messages then start.
    pub current_case: Option<String>,
    /// For each variable, the first place where an expression or a template reads it.
    pub variables_read: HashMap<&'static str, Place>,
    /// For each key of `data`, the first place where an expression cannot do without it.
    pub data_keys_read: BTreeMap<String, Place>,
    diagnostics: DiagnosticList,
}

impl<'a> Reader<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self {
            root,
            current_case: None,
            variables_read: HashMap::new(),
            data_keys_read: BTreeMap::new(),
            diagnostics: DiagnosticList::default(),
        }
    }

    pub fn into_diagnostics(self) -> Vec<Diagnostic> {
        self.diagnostics.finish()
    }

    /// How many errors have been reported. Comparing two counts tells whether what was read between them was sound.
    pub fn error_count(&self) -> usize {
        self.diagnostics.error_count()
    }

    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.diagnostics
            .push(diagnostic, self.current_case.as_deref());
    }

    pub fn report_all(&mut self, diagnostics: Vec<Diagnostic>) {
        for diagnostic in diagnostics {
            self.report(diagnostic);
        }
    }

    pub fn error(&mut self, place: &Place, message: impl Into<String>, help: impl Into<String>) {
        self.report(Diagnostic::new(place, message, help));
    }

    pub fn warn(&mut self, place: &Place, message: impl Into<String>, help: impl Into<String>) {
        self.report(Diagnostic::new(place, message, help).with_severity(Severity::Warning));
    }

    /// Gives the value, or reports the diagnostic.
    pub fn ok_or_report<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(diagnostic) => {
                self.report(diagnostic);
                None
            }
        }
    }

    /// Gives the value, or reports the message as an error at `place`.
    pub fn ok_or_error<T>(
        &mut self,
        result: Result<T, String>,
        place: &Place,
        help: &str,
    ) -> Option<T> {
        self.ok_or_report(result.map_err(|message| Diagnostic::new(place, message, help)))
    }

    /// Holds a table to its declared keys, and marks what is reported as invalid.
    pub fn validate(&mut self, spec: &TableSpec, node: &mut Node) {
        let mut diagnostics = Vec::new();
        validate_table(spec, node, &mut diagnostics);
        self.report_all(diagnostics);
    }

    pub fn note_variable(&mut self, name: &'static str, place: &Place) {
        self.variables_read
            .entry(name)
            .or_insert_with(|| place.clone());
    }

    /// Gives the first of `keys` that the table has, and reports it if the table has another of them too.
    pub fn exclusive_key(
        &mut self,
        node: &Node,
        keys: &[&'static str],
        help: &str,
    ) -> Option<&'static str> {
        let mut written = keys.iter().copied().filter(|key| node.has(key));
        let first = written.next()?;
        if !node.has_invalid(first)
            && let Some(second) = written.find(|key| !node.has_invalid(key))
        {
            let message = format!("`{first}` and `{second}` cannot be used together");
            self.error(node.place_of(second), message, help);
        }
        Some(first)
    }

    /// Adds an id to `seen`, or reports that it is there already. `what` names the kind of id.
    pub fn check_unique(&mut self, seen: &mut SeenIds, what: &str, id: &str, place: &Place) {
        if let Some(first) = seen.get(id) {
            self.report_duplicate(what, id, place, first);
        } else {
            seen.insert(id.into(), place.clone());
        }
    }

    pub fn report_duplicate(&mut self, what: &str, id: &str, place: &Place, first: &Place) {
        let message = format!("duplicate {what} {}", quoted(id));
        let help = format!("rename or remove one of them; the first is at {first}");
        self.error(place, message, help);
    }

    /// Checks the name of a suite or a runner, which becomes part of file names, URLs and commands.
    pub fn check_name(&mut self, what: &str, name: &str, place: &Place) {
        let is_plain = name
            .chars()
            .all(|character| character.is_alphanumeric() || "-_.".contains(character));
        if !is_plain || !name.starts_with(char::is_alphanumeric) || name.len() > NAME_LIMIT {
            let message = format!("{} cannot be the name of a {what}", quoted(name));
            let help =
                "use up to 100 letters, digits, `-`, `_` and `.`, starting with a letter or digit";
            self.error(place, message, help);
        }
    }

    /// Checks any other id, which is free text on one line.
    pub fn check_id(&mut self, id: &str, place: &Place) {
        if id.trim().is_empty() || id.len() > ID_LIMIT || id.contains(char::is_control) {
            let help = "use one line of up to 500 bytes, with no control characters";
            self.error(place, format!("{} cannot be an id", quoted(id)), help);
        }
    }

    /// Reads a table's `command`: a program and its arguments.
    pub fn command(&mut self, table: &Node) -> Vec<String> {
        self.command_at(table, "command")
    }

    pub fn command_at(&mut self, table: &Node, key: &str) -> Vec<String> {
        let command = table.strings(key);
        let is_whole = table.get(key).is_some_and(|list| !list.has_invalid_part());
        let lacks_program = command
            .first()
            .is_none_or(|program| program.trim().is_empty());
        let has_nul = command.iter().any(|word| word.contains('\0'));
        if is_whole && (lacks_program || has_nul) {
            let message = format!("`{key}` names no program, or has a NUL character");
            let help = "give a program and its arguments, as in [\"sh\", \"check.sh\"]";
            self.error(table.place_of(key), message, help);
        }
        command
    }

    /// Reads a table's `timeout`.
    pub fn timeout(&mut self, table: &Node) -> Option<Duration> {
        let text = table.text("timeout")?;
        if let Ok(timeout) = humantime::parse_duration(text)
            && (SHORTEST_TIMEOUT..=LONGEST_TIMEOUT).contains(&timeout)
        {
            return Some(timeout);
        }
        let message = format!(
            "`timeout` must be a duration from 1ms to 30d, not {}",
            quoted(text)
        );
        let help = "give a number and a unit, as in \"30s\" or \"10m\"";
        self.error(table.place_of("timeout"), message, help);
        None
    }

    /// Reads a path that must stay within the root. The root itself is `""`.
    pub fn path_within_root(&mut self, path: &str, place: &Place) -> Option<String> {
        let help = "give a path relative to the root, and within it";
        self.ok_or_error(paths::within_root(path), place, help)
    }

    /// Reads a path that must stay within the root, and must not be the root itself.
    pub fn path_below_root(&mut self, path: &str, place: &Place) -> Option<String> {
        let path = self.path_within_root(path, place)?;
        if path.is_empty() {
            self.error(
                place,
                "this path names the root itself",
                "name something below it",
            );
            return None;
        }
        Some(path)
    }

    /// The files and folders below the root that a path or a glob names, in order. There must be at least one.
    pub fn matching_paths(&mut self, pattern: &str, place: &Place) -> Vec<String> {
        let Some(pattern) = self.path_below_root(pattern, place) else {
            return Vec::new();
        };
        if self.root.join(&pattern).exists() {
            return vec![pattern];
        }
        let root = glob::Pattern::escape(&self.root.to_string_lossy());
        let mut paths = Vec::<String>::new();
        for found in glob::glob(&format!("{root}/{pattern}"))
            .into_iter()
            .flatten()
            .flatten()
        {
            // A folder stands for all that is in it.
            if let Ok(path) = found.strip_prefix(self.root)
                && !paths.iter().any(|above| path.starts_with(above))
            {
                paths.push(path.to_string_lossy().into_owned());
            }
        }
        if paths.is_empty() {
            self.error(
                place,
                format!("nothing in the project matches `{pattern}`"),
                "build or install it first, or remove this entry",
            );
        }
        paths
    }

    /// Reads the list of globs at `key`, which must stay below the root.
    pub fn globs(&mut self, table: &Node, key: &str) -> Vec<String> {
        let mut patterns = Vec::new();
        for (pattern, place) in table.texts_with_places(key) {
            patterns.extend(self.glob(pattern, place));
        }
        patterns
    }

    /// Tidies a glob of paths below the root, if it is one.
    pub fn glob(&mut self, pattern: &str, place: &Place) -> Option<String> {
        let pattern = self.path_below_root(pattern, place)?;
        if let Err(message) = path_glob_set(std::slice::from_ref(&pattern)) {
            self.error(
                place,
                message,
                "close its brackets, or escape them with a backslash",
            );
            return None;
        }
        Some(pattern)
    }

    /// Reads the path at `key`, which must name a file that can be opened. The file may lie outside the root.
    pub fn existing_file(&mut self, table: &Node, key: &str) -> Option<String> {
        let path = table.text(key)?;
        let tidied = normalize_path(path);
        if let Err(error) = files::open_regular(&self.root.join(&tidied)) {
            self.report_unreadable(path, table.place_of(key), &error);
            return None;
        }
        Some(tidied)
    }

    /// Reports that the `path` written at `place` cannot be read, with a guess at what was meant.
    pub fn report_unreadable(&mut self, path: &str, place: &Place, error: &io::Error) {
        // Authors often start a path from the file that they are writing, and not from the root.
        let from_own_folder = normalize_path(&format!("{}/../{path}", place.file));
        let help = if path.contains('\\') {
            "separate folders with `/`".into()
        } else if from_own_folder != normalize_path(path)
            && self.root.join(&from_own_folder).exists()
        {
            format!(
                "paths are relative to the root: did you mean {}?",
                quoted(&from_own_folder)
            )
        } else {
            format!(
                "create it, or mend the path, which is relative to the root, {}",
                self.root.display()
            )
        };
        let why = match error.kind() {
            io::ErrorKind::NotFound => "it does not exist".into(),
            _ => error.to_string(),
        };
        self.error(place, format!("cannot read {}: {why}", quoted(path)), help);
    }
}
