//! JSON Schemas.

use std::sync::Arc;

use jsonschema::Validator;
use serde_json::Value;

use super::cache::CompileCache;

#[derive(Clone)]
pub struct Schema(Arc<CompiledSchema>);

struct CompiledSchema {
    source: Value,
    validator: Validator,
}

impl Schema {
    pub fn new(source: Value) -> Result<Self, String> {
        static CACHE: CompileCache<CompiledSchema> = CompileCache::new();
        let key = source.to_string();
        CACHE.get_or_compile(&key, || compile(source)).map(Self)
    }

    pub fn source(&self) -> &Value {
        &self.0.source
    }

    /// Describes the first way in which the value does not fit, if there is one.
    pub fn violation(&self, value: &Value) -> Option<String> {
        let error = self.0.validator.validate(value).err()?;
        let path = error.instance_path().to_string();
        let error = error.masked_with("the value");
        if path.is_empty() {
            Some(error.to_string())
        } else {
            Some(format!("at {path}, {error}"))
        }
    }
}

fn compile(source: Value) -> Result<CompiledSchema, String> {
    let validator = jsonschema::options()
        .offline()
        // A `format` that is only an annotation would be a check that cannot fail.
        .should_validate_formats(true)
        .build(&source)
        .map_err(|error| format!("not a usable JSON Schema: {error}"))?;
    Ok(CompiledSchema { source, validator })
}
