//! What every kind of pipeline needs to know about a project.

use std::{collections::BTreeSet, path::Path};

use super::agent_key::host_key_variable;
use crate::{
    error::Error,
    format::Suite,
    manifest::{Project, RunnerSettings},
    runner,
    store::Store,
};

pub struct Pipeline<'a> {
    pub(super) project: &'a Project,
    /// Where jobs start: the top of the repository, or without one the folder that holds both root and manifest.
    pub top_folder: &'a Path,
    /// The command `trialrun --manifest …`, quoted for a shell.
    pub(super) trialrun: String,
    /// The folder of stored runs, quoted for a shell.
    pub(super) runs_folder: String,
}

impl<'a> Pipeline<'a> {
    /// The project must be free of authoring defects. It is an error if a path cannot be written safely.
    pub fn of(project: &'a Project) -> Result<Self, Error> {
        let top_folder = top_folder(project);
        let manifest = shell_path(top_folder, &project.manifest_path)?;
        let runs_folder = shell_path(top_folder, &project.root.join(Store::NAME).join("runs"))?;
        Ok(Self {
            project,
            top_folder,
            trialrun: format!("trialrun --manifest {manifest}"),
            runs_folder,
        })
    }

    pub(super) fn all_suites(&self) -> Vec<&'a Suite> {
        self.project.manifest.suites.iter().collect()
    }

    /// The names of the secrets that these suites need, the keys of their agent CLIs included.
    pub(super) fn secrets(&self, suites: &[&Suite]) -> BTreeSet<&'a str> {
        let mut names = BTreeSet::new();
        for settings in self.runners(suites) {
            names.extend(settings.secrets.iter().map(String::as_str));
            names.extend(host_key_variable(settings));
        }
        names
    }

    /// The npm packages of the agent CLIs that these suites need, each at its tested version, in order of name.
    pub(super) fn agent_packages(&self, suites: &[&Suite]) -> Vec<String> {
        let mut packages = BTreeSet::new();
        for settings in self.runners(suites) {
            if let Some(agent) = runner::agent_requirements(settings.adapter) {
                packages.insert(format!("{}@{}", agent.npm_package, agent.tested_version));
            }
        }
        packages.into_iter().collect()
    }

    /// The runners that these suites use, as targets, as judges, as simulated users or in probes.
    fn runners(&self, suites: &[&Suite]) -> Vec<&'a RunnerSettings> {
        let by_name = &self.project.manifest.runners;
        let mut runners = Vec::new();
        for suite in suites {
            let contract = &self.project.contracts[&suite.contract].contract;
            let of_probes = contract.probes.iter().filter_map(|probe| probe.runner());
            for name in suite.runners.iter().chain(of_probes) {
                runners.push(&by_name[name]);
            }
            if let Some(judge) = &contract.judge {
                runners.push(&by_name[&judge.runner]);
            }
            if let Some(user) = &contract.user {
                runners.push(&by_name[&user.runner]);
            }
        }
        runners
    }
}

fn top_folder(project: &Project) -> &Path {
    let holding_both: Vec<_> = project
        .root
        .ancestors()
        .filter(|folder| project.manifest_path.starts_with(folder))
        .collect();
    let repository = holding_both
        .iter()
        .find(|folder| folder.join(".git").exists());
    match repository.or(holding_both.first()) {
        Some(folder) => folder,
        None => Path::new("/"),
    }
}

/// Writes `path` from `top_folder`, as one word for a shell.
fn shell_path(top_folder: &Path, path: &Path) -> Result<String, Error> {
    let relative = Path::new(".").join(path.strip_prefix(top_folder).unwrap_or(path));
    let text = relative.to_string_lossy();
    // GitHub and Kubernetes expand these before any shell sees the quotes.
    let is_expanded = ["${{", "$(", "$$"].iter().any(|mark| text.contains(mark));
    if is_expanded || text.contains(char::is_control) {
        return Err(Error::Usage(format!(
            "the path {text:?} cannot be written safely in a pipeline: rename it"
        )));
    }
    Ok(shlex::try_quote(&text).expect("it has no NUL").into_owned())
}
