# shellcheck shell=bash
# Knows what must exist, from the actors' own records, and compares that with the host. It never
# asks sweepsafe.
#
# held/ID reserves an id. Its maker appends "NAME VALUE" once each of these is true:
#
#   holder    `daemon`, or a job, which holds its agents until jobs/JOB/ended exists
#   token     tells this lifetime from others of the id; home, key and rundir each contain it
#   uid, home, key, rundir, pid
#   userdel   its holder has begun to delete the account

declare -A record

# record_read ID: fills $record, and fails unless somebody holds the agent.
record_read() {
    local name value
    record=()
    while read -r name value; do
        record[$name]=$value
    done 2>/dev/null <"$STAGE/held/$1" || return
    [[ ${record[token]:-} && ! -e $STAGE/jobs/${record[holder]}/ended ]]
}

# record_add ID NAME VALUE
record_add() {
    echo "$2 $3" >>"$STAGE/held/$1"
}

# account_find ID: sets $uid.
account_find() {
    local row=$'\n'"bunker-$1:x:([0-9]+):"
    [[ $(</etc/passwd) =~ $row ]] && uid=${BASH_REMATCH[1]}
}

# holds_token FILE
holds_token() {
    local found
    read -r found 2>/dev/null <"$1" && [[ $found == "${record[token]}" ]]
}

# oracle_check ID: the first invariant. A held agent has all that it was given.
oracle_check() {
    local lost=() uid part token
    record_read "$1" || return 0
    if [[ ${record[uid]:-} ]] && ! { account_find "$1" && [[ $uid == "${record[uid]}" ]]; }; then
        lost+=(account)
    fi
    for part in home key rundir; do
        if [[ ${record[$part]:-} ]] && ! holds_token "${record[$part]}"; then lost+=("$part"); fi
    done
    if [[ ${record[pid]:-} ]] && ! running "${record[pid]}"; then lost+=(process); fi
    ((${#lost[@]} > 0)) || return 0

    # A holder lets go before anything may be taken, so a loss counts if it has not done so yet.
    token=${record[token]}
    if record_read "$1" && [[ ${record[token]} == "$token" ]]; then
        fault losses "$1, held by ${record[holder]}, lost its ${lost[*]}"
    fi
}

# oracle_check_all HOLDER|anybody
oracle_check_all() {
    local path
    for path in "$STAGE"/held/*; do
        if record_read "${path##*/}" && [[ $1 == anybody || $1 == "${record[holder]}" ]]; then
            oracle_check "${path##*/}"
        fi
    done
}

# oracle_leftovers: the second invariant. Prints "ID WHAT" for each trace of an agent that nobody
# holds, and "- WHAT" for each process that is neither root's nor a held agent's.
oracle_leftovers() {
    local path id what pid uid
    local -A pids=()
    {
        grep -o '^bunker-[^:]*' /etc/{passwd,shadow,group,gshadow,subuid,subgid} |
            sed -E 's/(.*):bunker-(.*)/\2 a row in \1/' || true
        find /home /etc/bunkerd/ssh /run/bunker -mindepth 1 -maxdepth 1 -not -name '.sweepsafe*' \
            -printf '%f %p\n' | sed 's/^bunker-//'
    } | while read -r id what; do
        [[ -e $STAGE/held/$id ]] || echo "$id $what"
    done
    for path in "$STAGE"/held/*; do
        if record_read "${path##*/}"; then pids[${record[pid]:-none}]=held; fi
    done
    ps -e -o pid=,uid= | while read -r pid uid; do
        if ((uid != 0)) && [[ ! ${pids[$pid]:-} ]] && running "$pid"; then
            echo "- process $pid of uid $uid"
        fi
    done
}
