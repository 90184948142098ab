#!/bin/sh
# Tests the plain build, then the z3 build of the packages whose tests re-check with Z3.
set -eu
cd "$(dirname "$0")/.."
status=0

# These take longest and mostly keep to one core, so they start first.
longest="./xdp/deploy ./internal/stock"

echo "== tests, plain build"
CGO_ENABLED=0 go test -timeout 20m $longest ./... || status=1

if sh scripts/have-z3.sh; then
	echo "== tests, z3 build"
	go test -timeout 20m -tags z3 . ./cmd/parsegate ./internal/smt/z3 || status=1
else
	echo "The z3 build was not tested: a trial compile against Z3 failed."
	[ "${CI:-}" != true ] || status=1
fi

if [ "$(id -u)" != 0 ]; then
	echo "Kernel tests skip without privilege. To run them: sudo env \"PATH=\$PATH\" make test"
fi
exit $status
