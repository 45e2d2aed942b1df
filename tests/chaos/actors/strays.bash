# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # the actors use what this sets, and set $actor
# Makes strays, for the jobs and the bystander alike, and checks on them. A maker's name is in each.

# A job's own daemon may be in mid-spawn, which an operator would have to say.
STRAY_FLAGS=(--strays 'process,tmp,ipc,netns' --protect process:daemon)

# strays_make MAKER: a file, a directory, a process, a segment and perhaps a namespace.
strays_make() {
    local name=stray-$1 line
    : >"/tmp/$name"
    mkdir "/var/tmp/$name"
    (exec setsid bash -c "exec -a $name sleep infinity" &>/dev/null) &
    stray_pid=$!
    disown "$stray_pid"
    line=$(ipcmk --shmem 4096)
    echo "${line##* } $1" >"$STAGE/segments/$1"
    stray_files=("/tmp/$name" "/var/tmp/$name")
    if chance 20; then
        ip netns add "$name"
        stray_files+=("/run/netns/$name")
    fi
    event strays-made
}

# directory_share: the job's directory gets a file from the guest, deep down or as an append.
directory_share() {
    local base=/var/tmp/stray-$actor/work
    mkdir -p "$base/a" && : >"$base/log"
    # What comes within moments of a directory cannot be told from its maker's work.
    nap 300
    ln -s "$base" "$STAGE/shared/$actor"
    until [[ ! -L $STAGE/shared/$actor ]] || stopping; do nap 20; done
}

# The service is a copy of sleep, with no socket. It notes its pid once it is out of the job's group.
service_start() {
    # shellcheck disable=SC2016 # for its shell
    setsid --fork sh -c 'echo $$ >"$0/$$"; mv "$0/$$" "$0/pid"; exec "$0/relay" infinity' \
        "$STAGE/service" &>/dev/null
}

# service_pid: prints it, once the service is up.
service_pid() {
    local pid name
    { read -r pid <"$STAGE/service/pid" && read -r name <"/proc/$pid/comm"; } 2>/dev/null || return 0
    if [[ $name == relay ]]; then echo "$pid"; fi
}

# service_restart PID: replaces the one that ran before the job's snapshot, unless another job has.
service_restart() {
    [[ $1 ]] && mkdir "$STAGE/service/stopped-$1" 2>/dev/null || return 0
    kill "$1"
    while running "$1"; do nap 10; done
    service_start
    event service-restarted
}

segment_exists() {
    [[ $(</proc/sysvipc/shm) =~ $'\n'\ *-?[0-9]+\ +$1\  ]]
}

# strays_check MAKER: all that its last strays_make made is still there.
strays_check() {
    local lost=() path segment
    read -r segment _ <"$STAGE/segments/$1"
    for path in "${stray_files[@]}"; do [[ -e $path ]] || lost+=("$path"); done
    running "$stray_pid" || lost+=(process)
    segment_exists "$segment" || lost+=(segment)
    if ((${#lost[@]} > 0)) && [[ ! -e $STAGE/jobs/$1/ended ]]; then
        fault losses "$1 lost its ${lost[*]}"
    fi
}

# strays_clear MAKER: for what no sweep is bound to take.
strays_clear() {
    local segment
    rm -rf "/tmp/stray-$1" "/var/tmp/stray-$1"
    if [[ -e /run/netns/stray-$1 ]]; then ip netns delete "stray-$1" 2>/dev/null || true; fi
    pkill --full --exact "stray-$1 infinity" || true
    if read -r segment _ 2>/dev/null <"$STAGE/segments/$1"; then
        ipcrm --shmem-id "$segment" 2>/dev/null || true
    fi
    rm -f "$STAGE/segments/$1"
}

# strays_leftovers: prints "- WHAT" for each that is still there.
strays_leftovers() {
    local path segment maker
    for path in /{tmp,var/tmp,run/netns}/stray-*; do echo "- $path"; done
    pgrep --list-full '^stray-' --full | sed 's/^/- process /' || true
    for path in "$STAGE"/segments/*; do
        if read -r segment maker <"$path" && segment_exists "$segment"; then
            echo "- segment of $maker"
        else
            rm "$path"
        fi
    done
}
