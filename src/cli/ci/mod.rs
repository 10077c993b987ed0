//! Pipeline files. trialrun has no scheduler across machines: these drive `--shard` and `merge`.

mod cluster;
mod github;

use std::{
    collections::BTreeSet,
    num::NonZero,
    path::{Path, PathBuf},
};

use super::{Exit, Global, output};
use crate::{
    error::Error,
    format::{Request, Stage, Suite},
    manifest::{Project, RunnerSettings},
    runner,
    text::inert,
};

/// Write a GitHub Actions workflow, a Kubernetes Indexed Job or a Slurm array script
#[derive(clap::Args)]
#[command(after_help = "Examples:
  trialrun ci
  trialrun ci github --shards 4 --force
  trialrun ci slurm --shards 16
  trialrun ci kubernetes --shards 8 --image my-project:latest")]
pub struct Args {
    #[arg(default_value = "github")]
    system: System,
    /// Split the full sweep into this many jobs [default: 1 on GitHub, else 4]
    #[arg(long, value_name = "N")]
    shards: Option<NonZero<u16>>,
    /// Where to write; `-` is stdout [default: .github/workflows/trialrun.yml, trialrun-job.yaml or trialrun-sweep.sh]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// Replace a file that differs
    #[arg(long)]
    force: bool,
    /// GitHub: the shell command that installs trialrun [default: from the repository in the variable TRIALRUN_GIT]
    #[arg(long, value_name = "COMMAND")]
    install: Option<String>,
    /// Kubernetes: an image with trialrun, whose working folder is the project's repository
    #[arg(long, required_if_eq("system", "kubernetes"))]
    image: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum System {
    Github,
    Kubernetes,
    Slurm,
}

impl Args {
    pub fn run(&self, global: &Global) -> Exit {
        let project = crate::driver::plan(
            global.load()?,
            &Request {
                until: Some(Stage::Digest),
                ..Request::default()
            },
        )?
        .checked
        .project;
        let pipeline = Pipeline::of(&project)?;
        let shards = |default| self.shards.map_or(default, u16::from);
        let (usual, text) = match self.system {
            System::Github => (
                ".github/workflows/trialrun.yml",
                github::workflow(&pipeline, shards(1), self.install.as_deref())?,
            ),
            System::Kubernetes => (
                "trialrun-job.yaml",
                cluster::kubernetes(
                    &pipeline,
                    shards(4),
                    self.image.as_deref().unwrap_or_default(),
                ),
            ),
            System::Slurm => ("trialrun-sweep.sh", cluster::slurm(&pipeline, shards(4))),
        };
        let path = self.out.clone().unwrap_or_else(|| pipeline.top.join(usual));
        if path != Path::new("-")
            && !self.force
            && std::fs::read(&path).is_ok_and(|old| old != text.as_bytes())
        {
            return Err(Error::Usage(format!(
                "{} exists and differs: replace it with --force, or use --out",
                path.display()
            )));
        }
        output::write_to(&path, |file| file.write_all(text.as_bytes()))?;
        if path != Path::new("-") {
            output::print(&format!("wrote {}\n", inert(&path.to_string_lossy())))?;
        }
        Ok(0)
    }
}

/// What every kind of pipeline needs to know. Jobs start in `top`.
struct Pipeline<'a> {
    project: &'a Project,
    /// The top of the repository, or without one the folder that holds both root and manifest.
    top: &'a Path,
    /// `trialrun --manifest …`, quoted for a shell.
    trialrun: String,
    /// The folder of runs, quoted for a shell.
    runs: String,
}

impl<'a> Pipeline<'a> {
    fn of(project: &'a Project) -> Result<Self, Error> {
        let holding_both = || {
            project
                .root
                .ancestors()
                .filter(|folder| project.manifest_path.starts_with(folder))
        };
        let top = holding_both()
            .find(|folder| folder.join(".git").exists())
            .or_else(|| holding_both().next())
            .unwrap_or(Path::new("/"));
        let word = |path: &Path| {
            let text = Path::new(".")
                .join(path.strip_prefix(top).unwrap_or(path))
                .to_string_lossy()
                .into_owned();
            // GitHub and Kubernetes expand these before any shell sees the quotes.
            if text.contains("${{") || text.contains("$(") || text.contains(char::is_control) {
                return Err(Error::Usage(format!(
                    "the path {text:?} cannot be written safely in a pipeline: rename it"
                )));
            }
            Ok(shlex::try_quote(&text).expect("it has no NUL").into_owned())
        };
        let trialrun = format!("trialrun --manifest {}", word(&project.manifest_path)?);
        Ok(Self {
            project,
            top,
            trialrun,
            runs: word(&project.root.join(".trialrun/runs"))?,
        })
    }

    fn all_suites(&self) -> Vec<&'a Suite> {
        self.project.manifest.suites.iter().collect()
    }

    /// Their targets and judges.
    fn runners(&self, suites: &[&'a Suite]) -> impl Iterator<Item = &'a RunnerSettings> {
        let judge = |suite: &Suite| {
            self.project.contracts[&suite.contract]
                .contract
                .judge
                .as_ref()
                .map(|judge| &judge.runner)
        };
        let names = suites
            .iter()
            .flat_map(move |suite| suite.runners.iter().chain(judge(suite)));
        names.map(|name| &self.project.manifest.runners[name])
    }

    fn secrets(&self, suites: &[&'a Suite]) -> BTreeSet<&'a str> {
        let of_runner = |settings: &'a RunnerSettings| {
            let key = runner::agent_needs(settings.adapter).map(|(key, _)| key);
            settings.secrets.iter().map(String::as_str).chain(key)
        };
        self.runners(suites).flat_map(of_runner).collect()
    }
}

/// A JSON string is a YAML string too.
fn yaml(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn indented(text: &str, spaces: usize) -> String {
    text.lines()
        .map(|line| format!("{:spaces$}{line}\n", ""))
        .collect()
}
