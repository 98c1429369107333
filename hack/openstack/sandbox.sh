#!/bin/sh
# Starts the OpenStack that build.sh has installed, and runs a command beside it. Both have
# no network but a loopback of their own. The cloud's state is in memory, and ends with the command.
set -eu

OPENSTACK_ROOT=${1:?usage: sandbox.sh FOLDER COMMAND...}
shift
export OPENSTACK_ROOT
# shellcheck disable=SC2016
exec unshare --net --mount --uts --pid --fork --kill-child --mount-proc sh -euc '
	ip link set lo up
	hostname localhost
	mount -n -t tmpfs tmpfs "$OPENSTACK_ROOT/run"
	mount -n -t proc proc "$OPENSTACK_ROOT/proc"
	mount -n -t tmpfs tmpfs "$OPENSTACK_ROOT/dev/shm"
	env -i PATH=/usr/sbin:/usr/bin HOME=/run LC_ALL=C.UTF-8 chroot "$OPENSTACK_ROOT" bash -s <"$0"
	exec "$@"
' "$(dirname "$0")/start.sh" "$@"
