use schemars::generate::SchemaSettings;

use super::{Exit, Global, output};
use crate::{
    format::result::RunResult,
    manifest::{self, Document},
};

/// Print a JSON Schema, for editors and for programs that read results
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun schema contract > contract.schema.json")]
pub struct Args {
    of: Kind,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    /// evals.toml
    Manifest,
    /// A suite's cases, oracles and probes
    Contract,
    /// What --json writes
    Result,
}

impl Args {
    pub fn run(&self, _global: &Global) -> Exit {
        let schema = match self.of {
            Kind::Manifest => manifest::json_schema(Document::Manifest),
            Kind::Contract => manifest::json_schema(Document::Contract),
            Kind::Result => {
                let generator = SchemaSettings::draft07().for_serialize().into_generator();
                let mut schema = generator.into_root_schema_for::<RunResult>();
                schema.insert("title".into(), "trialrun result".into());
                schema.to_value()
            }
        };
        output::write_json("-".as_ref(), &schema).map(|()| 0)
    }
}
