#!/bin/sh
# netdevsim.sh RELEASE FILE builds netdevsim, which Debian does not ship, for one of Debian's kernels. It
# takes the driver from the kernel's source package, and installs nothing.
set -eu
release=$1
module=$(realpath "$2")
series=$(echo "$release" | cut -d . -f 1,2)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

headers=linux-headers-$release
others=$(apt-cache depends "$headers" | grep -Eo 'linux-(headers-.*-common|kbuild-.*)$')
apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$headers" $others "linux-source-$series"
for package in linux-headers-*.deb linux-kbuild-*.deb; do
	dpkg-deb -x "$package" .
done
dpkg-deb --fsys-tarfile linux-source-*.deb | tar -xO "./usr/src/linux-source-$series.tar.xz" |
	tar -xJ --strip-components=3 "linux-source-$series/drivers/net/netdevsim"

# The headers expect to be installed.
sed -i "s, /usr/src/, $work/usr/src/," "usr/src/$headers/Makefile"
# A map of netdevsim's has room for two entries. A parser has a counter for each reason to reject.
sed -i 's/^\(#define NSIM_BPF_MAX_KEYS\).*/\1 64/' netdevsim/bpf.c
make -s -j "$(nproc)" -C "usr/src/$headers" M="$work/netdevsim" CONFIG_NETDEVSIM=m CONFIG_DEBUG_INFO_BTF_MODULES= \
	KCFLAGS=-g0 modules
cp netdevsim/netdevsim.ko "$module"
