//! `trialrun admit`: tries a runner before a suite relies on it.

use std::path::PathBuf;

use crate::{
    admit::{Admission, AdmissionPoint, PointState, admit},
    cli::{flags::GlobalFlags, output},
    error::Error,
    exit::Exit,
    format::Confinement,
    text::inert,
};

/// Try a runner with a few launches, and say what stays unproven
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trialrun admit claude")]
pub struct AdmitArgs {
    /// The name of a [runner.NAME]
    runner: String,
    /// How to confine it [default: as the manifest says]
    #[arg(long, value_name = "TIER")]
    confinement: Option<Confinement>,
    /// Write the findings as JSON; `-` is stdout
    #[arg(long, value_name = "PATH")]
    json: Option<PathBuf>,
}

impl AdmitArgs {
    pub fn run(&self, global: &GlobalFlags) -> Result<Exit, Error> {
        let project = global.load_project()?;
        output::withhold(&project.root, &self.json)?;
        let admission = admit(project, &self.runner, self.confinement)?;

        let mut text = String::new();
        if !global.quiet {
            text += &table(&admission.points);
        }
        text += &conclusion(&self.runner, &admission);
        output::text_and_json(&text, self.json.as_deref(), &admission)?;
        Ok(admission.exit_status())
    }
}

fn table(points: &[AdmissionPoint]) -> String {
    let mut text = String::new();
    for point in points {
        let state = point.state.to_string();
        text += &format!("{state:14}  {:23}  {}\n", point.id, inert(&point.detail));
    }
    text
}

/// The last line: whether the runner is admitted, and the points that are not proven, the gravest first.
fn conclusion(runner: &str, admission: &Admission) -> String {
    let mut line = if admission.exit_status() == Exit::Success {
        format!("`{runner}` is admitted")
    } else {
        format!("`{runner}` is not admitted")
    };
    for state in [
        PointState::Failed,
        PointState::Warning,
        PointState::Unproven,
    ] {
        let ids: Vec<_> = admission
            .points
            .iter()
            .filter(|point| point.state == state)
            .map(|point| point.id.as_str())
            .collect();
        if !ids.is_empty() {
            line += &format!("; {state}: {}", ids.join(", "));
        }
    }
    line + "\n"
}
