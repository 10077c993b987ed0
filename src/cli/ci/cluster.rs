//! Sharded sweeps on Kubernetes and Slurm.

use super::{Pipeline, indented, yaml};

pub fn kubernetes(pipeline: &Pipeline, shards: u16, image: &str) -> String {
    let Pipeline { trialrun, runs, .. } = pipeline;
    let secret = |name: &str| {
        format!(
            "- name: {0}\n  valueFrom:\n    secretKeyRef: {{ name: trialrun, key: {0} }}\n",
            yaml(name)
        )
    };
    let secrets = indented(
        &pipeline
            .secrets(&pipeline.all_suites())
            .into_iter()
            .map(secret)
            .collect::<String>(),
        12,
    );
    let image = yaml(image);
    format!(
        r#"# Written by `trialrun ci kubernetes`. It needs a ReadWriteMany claim named trialrun-results,
# and any keys in a secret named trialrun. When the job has ended, where that claim is mounted:
#   {trialrun} merge /results
apiVersion: batch/v1
kind: Job
metadata:
  name: trialrun
spec:
  completionMode: Indexed
  completions: {shards}
  parallelism: {shards}
  # One shard's fault must not stop the others, or be paid for twice.
  backoffLimitPerIndex: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: shard
          image: {image}
          command:
            - sh
            - -c
            - |
              rm -rf {runs} "/results/$JOB_COMPLETION_INDEX"
              {trialrun} run --tier full --shard auto
              status=$?
              cp -R {runs} "/results/$JOB_COMPLETION_INDEX" && exit "$status"
          env:
            - name: TRIALRUN_SHARD_COUNT
              value: "{shards}"
{secrets}          volumeMounts:
            - {{ name: results, mountPath: /results }}
      volumes:
        - name: results
          persistentVolumeClaim: {{ claimName: trialrun-results }}
"#
    )
}

pub fn slurm(pipeline: &Pipeline, shards: u16) -> String {
    let Pipeline { trialrun, runs, .. } = pipeline;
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
