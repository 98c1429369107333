#!/bin/sh
# Installs Debian 12's OpenStack (Zed) into a folder of its own, unless it is there. Nothing is installed on the system, or started.
set -eu

root=${1:?usage: build.sh FOLDER}
packages="mariadb-server rabbitmq-server python3-pymysql python3-openstackclient keystone python3-placement placement-common python3-glance glance-common python3-neutron neutron-common python3-nova nova-common"
[ "$(cat "$root/installed" 2>/dev/null)" != "$packages" ] || exit 0

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
(cd "$work" && apt-get -qq download debootstrap && dpkg-deb --extract debootstrap_*.deb .) || {
	echo "debootstrap could not be downloaded: this needs Debian's apt, after apt-get update" >&2
	exit 1
}

echo "Installing OpenStack into $root (about 2 GB)"
# What the installation mounts and starts ends with these namespaces.
# shellcheck disable=SC2016
DEBOOTSTRAP_DIR="$work/usr/share/debootstrap" DEBIAN_FRONTEND=noninteractive LC_ALL=C unshare --mount --pid --fork --kill-child sh -euc '
	[ -x "$1/usr/bin/apt-get" ] || "$2/usr/sbin/debootstrap" --variant=minbase bookworm "$1" >/dev/null
	printf "#!/bin/sh\nexit 101\n" >"$1/usr/sbin/policy-rc.d"
	chmod +x "$1/usr/sbin/policy-rc.d"
	echo force-unsafe-io >"$1/etc/dpkg/dpkg.cfg.d/quick"
	cp /etc/hosts /etc/resolv.conf "$1/etc/"
	mount -t proc proc "$1/proc"
	chroot "$1" apt-get -qq update
	chroot "$1" apt-get -qq --yes --no-install-recommends install $3 >/dev/null
	chroot "$1" apt-get clean
' build "$root" "$work" "$packages"
echo "$packages" >"$root/installed"
