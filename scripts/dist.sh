#!/bin/sh
# Builds a static tarball and a .deb for each architecture, in dist/.
set -eu
cd "$(dirname "$0")/.."
umask 022
export CGO_ENABLED=0 LC_ALL=C TZ=UTC

SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
export SOURCE_DATE_EPOCH
maintainer=${MAINTAINER:-$(git log -1 --format='%an <%ae>')}
version=${VERSION:-$(git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null ||
	echo "0.0.0+git$(git log -1 --format=%cd --date=format-local:%Y%m%d%H%M%S).$(git describe --always --dirty)")}
version=${version#v}
# To dpkg, 1.0.0~rc1 comes before 1.0.0 and 1.0.0+3.gabcdef, three commits on, after it.
deb_version=$(echo "$version" | sed -E 's/-([0-9]+)-g/+\1.g/; s/-/~/g')

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
rm -rf dist
mkdir dist

compile() {
	mkdir -p "$stage/$1/bin"
	GOOS=$2 GOARCH=$3 go build -trimpath -ldflags "-s -w -X main.release=v$version" -o "$stage/$1/bin/parsegate" ./cmd/parsegate
}

# The binary holds its libraries, whose licences ask to be passed on with it.
library_licences() {
	{
		echo "Go $(go env GOROOT)"
		GOOS=linux go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/parsegate | sort -u
	} | while read -r name dir; do
		for file in "$dir"/LICEN[CS]E* "$dir"/COPYING* "$dir"/NOTICE*; do
			[ ! -f "$file" ] || { printf '\n==== %s\n\n' "$name" && cat "$file"; }
		done
	done
}

# What every package has, as it lies below a prefix.
compile host "$(go env GOHOSTOS)" "$(go env GOHOSTARCH)"
parsegate=$stage/host/bin/parsegate
share=$stage/share
doc=$share/doc/parsegate
mkdir -p "$doc" "$share/bash-completion/completions" "$share/zsh/site-functions" "$share/fish/vendor_completions.d"
"$parsegate" man "$share/man/man1" >/dev/null
gzip -9n "$share"/man/man1/*
"$parsegate" completion bash >"$share/bash-completion/completions/parsegate"
"$parsegate" completion zsh >"$share/zsh/site-functions/_parsegate"
"$parsegate" completion fish >"$share/fish/vendor_completions.d/parsegate.fish"
git ls-files -z -- ':(glob)*.md' docs examples xdp/deploy/lockout.p4 ':!*_test.go' | tar -c --null -T - | tar -x -C "$doc"
{ cat LICENSE && library_licences; } >"$doc/copyright"

# lay_out DIR ARCH PREFIX fills DIR with what is to be installed at PREFIX.
lay_out() {
	mkdir -p "$1/lib/systemd/system"
	cp -R "$stage/$2/bin" "$share" "$1"
	sed "s|/usr/local/bin/|$3/bin/|; s|Copy it to /etc/systemd/system, then:|To enable it:|" \
		examples/systemd/parsegate@.service >"$1/lib/systemd/system/parsegate@.service"
	chmod -R u=rwX,go=rX "$1"
}

for arch in ${ARCHS:-amd64 arm64}; do
	compile "$arch" linux "$arch"

	name=parsegate_${version}_linux_$arch
	lay_out "$stage/$name" "$arch" /usr/local
	tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -czf "dist/$name.tar.gz" "$name"

	root=$stage/deb-$arch
	lay_out "$root/usr" "$arch" /usr
	mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
	mkdir "$root/DEBIAN"
	(cd "$root" && find usr -type f | sort | xargs md5sum >DEBIAN/md5sums)
	cat >"$root/DEBIAN/control" <<-END
		Package: parsegate
		Version: $deb_version
		Architecture: $arch
		Maintainer: $maintainer
		Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f1)
		Section: net
		Priority: optional
		Description: prover and compiler of packet parsers
		 parsegate proves what a parser does on every packet, or shows the packet on
		 which it goes wrong. It reads XDP and TC objects, P4 and Verilog. From P4 it
		 also compiles XDP, TC and Verilog, proves the result, and deploys it.
	END
	dpkg-deb --root-owner-group -Zgzip --build "$root" "dist/parsegate_${deb_version}_$arch.deb" >/dev/null
done

(cd dist && sha256sum parsegate_* >SHA256SUMS)
ls -1 dist/*
