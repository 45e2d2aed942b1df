# shellcheck shell=bash
# What a bats file about removal loads, with `load ../host/removal-bats`. Every test starts beside
# a neighbour and /srv/data, and fails if either has changed by its end.

# shellcheck source=tests/host/bats.bash
source "${BASH_SOURCE[0]%/*}/bats.bash"
# shellcheck source=tests/host/removal.bash
source "$HOST_LIB/removal.bash"
# shellcheck source=tests/host/interruptions.bash
source "$HOST_LIB/interruptions.bash"

setup() {
    removal_setup
}

teardown() {
    removal_teardown
}
