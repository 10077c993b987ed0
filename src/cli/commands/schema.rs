//! `trialrun schema`: prints the JSON Schema of one kind of file.

use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::{
    cli::output,
    error::Error,
    exit::Exit,
    format::result::RunResult,
    manifest::{self, DocumentKind},
};

/// Print a JSON Schema, for editors and for programs that read results
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun schema contract > contract.schema.json")]
pub struct SchemaArgs {
    of: SchemaKind,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SchemaKind {
    /// evals.toml
    Manifest,
    /// A suite's cases, oracles and probes
    Contract,
    /// What --json writes
    Result,
}

impl SchemaArgs {
    pub fn run(&self) -> Result<Exit, Error> {
        let schema = match self.of {
            SchemaKind::Manifest => manifest::json_schema(DocumentKind::Manifest),
            SchemaKind::Contract => manifest::json_schema(DocumentKind::Contract),
            SchemaKind::Result => result_schema(),
        };
        output::write_json(output::stdout_path(), &schema)?;
        Ok(Exit::Success)
    }
}

fn result_schema() -> Value {
    let generator = SchemaSettings::draft07().for_serialize().into_generator();
    let mut schema = generator.into_root_schema_for::<RunResult>();
    schema.insert("title".into(), "trialrun result".into());
    schema.to_value()
}
