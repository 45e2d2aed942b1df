#!/bin/bash
# Runs the tests that need root, and sweeps what they leak from an EXIT trap. Arguments go to
# `go test`, and its exit status is this script's.
#
# A job that is killed never reaches the trap, and leaves its leaks to `sweepsafe reap`.
# root-suite-run.sh also cleans up after a cancelled job.
set -euo pipefail

run=$(sweepsafe snapshot --owner $$) || exit
trap 'sweepsafe sweep --run "$run" --enforce || true' EXIT

go test -count=1 "$@" ./...
