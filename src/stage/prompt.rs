//! What the target is sent, and the files as one arm sees them.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use crate::{
    evidence::Observation,
    expr::{Reader, Scope, Template, prompt_for},
    layer::{Change, Layer},
    manifest::{Case, Contract, StepInput},
    sandbox::Snapshot,
};

const EARLIER_PER_FILE: usize = 256 << 10;
const EARLIER_PER_TRIAL: usize = 1 << 20;

/// The snapshot under a layer.
#[derive(Clone)]
pub struct Tree {
    pub snapshot: Arc<Snapshot>,
    pub layer: Arc<Layer>,
}

impl Tree {
    pub fn under(&self, upper: &Layer) -> Self {
        if upper.is_empty() {
            return self.clone();
        }
        // Writing to a link changes the file behind it, under every name that it has.
        let place = |(path, change): (&String, &Change)| match change {
            Change::Write { .. } => (self.real_path(path), change.clone()),
            _ => (path.clone(), change.clone()),
        };
        let layer = self
            .layer
            .under(&Layer(upper.0.iter().map(place).collect()));
        Self {
            snapshot: self.snapshot.clone(),
            layer: Arc::new(layer),
        }
    }

    /// Behind the project's links, as the audit names it.
    pub fn real_path(&self, path: &str) -> String {
        self.snapshot.resolve(path).unwrap_or_else(|| path.into())
    }

    pub fn file(&self, path: &str) -> Option<Change> {
        let path = path.trim_start_matches("./");
        match self
            .layer
            .0
            .get(path)
            .or_else(|| self.layer.0.get(&self.real_path(path)))
        {
            Some(Change::Remove) => None,
            Some(change) => Some(change.clone()),
            None => self.snapshot.read(path).ok().flatten(),
        }
    }

    pub fn text(&self, path: &str) -> Result<String, String> {
        let Some(Change::Write { bytes, .. }) = self.file(path) else {
            return Err(format!(
                "the workspace has no file `{path}`: it is absent, ignored, excluded or withheld"
            ));
        };
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => Ok(text.into_owned()),
            _ => Err(format!("`{path}` is not UTF-8 text")),
        }
    }

    /// Of those of `paths` that are text files here, as far as a diff is worth its room in the evidence.
    pub fn earlier_texts<'a>(
        &self,
        paths: impl Iterator<Item = &'a String>,
    ) -> BTreeMap<String, String> {
        let mut room = EARLIER_PER_TRIAL;
        let texts = paths.filter_map(|path| Some((path.clone(), self.text(path).ok()?)));
        let small = texts.filter(|(_, text)| text.len() <= EARLIER_PER_FILE);
        small
            .take_while(|(_, text)| {
                room.checked_sub(text.len())
                    .map(|left| room = left)
                    .is_some()
            })
            .collect()
    }

    /// The text, and the files that it inlined.
    pub fn render(
        &self,
        template: &Template,
        scope: &Scope,
    ) -> Result<(String, Vec<String>), String> {
        let tree = self.clone();
        let read: Reader = Arc::new(move |path| tree.text(path));
        template.render(scope, read)
    }
}

pub struct Turn {
    pub prompt: String,
    pub input: Value,
    pub inlined: Vec<String>,
}

pub fn turn_count(case: &Case) -> usize {
    case.steps.len().max(1)
}

/// The turn that follows those in `so_far`.
pub fn next_turn(
    contract: &Contract,
    case: &Case,
    so_far: &Observation,
    tree: &Tree,
) -> Result<Turn, String> {
    let history = || Scope::of_trial(&case.input, &Value::Null, so_far);
    let input = match case.steps.get(so_far.turns.len()).map(|step| &step.says) {
        None => case.input.value(),
        Some(StepInput::Input(input)) => input.clone(),
        Some(StepInput::From(expression)) => expression.eval(&history())?,
        Some(StepInput::Prompt(template)) => {
            let (prompt, inlined) = tree.render(template, &history())?;
            return Ok(Turn {
                input: prompt.as_str().into(),
                prompt,
                inlined,
            });
        }
    };
    let (prompt, inlined) = match &contract.prompt {
        Some(template) => tree.render(template, &Scope::default().with("input", &input))?,
        None => (prompt_for(&input), Vec::new()),
    };
    Ok(Turn {
        prompt,
        input,
        inlined,
    })
}
