# shellcheck shell=bash
# Runs sweepsafe's enforcing commands, cuts some of them off, and notes what they reported.

# shellcheck disable=SC2206 # several flags
CLEANER_FLAGS=(--format json ${SOAK_CLEANER_FLAGS?})
# The keys that the next command is likely to remove.
keys=()

# cleaner_kill PID KEY...: kills it at a random moment, or as soon as one of the keys has gone,
# which is in the middle of a removal.
cleaner_kill() {
    local pid=$1 key
    shift
    if chance 30; then
        nap $((RANDOM % 100 + 1))
        set -- /nonexistent
    fi
    while running "$pid"; do
        for key; do
            if [[ ! -e $key ]]; then
                kill -KILL "$pid" 2>/dev/null || true
                if account_find "${key##*/}"; then event removal-cut-off "${key##*/}"; fi
                return
            fi
        done
        nap 2
    done
}

# failure_note ID REASON: fails unless this chaos can force that on a sweep. The soak expects those
# to be rare, and the oracle still has to find no loss and no leak.
failure_note() {
    case $2 in
    # This befalls a whole batch, so it counts once for each report.
    'left: the account '*', since passwd was locked until the deadline') locked_out=$1 ;;
    # As when a cut-off removal's id is a brief tenant's, between an answer and the look.
    'listed by '*'; its removal cannot be undone: its uid '*' is taken by '*) event failed-uid-taken "$1" ;;
    *) return 1 ;;
    esac
}

# cleaner_account COMMAND STATUS REPORT: sets $listed to the ids that it saw listed, and $doubted
# to those that it kept for a sign of life.
cleaner_account() {
    local verdict id reason locked_out=
    listed=() doubted=()
    case $2 in
    0 | 1 | 3) ;;
    137) event "$1-killed" ;;
    *) fault cleaner "$1 ended with status $2" ;;
    esac
    [[ -s $3 ]] || return 0
    while read -r verdict id reason; do
        case $verdict in
        KEPT_LIVE) listed+=("$id") ;;
        ERROR) fault cleaner "$1: $reason" ;;
        FAILED) failure_note "$id" "$reason" || fault cleaner "$1 failed on $id: $reason" ;;
        *) event "$1:$verdict" "$id" ;;
        esac
        case $verdict:$reason in
        KEPT_BUSY:*"--only $id"*) doubted+=("$id") ;;
        DELETED:'an orphan at every pass'*) event orphan-aged-out "$id" ;;
        esac
    done < <(jq --raw-output '(.agents[] | "\(.verdict) \(.id) \(.reason)"),
        (.strays[] | select(.verdict | test("DELETED|FAILED")) |
            "\(.verdict | sub("DELETED"; "stray-DELETED")) \(.kind) \(.reason)"), "ERROR - \(.errors[])"' "$3")
    if [[ $locked_out ]]; then event failed-passwd-locked "$locked_out"; fi
    rm "$3"
}

# clean COMMAND KILL-PERCENT [FLAG...]
clean() {
    local report=$STAGE/reports/$$ pid result=0
    sweepsafe "$1" "${CLEANER_FLAGS[@]}" --output "$report" "${@:3}" &>>"$STAGE/output" &
    pid=$!
    if chance "$2"; then cleaner_kill "$pid" "${keys[@]}"; fi
    wait "$pid" 2>/dev/null || result=$?
    if ((result == 1)) && [[ ! -s $report ]]; then fault cleaner "$1 failed without a report"; fi
    cleaner_account "$1" "$result" "$report"
}

# operator_review: after a reap, does as its reasons say for the agents that nobody wants.
operator_review() {
    local id reserved=()
    set -o noclobber
    for id in "${doubted[@]}"; do
        if echo 'holder operator' 2>/dev/null >"$STAGE/held/$id"; then reserved+=("$id"); fi
    done
    set +o noclobber
    ((${#reserved[@]} > 0)) || return 0
    event operator-chose
    clean reap 0 "${reserved[@]/#/--only=}"
    rm "${reserved[@]/#/$STAGE/held/}"
}
