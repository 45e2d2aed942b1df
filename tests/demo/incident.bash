# shellcheck shell=bash
# The first act: a CI job leaks an agent while a daemon serves tenants. This shell is the daemon,
# and a child of it is the job.

agents=(tenant spawning old leak)
# For each: what happens to it, its verdicts when dry and when enforced, and its state afterwards.
declare -A plot=(
    [tenant]='spawned in mid-run, listed:KEPT_LIVE KEPT_LIVE present'
    [spawning]='in mid-spawn, not yet listed:KEPT_YOUNG KEPT_YOUNG present'
    [old]='there at the start, not listed:KEPT_SNAPSHOT KEPT_SNAPSHOT present'
    [leak]='leaked by the job:WOULD_DELETE DELETED gone'
)

# part_name KIND ID
part_name() {
    case $1 in
    user) echo "bunker-$2" ;;
    key) echo "$root/etc/bunkerd/ssh/$2" ;;
    rundir) echo "$root/run/bunker/$2" ;;
    esac
}

# part_state KIND ID
part_state() {
    local name
    name=$(part_name "$1" "$2")
    if [[ $1 == user ]]; then getent passwd "$name" >/dev/null; else [[ -e $name ]]; fi &&
        echo present || echo gone
}

has_accounts() {
    [[ ${kinds[0]} == user ]]
}

key_write() {
    echo "key of $1" >"$(part_name key "$1")"
}

spawn() {
    if has_accounts; then useradd --create-home "$(part_name user "$1")"; fi
    key_write "$1"
    mkdir "$(part_name rundir "$1")"
}

# stage_set SETTLE
stage_set() {
    local kind
    mkdir -p "$root/etc/bunkerd/ssh" "$root/run/bunker"
    : >"$registry"
    {
        echo '[scope]'
        for kind in "${kinds[@]}"; do echo "$kind = $(part_name "$kind" '{id}')"; done
        printf '%s\n' '[policy]' "settle = $1" '[probe bunkerd]' "command = cat ${registry@Q}" 'empty = ^$'
    } | install -m 644 /dev/stdin "$config"
    say 'The configuration:' ''
    sed 's/^/    /' "$config"
}

# Prints its run's id once it has leaked, and ends at a line on stdin. Its sweep reports in JSON.
ci_job() {
    local owner=$BASHPID
    run=$(sweepsafe snapshot --owner "$owner" "${places[@]}") || exit
    trap 'sweepsafe sweep --run "$run" --enforce --format json --output "$enforced" "${places[@]}"' EXIT
    (spawn leak)
    echo "$run"
    read -r
}

# reported FILE KIND ID: the verdict of the agent that the report gives this part to.
reported() {
    jq --raw-output --arg kind "$2" --arg name "$(part_name "$2" "$3")" \
        'first(.agents[] | select(any(.parts[]; .kind == $kind and .name == $name)).verdict) // "unreported"' "$1"
}

table_show() {
    local row='%-9s %-31s %-7s %-14s %-14s %s\n' id kind found
    # shellcheck disable=SC2059 # one layout for all rows
    printf "\n$row" AGENT STORY PART 'DRY RUN' ENFORCED 'NOW'
    for id in "${agents[@]}"; do
        for kind in "${kinds[@]}"; do
            found=("$(reported "$dry" "$kind" "$id")" "$(reported "$enforced" "$kind" "$id")"
                "$(part_state "$kind" "$id")")
            # shellcheck disable=SC2059
            printf "$row" "$id" "${plot[$id]%:*}" "$kind" "${found[@]}"
            outcome "the $kind of $id" "${found[*]}" "${plot[$id]#*:}"
        done
    done
}

# incident_play ROOT SETTLE KIND...: every path lies below ROOT. Without accounts there may be no
# watcher either, so SETTLE, in seconds, is then waited out.
incident_play() {
    local root=$1 settle=$2 kinds=("${@:3}") run job status=0
    local config=$root/etc/sweepsafe.conf registry=$root/etc/bunkerd/registry
    local dry=$root/run/dry.json enforced=$root/run/enforced.json
    local places=(--config "$config" --state-dir "$root/var/lib/sweepsafe")

    heading 'Act 1: a leak among tenants'
    stage_set "$settle"
    say '1. The agent "old" is here already, and nobody lists it.'
    spawn old
    echo '2. A CI job takes its snapshot. Its tests make "leak", and never remove it.'
    coproc JOB { ci_job; }
    job=$!
    read -r run <&"${JOB[0]}" || die 'the job could not open its run'
    if ! has_accounts; then
        echo "   Where no watcher sees who made it, a leak must be older than settle. Waiting $settle."
        sleep "$settle" 1s
    fi
    echo '3. Meanwhile the daemon spawns "tenant", and registers it.'
    spawn tenant
    echo tenant >>"$registry"
    echo '4. It starts on "spawning", which for now looks just like the leak: new, and unlisted.'
    spawn spawning

    say "\$ sweepsafe sweep --run $run"
    sweepsafe sweep --run "$run" "${places[@]}"
    sweepsafe sweep --run "$run" "${places[@]}" --format json --output "$dry"

    say '5. The job ends, and its EXIT trap sweeps with --enforce.' \
        '   From the two JSON reports, and a look at what is left:'
    # The spawn is still going on, however long the reports took.
    key_write spawning
    echo >&"${JOB[1]}"
    wait "$job" || status=$?
    table_show
    outcome "the job's exit status" "$status" 0

    say '$ sweepsafe why leak'
    sweepsafe why leak "${places[@]}"
}
