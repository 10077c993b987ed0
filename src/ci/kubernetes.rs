//! A sharded sweep as a Kubernetes Indexed Job.

use super::{pipeline::Pipeline, yaml};

/// Gives the job's YAML. Each pod runs one shard, and copies its run to a shared volume for `merge`.
pub fn kubernetes_job(pipeline: &Pipeline, shards: u16, image: &str) -> String {
    let trialrun = &pipeline.trialrun;
    let runs = &pipeline.runs_folder;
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

/// The entries of a container's `env` that take each key from the secret named `trialrun`.
fn secret_variables(pipeline: &Pipeline) -> String {
    let mut entries = String::new();
    for name in pipeline.secrets(&pipeline.all_suites()) {
        let name = yaml::quote(name);
        entries += &format!(
            "- name: {name}\n  valueFrom:\n    secretKeyRef: {{ name: trialrun, key: {name} }}\n"
        );
    }
    entries
}
