#!/bin/bash
# Runs the tests that need root under `sweepsafe run`, which sweeps what they leak. Arguments go to
# `go test`, and its exit status is this script's.
#
# A cancelled GitHub job signals only the step's top process, so start this script with exec too:
#   run: exec ./root-suite-run.sh
exec sweepsafe run --enforce -- go test -count=1 "$@" ./...
