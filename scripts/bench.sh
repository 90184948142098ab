#!/bin/sh
# Runs the Go benchmarks, then times compiled parsers beside clang's in the kernel.
set -eu
cd "$(dirname "$0")/.."

# One package at a time, so that benchmarks do not compete for the CPU.
go test -p 1 -timeout 60m -run '^$' -bench . -skip 'AgainstClang|AgainstPlain' ./...
# CI=true turns missing privilege or a missing clang into an error rather than silence.
CI=true go test -run '^$' -bench 'AgainstClang|AgainstPlain' -benchtime 1x ./bench
