//! What `init` writes. Nothing in it passes a stand-in off as evidence about a real skill.

mod account;
mod behaviour;
mod draft;
mod find;
mod sample;
mod skill_files;

use std::path::Path;

use rayon::prelude::*;

use self::{account::Account, behaviour::Behaviour, draft::Draft};
use crate::{
    error::Error,
    format::Adapter,
    git::Git,
    manifest::{self, SCHEMA},
};

pub struct Agent {
    pub cli: Adapter,
    pub model: Option<String>,
}

/// Models are noisy, so a live suite must say how much may fail.
const LIVE_STANDARD: &str = "thresholds = { pass_rate = \">= 0.8\", min_case_rate = \">= 0.5\" }\n";

/// Writes all of the starter below `root`, or none of it. `manifest` is relative to `root`.
pub fn write(root: &Path, manifest: &str, agent: Option<&Agent>) -> Result<Account, Error> {
    let (mut draft, mut account) = (Draft::new(root, manifest), Account::new(manifest, agent));
    let is_found = Path::new(manifest).ends_with("evals.toml");
    if let Some(outer) = root.parent().and_then(manifest::find).filter(|_| is_found) {
        account.notes.push(format!(
            "commands in this folder no longer find {}",
            outer.display()
        ));
    }
    let files = find::files(root)?;
    let skills = find::skills(root, &files, &mut account.notes);
    let tables = if skills.is_empty() {
        sample::draft(&mut draft, agent)
    } else {
        let owner = owner(root);
        let behaviours: Vec<_> = skills
            .par_iter()
            .map(|skill| Behaviour::of(root, &files, skill))
            .collect::<Result<_, Error>>()?;
        let subjects: Vec<_> = find::subjects(root, &skills)
            .iter()
            .map(|subject| quote(subject))
            .collect();
        let mut tables = format!(
            "# Each of these needs a behavioral suite, or a deferral that says what is missing.\nsubjects = [{}]\n\n",
            subjects.join(", ")
        );
        tables += &skill_files::draft(&mut draft, &skills, &owner, &mut account.notes)?;
        tables += &agent_runner(agent);
        for behaviour in &behaviours {
            tables += &behaviour.draft(&mut draft, agent.is_some(), &owner, &mut account);
        }
        tables
    };
    let above = if manifest.contains('/') {
        "root = \"..\"\n"
    } else {
        ""
    };
    account.files = draft.commit(format!("schema = {SCHEMA}\n{above}{tables}"))?;
    Ok(account)
}

fn agent_runner(agent: Option<&Agent>) -> String {
    let cli = agent.map_or(Adapter::Claude, |agent| agent.cli);
    let model = match agent.and_then(|agent| agent.model.as_ref()) {
        Some(model) => format!("model = {}", quote(model)),
        None => "# Name a `model`, so that results stay comparable when the CLI's default changes."
            .into(),
    };
    format!(
        "
# The agent CLI that live suites start, with the skill installed: \"claude\", \"codex\" or \"gemini\".
[runner.agent]
adapter = \"{cli}\"
{model}
"
    )
}

fn owner(root: &Path) -> String {
    let user = Git::in_project(root).line(&["config", "user.name"]);
    match user.unwrap_or_default().as_str() {
        "" => "skill maintainers".into(),
        name => format!("skill maintainers, through {name}"),
    }
}

/// A TOML string.
fn quote(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn commented(toml: &str) -> String {
    toml.lines().map(|line| format!("# {line}\n")).collect()
}
