//! Hashes the files of a runner's program, and remembers the digests of large ones between runs.
//!
//! An agent CLI can be hundreds of megabytes, too much to read at every start. So a digest is cached in a file that is
//! named after the inodes' state. Any write moves an inode's change time, and so leads to another cache entry.

use std::{
    fs::{self, File, Metadata},
    io::{self, BufReader},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use crate::digest::{Digest, Hasher};

/// Below this many bytes, hashing is as quick as looking a digest up.
const SMALLEST_CACHED: u64 = 256 << 10;
const CACHE_FOLDER: &str = ".trialrun/cache/programs";

/// The digest of these files' contents, in this order. The cache is below the project's `root`.
pub fn fingerprint(files: &[PathBuf], root: &Path) -> io::Result<Digest> {
    let metadata: Vec<Metadata> = files.iter().map(fs::metadata).collect::<io::Result<_>>()?;
    if metadata.iter().map(Metadata::len).sum::<u64>() < SMALLEST_CACHED {
        return hash_contents(files);
    }
    let entry = cache_entry(root, &metadata);
    if let Ok(text) = fs::read_to_string(&entry)
        && let Ok(cached) = text.parse()
    {
        return Ok(cached);
    }
    let may_cache = !any_changed_just_now(&metadata);
    let digest = hash_contents(files)?;
    if may_cache && root.join(".trialrun").is_dir() {
        // Without the entry, the next run only hashes again.
        let _ = fs::create_dir_all(root.join(CACHE_FOLDER))
            .and_then(|()| fs::write(entry, digest.to_string()));
    }
    Ok(digest)
}

fn hash_contents(files: &[PathBuf]) -> io::Result<Digest> {
    let mut hasher = Hasher::default();
    for file in files {
        let reader = BufReader::with_capacity(1 << 16, File::open(file)?);
        hasher.field(Digest::of_reader(reader)?.0);
    }
    Ok(hasher.finish())
}

/// A file that changed just now could change again within one tick of its file system's clock, and keep its stamp.
fn any_changed_just_now(metadata: &[Metadata]) -> bool {
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_secs() as i64);
    metadata.iter().any(|file| file.ctime() + 2 >= now)
}

/// The cache file for these inodes. It goes by the change time, which, unlike the modification time, no program can
/// set back.
fn cache_entry(root: &Path, metadata: &[Metadata]) -> PathBuf {
    let mut stamps = Vec::new();
    for file in metadata {
        stamps.push(serde_json::json!([
            file.dev(),
            file.ino(),
            file.len(),
            file.ctime(),
            file.ctime_nsec()
        ]));
    }
    root.join(CACHE_FOLDER).join(Digest::of_json(&stamps).hex())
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
        let entry = cache_entry(root.path(), std::slice::from_ref(&before));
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
