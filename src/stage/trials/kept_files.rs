//! Moves the content of a trial's binary files out of its evidence, and into the run's folder.

use super::trial::Trial;
use crate::{
    error::Error,
    format::{FileState, Observation, is_image_name},
    secret::Secrets,
};

/// A target that builds something would otherwise fill the disk with its products.
const MAX_KEPT_PER_RUN: u64 = 256 << 20;

pub fn keep(trial: &Trial, observation: &mut Observation) -> Result<(), Error> {
    let context = trial.context;
    let judge = trial.state.contract.judge.as_ref();
    let judge_sees_images = judge.is_some_and(|judge| judge.images);
    let turns = observation.turns.iter_mut();
    let of_steps = turns.filter_map(|turn| Some(&mut turn.changes.as_mut()?.files));
    for (path, state) in of_steps.chain([&mut observation.files]).flatten() {
        let FileState::Binary {
            size,
            digest,
            content,
        } = state
        else {
            continue;
        };
        let Some(bytes) = content.take() else {
            continue;
        };
        let files = context.log.binary_files();
        if files.has(*digest) || has_secret(&context.runners.secrets, &bytes) {
            continue;
        }
        // A verdict must not depend on how many trials came before.
        let is_needed = judge_sees_images && is_image_name(path);
        let mut kept = context.kept_bytes.lock().expect("writing does not panic");
        let kept = kept.get_or_insert_with(|| files.total_bytes());
        if is_needed || *kept + *size <= MAX_KEPT_PER_RUN {
            files.write(*digest, &bytes)?;
            *kept += *size;
        }
    }
    Ok(())
}

/// A binary file cannot be redacted and stay whole. Without its zero bytes, a secret in UTF-16 shows too.
fn has_secret(secrets: &Secrets, bytes: &[u8]) -> bool {
    if secrets.is_empty() {
        return false;
    }
    let text = String::from_utf8_lossy(bytes).replace('\0', "");
    secrets.redact(&text) != text
}
