//! The value of `--shard`, which a cluster's own variables can supply.

use std::env;

use crate::format::Shard;

pub fn parse(text: &str) -> Result<Shard, String> {
    if text == "auto" {
        from_environment()
    } else {
        text.parse()
    }
}

/// The shard of a Slurm array task or a Kubernetes Indexed Job.
fn from_environment() -> Result<Shard, String> {
    if is_set("SLURM_ARRAY_TASK_ID") {
        let task = number("SLURM_ARRAY_TASK_ID")?;
        // A job that runs only some indexes again still says how many shards there are.
        if is_set("TRIALRUN_SHARD_COUNT") {
            return Shard::new(task, number("TRIALRUN_SHARD_COUNT")?);
        }
        let offset = task.saturating_sub(number("SLURM_ARRAY_TASK_MIN")?);
        Shard::new(offset.saturating_add(1), number("SLURM_ARRAY_TASK_COUNT")?)
    } else if is_set("JOB_COMPLETION_INDEX") {
        let index = number("JOB_COMPLETION_INDEX")?.saturating_add(1);
        Shard::new(index, number("TRIALRUN_SHARD_COUNT")?)
    } else {
        Err("`--shard auto` found neither SLURM_ARRAY_TASK_ID nor JOB_COMPLETION_INDEX".into())
    }
}

fn is_set(name: &str) -> bool {
    env::var(name).is_ok()
}

fn number(name: &str) -> Result<u32, String> {
    let text = env::var(name).map_err(|_| format!("`--shard auto` needs {name} to be set"))?;
    text.trim()
        .parse()
        .map_err(|_| format!("{name} is `{text}`, which is not a whole number"))
}
