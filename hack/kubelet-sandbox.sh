#!/bin/sh
# Runs a command where a kubelet and containerd cannot touch the host: with no network but its own,
# throw-away state folders, and read-only sysctls and cgroups. All that it starts ends with it.
set -eu

# The set-up is an argument of unshare, so that there is no way to run it on the host.
# shellcheck disable=SC2016
exec unshare --net --mount --uts --pid --fork --kill-child --mount-proc sh -euc '
	for dir in /run /var/lib /var/log; do
		mount -n -t tmpfs tmpfs "$dir"
	done
	mount -n --bind /proc/sys /proc/sys
	mount -n -o remount,bind,ro /proc/sys
	for dir in $(findmnt --list --noheadings --types cgroup,cgroup2 --output TARGET); do
		mount -n -o remount,bind,ro "$dir"
	done

	ip link set lo up
	ip link add sandbox0 type veth peer name sandbox1
	ip address add 192.0.2.1/32 dev sandbox0
	ip link set sandbox0 up
	ip link set sandbox1 up

	mkdir /run/tmp
	TMPDIR=/run/tmp exec "$@"
' kubelet-sandbox "$@"
