//! `explain --files`: writes out the files that a target made in one trial.

use std::{
    fs,
    path::{Component, Path},
};

use super::output;
use crate::{
    error::Error,
    format::{FileState, Observation},
    store::BinaryFiles,
    text::{count, inert},
};

/// The target chose the names, so they may replace nothing and lead nowhere else. Links are not written.
pub fn write(folder: &Path, observation: &Observation, kept: &BinaryFiles) -> Result<(), Error> {
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::Usage(format!(
            "{} is not empty: give --files a new folder",
            folder.display()
        )));
    }
    let mut written = 0;
    for (name, state) in &observation.files {
        match content(name, state, kept) {
            Ok(bytes) => {
                output::write_with(&folder.join(name), |file| file.write_all(&bytes))?;
                written += 1;
            }
            Err(why) => output::note(&format!("{} is left out: {why}", inert(name))),
        }
    }
    output::note(&format!(
        "wrote {} to {}",
        count(written, "file"),
        folder.display()
    ));
    Ok(())
}

fn content(name: &str, state: &FileState, kept: &BinaryFiles) -> Result<Vec<u8>, &'static str> {
    let mut parts = Path::new(name).components();
    if !parts.all(|part| matches!(part, Component::Normal(_))) {
        return Err("its name leads out of the folder");
    }
    match state {
        FileState::Text(text) => Ok(text.clone().into_bytes()),
        FileState::Binary { digest, .. } => kept
            .read(*digest)
            .ok_or("the run did not keep it, or its copy was altered"),
        FileState::Oversize { .. } => Err("it was too large to keep"),
        FileState::Link(_) | FileState::Special => Err("it is not a regular file"),
    }
}
