# shellcheck shell=bash
# Tells a disposable host from a real one. The evidence comes from the kernel, so no variable or
# stray file can stand in for it.

on_throwaway_host() {
    grep -qs ' /usr/local .* - tmpfs sweepsafe-throwaway-host ' /proc/1/mountinfo
}

in_test_vm() {
    grep -qs ' sweepsafe_test_case=' /proc/cmdline
}

require_disposable_host() {
    on_throwaway_host || in_test_vm || {
        echo 'Refusing to start: this creates and deletes users, and the host is not disposable.' >&2
        echo 'Use tests/run-bats, tests/host/throwaway-host or tests/vm/run.' >&2
        exit 1
    }
}

require_test_vm() {
    in_test_vm || {
        echo 'Refusing to start outside the test VM; use tests/vm/run.' >&2
        exit 1
    }
}
