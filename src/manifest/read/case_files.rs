//! `cases`: files whose rows are cases, as they are or through a mapping.

use serde_json::{Map, Value};

use super::{contracts::Draft, foreign};
use crate::{
    expr::{Expr, Scope},
    format::{Case, DEPTH_LIMIT, Place, Split, nests_within},
    manifest::{
        Diagnostic,
        diagnostic::quoted,
        grammar::{Table, Type},
        json, keys, paths,
        rows::{Format, RowFile, default_id, stem_and_extension},
        tree::{Kind, Node},
    },
};

/// The expressions of an entry, with the table that holds them.
struct Mapping<'a> {
    entry: &'a Node,
    rows: Option<Expr>,
    id: Option<Expr>,
    input: Option<Expr>,
}

/// Where a row was found.
pub struct Origin<'a> {
    pub place: Place,
    pub index: usize,
    /// Whether a glob matched its file, so that others may have the same ids.
    pub globbed: bool,
    file: &'a RowFile<'a>,
}

impl Origin<'_> {
    pub fn default_id(&self) -> String {
        default_id(&self.file.file, self.index)
    }
}

impl Draft<'_> {
    pub fn case_files(&mut self, entry: &Node) {
        let (before, first) = (self.reader.errors, self.contract.cases.len());
        let mapping = ["rows", "id", "input"]
            .iter()
            .any(|key| entry.has(key))
            .then(|| Mapping {
                entry,
                rows: self.reader.expression(entry, "rows", &[&["file"]]),
                id: self
                    .reader
                    .expression(entry, "id", &[&["file", "row", "index"]]),
                input: self
                    .reader
                    .expression(entry, "input", &[&["file", "row", "index"]]),
            });
        let sound = self.reader.errors == before && !entry.is_damaged();
        let (pattern, place) = (entry.as_text().or(entry.text("path")), entry.at("path"));
        for path in pattern
            .map(|pattern| self.matching(pattern, place))
            .unwrap_or_default()
        {
            let globbed = pattern.is_some_and(|pattern| paths::tidy(pattern) != path);
            if let Some(path) = self
                .named
                .closed(&mut self.reader, &path, place)
                .filter(|_| sound)
            {
                self.case_file(&path, entry, mapping.as_ref(), globbed);
            }
        }
        let (split, tags) = (entry.choice("split"), entry.strings("tags"));
        for case in &mut self.contract.cases[first..] {
            case.split = split.unwrap_or(case.split);
            case.tags.reserve_exact(tags.len());
            case.tags.extend_from_slice(&tags);
        }
        self.outline.incomplete |= !sound || self.reader.errors > before;
    }

    fn matching(&mut self, pattern: &str, place: &Place) -> Vec<String> {
        if !paths::is_glob(pattern) {
            return vec![paths::tidy(pattern)];
        }
        let found = paths::expand(self.reader.root, pattern, false).and_then(|mut found| {
            found.retain(|path| !self.reader.root.join(path).is_dir());
            if found.is_empty() {
                Err(format!("{} matches no case file", quoted(pattern)))
            } else {
                Ok(found)
            }
        });
        self.reader
            .accept(found, place, "mend the glob, which is relative to the root")
            .unwrap_or_default()
    }

    fn case_file(&mut self, path: &str, entry: &Node, mapping: Option<&Mapping>, globbed: bool) {
        let (before, first) = (self.reader.errors, self.contract.cases.len());
        let read = RowFile::new(self.reader.root, path, entry.choice("format")).and_then(|file| {
            match mapping {
                Some(mapping) => self.mapped(&file, mapping),
                None => {
                    let is_column = |name: &str| keys::CASE.key(&column_key(name).0).is_some();
                    self.each_row(&file, &is_column, &mut |draft, row, origin| {
                        draft.row(row, Origin { globbed, ..origin })
                    })
                }
            }
        });
        read.unwrap_or_else(|defect| self.reader.report(defect));
        if self.contract.cases.len() == first && self.reader.errors == before {
            let help = "add rows to it, or remove it from `cases`";
            self.reader.error(
                entry.at("path"),
                format!("{} has no cases", quoted(path)),
                help,
            );
        }
        if stem_and_extension(path)
            .0
            .to_lowercase()
            .ends_with("-holdout")
        {
            self.contract.cases[first..]
                .iter_mut()
                .for_each(|case| case.split = Split::HeldOut);
        }
    }

    fn each_row(
        &mut self,
        file: &RowFile,
        is_column: &dyn Fn(&str) -> bool,
        each: &mut dyn FnMut(&mut Self, Value, Origin),
    ) -> Result<(), Diagnostic> {
        let mut index = 0;
        file.rows(is_column, &mut |row| {
            let room = !self.is_full();
            match row {
                Ok((row, place)) => each(
                    self,
                    row,
                    Origin {
                        place,
                        index,
                        globbed: false,
                        file,
                    },
                ),
                Err(defect) => self.reader.report(defect),
            }
            index += 1;
            room
        })
    }

    /// A row that is a case already, in trialrun's form or another tool's.
    fn row(&mut self, row: Value, origin: Origin) {
        let format = origin.file.format;
        if !format.is_sheet() && foreign::is_smithers(&row) {
            return self.smithers_case(row, &origin);
        }
        if format == Format::Json && foreign::is_skill_eval(&row) {
            return self.skill_case(row, &origin);
        }
        let row = if format.is_sheet() {
            typed_cells(row, &keys::CASE)
        } else {
            row
        };
        let node = self.row_table(row, &origin.place);
        let strange: Vec<_> = node
            .as_entries()
            .iter()
            .filter(|entry| keys::CASE.key(&entry.key).is_none())
            .collect();
        if let Some(first) = strange
            .first()
            .filter(|_| !node.has("input") || format.is_sheet() || node.has("expected"))
        {
            let names: Vec<_> = strange
                .iter()
                .take(10)
                .map(|entry| quoted(&entry.key))
                .collect();
            let help = format!(
                "rows have the keys of [[case]], such as `id`, `input`, `data` and `expect`; to read other rows, map \
                 them, as in cases = [{{ path = {:?}, input = \"row['{}']\" }}], and each becomes its case's `data`",
                origin.file.file,
                if node.has("input") {
                    "input"
                } else {
                    &first.key
                },
            );
            self.reader.error(
                &origin.place,
                format!("unknown key {} in a row of cases", names.join(", ")),
                help,
            );
        } else if !node.is_bad() {
            self.add_case(node, Some(origin.default_id()));
        }
    }

    /// The row as a tree, which is `Bad` unless it is a table.
    pub fn row_table(&mut self, row: Value, place: &Place) -> Node {
        if row.is_object() {
            return Node::from_json(row, place);
        }
        self.reader.error(
            place,
            "this row is not a JSON object",
            "write each row as { \"key\": value, … }",
        );
        Node {
            place: place.clone(),
            kind: Kind::Bad,
        }
    }

    fn mapped(&mut self, file: &RowFile, mapping: &Mapping) -> Result<(), Diagnostic> {
        let expressions = || {
            [&mapping.rows, &mapping.id, &mapping.input]
                .into_iter()
                .flatten()
        };
        let fields = expressions()
            .flat_map(Expr::reads)
            .flat_map(|read| &read.path[1..]);
        let mut names: Vec<_> = fields
            .chain(self.reader.data_keys.keys())
            .cloned()
            .collect();
        names.extend(mapping.input.is_none().then(|| "input".into()));
        let is_column = |cell: &str| names.iter().any(|name| same_letters(name, cell));
        let spelled = |row| {
            if file.format.is_sheet() {
                respelled(row, &names)
            } else {
                row
            }
        };
        if mapping.rows.is_none()
            && !expressions().any(|each| each.variables().iter().any(|name| name == "file"))
        {
            return self.each_row(file, &is_column, &mut |draft, row, origin| {
                let (row, index) = (spelled(row), Value::from(origin.index));
                let scope = Scope::default().with("row", &row).with("index", &index);
                let values = [&mapping.id, &mapping.input]
                    .map(|each| each.as_ref().map(|each| each.eval(&scope)));
                drop(scope);
                draft.mapped_case(mapping, values, row, &origin);
            });
        }
        let mut rows = Vec::new();
        if file.format != Format::Json || mapping.rows.is_none() {
            self.each_row(file, &is_column, &mut |_, row, origin| {
                rows.push((spelled(row), origin.place))
            })?;
        }
        let whole = match file.format {
            Format::Json => file.whole()?,
            _ => rows.iter().map(|(row, _)| row.clone()).collect(),
        };
        if let Some(expression) = &mapping.rows {
            let refuse = |why: String| {
                let help = format!("`rows` must give a list; {}", describe("file", &whole));
                Diagnostic::new(
                    mapping.entry.at("rows"),
                    format!("`rows` fails on {}: {why}", quoted(&file.file)),
                    help,
                )
            };
            let Value::Array(chosen) = expression
                .eval(&Scope::default().with("file", &whole))
                .map_err(refuse)?
            else {
                return Err(refuse("its value is not a list".into()));
            };
            // An expression's result has no lines, so the file's first stands for them all.
            rows = chosen
                .into_iter()
                .map(|row| (row, Place::line(&file.file, 1)))
                .collect();
        }
        let (rows, places): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let for_all = |each: &Expr| {
            each.value_for_each(&Scope::default().with("file", &whole), "row", &rows)
                .into_iter()
        };
        let mut columns = [&mapping.id, &mapping.input].map(|each| each.as_ref().map(for_all));
        for (index, (row, place)) in rows.into_iter().zip(places).enumerate() {
            let values = columns
                .each_mut()
                .map(|column| Some(column.as_mut()?.next()?.map_err(|why| why.to_string())));
            self.mapped_case(
                mapping,
                values,
                row,
                &Origin {
                    place,
                    index,
                    globbed: false,
                    file,
                },
            );
        }
        Ok(())
    }

    /// `id` and `input` are what the mapping's expressions of those names gave, where it has them.
    fn mapped_case(
        &mut self,
        mapping: &Mapping,
        [id, input]: [Option<Result<Value, String>>; 2],
        row: Value,
        origin: &Origin,
    ) {
        let mut accept = |key: &str, (expression, value): (&Expr, Result<Value, String>)| {
            let value = value.and_then(|value| match value {
                Value::String(_) | Value::Number(_) => Ok(value),
                _ if key == "id" => Err("its value is neither a string nor a number".into()),
                _ if !nests_within(&value, DEPTH_LIMIT) => Err(format!(
                    "its value is nested deeper than {DEPTH_LIMIT} levels"
                )),
                _ => Ok(value),
            });
            let report = |why| {
                let (at, keys) = (mapping.entry.at(key), describe("row", &row));
                let message = format!(
                    "`{key} = {:?}` fails on this row: {why}",
                    expression.source()
                );
                let help = format!(
                    "mend the row (index {}), or the expression at {at}; {keys}",
                    origin.index
                );
                self.reader.error(&origin.place, message, help);
            };
            value.map_err(report).ok()
        };
        let id = mapping
            .id
            .as_ref()
            .zip(id)
            .map_or_else(|| Some(origin.default_id().into()), |id| accept("id", id));
        let own_input = || Some(row.get("input").cloned().unwrap_or_default());
        let input = mapping
            .input
            .as_ref()
            .zip(input)
            .map_or_else(own_input, |input| accept("input", input));
        if mapping.input.is_none() && row.get("input").is_none() {
            self.outline
                .inputless
                .get_or_insert_with(|| mapping.entry.place.clone());
        }
        if let Some((id, input)) = id.zip(input) {
            let id = id.as_str().map_or_else(|| id.to_string(), String::from);
            self.push_case(Case {
                id,
                place: origin.place.clone(),
                input: input.into(),
                data: row.into(),
                ..Case::default()
            });
        }
    }
}

fn describe(name: &str, value: &Value) -> String {
    match value.as_object() {
        Some(table) => {
            format!(
                "`{name}` has {}",
                table
                    .keys()
                    .take(30)
                    .map(|key| quoted(key))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        None => format!(
            "`{name}` is {}",
            if value.is_array() {
                "a list"
            } else {
                "a single value"
            }
        ),
    }
}

/// Gives a sheet's columns the letter case in which expressions name them.
fn respelled(mut row: Value, names: &[String]) -> Value {
    let Value::Object(cells) = &mut row else {
        return row;
    };
    for name in names {
        if !cells.contains_key(name)
            && let Some(column) = cells
                .keys()
                .find(|column| same_letters(column, name) && !names.contains(column))
                .cloned()
            && let Some(cell) = cells.remove(&column)
        {
            cells.insert(name.clone(), cell);
        }
    }
    row
}

fn same_letters(left: &str, right: &str) -> bool {
    left.to_lowercase() == right.to_lowercase()
}

/// A column's key, and the field within it for a name such as `input.amount`.
fn column_key(name: &str) -> (String, Option<&str>) {
    name.split_once('.')
        .map_or((name.to_lowercase(), None), |(key, field)| {
            (key.to_lowercase(), Some(field))
        })
}

/// A sheet's row as the table that it stands for. Only cells whose key cannot be text are converted.
pub fn typed_cells(row: Value, table: &Table) -> Value {
    let mut typed = Map::new();
    let Value::Object(cells) = row else {
        return row;
    };
    for (name, cell) in cells {
        let (key, field) = column_key(&name);
        let text = cell.as_str().unwrap_or_default().trim();
        let value = match (table.key(&key).map(|key| key.kind), key.as_str()) {
            (Some(Type::Any), _) => cell,
            (Some(_), _) if text.is_empty() => continue,
            (Some(Type::Bool), _) => match text.to_lowercase().as_str() {
                "true" | "yes" | "1" | "pass" => true.into(),
                "false" | "no" | "0" | "fail" => false.into(),
                _ => cell,
            },
            (Some(_), "tags" | "covers") if !text.starts_with('[') => text
                .split([',', ';'])
                .map(str::trim)
                .filter(|item| !item.is_empty())
                .collect(),
            (Some(_), "tags" | "covers" | "expect" | "verify" | "step" | "files")
                if field.is_none() =>
            {
                json::parse(text, &Place::default()).unwrap_or(cell)
            }
            (Some(_), _) => text.into(),
            (None, _) => {
                typed.insert(name, cell);
                continue;
            }
        };
        // A column that would overwrite another keeps its own name, which is then reported as unknown.
        match (field, typed.get_mut(&key)) {
            (None, None) => drop(typed.insert(key, value)),
            (Some(field), None) => drop(typed.insert(key, Value::from_iter([(field, value)]))),
            (Some(field), Some(Value::Object(fields))) if !fields.contains_key(field) => {
                fields.insert(field.into(), value);
            }
            _ => drop(typed.insert(format!("{name} (repeated)"), value)),
        }
    }
    typed.into()
}
