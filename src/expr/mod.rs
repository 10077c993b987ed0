//! The small languages that users write: CEL, templates, regular expressions and JSON Schema.
//! Each value is compiled when it is made, cheap to clone, and stored as its source.
#![allow(unused_variables, dead_code)]

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::evidence::Observation;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expr(String);

impl Expr {
    pub fn new(source: &str) -> Result<Self, String> {
        Ok(Self(source.into()))
    }
    pub fn source(&self) -> &str {
        &self.0
    }
    /// The variables that it reads and does not bind itself.
    pub fn variables(&self) -> &[String] {
        &[]
    }
    pub fn eval(&self, scope: &Scope) -> Result<Value, String> {
        todo!()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Template(String);

impl Template {
    pub fn new(source: &str) -> Result<Self, String> {
        Ok(Self(source.into()))
    }
    pub fn source(&self) -> &str {
        &self.0
    }
    pub fn variables(&self) -> &[String] {
        &[]
    }
    /// The literal paths given to `read()`.
    pub fn reads(&self) -> &[String] {
        &[]
    }
    /// Returns the text, and the paths that `read()` inlined.
    pub fn render(&self, scope: &Scope, read: Reader) -> Result<(String, Vec<String>), String> {
        todo!()
    }
}

/// Gives a workspace file's text to `read()`.
pub type Reader = std::sync::Arc<dyn Fn(&str) -> Result<String, String> + Send + Sync>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pattern(String);

impl Pattern {
    pub fn new(source: &str) -> Result<Self, String> {
        Ok(Self(source.into()))
    }
    pub fn source(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema(Value);

impl Schema {
    pub fn new(source: Value) -> Result<Self, String> {
        Ok(Self(source))
    }
}

/// The variables that expressions and templates see.
#[derive(Default)]
pub struct Scope<'a> {
    life: std::marker::PhantomData<&'a ()>,
}

impl<'a> Scope<'a> {
    /// `input`, `data` and every evidence variable, `steps` included.
    pub fn of_trial(input: &'a Value, data: &'a Value, observation: &'a Observation) -> Self {
        todo!()
    }
    pub fn with(self, name: &'static str, value: &'a Value) -> Self {
        todo!()
    }
    /// All variables as one JSON object.
    pub fn to_json(&self) -> Value {
        todo!()
    }
}
