#!/bin/sh
# Usage: two-hosts.sh MPIEXEC ARGUMENT...
# Has Open MPI run one process on each of two hosts, which are both this machine. On one host its
# windows would use shared memory, whichever transport it is given. It listens on every interface,
# so it gets a network namespace of its own.
set -eu
PATH=$PATH:/usr/sbin:/sbin
case $1 in
node[01])
    # Open MPI calls this in place of ssh.
    exec unshare --uts sh -c "hostname $1 && shift && eval \"\$*\"" sh "$@"
    ;;
--inside)
    ip link set lo up
    ip link add eth0 up type veth peer name eth1
    ip link set eth1 up
    ip address add 10.0.0.1/24 dev eth0
    mpiexec=$2
    shift 2
    exec "$mpiexec" --allow-run-as-root --prtemca plm_ssh_agent "$(realpath "$0")" \
        --host node0,node1 --bind-to none --mca btl_tcp_if_include eth0 "$@"
    ;;
*) exec unshare --user --map-root-user --net "$0" --inside "$@" ;;
esac
