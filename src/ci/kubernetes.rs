//! A sharded sweep as a Kubernetes Indexed Job.

use super::{pipeline::Pipeline, yaml};

/// Gives the job's YAML. Each pod runs one shard, and copies its run to a shared volume for `merge`.
pub fn kubernetes_job(pipeline: &Pipeline, shards: u16, image: &str) -> String {
    let trialrun = &pipeline.trialrun;
    let script = yaml::indent(&shard_script(pipeline), 14);
    let secrets = yaml::indent(&secret_variables(pipeline), 12);
    let image = yaml::quote(image);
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
{script}          env:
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

/// Kubernetes signals only the shell, which runs a trap only while no command is in the foreground. The signal is passed
/// on once, since a second would end trialrun before it has stored its run.
fn shard_script(pipeline: &Pipeline) -> String {
    let trialrun = &pipeline.trialrun;
    let runs = &pipeline.runs_folder;
    format!(
        r#"stopped=
trap 'stopped=yes' TERM INT
rm -rf {runs} "/results/$JOB_COMPLETION_INDEX"
{trialrun} run --tier full --shard auto &
shard=$!
[ -n "$stopped" ] || wait "$shard"
status=$?
trap '' TERM INT
if [ -n "$stopped" ]; then
  kill -TERM "$shard"
  wait "$shard"
  status=$?
fi
cp -R {runs} "/results/$JOB_COMPLETION_INDEX" && exit "$status"
"#
    )
}

/// The entries of a container's `env` that take each key from the secret named `trialrun`.
///
/// All are optional. A pod would wait for ever on a missing key, where trialrun names it in an `auth` fault.
fn secret_variables(pipeline: &Pipeline) -> String {
    let mut entries = String::new();
    for name in pipeline.secrets(&pipeline.all_suites()) {
        let name = yaml::quote(name);
        entries += &format!(
            "- name: {name}\n  valueFrom:\n    secretKeyRef: {{ name: trialrun, key: {name}, optional: true }}\n"
        );
    }
    entries
}
