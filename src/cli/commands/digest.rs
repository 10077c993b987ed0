//! `trialrun digest`: prints what identifies each suite.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::{
    cli::{flags::GlobalFlags, output},
    driver,
    error::Error,
    exit::Exit,
    format::{Evaluation, FORMAT, Request, SplitChoice, Stage},
};

/// Print the digests that identify each suite
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun digest refund --json -")]
pub struct DigestArgs {
    /// Suite ids or globs [default: all]
    #[arg(value_name = "SUITE")]
    suites: Vec<String>,
    /// Write them as JSON; `-` is stdout
    #[arg(long, value_name = "PATH")]
    json: Option<PathBuf>,
}

impl DigestArgs {
    pub fn run(&self, global: &GlobalFlags) -> Result<Exit, Error> {
        let planned = driver::plan(global.load_project()?, &self.request())?;
        // A suite has one evaluation for each of its runners, and is listed once.
        let mut evaluations = planned.plan.evaluations;
        evaluations.dedup_by(|a, b| a.suite.id == b.suite.id);
        match &self.json {
            Some(path) => output::write_json(path, &as_json(&evaluations))?,
            None => output::print(&as_text(&evaluations))?,
        }
        Ok(Exit::Success)
    }

    fn request(&self) -> Request {
        // To name no suite would ask for a sweep, which gaps in coverage block.
        let suites = if self.suites.is_empty() {
            vec!["*".into()]
        } else {
            self.suites.clone()
        };
        Request {
            suites,
            split: Some(SplitChoice::All),
            until: Some(Stage::Digest),
            ..Request::default()
        }
    }
}

fn as_json(evaluations: &[Evaluation]) -> Value {
    let suites: Vec<_> = evaluations
        .iter()
        .map(|evaluation| json!({ "id": evaluation.suite.id, "digests": evaluation.digests }))
        .collect();
    json!({ "schema": FORMAT, "suites": suites })
}

fn as_text(evaluations: &[Evaluation]) -> String {
    let mut text = String::new();
    for evaluation in evaluations {
        let digests = &evaluation.digests;
        text += &format!("{}\n", evaluation.suite.id);
        text += &format!("  contract  {}\n", digests.contract);
        text += &format!("  fixtures  {}\n", digests.fixtures);
        text += &format!("  prompts   {}\n", digests.prompts);
        text += &format!("  workspace {}\n", digests.workspace);
    }
    text
}
