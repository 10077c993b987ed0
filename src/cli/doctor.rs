use std::path::PathBuf;

use super::{Exit, output};
use crate::sandbox;

/// Show what this host can confine, and what it cannot
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun doctor")]
pub struct Args {
    /// Write the findings as JSON; `-` is stdout
    #[arg(long, value_name = "PATH")]
    json: Option<PathBuf>,
}

impl Args {
    pub fn run(&self) -> Exit {
        let (best, findings) = sandbox::host_features();
        let exit = if best.is_some() { 0 } else { 2 };
        if let Some(path) = &self.json {
            return output::write_json(
                path,
                &serde_json::json!({ "schema": 1, "auto": best, "findings": findings }),
            )
            .map(|()| exit);
        }
        let width = findings
            .iter()
            .map(|finding| finding.what.len())
            .max()
            .unwrap_or(0);
        let lines = findings.iter().map(
            |sandbox::HostFeature {
                 what,
                 enforced,
                 detail,
             }| {
                format!(
                    "{}  {what:width$}  {detail}\n",
                    if *enforced { "yes" } else { "no " }
                )
            },
        );
        let conclusion = match best {
            Some(tier) => format!("`auto` picks `{tier}` here"),
            None => "no confinement works here; runs exit 2 unless you choose `--confinement off`"
                .into(),
        };
        output::print(&format!("{}\n{conclusion}\n", lines.collect::<String>())).map(|()| exit)
    }
}
