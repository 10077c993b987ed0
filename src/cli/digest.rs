use std::path::PathBuf;

use serde_json::json;

use super::{Exit, Global, output};
use crate::format::{Request, SplitChoice, Stage};

/// Print the digests that identify each suite
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun digest refund --json -")]
pub struct Args {
    /// Suite ids or globs [default: all]
    #[arg(value_name = "SUITE")]
    suites: Vec<String>,
    /// Write them as JSON; `-` is stdout
    #[arg(long, value_name = "PATH")]
    json: Option<PathBuf>,
}

impl Args {
    pub fn run(self, global: &Global) -> Exit {
        let suites = if self.suites.is_empty() {
            vec!["*".into()]
        } else {
            self.suites
        };
        let request = Request {
            suites,
            split: Some(SplitChoice::All),
            until: Some(Stage::Digest),
            ..Request::default()
        };
        let mut evaluations = crate::driver::plan(global.load()?, &request)?
            .plan
            .evaluations;
        evaluations.dedup_by(|a, b| a.suite.id == b.suite.id);
        if let Some(path) = &self.json {
            let suites: Vec<_> = evaluations
                .iter()
                .map(|each| json!({ "id": each.suite.id, "digests": each.digests }))
                .collect();
            return output::write_json(path, &json!({ "schema": 1, "suites": suites })).map(|()| 0);
        }
        let lines = evaluations.iter().map(|evaluation| {
            let crate::format::result::Digests { contract, fixtures, prompts, workspace, .. } = evaluation.digests;
            let id = &evaluation.suite.id;
            format!(
                "{id}\n  contract  {contract}\n  fixtures  {fixtures}\n  prompts   {prompts}\n  workspace {workspace}\n"
            )
        });
        output::print(&lines.collect::<String>()).map(|()| 0)
    }
}
