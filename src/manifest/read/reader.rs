//! What reading any table needs: somewhere for defects, and the small value types.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
    sync::Arc,
    time::Duration,
};

use crate::{
    expr::{EVERY_ITEM, Expr, ONE_ITEM, Template},
    format::Place,
    manifest::{
        Diagnostic, Severity,
        diagnostic::{quoted, suggest},
        grammar::Table,
        paths, text,
        tree::Node,
    },
};

/// Defects that are shown for one file.
const DEFECTS_PER_FILE: usize = 200;

/// An expression of trialrun's own.
pub fn fixed(source: &'static str) -> Expr {
    Expr::new(source).expect("a built-in expression compiles")
}

pub struct Reader<'a> {
    pub root: &'a Path,
    /// The case being read, for messages.
    pub case: Option<String>,
    /// Errors so far, shown or not. Comparing two counts tells whether a table was sound.
    pub errors: usize,
    /// Each with the number of later ones that it stands for.
    defects: Vec<(Diagnostic, usize)>,
    /// By file, how many are shown and the index of the last.
    files: HashMap<Arc<str>, (usize, usize)>,
    /// A slip that every row of a case file repeats is shown once.
    repeated: HashMap<(Arc<str>, String), usize>,
    /// The first place that reads each variable.
    pub variables: HashMap<&'static str, Place>,
    /// The first place that needs each key of `data`.
    pub data_keys: BTreeMap<String, Place>,
}

impl<'a> Reader<'a> {
    pub fn new(root: &'a Path) -> Self {
        let (files, repeated, variables, data_keys) = Default::default();
        Self {
            root,
            case: None,
            errors: 0,
            defects: Vec::new(),
            files,
            repeated,
            variables,
            data_keys,
        }
    }

    pub fn report(&mut self, mut defect: Diagnostic) {
        self.errors += usize::from(defect.severity == Severity::Error);
        let (file, next) = (defect.place.file.clone(), self.defects.len());
        let (shown, last) = self.files.entry(file.clone()).or_default();
        let is_row = !file.ends_with(".toml");
        let key = (file, defect.message.clone());
        if let Some(first) = self
            .repeated
            .get(&key)
            .filter(|_| is_row || defect.severity == Severity::Warning)
        {
            self.defects[*first].1 += 1;
        } else if *shown >= DEFECTS_PER_FILE && self.defects[*last].0.severity == defect.severity {
            self.defects[*last].1 += 1;
        } else {
            (*shown, *last) = (*shown + 1, next);
            self.repeated.insert(key, next);
            if let Some(case) = &self.case {
                defect.message = format!("case {}: {}", quoted(case), defect.message);
            }
            self.defects.push((defect, 0));
        }
    }

    pub fn into_defects(self) -> impl Iterator<Item = Diagnostic> + use<> {
        self.defects.into_iter().map(|(defect, more)| match more {
            0 => defect,
            _ => Diagnostic {
                message: format!("{} (and {more} more in this file)", defect.message),
                ..defect
            },
        })
    }

    pub fn error(&mut self, place: &Place, message: impl Into<String>, help: impl Into<String>) {
        self.report(Diagnostic::new(place, message, help));
    }

    pub fn warn(&mut self, place: &Place, message: impl Into<String>, help: impl Into<String>) {
        self.report(Diagnostic {
            severity: Severity::Warning,
            ..Diagnostic::new(place, message, help)
        });
    }

    /// The value, or `None` with its error reported.
    pub fn accept<T>(&mut self, result: Result<T, String>, place: &Place, help: &str) -> Option<T> {
        result
            .map_err(|message| self.error(place, message, help))
            .ok()
    }

    pub fn enforce(&mut self, table: &Table, node: &mut Node) {
        let mut defects = Vec::new();
        table.enforce(node, &mut defects);
        defects.into_iter().for_each(|defect| self.report(defect));
    }

    /// The one of `keys` that the table has, if any.
    pub fn one_of(
        &mut self,
        node: &Node,
        keys: &[&'static str],
        help: &str,
    ) -> Option<&'static str> {
        let mut given = keys.iter().copied().filter(|key| node.has(key));
        let first = given.next()?;
        if let Some(second) = given
            .find(|key| node.get(key).is_some())
            .filter(|_| node.get(first).is_some())
        {
            self.error(
                node.at(second),
                format!("`{first}` and `{second}` cannot be used together"),
                help,
            );
        }
        Some(first)
    }

    /// Notes an id, and reports it if `seen` has it already.
    pub fn unique(
        &mut self,
        seen: &mut HashMap<String, Place>,
        what: &str,
        id: &str,
        place: &Place,
    ) {
        match seen.get(id) {
            Some(first) => self.duplicate(what, id, place, first),
            None => drop(seen.insert(id.into(), place.clone())),
        }
    }

    pub fn duplicate(&mut self, what: &str, id: &str, place: &Place, first: &Place) {
        let help = format!("rename or remove one of them; the first is at {first}");
        self.error(place, format!("duplicate {what} {}", quoted(id)), help);
    }

    /// Suite and runner names become parts of file names, URLs and commands.
    pub fn check_name(&mut self, what: &str, name: &str, place: &Place) {
        let plain = name
            .chars()
            .all(|c| c.is_alphanumeric() || "-_.".contains(c));
        if !plain || !name.starts_with(char::is_alphanumeric) || name.len() > 100 {
            let help =
                "use up to 100 letters, digits, `-`, `_` and `.`, starting with a letter or digit";
            self.error(
                place,
                format!("{} cannot be the name of a {what}", quoted(name)),
                help,
            );
        }
    }

    /// Other ids are free text on one line.
    pub fn check_id(&mut self, id: &str, place: &Place) {
        if id.trim().is_empty() || id.len() > 500 || id.contains(char::is_control) {
            let help = "use one line of up to 500 bytes, with no control characters";
            self.error(place, format!("{} cannot be an id", quoted(id)), help);
        }
    }

    /// The expression at `key`, which may read the variables in `scope`.
    pub fn expression(
        &mut self,
        node: &Node,
        key: &str,
        scope: &[&[&'static str]],
    ) -> Option<Expr> {
        let compiled = Expr::new(node.text(key)?)
            .map_err(|why| format!("`{key}` is not a valid expression: {why}"));
        let help = "write it in CEL, as in json.total == 3 && text.startsWith('OK')";
        let expression = self.accept(compiled, node.at(key), help)?;
        // An expression that tests for a key, or has alternatives, can do without it.
        if !["has(", " in data", "?", "||"]
            .iter()
            .any(|guard| expression.source().contains(guard))
        {
            for read in expression.reads() {
                if let [variable, field, ..] = &read.path[..]
                    && variable == "data"
                    && ![EVERY_ITEM, ONE_ITEM].contains(&field.as_str())
                {
                    self.data_keys
                        .entry(field.clone())
                        .or_insert_with(|| node.at(key).clone());
                }
            }
        }
        self.check_variables(expression.variables(), node.at(key), scope)
            .then_some(expression)
    }

    /// A template that is rendered where there is no workspace to read.
    pub fn template(&mut self, node: Option<&Node>, scope: &[&[&'static str]]) -> Option<Template> {
        let template = self.prompt(node, scope)?;
        if !template.reads().is_empty() {
            self.error(
                &node?.place,
                "`read()` works only in prompts",
                "write the text here, or put it in `data`",
            );
        }
        Some(template)
    }

    /// The template in `node`, which may read the variables in `scope`.
    pub fn prompt(&mut self, node: Option<&Node>, scope: &[&[&'static str]]) -> Option<Template> {
        let node = node?;
        let compiled =
            Template::new(node.as_text()?).map_err(|why| format!("invalid template: {why}"));
        let help = "write values as {{ input.name }}, and put literal braces between {% raw %} and {% endraw %}";
        let template = self.accept(compiled, &node.place, help)?;
        self.check_variables(template.variables(), &node.place, scope)
            .then_some(template)
    }

    fn check_variables(
        &mut self,
        variables: &[String],
        place: &Place,
        scope: &[&[&'static str]],
    ) -> bool {
        let (before, known) = (
            self.errors,
            scope.iter().flat_map(|names| names.iter().copied()),
        );
        for variable in variables {
            match known.clone().find(|name| name == variable) {
                Some(name) => drop(self.variables.entry(name).or_insert_with(|| place.clone())),
                None => {
                    let help = match variable.as_str() {
                        "item" => "`item` exists only in an oracle that has `each`".into(),
                        "data" => {
                            "`data` is ground truth and is never sent: put what the target needs in `input`".into()
                        }
                        _ => suggest(variable, known.clone(), "put literal text in quotes"),
                    };
                    self.error(
                        place,
                        format!("unknown variable {} here", quoted(variable)),
                        help,
                    );
                }
            }
        }
        self.errors == before
    }

    /// A program and its arguments.
    pub fn command(&mut self, node: &Node) -> Vec<String> {
        let command = node.strings("command");
        let sound = node.get("command").is_some_and(|list| !list.is_damaged());
        if sound
            && (command.first().is_none_or(|first| first.trim().is_empty())
                || command.concat().contains('\0'))
        {
            let help = "give a program and its arguments, as in [\"sh\", \"check.sh\"]";
            self.error(
                node.at("command"),
                "`command` names no program, or has a NUL character",
                help,
            );
        }
        command
    }

    pub fn timeout(&mut self, node: &Node) -> Option<Duration> {
        let text = node.text("timeout")?;
        let sensible = |time: &Duration| {
            (Duration::from_millis(1)..=Duration::from_secs(30 * 86_400)).contains(time)
        };
        let time = humantime::parse_duration(text).ok().filter(sensible);
        let time = time.ok_or_else(|| {
            format!(
                "`timeout` must be a duration from 1ms to 30d, not {}",
                quoted(text)
            )
        });
        self.accept(
            time,
            node.at("timeout"),
            "give a number and a unit, as in \"30s\" or \"10m\"",
        )
    }

    /// A path within the workspace. The root itself is `""`.
    pub fn inside(&mut self, path: &str, place: &Place) -> Option<String> {
        self.accept(
            paths::inside(path),
            place,
            "give a path relative to the root, and within it",
        )
    }

    /// A path within the workspace that is not the root itself.
    pub fn below(&mut self, path: &str, place: &Place) -> Option<String> {
        let path = Some(self.inside(path, place)?).filter(|path| !path.is_empty());
        self.accept(
            path.ok_or_else(|| "this path names the root itself".into()),
            place,
            "name something below it",
        )
    }

    /// Globs within the workspace.
    pub fn globs(&mut self, node: &Node, key: &str) -> Vec<String> {
        let mut read = |(pattern, place)| {
            let pattern = self.below(pattern, place)?;
            let compiled = crate::globs::globs(std::slice::from_ref(&pattern));
            self.accept(
                compiled,
                place,
                "close its brackets, or escape them with a backslash",
            )
            .map(|_| pattern)
        };
        node.located(key).filter_map(&mut read).collect()
    }

    /// The tidy path of a file that can be read. It may lie outside the root.
    pub fn existing(&mut self, path: &str, place: &Place) -> Option<String> {
        let tidy = paths::tidy(path);
        text::regular(&self.root.join(&tidy))
            .map_err(|error| self.unreadable(path, place, &error))
            .ok()
            .map(|_| tidy)
    }

    pub fn unreadable(&mut self, path: &str, place: &Place, error: &std::io::Error) {
        let beside = paths::tidy(&format!("{}/../{path}", place.file));
        let help = if path.contains('\\') {
            "separate folders with `/`".into()
        } else if beside != paths::tidy(path) && self.root.join(&beside).exists() {
            format!(
                "paths are relative to the root: did you mean {}?",
                quoted(&beside)
            )
        } else {
            format!(
                "create it, or mend the path, which is relative to the root, {}",
                self.root.display()
            )
        };
        let why = if error.kind() == std::io::ErrorKind::NotFound {
            "it does not exist".into()
        } else {
            error.to_string()
        };
        self.error(place, format!("cannot read {}: {why}", quoted(path)), help);
    }
}
