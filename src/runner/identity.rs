//! What ran, and a digest that changes whenever its answers could.

use std::{
    fs::{self, File, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use super::{HashedSettings, environment::Environment};
use crate::{
    digest::{Digest, Hasher},
    format::RunnerIdentity,
    manifest,
};

impl RunnerIdentity {
    pub(super) fn of(settings: &manifest::RunnerSettings, environment: &Environment) -> Self {
        let is_public = |(_, value): &(&String, &String)| {
            !environment.secrets.iter().any(|s| s == value.trim())
        };
        let variables: Vec<_> = environment.variables.iter().filter(is_public).collect();
        Self {
            name: settings.name.clone(),
            adapter: settings.adapter,
            label: settings.label.clone(),
            executable: None,
            version: None,
            model: settings.model.clone(),
            parameters: settings.parameters.clone(),
            digest: HashedSettings::new(settings).digest_with(&variables),
        }
    }

    pub(super) fn absorb(&mut self, more: Digest) {
        self.digest = Hasher::default()
            .field(self.digest.0)
            .field(more.0)
            .finish();
    }
}

/// Below this, hashing is as quick as looking a digest up.
const WORTH_REMEMBERING: u64 = 256 << 10;
const CACHE: &str = ".trialrun/cache/programs";

/// The digest of these files' contents. Large ones are read once, and again whenever one's inode changes.
pub fn fingerprint(files: &[PathBuf], root: &Path) -> io::Result<Digest> {
    let hash = || {
        let mut hasher = Hasher::default();
        for file in files {
            hasher.field(
                Digest::of_reader(io::BufReader::with_capacity(1 << 16, File::open(file)?))?.0,
            );
        }
        Ok(hasher.finish())
    };
    let states = files
        .iter()
        .map(fs::metadata)
        .collect::<io::Result<Vec<_>>>()?;
    if states.iter().map(Metadata::len).sum::<u64>() < WORTH_REMEMBERING {
        return hash();
    }
    let entry = entry(root, &states);
    if let Some(known) = fs::read_to_string(&entry)
        .ok()
        .and_then(|text| text.parse().ok())
    {
        return Ok(known);
    }
    // A file changed just now could change again within one tick of its file system's clock.
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_secs() as i64);
    let is_settled = states.iter().all(|state| state.ctime() + 2 < now);
    let digest = hash()?;
    if is_settled && root.join(".trialrun").is_dir() {
        // Without the entry, the next run only hashes again.
        let _ = fs::create_dir_all(root.join(CACHE))
            .and_then(|()| fs::write(entry, digest.to_string()));
    }
    Ok(digest)
}

/// Unlike the modification time, no program can set the change time back.
fn entry(root: &Path, states: &[Metadata]) -> PathBuf {
    let stamps: Vec<_> = states
        .iter()
        .map(|s| (s.dev(), s.ino(), s.len(), s.ctime(), s.ctime_nsec()))
        .collect();
    root.join(CACHE).join(Digest::of_json(&stamps).hex())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remembered_digest_serves_only_the_very_same_file() {
        let root = tempfile::tempdir().unwrap();
        let files = [root.path().join("program")];
        fs::write(&files[0], vec![1; 1 << 20]).unwrap();
        let before = fs::metadata(&files[0]).unwrap();
        let entry = entry(root.path(), std::slice::from_ref(&before));
        fs::create_dir_all(entry.parent().unwrap()).unwrap();
        fs::write(&entry, Digest::default().to_string()).unwrap();
        assert_eq!(fingerprint(&files, root.path()).unwrap(), Digest::default());

        // The clock of a file system moves in ticks.
        while fs::metadata(&files[0]).unwrap().ctime_nsec() == before.ctime_nsec() {
            fs::write(&files[0], vec![2; 1 << 20]).unwrap();
            File::open(&files[0])
                .unwrap()
                .set_modified(before.modified().unwrap())
                .unwrap();
        }
        assert_ne!(fingerprint(&files, root.path()).unwrap(), Digest::default());
        assert_eq!(
            fs::read_dir(entry.parent().unwrap()).unwrap().count(),
            1,
            "a fresh file is not remembered"
        );
    }
}
