//! The `records` adapter: answers that another harness recorded, one row for each turn.
//!
//! A gap in the records says nothing of the target, so every fault here has a class that `fail_on` cannot claim.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    path::Path,
};

use serde_json::{Map, Value};

use super::self_report::SelfReport;
use crate::{
    digest::{Digest, Hasher},
    expr::{Expr, Scope, read_json},
    format::{Answer, Fault, Place, RunnerIdentity},
    manifest::{self, Diagnostic, RunnerSettings},
    runner::{
        context::SessionContext,
        identity::extend_digest,
        support::{faults::launch_fault, json::into_text},
        target::{BoxedSession, Session, Target},
    },
    sandbox::Workspace,
};

/// A file of recorded answers, indexed by the turn that each row answers.
pub struct RecordsTarget {
    path: String,
    /// The runner's `map`, which gives a field as an expression over the row.
    field_map: BTreeMap<String, Expr>,
    rows: HashMap<RecordedTurn, RecordedRow>,
    /// The digest of all rows, in the order of the file.
    digest: Digest,
}

/// The turn that a row answers. Repetitions and steps count from 1.
#[derive(PartialEq, Eq, Hash)]
struct RecordedTurn {
    case: String,
    repetition: u32,
    step: u32,
}

impl fmt::Display for RecordedTurn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "case `{}`, repetition {}", self.case, self.repetition)?;
        if self.step > 1 {
            write!(f, ", step {}", self.step)?;
        }
        Ok(())
    }
}

/// One row of the file. Its `index` counts rows from 0 for `map`, and its `line` is for messages.
struct RecordedRow {
    /// The row is kept as text, which takes a fraction of a parsed value's memory.
    json: Box<str>,
    index: usize,
    line: u32,
}

impl RecordsTarget {
    /// Reads and indexes the whole file. The rest of a row is checked only when a trial asks for it.
    pub fn load(settings: &RunnerSettings, root: &Path) -> Result<Self, Fault> {
        let Some(path) = &settings.path else {
            return Err(launch_fault("the runner has no `path`"));
        };
        let mut records = Self {
            path: path.clone(),
            field_map: settings.map.clone(),
            rows: HashMap::new(),
            digest: Digest::default(),
        };
        let mut hasher = Hasher::default();
        let mut first_fault = None;
        let outcome = manifest::read_rows(root, path, &mut |row: Value, place: Place| {
            if first_fault.is_none()
                && let Err(error) = records.add_row(&row, place.line, &mut hasher)
            {
                first_fault = Some(records.row_fault(place.line, &error));
            }
        });
        outcome.map_err(file_fault)?;
        if let Some(fault) = first_fault {
            return Err(fault);
        }
        records.digest = hasher.finish();
        Ok(records)
    }

    /// Indexes one row, and adds it to the digest. Two rows for one turn are an error.
    fn add_row(&mut self, row: &Value, line: u32, hasher: &mut Hasher) -> Result<(), String> {
        let index = self.rows.len();
        let fields = MappedRow::new(&self.field_map, row, index);
        let turn = RecordedTurn {
            case: match fields.get("case")? {
                Some(case) => into_text(case),
                None => manifest::default_case_id(&self.path, index),
            },
            repetition: fields.ordinal("repetition")?,
            step: fields.ordinal("step")?,
        };
        if let Some(earlier) = self.rows.get(&turn) {
            return Err(format!(
                "{turn} is also on line {}; give each row its own `repetition`",
                earlier.line
            ));
        }
        let json = serde_json::to_string(row).expect("a value serialises");
        hasher.field(&json);
        let json = json.into_boxed_str();
        self.rows.insert(turn, RecordedRow { json, index, line });
        Ok(())
    }

    fn answer_from(&self, row: &RecordedRow) -> Result<Answer, String> {
        let record: Value = serde_json::from_str(&row.json).map_err(|error| error.to_string())?;
        let fields = MappedRow::new(&self.field_map, &record, row.index);
        let exit = fields.exit_code()?;
        let stdout = match fields.get("text")? {
            Some(text) => into_text(text),
            None if exit != 0 => String::new(),
            None => {
                return Err("the row has no `text`; `map.text` can say where the answer is".into());
            }
        };
        let report = fields.self_report()?;
        let stderr = fields.get("stderr")?.map(into_text).unwrap_or_default();
        report.add_to(Answer {
            stdout,
            stderr,
            exit: Some(exit),
            record: Some(record),
            ..Answer::default()
        })
    }

    fn row_fault(&self, line: u32, error: &str) -> Fault {
        launch_fault(format!("{}:{line}: {error}", self.path))
    }

    fn missing_row_fault(&self, turn: &RecordedTurn) -> Fault {
        let mut message = format!("{} has no row for {turn}", self.path);
        if turn.repetition > 1 {
            message += "; set the suite's `repetitions` to the number recorded";
        }
        launch_fault(message)
    }
}

/// The fault of a file that cannot be read as rows.
fn file_fault(diagnostic: Diagnostic) -> Fault {
    launch_fault(format!(
        "{}:{}: {}; {}",
        diagnostic.place.file, diagnostic.place.line, diagnostic.message, diagnostic.help
    ))
}

impl Target for RecordsTarget {
    fn open<'a>(&'a self, context: SessionContext<'a>) -> Result<BoxedSession<'a>, Fault> {
        let Some(trial) = context.trial else {
            return Err(launch_fault(
                "a `records` runner cannot answer a new question",
            ));
        };
        Ok(Box::new(RecordsSession {
            target: self,
            turn: RecordedTurn {
                case: trial.case.id.clone(),
                repetition: trial.repetition,
                step: 0,
            },
        }))
    }

    fn identify(&self, identity: &mut RunnerIdentity) {
        extend_digest(identity, self.digest);
        identity.version = Some(self.digest.short());
    }

    /// Records cost nothing to read.
    fn knows_cost(&self) -> bool {
        true
    }
}

struct RecordsSession<'a> {
    target: &'a RecordsTarget,
    /// The last turn that was taken. Its step is 0 before the first.
    turn: RecordedTurn,
}

impl<'a> Session<'a> for RecordsSession<'a> {
    fn send(&mut self, _prompt: &str, _input: &Value) -> Result<Answer, Fault> {
        self.turn.step += 1;
        let Some(row) = self.target.rows.get(&self.turn) else {
            return Err(self.target.missing_row_fault(&self.turn));
        };
        self.target
            .answer_from(row)
            .map_err(|error| self.target.row_fault(row.line, &error))
    }

    fn close(self: Box<Self>) -> Option<Workspace<'a>> {
        None
    }
}

/// A row whose fields are read through the runner's `map`, or else by their own names.
struct MappedRow<'a> {
    field_map: &'a BTreeMap<String, Expr>,
    row: &'a Value,
    index: Value,
}

impl<'a> MappedRow<'a> {
    fn new(field_map: &'a BTreeMap<String, Expr>, row: &'a Value, index: usize) -> Self {
        Self {
            field_map,
            row,
            index: index.into(),
        }
    }

    /// The field's value, unless it is absent or null.
    fn get(&self, name: &str) -> Result<Option<Value>, String> {
        let value = match self.field_map.get(name) {
            Some(expression) => {
                let scope = Scope::default()
                    .with("row", self.row)
                    .with("index", &self.index);
                expression
                    .eval(&scope)
                    .map_err(|error| format!("`map.{name}`: {error}"))?
            }
            None => self.row[name].clone(),
        };
        Ok((!value.is_null()).then_some(value))
    }

    /// As `get`, but an empty cell is no value either.
    fn non_empty(&self, name: &str) -> Result<Option<Value>, String> {
        Ok(self.get(name)?.filter(|value| value != ""))
    }

    /// Reads a field that is not text. A table's cells are all text, so there a number or a list is written as JSON.
    fn parsed(&self, name: &str) -> Result<Option<Value>, String> {
        match self.non_empty(name)? {
            Some(Value::String(cell)) => {
                let value = read_json(&cell).map_err(|error| format!("`{name}`: {error}"))?;
                Ok((!value.is_null()).then_some(value))
            }
            other => Ok(other),
        }
    }

    /// Reads a number that counts from 1, which is also its default.
    fn ordinal(&self, name: &str) -> Result<u32, String> {
        let Some(value) = self.parsed(name)? else {
            return Ok(1);
        };
        match value.as_u64().map(u32::try_from) {
            Some(Ok(number)) if number > 0 => Ok(number),
            _ => Err(format!(
                "`{name}` is {value}, but must be a whole number that counts from 1"
            )),
        }
    }

    fn exit_code(&self) -> Result<i32, String> {
        match self.parsed("exit")? {
            Some(exit) => serde_json::from_value(exit).map_err(|error| format!("`exit`: {error}")),
            None => Ok(0),
        }
    }

    /// Reads the fields that a row shares with a command's report.
    fn self_report(&self) -> Result<SelfReport, String> {
        let mut table = Map::new();
        for name in ["status", "model"] {
            if let Some(value) = self.non_empty(name)? {
                table.insert(name.into(), into_text(value).into());
            }
        }
        for name in ["tools", "usage"] {
            if let Some(value) = self.parsed(name)? {
                table.insert(name.into(), value);
            }
        }
        SelfReport::from_table(table).map_err(|error| format!("`tools` or `usage`: {error}"))
    }
}
