use std::path::PathBuf;

use super::{Exit, Global, options::Selection, output};
use crate::{ledger::Ledger, report::plan, run::Graph};

/// Show the DAG of a run, and the launches that it would cost
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun plan --format dot | dot -Tsvg > plan.svg")]
pub struct Args {
    #[arg(long, default_value = "text")]
    format: Format,
    /// Write the plan as JSON; `-` is stdout
    #[arg(long, value_name = "PATH", conflicts_with = "format")]
    json: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Dot,
}

impl Args {
    pub fn run(&self, global: &Global) -> Exit {
        let checked = crate::driver::plan(global.load()?, &self.selection.request())?;
        let ledger = Ledger::empty(&checked.plan);
        let graph = Graph::compile(&ledger, &checked.checked.project.manifest, None);
        match (&self.json, self.format) {
            (Some(path), _) => output::write_json(path, &plan::json(&ledger, &graph)),
            (_, Format::Json) => output::write_json("-".as_ref(), &plan::json(&ledger, &graph)),
            (_, Format::Text) => output::print(&plan::text(&ledger, &graph)),
            (_, Format::Dot) => output::print(&plan::dot(&ledger, &graph)),
        }
        .map(|()| 0)
    }
}
