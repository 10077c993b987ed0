//! `trialrun init`: writes a starter evaluation.

use std::{
    fmt::Display,
    path::{self, Path, PathBuf},
};

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};

use crate::{
    cli::{flags::GlobalFlags, output},
    error::Error,
    exit::Exit,
    format::Adapter,
    init::{self, AgentChoice},
    text::word,
};

/// Write a starter evaluation for the skills or the program in this folder, or add new skills to one
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  trialrun init\n  trialrun init --agent claude --model sonnet\n  trialrun init --from promptfooconfig.yaml"
)]
pub struct InitArgs {
    /// Write live suites, which run the skills in this agent CLI and need its key
    #[arg(long, value_name = "CLI", value_parser = agent_cli())]
    agent: Option<Adapter>,
    /// The agent's model [default: the CLI's own; gemini needs one]
    #[arg(long, requires = "agent", required_if_eq("agent", "gemini"), value_parser = NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// Convert this promptfoo config, and defer what has no counterpart
    #[arg(long, value_name = "CONFIG", conflicts_with = "agent")]
    from: Option<PathBuf>,
}

fn agent_cli() -> impl TypedValueParser<Value = Adapter> {
    PossibleValuesParser::new(["claude", "codex", "gemini"])
        .try_map(|name| serde_json::from_value::<Adapter>(name.into()))
}

impl InitArgs {
    pub fn run(&self, global: &GlobalFlags) -> Result<Exit, Error> {
        if let Some(config) = &self.from {
            return convert(config, global);
        }
        let agent = self.agent.map(|cli| AgentChoice {
            cli,
            model: self.model.clone(),
        });
        let path = manifest_path(global);
        let summary = if exists(path) {
            init::add_to(path, agent.as_ref())?
        } else {
            let (root, manifest) = split_at_root(path)?;
            init::write(&root, &manifest, agent.as_ref())?
        };
        if !global.quiet {
            output::print(&summary.render(&trialrun_command(global), &path.to_string_lossy()))?;
        }
        Ok(Exit::Success)
    }
}

fn convert(config: &Path, global: &GlobalFlags) -> Result<Exit, Error> {
    let path = manifest_path(global);
    if exists(path) {
        return Err(cannot_write(
            path,
            "it exists; name a new manifest with --manifest",
        ));
    }
    let (root, manifest) = split_at_root(path)?;
    let summary = init::promptfoo::write(&root, &manifest, config, &trialrun_command(global))?;
    if !global.quiet {
        output::print(&summary)?;
    }
    Ok(Exit::Success)
}

/// This folder's manifest, or else where a new one goes.
fn manifest_path(global: &GlobalFlags) -> &Path {
    let usual = ["evals.toml", "manifests/evals.toml"].map(Path::new);
    let found = usual.into_iter().find(|path| exists(path));
    global.manifest.as_deref().or(found).unwrap_or(usual[0])
}

/// A dangling link counts as a file too.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Gives the project's root, and the manifest's path from there. A manifest in `manifests/` belongs to the folder above.
fn split_at_root(manifest: &Path) -> Result<(PathBuf, String), Error> {
    let absolute = path::absolute(manifest).map_err(|error| cannot_write(manifest, error))?;
    let name = absolute.file_name().and_then(|name| name.to_str());
    let (Some(name), Some(folder)) = (name, absolute.parent()) else {
        return Err(cannot_write(manifest, "it is not a file's name"));
    };
    let is_in_manifests = manifest
        .parent()
        .is_some_and(|given| given.ends_with("manifests"));
    let (root, from_root) = match folder.parent() {
        Some(above) if is_in_manifests => (above, format!("manifests/{name}")),
        _ => (folder, name.to_owned()),
    };
    let root = root
        .canonicalize()
        .map_err(|error| cannot_write(manifest, error))?;
    Ok((root, from_root))
}

fn cannot_write(manifest: &Path, reason: impl Display) -> Error {
    Error::Usage(format!("cannot write {}: {reason}", manifest.display()))
}

/// How the commands that the summary suggests must begin, to find the new manifest.
fn trialrun_command(global: &GlobalFlags) -> String {
    match &global.manifest {
        Some(path) => format!("trialrun --manifest {}", word(&path.to_string_lossy())),
        None => "trialrun".into(),
    }
}
