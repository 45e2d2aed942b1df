#!/bin/bash
# Sweeps the run that job-started.sh opened, and adds the report to the job's log and summary.
# Trouble here is a warning and does not fail the job; `sweepsafe reap` finishes the work.
set -euo pipefail

name=github-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT-$PPID

# The runner's user writes the summary, so that root never opens a path from the job's environment.
sudo --non-interactive sweepsafe sweep --run "$name" --enforce --format markdown |
    tee --append "${GITHUB_STEP_SUMMARY:-/dev/null}" ||
    echo "::warning::sweepsafe did not finish cleaning up; run 'sudo sweepsafe audit' on this runner"
