#!/bin/sh
# Prints a directory for each of Debian's current 6.1 and 6.12 kernels, joined by colons. Each holds
# vmlinuz and the modules that the guest loads. They are kept in the user's cache directory.
set -eu
scripts=$(cd "$(dirname "$0")" && pwd)
cache=${PARSEGATE_VM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/parsegate/kernels}

# In the order of loading. A kernel that has one built in has no file for it.
modules="virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci failover net_failover
	dimlib virtio_net veth sch_ingress cls_bpf
	llc stp garp mrp 8021q bridge tls bonding macvlan tun psample"
# A kernel that was fetched with other modules is fetched again.
selection=$(echo $modules netdevsim | cksum | cut -d " " -f 1)

newest() {
	apt-cache pkgnames "linux-image-$1." 2>/dev/null | grep -E '^linux-image-[0-9.]+(-[0-9]+|\+deb[0-9]+(\+[0-9]+)?)-cloud-amd64$' | sort -V | tail -n 1
}

fetch() (
	work=$(mktemp -d "$cache/partial.XXXXXX")
	trap 'rm -rf "$work"' EXIT
	cd "$work"
	echo "Fetching $1" >&2
	apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$1" >&2 || exit 1
	dpkg-deb -x ./*.deb files
	mkdir -p kernel/modules
	cp files/boot/vmlinuz-* kernel/vmlinuz
	number=10
	for module in $modules; do
		number=$((number + 1))
		for file in $(find files -name "$module.ko" -o -name "$module.ko.xz"); do
			xz -dcf "$file" >"kernel/modules/$number-$module.ko"
		done
	done
	echo "Building netdevsim for it" >&2
	sh "$scripts/netdevsim.sh" "${1#linux-image-}" kernel/modules/99-netdevsim.ko >&2 || exit 1
	mv -T kernel "$2" || [ -d "$2" ]
)

mkdir -p "$cache/$selection"
found=
for series in 6.1 6.12; do
	package=$(newest $series)
	if [ -z "$package" ] && [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
		apt-get -qq update >&2 || true
		package=$(newest $series)
	fi
	if [ -z "$package" ]; then
		echo "apt has no Linux $series for amd64. Use Debian 12, or set PARSEGATE_VM_KERNELS to directories that each hold vmlinuz and modules/*.ko." >&2
		exit 1
	fi
	directory=$cache/$selection/${package#linux-image-}
	[ -d "$directory" ] || fetch "$package" "$directory"
	found=${found:+$found:}$directory
done
echo "$found"
