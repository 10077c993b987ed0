//! Reads the replies and files that were saved in an export folder, as the observations of trials.

use std::{collections::HashMap, fs, path::Path};

use ignore::WalkBuilder;

use super::bundles;
use crate::{
    error::Error,
    format::{Answer, Bundle, BundleIndex, Case, FileState, Observation, StepInput, TrialName},
    ledger::Ledger,
    stage::check::PlannedRun,
};

/// The observation of each trial that has all its replies. A bundle that today's project would not give is refused.
pub fn saved_replies(
    index: &BundleIndex,
    planned: &PlannedRun,
    folder: &Path,
) -> Result<HashMap<TrialName, Observation>, Error> {
    require_current(index, planned)?;
    let ledger = Ledger::empty(&planned.plan);
    let mut observations = HashMap::new();
    for bundle in &index.bundles {
        if !bundle
            .replies
            .iter()
            .all(|reply| folder.join(reply).is_file())
        {
            continue;
        }
        let (state, key) = ledger
            .locate(&bundle.trial)
            .expect("today's bundles come from this plan");
        let mut observation = Observation {
            turns: read_answers(folder, bundle, state.case(key.case))?,
            ..Observation::default()
        };
        add_made_files(&mut observation, &folder.join(&bundle.files))?;
        observations.insert(bundle.trial.clone(), observation);
    }
    Ok(observations)
}

fn require_current(index: &BundleIndex, planned: &PlannedRun) -> Result<(), Error> {
    let today = bundles::of_plan(planned, |_, _| Ok(()))?;
    let by_trial: HashMap<_, _> = today.iter().map(|bundle| (&bundle.trial, bundle)).collect();
    for bundle in &index.bundles {
        if by_trial.get(&bundle.trial) != Some(&bundle) {
            return Err(Error::Invalid(format!(
                "the bundle {} is stale: its prompt or files have changed; export again",
                bundle.prompt.display()
            )));
        }
    }
    Ok(())
}

fn read_answers(folder: &Path, bundle: &Bundle, case: &Case) -> Result<Vec<Answer>, Error> {
    let mut answers = Vec::new();
    for (turn, reply) in bundle.replies.iter().enumerate() {
        let FileState::Text(text) = read_file(&folder.join(reply))? else {
            return Err(Error::Usage(format!(
                "{} is not text: save it as UTF-8",
                reply.display()
            )));
        };
        let mut answer = Answer::saying(text.replace("\r\n", "\n"));
        if let Some(step) = case.steps.get(turn)
            && let StepInput::Input(input) = &step.says
        {
            answer.input = Some(input.clone());
        }
        answers.push(answer);
    }
    Ok(answers)
}

/// Adds every regular file below `folder`, hidden and ignored ones included. The folder need not exist.
fn add_made_files(observation: &mut Observation, folder: &Path) -> Result<(), Error> {
    for entry in WalkBuilder::new(folder)
        .standard_filters(false)
        .build()
        .flatten()
    {
        if entry.file_type().is_some_and(|kind| kind.is_file())
            && let Ok(relative) = entry.path().strip_prefix(folder)
        {
            let name = relative.to_string_lossy().into_owned();
            observation.files.insert(name, read_file(entry.path())?);
        }
    }
    Ok(())
}

/// A byte-order mark is obeyed and removed, since editors on Windows may save a reply as UTF-16.
fn read_file(path: &Path) -> Result<FileState, Error> {
    let bytes = fs::read(path)
        .map_err(|error| Error::Environment(format!("cannot read {}: {error}", path.display())))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Ok(FileState::binary(&bytes));
    }
    Ok(FileState::Text(text.into_owned()))
}
