//! The value of `--shard`, which a cluster's own variables can supply.

use std::env;

use crate::format::Shard;

const SLURM_INDEX: &str = "SLURM_ARRAY_TASK_ID";
const KUBERNETES_INDEX: &str = "JOB_COMPLETION_INDEX";
const SHARD_COUNT: &str = "TRIALRUN_SHARD_COUNT";

/// Reads `I/N`, or for `auto` finds the shard of this Slurm array task or Kubernetes Indexed Job.
pub fn parse_shard(text: &str) -> Result<Shard, String> {
    if text != "auto" {
        text.parse()
    } else if is_set(SLURM_INDEX) {
        slurm_shard()
    } else if is_set(KUBERNETES_INDEX) {
        kubernetes_shard()
    } else {
        Err(format!(
            "`--shard auto` found neither {SLURM_INDEX} nor {KUBERNETES_INDEX}"
        ))
    }
}

fn slurm_shard() -> Result<Shard, String> {
    let task = read_number(SLURM_INDEX)?;
    // A job that runs only some indexes again still says how many shards there are.
    if is_set(SHARD_COUNT) {
        return Shard::new(task, read_number(SHARD_COUNT)?);
    }
    let offset = task.saturating_sub(read_number("SLURM_ARRAY_TASK_MIN")?);
    Shard::new(
        offset.saturating_add(1),
        read_number("SLURM_ARRAY_TASK_COUNT")?,
    )
}

/// Kubernetes counts from 0, and shards from 1.
fn kubernetes_shard() -> Result<Shard, String> {
    let index = read_number(KUBERNETES_INDEX)?.saturating_add(1);
    Shard::new(index, read_number(SHARD_COUNT)?)
}

fn is_set(variable: &str) -> bool {
    env::var(variable).is_ok()
}

fn read_number(variable: &str) -> Result<u32, String> {
    let text =
        env::var(variable).map_err(|_| format!("`--shard auto` needs {variable} to be set"))?;
    text.trim()
        .parse()
        .map_err(|_| format!("{variable} is `{text}`, which is not a whole number"))
}
