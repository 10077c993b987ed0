//! The steps by which a GitHub job gets trialrun.
//!
//! It never comes from a registry by name alone: whoever holds that name would get the job's secrets.

use super::yaml::{self, shell_step};
use crate::digest::Digest;

const BINARY: &str = "~/.cargo/bin/trialrun";
const BUILD: &str =
    r#"cargo install --locked --git "$TRIALRUN_GIT" --rev "$TRIALRUN_REV" trialrun"#;

pub enum InstallSource {
    /// A shell command.
    Command(String),
    Git {
        url: String,
        revision: String,
    },
}

impl InstallSource {
    pub(super) fn steps(&self) -> String {
        match self {
            // This is not cached: the same command may install something newer tomorrow, and in any folder.
            Self::Command(command) => shell_step("Install trialrun", "", command),
            Self::Git { url, revision } => cached_build(url, revision),
        }
    }
}

/// The binary is saved at once, since `actions/cache` alone saves nothing from a red job. Cargo starts outside the
/// checkout, whose `rust-toolchain.toml` may name a compiler that is too old.
fn cached_build(url: &str, revision: &str) -> String {
    let key = &Digest::of_json(&(url, revision)).hex()[..16];
    let env = format!(
        "  TRIALRUN_GIT: {}\n  TRIALRUN_REV: {}",
        yaml::quote(url),
        yaml::quote(revision)
    );
    let when_missing = "if: steps.binary.outputs.cache-hit != 'true'";
    let keys = format!("{when_missing}\nworking-directory: ${{{{ runner.temp }}}}\nenv:\n{env}");
    let build = shell_step("Install trialrun", &keys, BUILD);
    format!(
        "\
- uses: actions/cache/restore@v5
  id: binary
  with:
    path: {BINARY}
    key: trialrun-{key}-${{{{ runner.os }}}}-${{{{ runner.arch }}}}
{build}\
- uses: actions/cache/save@v5
  {when_missing}
  with:
    path: {BINARY}
    key: ${{{{ steps.binary.outputs.cache-primary-key }}}}
"
    )
}
