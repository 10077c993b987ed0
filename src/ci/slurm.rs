//! A sharded sweep as a Slurm array.

use super::pipeline::Pipeline;

/// Gives one script with two roles: as an array task it runs a shard, and otherwise it submits the array and merges it.
pub fn slurm_script(pipeline: &Pipeline, shards: u16) -> String {
    let trialrun = &pipeline.trialrun;
    let runs = &pipeline.runs_folder;
    format!(
        r#"#!/bin/sh
#SBATCH --job-name=trialrun
#SBATCH --array=1-{shards}
#
# Written by `trialrun ci slurm`. Start it with `sh`, from the top of a checkout that every node shares:
# it submits itself, waits for the shards, and merges them. Its arguments go to `trialrun merge`.
set -eu

if [ -n "${{SLURM_ARRAY_TASK_ID:-}}" ]; then
    : "${{TRIALRUN_SWEEP:?start this script with sh, not with sbatch}}"
    export TRIALRUN_SHARD_COUNT={shards}
    exec {trialrun} run --tier full --shard auto --json "$TRIALRUN_SWEEP/$SLURM_ARRAY_TASK_ID.json"
fi

mkdir -p {runs}
TRIALRUN_SWEEP=$(mktemp -d {runs}/../sweep-XXXXXX)
export TRIALRUN_SWEEP
# A shard that ends badly is for the merge to report.
sbatch --wait --export=ALL --output="$TRIALRUN_SWEEP/%a.log" "$0" || echo "a shard ended badly: see $TRIALRUN_SWEEP" >&2
for result in "$TRIALRUN_SWEEP"/*.json; do
    [ -f "$result" ] || continue
    run=$(sed -n 's/^  "run": "\(.*\)",$/\1/p' "$result")
    [ -z "$run" ] || ln -s "../runs/$run" "$TRIALRUN_SWEEP/$run"
done
exec {trialrun} merge "$TRIALRUN_SWEEP" "$@"
"#
    )
}
