# shellcheck shell=bash
# Makes agents as bunker does, and checks what is left of them. Whoever calls `spawn` is the maker:
# `spawn x` is somebody else's work, `job ci spawn x` is the job's.

as_root() {
    if ((EUID == 0)); then "$@"; else sudo --non-interactive "$@"; fi
}

# spawn ID... [-- USERADD-OPTION...]: account and home, then key, then run directory. It does not
# register them. A caller who is not root goes through sudo.
spawn() {
    local ids=() id
    while (($#)) && [[ $1 != -- ]]; do
        ids+=("$1")
        shift
    done
    for id in "${ids[@]}"; do
        spawn_user "$id" "${@:2}" && spawn_key "$id" && spawn_rundir "$id" || return
    done
}

# spawn_user ID [USERADD-OPTION...], spawn_key ID, spawn_rundir ID: the steps, one at a time.
spawn_user() {
    as_root useradd --create-home "${@:2}" "bunker-$1"
}

spawn_key() {
    as_root tee "/etc/bunkerd/ssh/$1" <<<"key-$1" >/dev/null
}

spawn_rundir() {
    as_root install -d -o "bunker-$1" "/run/bunker/$1"
}

# tenant ID...: spawns and registers.
tenant() {
    spawn "$@" && register "$@"
}

# uid_of ID: read from the file, as sweepsafe does.
uid_of() {
    LC_ALL=C awk -F: -v name="bunker-$1" '$1 == name { print $3; found = 1 } END { exit !found }' /etc/passwd
}

# start_as ID [COMMAND...]: starts a daemon (by default a sleep) as the agent, and prints its pid
# once it has the agent's uid. Needs root.
start_as() {
    local user=bunker-$1 uid pid
    uid=$(uid_of "$1") || fail "start_as: no account $user" || return
    shift
    (($#)) || set -- sleep infinity
    pid=$(cd / && detach setpriv --reuid "$uid" --regid "$(id -g "$user")" --clear-groups "$@") &&
        wait_until process_has_uid_or_ended "$pid" "$uid" && echo "$pid"
}

process_has_uid_or_ended() {
    grep -qsE "^Uid:\s+$2\s" "/proc/$1/status" || process_ended "$1"
}

# process_count UID: prints how many processes it has, zombies aside.
process_count() {
    ps -e -o uid=,stat= | awk -v uid="$1" '$1 == uid && $2 !~ /^Z/ { n++ } END { print n + 0 }'
}

# parts_of ID: prints those of "user home key rundir" that exist.
parts_of() {
    local found=() part
    if uid_of "$1" >/dev/null; then found+=(user); fi
    for part in "home:/home/bunker-$1" "key:/etc/bunkerd/ssh/$1" "rundir:/run/bunker/$1"; do
        if [[ -e ${part#*:} || -L ${part#*:} ]]; then found+=("${part%%:*}"); fi
    done
    echo "${found[*]}"
}

# expect_parts ID [PART...]: exactly these are left, in the order of parts_of.
expect_parts() {
    local got
    got=$(parts_of "$1")
    [[ $got == "${*:2}" ]] || fail "$1 should have [${*:2}] but has [$got]" ${output:+"last output: ${output:0:4000}"}
}

# intact ID...: all four parts exist.
intact() {
    local id
    (($#)) || fail 'intact: no id' || return
    for id; do expect_parts "$id" user home key rundir || return; done
}

# gone ID...: none of them does.
gone() {
    local id
    (($#)) || fail 'gone: no id' || return
    for id; do expect_parts "$id" || return; done
}
