use std::path::{Path, PathBuf};

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};

use super::{Exit, Global, output};
use crate::{
    error::Error,
    format::Adapter,
    init::{self, AgentChoice},
    text::word,
};

/// Write a starter evaluation for the skills in this folder, or a sample if there is none
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  trialrun init\n  trialrun init --agent claude --model sonnet")]
pub struct Args {
    /// Write live suites, which run the skills in this agent CLI and need its key
    #[arg(long, value_name = "CLI", value_parser = agent_cli())]
    agent: Option<Adapter>,
    /// The agent's model [default: the CLI's own; gemini needs one]
    #[arg(long, requires = "agent", required_if_eq("agent", "gemini"), value_parser = NonEmptyStringValueParser::new())]
    model: Option<String>,
}

fn agent_cli() -> impl TypedValueParser<Value = Adapter> {
    PossibleValuesParser::new(["claude", "codex", "gemini"])
        .try_map(|name| serde_json::from_value::<Adapter>(name.into()))
}

impl Args {
    pub fn run(&self, global: &Global) -> Exit {
        let usual = ["evals.toml", "manifests/evals.toml"].map(PathBuf::from);
        let taken = global
            .manifest
            .as_ref()
            .map_or(&usual[..], std::slice::from_ref);
        if let Some(path) = taken.iter().find(|path| path.symlink_metadata().is_ok()) {
            return Err(Error::Usage(format!(
                "{} exists, and init overwrites nothing: run it with `trialrun run`, or remove it to start again",
                path.display()
            )));
        }
        let (root, manifest) = locate(&taken[0])?;
        let agent = self.agent.map(|cli| AgentChoice {
            cli,
            model: self.model.clone(),
        });
        let account = init::write(&root, &manifest, agent.as_ref())?;
        let trialrun = match &global.manifest {
            Some(path) => format!("trialrun --manifest {}", word(&path.to_string_lossy())),
            None => "trialrun".into(),
        };
        output::print(&if global.quiet {
            String::new()
        } else {
            account.render(&trialrun)
        })
        .map(|()| 0)
    }
}

/// The root, and the manifest's path from there. A manifest in `manifests/` belongs to the folder above.
fn locate(manifest: &Path) -> Result<(PathBuf, String), Error> {
    let refuse = |why: String| Error::Usage(format!("cannot write {}: {why}", manifest.display()));
    let absolute = std::path::absolute(manifest).map_err(|error| refuse(error.to_string()))?;
    let name = absolute.file_name().and_then(|name| name.to_str());
    let (name, folder) = name
        .zip(absolute.parent())
        .ok_or_else(|| refuse("it is not a file's name".into()))?;
    let (root, path) = match folder.parent() {
        Some(above)
            if manifest
                .parent()
                .is_some_and(|given| given.ends_with("manifests")) =>
        {
            (above, format!("manifests/{name}"))
        }
        _ => (folder, name.into()),
    };
    Ok((
        root.canonicalize()
            .map_err(|error| refuse(error.to_string()))?,
        path,
    ))
}
