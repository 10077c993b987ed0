#!/usr/bin/env bash
# Starts a two-node Slurm, runs the project's generated script on it, and compares the merged result with a local one.
# `.ci/pipelines` runs this in a network namespace of its own.
set -euo pipefail
cluster=$(mktemp -d)
trap 'rm -rf "$cluster"' EXIT
chmod 755 "$cluster"

ip link set lo up
# Slurm's look-ups fail on a host whose only address is 127.0.0.1.
ip address add 127.0.0.2/8 dev lo

mungekey --create --keyfile "$cluster/munge.key"
munged --force --key-file "$cluster/munge.key" --socket "$cluster/munge" --pid-file "$cluster/munged.pid" \
    --log-file "$cluster/munged.log" --seed-file "$cluster/munged.seed"

export SLURM_CONF=$cluster/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=trialrun
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$cluster/munge
StateSaveLocation=$cluster/state
SlurmdSpoolDir=$cluster/%n
SlurmctldPidFile=$cluster/slurmctld.pid
SlurmdPidFile=$cluster/%n.pid
SlurmctldLogFile=$cluster/slurmctld.log
SlurmdLogFile=$cluster/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
ReturnToService=2
NodeName=one NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 Port=17001
NodeName=two NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 Port=17002
PartitionName=all Nodes=one,two Default=YES State=UP
CONF
mkdir "$cluster"/{state,one,two}
slurmctld
slurmd -N one
slurmd -N two
timeout 60 sh -c 'until sinfo --noheader --states idle --format %D | grep -qx 2; do sleep 0.2; done'

cd "$1"
timeout 300 sh trialrun-sweep.sh --json "$cluster/merged.json"
trialrun run --tier full --quiet --json "$cluster/local.json"

scores() { jq --sort-keys 'del(.run, .started, .seal, .duration_ms, .suites[].duration_ms, .suites[].launches)' "$1"; }
diff <(scores "$cluster/local.json") <(scores "$cluster/merged.json")
nodes=$(squeue --noheader --states all --format %N | sort -u | xargs)
[ "$nodes" = "one two" ]
echo "4 shards ran on nodes $nodes, and the merged result equals the local one"
