#!/usr/bin/env bats
# Input beyond a stated limit gets a clear refusal, within bounded memory, and removes nothing.

load ../host/bats

MIB=$((1024 * 1024))

setup() {
    host_setup
    tenant neighbour
    job_begin ci
    job ci spawn leak
    run_id=$(job_run ci)
}

# capped MEBIBYTES COMMAND...: captures sweepsafe, with no more than that much writable memory.
capped() {
    capture prlimit --data=$(($1 * MIB)) sweepsafe "${@:2}"
}

capped_sweep() {
    capped "$1" sweep --run "$run_id" --enforce --format json
}

# Only the limit kept the leak: once the input is mended, the same sweep takes it.
expect_only_the_limit_kept_it() {
    intact leak neighbour
    "$@"
    capped_sweep 64
    expect_report 0 leak=DELETED neighbour=KEPT_LIVE
    gone leak
    intact neighbour
}

# pad FILE BYTES: fills a configuration up to that size with a comment.
pad() {
    local size
    size=$(stat --format %s "$1")
    head --bytes $(($2 - size)) /dev/zero | tr '\0' '#' >>"$1"
}

# probes COUNT: a drop-in with that many.
probes() {
    seq --format $'[probe p%g]\ncommand = echo neighbour' "$1" | drop_in many
}

@test "an answer that never ends is a failed probe" {
    bunker_does "yes '  neighbour  running'"
    capped_sweep 192
    expect_report 3 leak=KEPT_UNSURE
    expect_json '.probes[0] | .ok == false and (.error | test("64 MiB"))'
    expect_only_the_limit_kept_it bunker_mode healthy
}

@test "an answer of 64 MiB is believed, and one byte more is not" {
    bunker_does "{ table; yes ''; } | head --bytes $((64 * MIB + 1))" 'exit 0'
    capped_sweep 192
    expect_report 3 leak=KEPT_UNSURE
    intact leak
    bunker_does "{ table; yes ''; } | head --bytes $((64 * MIB))" 'exit 0'
    capped_sweep 192
    expect_report 0 leak=DELETED neighbour=KEPT_LIVE
    intact neighbour
}

@test "an answer with more than a million names is a failed probe" {
    bunker_does "seq --format '  n%.0f  running' 1000001" "echo 'Total: 1000001 agents'"
    capped_sweep 256
    expect_report 3 leak=KEPT_UNSURE
    expect_json '.probes[0].error | test("limit of 1000000 names")'
    expect_only_the_limit_kept_it bunker_mode healthy
}

@test "a flood on a probe's stderr costs no memory and no room in the report" {
    bunker_does "yes complaint | head --bytes $((128 * MIB)) >&2" 'exit 1'
    capped_sweep 64
    expect_report 3 leak=KEPT_UNSURE
    expect_json '.probes[0].error | test("complaint") and length < 1000'
    expect_only_the_limit_kept_it bunker_mode healthy
}

@test "a configuration of 1 MiB is read, and one byte more is refused" {
    pad "$CONFIG" $((MIB + 1))
    capped_sweep 64
    expect_status 2
    expect_stderr "$CONFIG:1: .*limit of 1 MiB"
    expect_only_the_limit_kept_it truncate --size $MIB "$CONFIG"
}

@test "a drop-in of many gigabytes is refused without being read" {
    drop_in huge </dev/null
    truncate --size 64G /etc/sweepsafe/conf.d/huge.conf
    capped_sweep 64
    expect_status 2
    expect_stderr 'huge.conf:1: .*limit of 1 MiB'
    expect_only_the_limit_kept_it rm /etc/sweepsafe/conf.d/huge.conf
}

@test "64 probes are asked, and a 65th is refused" {
    probes 64
    capped_sweep 64
    expect_status 2
    expect_stderr 'many.conf:127: more than 64 probes'
    intact leak
    probes 63
    capped_sweep 192
    expect_report 0 leak=DELETED neighbour=KEPT_LIVE
    expect_json '[.probes[] | select(.ok)] | length == 64'
    intact neighbour
}

@test "more than 100,000 agents are refused by snapshot, sweep and reap" {
    # So many writes may be more than the watcher can follow.
    configure policy.settle=0
    (cd /etc/bunkerd/ssh && seq --format n%.0f 99999 | xargs touch)
    for command in snapshot "sweep --enforce --run $run_id" 'reap --enforce'; do
        # shellcheck disable=SC2086 # several words
        capped 128 $command
        expect_status 1
        expect_stderr 'limit of 100000 agents'
    done
    expect_equal "$(find /etc/bunkerd/ssh -name 'n[0-9]*' | wc -l)" 99999
    expect_only_the_limit_kept_it find /etc/bunkerd/ssh -name 'n[0-9]*' -delete
}

@test "a passwd file above 64 MiB is an error, not a host without accounts" {
    size=$(stat --format %s /etc/passwd)
    truncate --size 64G /etc/passwd
    capped_sweep 192
    truncate --size "$size" /etc/passwd
    expect_status 1
    expect_stderr '/etc/passwd.*64 MiB'
    intact leak neighbour
    capped 64 reap --enforce --only leak --format json
    expect_report 0 leak=KEPT_PEER
}

@test "a list for --only-from above 16 MiB is refused whole" {
    job_kill ci
    yes leak | head --bytes $((16 * MIB + 1)) >list
    capped 96 reap --enforce --only-from list
    expect_status 2
    expect_stderr 'limit of 16 MiB'
    expect_only_the_limit_kept_it true
}
