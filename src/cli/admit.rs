use std::path::PathBuf;

use super::{Exit, Global, output};
use crate::{
    admit::{Point, State, admit},
    format::Confinement,
    text::inert,
};

/// Try a runner with a few launches, and say what stays unproven
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun admit claude")]
pub struct Args {
    /// The name of a [runner.NAME]
    runner: String,
    /// How to confine it [default: as the manifest says]
    #[arg(long, value_name = "TIER")]
    confinement: Option<Confinement>,
    /// Write the findings as JSON; `-` is stdout
    #[arg(long, value_name = "PATH")]
    json: Option<PathBuf>,
}

impl Args {
    pub fn run(&self, global: &Global) -> Exit {
        let project = global.load()?;
        output::withhold(&project.root, &self.json)?;
        let admission = admit(project, &self.runner, self.confinement)?;
        let line = |Point { id, state, detail }: &Point| {
            format!("{:14}  {id:23}  {}\n", state.to_string(), inert(detail))
        };
        let mut text: String = admission
            .points
            .iter()
            .filter(|_| !global.quiet)
            .map(line)
            .collect();
        text += &format!(
            "`{}` is {}admitted",
            self.runner,
            if admission.exit == 0 { "" } else { "not " }
        );
        for state in [State::Failed, State::Warning, State::Unproven] {
            let points = admission.points.iter().filter(|point| point.state == state);
            let ids: Vec<_> = points.map(|point| point.id.as_str()).collect();
            if !ids.is_empty() {
                text += &format!("; {state}: {}", ids.join(", "));
            }
        }
        output::text_and_json(&(text + "\n"), self.json.as_deref(), &admission)
            .map(|()| admission.exit)
    }
}
