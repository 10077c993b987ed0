//! Finds the repository and commit that this binary was built from, by the record that `cargo install` keeps.

use std::{env, fs, path::Path, time::SystemTime};

use url::Url;

use super::github_install::InstallSource;
use crate::{error::Error, git::Git};

const PACKAGE: &str = concat!(env!("CARGO_PKG_NAME"), " ", env!("CARGO_PKG_VERSION"));

/// The source from which a job can build the very trialrun that is running.
pub fn own_source() -> Result<InstallSource, Error> {
    find().map_err(|why| {
        Error::Usage(format!(
            "the workflow must build trialrun, and {why}: say where from with --git URL --rev COMMIT"
        ))
    })
}

fn find() -> Result<InstallSource, String> {
    let unknown = "this one was not installed from git by `cargo install`";
    let binary = env::current_exe().map_err(|_| unknown)?;
    let source = recorded_source(&binary).ok_or(unknown)?;
    let (url, revision) = match source.split_once('+') {
        Some(("git", location)) => {
            let (url, commit) = location.rsplit_once('#').ok_or(unknown)?;
            // The query holds the branch or tag that was asked for.
            let url = url.split_once('?').map_or(url, |(url, _)| url);
            (url.into(), commit.into())
        }
        Some(("path", location)) => {
            let folder = Url::parse(location).map_err(|_| unknown)?.to_file_path();
            pushed_commit(&folder.map_err(|()| unknown)?, &binary)?
        }
        _ => return Err(unknown.into()),
    };
    let url = public_url(&url).ok_or("this one came from no https URL that needs no login")?;
    Ok(InstallSource::Git { url, revision })
}

/// Cargo lists what it put in `ROOT/bin` in `ROOT/.crates.toml`, under keys of the form `name version (source)`.
fn recorded_source(binary: &Path) -> Option<String> {
    let record = fs::read_to_string(binary.parent()?.with_file_name(".crates.toml")).ok()?;
    let record: toml::Table = record.parse().ok()?;
    record.get("v1")?.as_table()?.keys().find_map(|key| {
        let source = key.strip_prefix(PACKAGE)?.strip_prefix(" (")?;
        Some(source.strip_suffix(')')?.into())
    })
}

/// The URL of a checkout's `origin` and its commit, if that is there and is what `binary` was built from.
fn pushed_commit(folder: &Path, binary: &Path) -> Result<(String, String), String> {
    let git = Git::in_project(folder);
    let checkout = format!("this one came from {}", folder.display());
    let revision = git.revision("target");
    let url = git.line(&["config", "remote.origin.url"]);
    let (Some(commit), Ok(url)) = (revision.commit, url) else {
        return Err(format!("{checkout}, which is no clone of a repository"));
    };
    let built = modified(binary);
    let files = git.tracked_files();
    if revision.dirty
        || files
            .iter()
            .any(|path| modified(&folder.join(path)) > built)
    {
        return Err(format!("{checkout}, which has changed"));
    }
    let branches = git.line(&["branch", "--remotes", "--contains", &commit, "origin/*"]);
    if branches.unwrap_or_default().is_empty() {
        return Err(format!("{checkout}, whose commit is not pushed"));
    }
    Ok((url, commit))
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

/// A job has no SSH key and none of this machine's files, and a login must not be written into a workflow.
fn public_url(url: &str) -> Option<String> {
    let github_over_ssh = ["git@github.com:", "ssh://git@github.com/"];
    if let Some(path) = github_over_ssh.iter().find_map(|ssh| url.strip_prefix(ssh)) {
        return Some(format!("https://github.com/{path}"));
    }
    let parsed = Url::parse(url).ok()?;
    let has_login = !parsed.username().is_empty() || parsed.password().is_some();
    (parsed.scheme() == "https" && !has_login).then(|| url.into())
}
