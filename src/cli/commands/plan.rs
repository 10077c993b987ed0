//! `trialrun plan`: shows what a run would do, launching nothing.

use std::path::PathBuf;

use crate::{
    cli::{
        flags::{GlobalFlags, SelectionFlags},
        output,
    },
    driver,
    error::Error,
    exit::Exit,
    history,
    ledger::Ledger,
    report::plan,
    run::Graph,
};

/// Show the DAG of a run, and what it would cost
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun plan --format dot | dot -Tsvg > plan.svg")]
pub struct PlanArgs {
    #[arg(long, default_value = "text")]
    format: PlanFormat,
    /// Write the plan as JSON; `-` is stdout
    #[arg(long, value_name = "PATH", conflicts_with = "format")]
    json: Option<PathBuf>,
    #[command(flatten)]
    selection: SelectionFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PlanFormat {
    Text,
    Json,
    Dot,
}

impl PlanArgs {
    pub fn run(&self, global: &GlobalFlags) -> Result<Exit, Error> {
        let planned = driver::plan(global.load_project()?, &self.selection.request())?;
        let ledger = Ledger::empty(&planned.plan);
        let graph = Graph::compile(&ledger, &planned.checked.project.manifest, None);
        let prices = history::launch_prices(&planned);
        if let Some(path) = &self.json {
            output::write_json(path, &plan::json(&ledger, &graph, &prices))?;
            return Ok(Exit::Success);
        }
        match self.format {
            PlanFormat::Text => output::print(&plan::text(&ledger, &graph, &prices))?,
            PlanFormat::Json => {
                output::write_json(output::stdout_path(), &plan::json(&ledger, &graph, &prices))?
            }
            PlanFormat::Dot => output::print(&plan::dot(&ledger, &graph))?,
        }
        Ok(Exit::Success)
    }
}
