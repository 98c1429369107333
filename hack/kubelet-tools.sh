#!/bin/sh
# Unpacks conda-forge's kubelet and Debian's containerd into a folder, unless they are there or on PATH.
# Nothing is installed on the system, and neither is run.
set -eu

dir=${1:?usage: kubelet-tools.sh FOLDER}
kubelet_version=1.34.3

has() { [ -x "$dir/$1" ] || command -v "$1" >/dev/null; }
needs() {
	command -v "$1" >/dev/null && return
	echo "$2 is missing, and so is $1, which would fetch it: put either on PATH" >&2
	exit 1
}

mkdir -p "$dir"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

if ! has kubelet; then
	needs micromamba kubelet
	echo "Fetching kubelet $kubelet_version into $dir"
	micromamba create --quiet --yes --prefix "$dir/conda" --override-channels --channel conda-forge "kubernetes-node=$kubelet_version"
	ln -sf conda/bin/kubelet "$dir/kubelet"
fi

if ! has containerd; then
	needs apt-get containerd
	echo "Fetching containerd into $dir"
	# Installing the package would start its service.
	# A new machine has no package lists, and an old list names a version that the mirror has dropped.
	(cd "$work" && { apt-get -qq download containerd 2>/dev/null || { apt-get -qq update && apt-get -qq download containerd; }; }) || {
		echo "containerd could not be downloaded: put it on PATH" >&2
		exit 1
	}
	dpkg-deb --extract "$work"/containerd_*.deb "$work/files"
	mv "$work/files/usr/bin/containerd" "$dir/containerd"
fi
