//! `trialrun doctor`: shows which kinds of confinement work on this host.

use std::path::PathBuf;

use serde_json::json;

use crate::{
    cli::output,
    error::Error,
    exit::Exit,
    format::{Confinement, FORMAT},
    sandbox::{self, HostFeature},
};

/// Show what this host can confine, and what it cannot
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun doctor")]
pub struct DoctorArgs {
    /// Write the findings as JSON; `-` is stdout
    #[arg(long, value_name = "PATH")]
    json: Option<PathBuf>,
}

impl DoctorArgs {
    pub fn run(&self) -> Result<Exit, Error> {
        let (best_tier, features) = sandbox::host_features();
        if let Some(path) = &self.json {
            let findings = json!({ "schema": FORMAT, "auto": best_tier, "findings": features });
            output::write_json(path, &findings)?;
        } else {
            output::print(&format!(
                "{}\n{}\n",
                table(&features),
                conclusion(best_tier)
            ))?;
        }
        match best_tier {
            Some(_) => Ok(Exit::Success),
            None => Ok(Exit::Inconclusive),
        }
    }
}

fn table(features: &[HostFeature]) -> String {
    let width = features
        .iter()
        .map(|feature| feature.what.len())
        .max()
        .unwrap_or(0);
    let mut text = String::new();
    for feature in features {
        let enforced = if feature.enforced { "yes" } else { "no" };
        text += &format!(
            "{enforced:3}  {:width$}  {}\n",
            feature.what, feature.detail
        );
    }
    text
}

fn conclusion(best_tier: Option<Confinement>) -> String {
    match best_tier {
        Some(tier) => format!("`auto` picks `{tier}` here"),
        None => format!(
            "no confinement works here; runs exit {} unless you choose `--confinement off`",
            Exit::Inconclusive.code()
        ),
    }
}
