#!/bin/sh
# Installs the system packages that the tests use, through apt where it can, and else lists them.
# A test whose tool is still missing skips and says so.
set -eu
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin:/sbin

have() { command -v "$1" >/dev/null 2>&1; }
have_clang() { have "clang-$1" || { have clang && clang -dumpversion | grep -q "^$1\."; }; }

# Prints the Debian name of each missing package.
missing() {
	have gcc || echo gcc
	[ -e /usr/include/stdio.h ] || echo libc6-dev
	[ -e /usr/include/linux/bpf.h ] || echo linux-libc-dev
	have_clang 14 || echo clang-14
	have_clang 19 || echo clang-19
	[ -e /usr/include/bpf/bpf_helpers.h ] || echo libbpf-dev
	[ -e /usr/include/z3.h ] || sh scripts/have-z3.sh || echo libz3-dev
	bpftool version >/dev/null 2>&1 || echo bpftool
	have ip || echo iproute2
	have xdp-loader || echo xdp-tools
	have cvc5 || echo cvc5
	have z3 || echo z3
	have patch || echo patch
	have ethtool || echo ethtool
	have qemu-system-x86_64 || echo qemu-system-x86
	have cpio || echo cpio
	have make || echo make
	have gcc-12 || echo gcc-12
	have xz || echo xz-utils
	have yosys || echo yosys
	have iverilog || echo iverilog
	have verilator || echo verilator
	have tshark || echo tshark
	have man || echo man-db
	have script || echo bsdutils
}

# Sets $as_root to a prefix that gives root, asking for a password only on a terminal.
find_root() {
	as_root=
	[ "$(id -u)" != 0 ] || return 0
	as_root=sudo
	have sudo && { sudo -n true 2>/dev/null || { [ -t 0 ] && sudo -v; }; }
}

apt_get() { $as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"; }
available() { LC_ALL=C apt-cache policy "$1" | grep -q 'Candidate: [^(]'; }

wanted=$(missing)
[ -n "$wanted" ] || exit 0
echo "The tests use packages that are not installed:" $wanted

if ! have apt-get; then
	echo "Install them with this system's package manager; those are their Debian names."
	exit 0
fi
if ! find_root; then
	echo "To install them: sudo apt-get install" $wanted
	exit 0
fi

apt_get update || echo "apt-get update failed; using the lists that are here."
chosen=
for package in $wanted; do
	if available "$package"; then
		chosen="$chosen $package"
	elif [ "$package" = clang-19 ] && ! have clang; then
		chosen="$chosen clang"
	fi
done
if [ -n "$chosen" ]; then
	echo "Installing with apt-get:$chosen"
	apt_get install -y --no-install-recommends $chosen >/dev/null || echo "apt-get install failed."
fi
wanted=$(missing)
[ -z "$wanted" ] || echo "Still missing:" $wanted
