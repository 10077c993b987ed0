//! One trial's mocks: which of them answers a call, and the record of the calls.

use std::{
    collections::BTreeSet,
    mem,
    sync::{Mutex, MutexGuard, PoisonError},
};

use serde_json::{Value, json};

use super::{
    played::{PlayedReply, PlayerChannel},
    plugin_eval::{broken_guard, substitute},
};
use crate::{
    expr::Scope,
    format::{Callee, Fault, FaultClass, Mock, MockBody, MockCall, MockResponse},
    runner::support::json::{into_text, items, text_or_empty},
};

/// The exit code of a command whose call nothing matches.
const UNMATCHED_EXIT: u8 = 125;
/// What a call counts for beside its texts, so that a flood of empty ones is bounded too.
const CALL_OVERHEAD: usize = 256;

pub struct MockResponder {
    mocks: Vec<Mock>,
    /// The most bytes that the record may hold.
    pub limit: u64,
    pub player: PlayerChannel,
    record: Mutex<CallRecord>,
}

#[derive(Default)]
struct CallRecord {
    /// The calls that have not been taken yet.
    calls: Vec<MockCall>,
    /// How many calls each mock has answered.
    answered: Vec<usize>,
    bytes: u64,
    /// The first failure of the model that plays a server.
    fault: Option<Fault>,
}

/// What a caller gets.
pub struct MockOutput {
    pub text: String,
    pub is_error: bool,
    pub exit: u8,
}

impl MockOutput {
    fn error(text: String) -> Self {
        Self {
            text,
            is_error: true,
            exit: 1,
        }
    }
}

/// A command or a tool as a model is told of it.
pub struct OfferedMock<'a> {
    pub callee: &'a Callee,
    pub description: String,
    pub input_schema: Value,
}

impl MockResponder {
    pub fn new(mocks: Vec<Mock>, limit: u64) -> Self {
        let record = CallRecord {
            answered: vec![0; mocks.len()],
            ..CallRecord::default()
        };
        Self {
            mocks,
            limit,
            player: PlayerChannel::default(),
            record: Mutex::new(record),
        }
    }

    fn record(&self) -> MutexGuard<'_, CallRecord> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn callees(&self) -> BTreeSet<&Callee> {
        self.mocks.iter().map(|mock| &mock.callee).collect()
    }

    /// Each command and tool once, with the first description and schema that any of its mocks has.
    pub fn offered(&self) -> Vec<OfferedMock<'_>> {
        let mut offered = Vec::new();
        for callee in self.callees() {
            let own = self.mocks.iter().filter(|mock| mock.callee == *callee);
            let description = own.clone().find_map(|mock| mock.description.clone());
            let input_schema = own.clone().find_map(|mock| mock.input_schema.clone());
            offered.push(OfferedMock {
                callee,
                description: description.unwrap_or_else(|| callee.name.clone()),
                input_schema: input_schema.unwrap_or_else(|| default_schema(callee)),
            });
        }
        offered
    }

    /// Whether a mock that may answer this call needs its standard input.
    pub fn wants_stdin(&self, callee: &Callee, args: &Value) -> bool {
        self.candidates(callee, args)
            .any(|(_, mock)| mock.reads_stdin)
    }

    fn candidates<'a>(
        &'a self,
        callee: &'a Callee,
        args: &'a Value,
    ) -> impl Iterator<Item = (usize, &'a Mock)> {
        let mocks = self.mocks.iter().enumerate();
        mocks.filter(move |(_, mock)| mock.callee == *callee && mock.takes_args(args))
    }

    /// Answers a call, which is on record before the caller can see the answer.
    pub fn call(&self, callee: Callee, args: Value, stdin: String) -> MockOutput {
        let mut record = self.record();
        let response = self.respond(&mut record, &callee, &args, &stdin);
        let unmatched = response.is_err();
        let output = response.unwrap_or_else(|why| MockOutput {
            text: format!(
                "no mock matches the call {}{why}",
                describe_call(&callee, &args)
            ),
            is_error: true,
            exit: UNMATCHED_EXIT,
        });
        let size = args.to_string().len() + stdin.len() + output.text.len() + CALL_OVERHEAD;
        record.bytes += size as u64;
        if record.bytes <= self.limit {
            record.calls.push(MockCall {
                callee,
                args,
                stdin,
                output: output.text.clone(),
                is_error: output.is_error || output.exit != 0,
                unmatched,
            });
        }
        output
    }

    /// An `Err` holds what can be added to the news that nothing matches.
    fn respond(
        &self,
        record: &mut CallRecord,
        callee: &Callee,
        args: &Value,
        stdin: &str,
    ) -> Result<MockOutput, String> {
        let stdin = Value::from(stdin);
        let scope = Scope::default().with("args", args).with("stdin", &stdin);
        let (position, mock) = self
            .candidates(callee, args)
            .find(|(_, mock)| {
                let mut condition = mock.when.iter();
                condition.all(|when| when.eval(&scope) == Ok(true.into()))
            })
            .ok_or_else(String::new)?;
        if let Some(path) = broken_guard(&mock.guards, args) {
            return Err(format!(
                ": `{path}` is not what `expect` says at {}",
                mock.place
            ));
        }
        let turn = record.answered[position].min(mock.responses.len() - 1);
        record.answered[position] += 1;
        let MockResponse {
            body,
            is_error,
            exit,
        } = &mock.responses[turn];
        let text = match body {
            MockBody::Text(text) => text.clone(),
            MockBody::Substituted { text, files } => match substitute(text, files, args) {
                Ok(text) => text,
                Err(text) => return Ok(MockOutput::error(text)),
            },
            MockBody::Played {
                instructions,
                abort_when,
            } => {
                let played = match record.fault.take() {
                    Some(fault) => Err(fault),
                    None => self.player.play(
                        instructions,
                        abort_when.as_deref(),
                        &record.calls,
                        callee,
                        args,
                    ),
                };
                match played {
                    Ok(PlayedReply::Result(text)) => text,
                    Ok(PlayedReply::Error(text)) => return Ok(MockOutput::error(text)),
                    Ok(PlayedReply::Abort(why)) => {
                        return Err(format!(": it meets `abort_when`: {why}"));
                    }
                    Err(fault) => {
                        record.fault = Some(fault);
                        return Ok(MockOutput::error("The server is unavailable.".into()));
                    }
                }
            }
            MockBody::From(expression) => {
                into_text(expression.eval(&scope).map_err(|why| format!(": {why}"))?)
            }
        };
        Ok(MockOutput {
            text,
            is_error: *is_error,
            exit: *exit,
        })
    }

    /// Notes a call that was too large to read.
    pub fn note_overflow(&self) {
        self.record().bytes += self.limit + 1;
    }

    pub fn has_unmatched_call(&self) -> bool {
        self.record().calls.iter().any(|call| call.unmatched)
    }

    /// Takes the calls that were made since they were last taken.
    pub fn take_calls(&self) -> Result<Vec<MockCall>, Fault> {
        let mut record = self.record();
        if let Some(fault) = record.fault.take() {
            return Err(fault);
        }
        if record.bytes > self.limit {
            let message = "the calls of mocks and their replies passed the limit on output";
            return Err(Fault::new(FaultClass::Resource, message));
        }
        Ok(mem::take(&mut record.calls))
    }
}

fn default_schema(callee: &Callee) -> Value {
    if !callee.is_command() {
        return json!({"type": "object", "properties": {}, "additionalProperties": true});
    }
    let properties = json!({
        "args": {"type": "array", "items": {"type": "string"}, "description": "The command's arguments"},
        "stdin": {"type": "string", "description": "Its standard input"},
    });
    json!({"type": "object", "properties": properties, "required": ["args"]})
}

fn describe_call(callee: &Callee, args: &Value) -> String {
    let words = items(args).iter().map(text_or_empty);
    match shlex::try_join([callee.name.as_str()].into_iter().chain(words)) {
        Ok(line) if args.is_array() => format!("`{line}`"),
        _ => format!("`{} {args}`", callee.name),
    }
}
