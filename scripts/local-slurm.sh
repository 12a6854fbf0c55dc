#!/usr/bin/env bash
# Run a command with a one-node Slurm on loopback, and stop Slurm afterwards. For testing the profile.
# Needs root and Debian's slurm-wlm and munge.  Usage: scripts/local-slurm.sh COMMAND...
set -euo pipefail

state_directory=$(mktemp -d)
chmod 755 "$state_directory"
stop_slurm() {
  kill $(jobs -p) 2>/dev/null || true
  wait
  rm -rf "$state_directory"
}
trap stop_slurm EXIT

export SLURM_CONF=$state_directory/slurm.conf
node=$(hostname -s)
cat >"$SLURM_CONF" <<CONF
ClusterName=local
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=${SLURM_TEST_PORT:-16817}
SlurmdPort=$((${SLURM_TEST_PORT:-16817} + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$state_directory/munge.socket
SlurmUser=root
StateSaveLocation=$state_directory/controller
SlurmdSpoolDir=$state_directory/node
SlurmctldPidFile=$state_directory/slurmctld.pid
SlurmdPidFile=$state_directory/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MinJobAge=86400
ReturnToService=2
NodeName=$node NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=16000
PartitionName=local Nodes=ALL Default=YES MaxTime=INFINITE State=UP
CONF
mkdir "$state_directory/controller" "$state_directory/node" "$state_directory/bin"

# Snakemake clears SLURM_* variables inside a job, and srun would then look for a cluster on the network.
printf '#!/bin/sh\nSLURM_CONF=%s exec %s "$@"\n' "$SLURM_CONF" "$(command -v srun)" >"$state_directory/bin/srun"
chmod +x "$state_directory/bin/srun"
export PATH=$state_directory/bin:$PATH

mungekey --create --keyfile "$state_directory/munge.key"
munged --foreground --force --socket "$state_directory/munge.socket" --key-file "$state_directory/munge.key" \
  --pid-file "$state_directory/munge.pid" --seed-file "$state_directory/munge.seed" >"$state_directory/log" 2>&1 &
sleep 1
slurmctld -D >>"$state_directory/log" 2>&1 &
slurmd -D -N "$node" >>"$state_directory/log" 2>&1 &

for _ in $(seq 30); do
  [ "$(sinfo --noheader --format %T 2>/dev/null)" = idle ] && { "$@"; exit; }
  sleep 1
done
cat "$state_directory/log" >&2
echo "Slurm did not start" >&2
exit 1
