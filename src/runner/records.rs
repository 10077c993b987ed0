//! Answers that another harness recorded.
//!
//! A gap in the records says nothing of the target, so every fault here has a class that `fail_on` cannot claim.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

use serde_json::{Map, Value};

use super::{Session, Setting, Target, TrialSetup, as_text, launch_fault, report::Report};
use crate::{
    digest::{Digest, Hasher},
    expr::{Expr, Scope},
    format::{Answer, Fault, Place, RunnerIdentity},
    manifest,
    sandbox::Workspace,
};

pub struct Records {
    path: String,
    map: BTreeMap<String, Expr>,
    rows: HashMap<Key, Row>,
    digest: Digest,
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    case: String,
    repetition: u32,
    step: u32,
}

struct Row {
    /// As text, which takes a fraction of a parsed value's memory.
    json: Box<str>,
    index: usize,
    line: u32,
}

impl Records {
    pub fn load(settings: &manifest::RunnerSettings, root: &Path) -> Result<Self, Fault> {
        let path = settings
            .path
            .clone()
            .ok_or_else(|| launch_fault("the runner has no `path`"))?;
        let mut records = Self {
            path: path.clone(),
            map: settings.map.clone(),
            rows: HashMap::new(),
            digest: Digest::default(),
        };
        let mut hasher = Hasher::default();
        let mut outcome = Ok(());
        let mut each = |row: Value, place: Place| {
            if outcome.is_ok() {
                outcome = records
                    .add(&row, place.line, &mut hasher)
                    .map_err(|flaw| records.flawed(place.line, &flaw));
            }
        };
        manifest::read_rows(root, &path, &mut each).map_err(|defect| {
            launch_fault(format!(
                "{}:{}: {}; {}",
                defect.place.file, defect.place.line, defect.message, defect.help
            ))
        })?;
        outcome.map(|()| Self {
            digest: hasher.finish(),
            ..records
        })
    }

    fn add(&mut self, row: &Value, line: u32, hasher: &mut Hasher) -> Result<(), String> {
        let index = self.rows.len();
        let fields = Fields {
            map: &self.map,
            row,
            index: index.into(),
        };
        let case = match fields.get("case")? {
            Some(case) => as_text(case),
            None => manifest::default_id(&self.path, index),
        };
        let key = Key {
            case,
            repetition: fields.ordinal("repetition")?,
            step: fields.ordinal("step")?,
        };
        if let Some(earlier) = self.rows.get(&key) {
            return Err(format!(
                "{key} is also on line {}; give each row its own `repetition`",
                earlier.line
            ));
        }
        let json = serde_json::to_string(row).expect("a value serialises");
        hasher.field(&json);
        self.rows.insert(
            key,
            Row {
                json: json.into(),
                index,
                line,
            },
        );
        Ok(())
    }

    fn answer(&self, row: &Row) -> Result<Answer, String> {
        let record: Value = serde_json::from_str(&row.json).map_err(|error| error.to_string())?;
        let fields = Fields {
            map: &self.map,
            row: &record,
            index: row.index.into(),
        };
        let exit = match fields.parsed("exit")? {
            Some(exit) => {
                serde_json::from_value(exit).map_err(|error| format!("`exit`: {error}"))?
            }
            None => 0,
        };
        let stdout = match fields.get("text")? {
            Some(text) => as_text(text),
            None if exit != 0 => String::new(),
            None => {
                return Err("the row has no `text`; `map.text` can say where the answer is".into());
            }
        };
        let mut told = Map::new();
        for name in ["status", "model"] {
            told.extend(
                fields
                    .filled(name)?
                    .map(|value| (name.into(), as_text(value).into())),
            );
        }
        for name in ["tools", "usage"] {
            told.extend(fields.parsed(name)?.map(|value| (name.into(), value)));
        }
        let report: Report = serde_json::from_value(told.into())
            .map_err(|error| format!("`tools` or `usage`: {error}"))?;
        let stderr = fields.get("stderr")?.map(as_text).unwrap_or_default();
        report.add_to(Answer {
            stdout,
            stderr,
            exit: Some(exit),
            record: Some(record),
            ..Answer::default()
        })
    }

    fn flawed(&self, line: u32, flaw: &str) -> Fault {
        launch_fault(format!("{}:{line}: {flaw}", self.path))
    }
}

impl Target for Records {
    fn open<'a>(&'a self, setting: Setting<'a>) -> Result<Box<dyn Session<'a> + 'a>, Fault> {
        let TrialSetup {
            case, repetition, ..
        } = setting
            .trial
            .ok_or_else(|| launch_fault("a `records` runner cannot answer a new question"))?;
        Ok(Box::new(Replay {
            records: self,
            key: Key {
                case: case.into(),
                repetition,
                step: 0,
            },
        }))
    }

    fn identify(&self, identity: &mut RunnerIdentity) {
        identity.absorb(self.digest);
        identity.version = Some(self.digest.short());
    }
}

struct Replay<'a> {
    records: &'a Records,
    key: Key,
}

impl<'a> Session<'a> for Replay<'a> {
    fn send(&mut self, _prompt: &str, _input: &Value) -> Result<Answer, Fault> {
        let Self { records, key } = self;
        key.step += 1;
        let Some(row) = records.rows.get(key) else {
            let hint = if key.repetition > 1 {
                "; set the suite's `repetitions` to the number recorded"
            } else {
                ""
            };
            return Err(launch_fault(format!(
                "{} has no row for {key}{hint}",
                records.path
            )));
        };
        records
            .answer(row)
            .map_err(|flaw| records.flawed(row.line, &flaw))
    }

    fn close(self: Box<Self>) -> Option<Workspace<'a>> {
        None
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "case `{}`, repetition {}", self.case, self.repetition)?;
        if self.step > 1 {
            write!(f, ", step {}", self.step)
        } else {
            Ok(())
        }
    }
}

/// A row seen through `map`.
struct Fields<'a> {
    map: &'a BTreeMap<String, Expr>,
    row: &'a Value,
    index: Value,
}

impl Fields<'_> {
    fn get(&self, name: &str) -> Result<Option<Value>, String> {
        let value = match self.map.get(name) {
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
        Ok(Some(value).filter(|value| !value.is_null()))
    }

    /// An empty cell is no value.
    fn filled(&self, name: &str) -> Result<Option<Value>, String> {
        Ok(self.get(name)?.filter(|value| value != ""))
    }

    /// A table's cells are text, so there a number or a list is written as JSON.
    fn parsed(&self, name: &str) -> Result<Option<Value>, String> {
        match self.filled(name)? {
            Some(Value::String(cell)) => {
                serde_json::from_str(&cell).map_err(|error| format!("`{name}`: {error}"))
            }
            other => Ok(other),
        }
    }

    fn ordinal(&self, name: &str) -> Result<u32, String> {
        let Some(value) = self.parsed(name)? else {
            return Ok(1);
        };
        let number = value
            .as_u64()
            .and_then(|number| u32::try_from(number).ok())
            .filter(|number| *number > 0);
        number.ok_or_else(|| {
            format!("`{name}` is {value}, but must be a whole number that counts from 1")
        })
    }
}
