//! `trialrun ci`: writes a pipeline file.

use std::{
    fs,
    num::NonZero,
    path::{Path, PathBuf},
};

use crate::{
    ci::{self, InstallSource, Pipeline},
    cli::{flags::GlobalFlags, output},
    driver,
    error::Error,
    exit::Exit,
    format::{Request, Stage},
    text::inert,
};

/// Write a GitHub Actions workflow, a Kubernetes Indexed Job or a Slurm array script
#[derive(clap::Args)]
#[command(after_help = "Examples:
  trialrun ci
  trialrun ci github --shards 4 --force
  trialrun ci slurm --shards 16
  trialrun ci kubernetes --shards 8 --image my-project:latest")]
pub struct CiArgs {
    #[arg(default_value = "github")]
    system: CiSystem,
    /// Split the full sweep into this many jobs [default: 1 on GitHub, else 4]
    #[arg(long, value_name = "N")]
    shards: Option<NonZero<u16>>,
    /// Where to write; `-` is stdout [default: .github/workflows/trialrun.yml, trialrun-job.yaml or trialrun-sweep.sh]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// Replace a file that differs
    #[arg(long)]
    force: bool,
    /// GitHub: the repository to build trialrun from [default: the one that this binary was installed from]
    #[arg(long, value_name = "URL", requires = "rev")]
    git: Option<String>,
    /// GitHub: its commit or tag
    #[arg(long, value_name = "REVISION", requires = "git")]
    rev: Option<String>,
    /// GitHub: a shell command that installs trialrun instead
    #[arg(long, value_name = "COMMAND", conflicts_with = "git")]
    install: Option<String>,
    /// Kubernetes: an image with trialrun, whose working folder is the project's repository
    #[arg(long, required_if_eq("system", "kubernetes"))]
    image: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CiSystem {
    Github,
    Kubernetes,
    Slurm,
}

impl CiSystem {
    /// Where the file goes without `--out`, from the top of the repository.
    fn default_path(self) -> &'static str {
        match self {
            Self::Github => ".github/workflows/trialrun.yml",
            Self::Kubernetes => "trialrun-job.yaml",
            Self::Slurm => "trialrun-sweep.sh",
        }
    }

    fn default_shards(self) -> u16 {
        match self {
            Self::Github => 1,
            Self::Kubernetes | Self::Slurm => 4,
        }
    }
}

impl CiArgs {
    pub fn run(&self, global: &GlobalFlags) -> Result<Exit, Error> {
        // Planning refuses a project with authoring defects, whose suites might name runners that do not exist.
        let request = Request {
            until: Some(Stage::Digest),
            ..Request::default()
        };
        let planned = driver::plan(global.load_project()?, &request)?;
        let pipeline = Pipeline::of(&planned.checked.project)?;

        let text = self.render(&pipeline)?;
        let path = match &self.out {
            Some(path) => path.clone(),
            None => pipeline.top_folder.join(self.system.default_path()),
        };
        self.write(&path, &text)?;
        Ok(Exit::Success)
    }

    fn render(&self, pipeline: &Pipeline) -> Result<String, Error> {
        let shards = self.shards.map_or(self.system.default_shards(), u16::from);
        match self.system {
            CiSystem::Github => {
                let workflow = ci::github_workflow(pipeline, shards, &self.install_source()?)?;
                for suite in &workflow.gates_without_baseline {
                    output::note(&format!(
                        "`{suite}` has a gate but lacks a baseline, so it stays off pull requests"
                    ));
                }
                Ok(workflow.text)
            }
            CiSystem::Kubernetes => {
                let image = self.image.as_deref().unwrap_or_default();
                Ok(ci::kubernetes_job(pipeline, shards, image))
            }
            CiSystem::Slurm => Ok(ci::slurm_script(pipeline, shards)),
        }
    }

    fn install_source(&self) -> Result<InstallSource, Error> {
        if let Some(command) = self.install.clone() {
            return Ok(InstallSource::Command(command));
        }
        match self.git.clone().zip(self.rev.clone()) {
            Some((url, revision)) => Ok(InstallSource::Git { url, revision }),
            None => ci::own_source(),
        }
    }

    fn write(&self, path: &Path, text: &str) -> Result<(), Error> {
        if output::is_stdout(path) {
            return output::print(text);
        }
        if !self.force && fs::read(path).is_ok_and(|old| old != text.as_bytes()) {
            return Err(Error::Usage(format!(
                "{} exists and differs: replace it with --force, or use --out",
                path.display()
            )));
        }
        output::write_text(path, text)?;
        output::print(&format!("wrote {}\n", inert(&path.to_string_lossy())))
    }
}
