#!/usr/bin/env bash
# Usage: slurm.sh FOLDER [SETTING...]
# Runs a Slurm of two nodes, n1 and n2, on this machine until stdin ends. FOLDER is empty, and has no
# space in its path. Set SLURM_CONF to FOLDER/slurm.conf to use it, once this has printed a line.
# Each line of stdin is `kill NAME` or `start NAME`, for a node or `controller`, and is echoed when done.
set -euo pipefail
PATH=$PATH:/usr/sbin
home=$1 host=$(hostname -s) user=$(id -un)
export SLURM_CONF=$home/slurm.conf

# Below the ports that the kernel hands out, so that none is taken before its daemon starts.
free_port() {
    while port=$((12000 + RANDOM % 20000)) && (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do :; done
    echo "$port"
}

cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$(free_port)
SlurmUser=$user
SlurmdUser=$user
AuthInfo=socket=$home/munge.sock
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool-%n
SlurmctldPidFile=$home/controller.pid
SlurmdPidFile=$home/%n.pid
SlurmctldLogFile=$home/controller.log
SlurmdLogFile=$home/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
ReturnToService=2
# By default, a job that has had to wait starts up to 3 s after its nodes are free.
SchedulerParameters=batch_sched_delay=0
NodeName=n1 NodeHostname=$host NodeAddr=127.0.0.1 Port=$(free_port) CPUs=2
NodeName=n2 NodeHostname=$host NodeAddr=127.0.0.1 Port=$(free_port) CPUs=2
PartitionName=all Nodes=n1,n2 Default=YES State=UP
END
printf '%s\n' "${@:2}" >>"$SLURM_CONF"
# Slurm can listen on all addresses, or on that of the machine's name.
if getent ahostsv4 "$(hostname)" | grep -q '^127\.0\.0\.1 '; then
    echo CommunicationParameters=NoInAddrAny,NoCtldInAddrAny >>"$SLURM_CONF"
fi

declare -A daemons
start() {
    case $1 in
    munge) munged --foreground --force --socket "$home/munge.sock" --key-file "$home/key" \
        --pid-file "$home/munge.pid" --seed-file "$home/seed" </dev/null &>"$home/munge.log" & ;;
    controller) slurmctld -D </dev/null &>/dev/null & ;;
    *) slurmd -D -N "$1" </dev/null &>/dev/null & ;;
    esac
    daemons[$1]=$!
    # Or the shell would report each kill.
    disown
}

with_descendants() {
    echo "$1"
    for child in $(cat /proc/"$1"/task/*/children 2>/dev/null); do with_descendants "$child"; done
}

# A step's daemon leaves its parent, and is known by the variables that it has passed on to its tasks.
steps_of() {
    local task
    for task in $(grep -lxzF "SLURM_CONF=$SLURM_CONF" /proc/[0-9]*/environ 2>/dev/null | cut -d / -f 3); do
        grep -qxzF "SLURMD_NODENAME=$1" "/proc/$task/environ" 2>/dev/null || continue
        with_descendants "$(awk '/^PPid/ { print $2 }' "/proc/$task/status" 2>/dev/null |
            while read -r parent; do grep -qx slurmstepd "/proc/$parent/comm" && echo "$parent" || echo "$task"; done)"
    done
}

# As a loss of power would, this ends a node's tasks too.
kill_daemon() {
    local steps
    kill -KILL "${daemons[$1]}" 2>/dev/null || true
    steps=$(steps_of "$1" || true)
    # shellcheck disable=SC2086
    kill -KILL $steps 2>/dev/null || true
    while kill -0 "${daemons[$1]}" 2>/dev/null; do sleep 0.01; done
    unset "daemons[$1]"
}
trap 'for name in "${!daemons[@]}"; do kill_daemon "$name"; done' EXIT

mkdir "$home/state"
(umask 077 && head -c 128 /dev/urandom >"$home/key")
start munge
until [ -S "$home/munge.sock" ]; do kill -0 "${daemons[munge]}" && sleep 0.02 || exit; done
start controller
start n1
start n2
until [ "$(sinfo --noheader --states=idle --partition=all --format=%D 2>/dev/null)" = 2 ]; do
    kill -0 "${daemons[@]}" && ((SECONDS < 120)) || { cat "$home"/*.log >&2 && exit 1; }
    sleep 0.1
done
echo ready

while read -r action name; do
    if [ "$action" = kill ]; then kill_daemon "$name"; else start "$name"; fi
    echo "$action $name"
done
