#!/usr/bin/env bats
# `stamp` and `verify`: a verdict belongs to its own build.
# shellcheck disable=SC2016 # commands expand their own variables
# shellcheck disable=SC2154 # capture sets $stderr

load ../host/bats
load ../host/runs

BLOCK_BYTES=$((128 * 1024))

# The test's own shell takes on the variables of one run, and knows the token of another.
setup() {
    host_setup
    lanes_only
    read -r other_run other_token < <(sweepsafe run -- printenv SWEEPSAFE_RUN SWEEPSAFE_TOKEN | xargs)
    sweepsafe run --name ours -- env | sed -n 's/^SWEEPSAFE_\(RUN\|DIR\|TOKEN\)=/export &/p' >variables
    # shellcheck source=/dev/null
    source variables
    echo build >kernel
}

leave_run() {
    unset SWEEPSAFE_RUN SWEEPSAFE_DIR SWEEPSAFE_TOKEN
}

# accepted ARGUMENT...
accepted() {
    capture sweepsafe verify "$@"
    expect_status 0 && expect_equal "$output$stderr" ''
}

# refused REGEX ARGUMENT...
refused() {
    capture sweepsafe verify "${@:2}"
    expect_status 5 && expect_stderr "$1"
}

# built SCRIPT [FLAG...]: captures a run called `gate` that stamps the kernel, then runs bash code.
built() {
    leave_run
    capture sweepsafe run --name gate "${@:2}" -- bash -ec "sweepsafe stamp $SCRATCH/kernel; $1"
}

@test "a file passes by this run's token or by lying in its lane" {
    sweepsafe stamp kernel
    mkdir "$SWEEPSAFE_DIR/deep"
    echo "PASS $SWEEPSAFE_TOKEN" >signed
    echo PASS | tee stray "$SWEEPSAFE_DIR/deep/log"
    accepted signed "$SWEEPSAFE_DIR/deep/log"
    accepted --need-token signed
    refused "log lacks this run's token; have the test print" --need-token "$SWEEPSAFE_DIR/deep/log"
    refused "stray lacks this run's token and lies outside its lane" signed stray signed
    cd "$SWEEPSAFE_DIR/deep"
    accepted log
}

@test "another run's token is refused and named, wherever the file lies and whatever else it holds" {
    sweepsafe stamp kernel
    echo "PASS $other_token" >"$SWEEPSAFE_DIR/copied"
    echo "$SWEEPSAFE_TOKEN$other_token" >after
    echo "$other_token$SWEEPSAFE_TOKEN" >before
    for file in "$SWEEPSAFE_DIR/copied" after before; do
        refused "$file holds the token of another run, $other_run" "$file"
    done
}

@test "what only resembles a token counts for neither side" {
    sweepsafe stamp kernel
    printf '%s\n' "${other_token%?}" "${other_token%?}g" "${other_token/_${other_run}_/_$other_run-}" \
        "${other_token/$other_run/a-b-c-d-}" "sweepsafe_$SWEEPSAFE_RUN" "${SWEEPSAFE_TOKEN%?}" >log
    refused "lacks this run's token" log
    printf 'sweepsafe_sweepsafe_%s' "$SWEEPSAFE_TOKEN" >>log
    accepted log
    printf 'sweepsafe_%s_%032d' "$SWEEPSAFE_RUN" 0 >guessed
    refused guessed guessed
}

@test "a token is found at every offset across two reads" {
    sweepsafe stamp kernel
    for ((cut = 0; cut <= ${#SWEEPSAFE_TOKEN}; cut++)); do
        printf "%$((BLOCK_BYTES - cut))s%s" '' "$SWEEPSAFE_TOKEN" >"log$cut"
    done
    accepted --need-token log*
    for cut in 1 25 $((${#other_token} - 1)); do
        printf "%-$((2 * BLOCK_BYTES - cut))s%s" "$SWEEPSAFE_TOKEN" "$other_token" >mixed
        refused "another run, $other_run" mixed
    done
}

@test "a token is found in binary output" {
    sweepsafe stamp kernel
    { head -c 300K /dev/urandom; printf '\0\377%s\0\033[0m' "$SWEEPSAFE_TOKEN"; } >log
    accepted --need-token log
    printf '\0\0%s\377' "$other_token" >>log
    refused "another run, $other_run" log
}

@test "a log of 2 GiB and a large build are read within 32 MiB of memory" {
    truncate --size 64M kernel
    prlimit --data=$((32 << 20)) sweepsafe stamp kernel
    truncate --size 2G log
    echo "$SWEEPSAFE_TOKEN" >>log
    prlimit --data=$((32 << 20)) --as=$((256 << 20)) sweepsafe verify --need-token log
}

@test "a file from before the stamp is refused, however it is renamed or dated" {
    echo "$SWEEPSAFE_TOKEN" | tee early renamed future "$SWEEPSAFE_DIR/early"
    touch --date '+1 day' future
    sweepsafe stamp kernel
    mv renamed moved
    cp --preserve early copied
    for file in early moved future copied "$SWEEPSAFE_DIR/early"; do
        refused "$file was written before the stamp" "$file"
    done
}

@test "a file written right after the stamp is never taken for an earlier one" {
    for _ in {1..20}; do
        sweepsafe stamp kernel
        echo "$SWEEPSAFE_TOKEN" >log
        sweepsafe verify log
    done
}

@test "without a stamp nothing passes" {
    echo "$SWEEPSAFE_TOKEN" >log
    refused "run $SWEEPSAFE_RUN stamped no build; call .sweepsafe stamp" log
    capture sweepsafe stamp kernel absent
    expect_status 1
    expect_stderr 'cannot stamp absent'
    refused 'stamped no build' log
}

@test "every stamped file must keep its content, and only its content" {
    echo one >$'odd name\n\\x\xff'
    sweepsafe stamp kernel
    sweepsafe stamp odd*
    echo "$SWEEPSAFE_TOKEN" >log
    cp kernel same && mv same kernel
    (cd / && accepted "$SCRATCH/log")
    echo two >odd*
    refused 'the build changed after the stamp: .*odd name.*another SHA-256' log
    expect_plain_text "$stderr"
    echo one >odd*
    rm kernel
    refused 'the build changed after the stamp: .*kernel: .*No such file' log
}

@test "a stamped link that is pointed at another build is noticed" {
    echo other >kernel2
    ln -s kernel current
    sweepsafe stamp current
    echo "$SWEEPSAFE_TOKEN" >log
    accepted log
    ln -sfn kernel2 current
    refused 'build changed' log
}

@test "stamping a rebuild voids the output of the first build" {
    sweepsafe stamp kernel
    echo "$SWEEPSAFE_TOKEN" >first
    echo rebuilt >kernel
    sweepsafe stamp kernel
    echo "$SWEEPSAFE_TOKEN" >second
    refused 'before the stamp' first
    accepted second
}

@test "stamps made side by side are all kept" {
    for n in {1..12}; do echo "$n" >"part$n"; done
    printf '%s\n' part* | xargs -n 1 -P 12 sweepsafe stamp
    echo "$SWEEPSAFE_TOKEN" >log
    accepted log
    for n in {1..12}; do
        echo changed >"part$n"
        refused "part$n: " log
        echo "$n" >"part$n"
    done
}

@test "a link or a mount does not bring a file into the lane" {
    sweepsafe stamp kernel
    mkdir outside "$SWEEPSAFE_DIR"{/bound,-twin}
    echo PASS | tee outside/log twice "$SWEEPSAFE_DIR"{/own,/file,-twin/log}
    cd "$SWEEPSAFE_DIR"
    ln -s "$SCRATCH/outside/log" soft
    ln -s "$SCRATCH/outside" through
    ln "$SCRATCH/twice" hard
    mount --bind "$SCRATCH/outside" bound
    mount --bind "$SCRATCH/outside/log" file
    for file in soft through/log hard bound/log file "$PWD-twin/log" "$PWD/../../scratch/outside/log"; do
        refused 'lies outside its lane' "$file"
    done
    ln -s "$PWD/own" "$SCRATCH/inward"
    accepted "$SCRATCH/inward"
}

@test "standing in the lane does not make a file elsewhere the lane's" {
    built "echo PASS >$SCRATCH/stray"'; for place in "$SWEEPSAFE_DIR" /tmp; do
        cd "$place"; sweepsafe verify "$SCRATCH/stray" || echo $?; done' --private-tmp
    expect_equal "$(xargs <<<"$output")" '5 5'
}

@test "what is missing or is no regular file is refused without waiting" {
    sweepsafe stamp kernel
    cd "$SWEEPSAFE_DIR"
    mkfifo pipe
    refused 'absent cannot be opened' absent
    for file in pipe . /dev/zero; do
        refused 'is not a regular file' "$file"
        refute sweepsafe stamp "$file"
    done
}

@test "a job may empty its lane and still verify" {
    sweepsafe stamp kernel
    find "$SWEEPSAFE_DIR" -mindepth 1 -delete
    echo PASS >"$SWEEPSAFE_DIR/log"
    accepted "$SWEEPSAFE_DIR/log"
}

@test "damaged stamps, a damaged lane and a newer lane format are refused" {
    top=${SWEEPSAFE_DIR%/*}
    sweepsafe stamp kernel
    echo "$SWEEPSAFE_TOKEN" >log
    whole=$(<"$top/stamps")
    for damage in "$whole" "$whole"$'\njunk\n' "${whole/ / x}"$'\n'; do
        printf %s "$damage" >"$top/stamps"
        refused 'stamps is damaged' log
    done
    echo "$whole" >"$top/stamps"
    accepted log
    about=$(<"$top/about")
    for damage in "2${about#1}" "${about%%$'\n'sweepsafe_*}" ''; do
        printf %s "$damage" >"$top/about"
        for command in stamp verify; do
            capture sweepsafe "$command" log
            expect_status 1
            expect_stderr 'damaged, or from a newer sweepsafe'
        done
    done
}

@test "outside a run, --run finds the lane by id or name" {
    id=$SWEEPSAFE_RUN lane=$SWEEPSAFE_DIR
    leave_run
    sweepsafe stamp --run ours kernel
    echo PASS >"$lane/log"
    accepted --run ours "$lane/log"
    accepted --run "$id" "$lane/log"
    SWEEPSAFE_RUN=$id accepted "$lane/log"
    sweepsafe stamp --run "$other_run" kernel
    echo PASS >"$lane/log"
    SWEEPSAFE_RUN=$id SWEEPSAFE_DIR=$lane refused 'outside its lane' --run "$other_run" "$lane/log"
}

@test "with no run, an unknown run or a run without a lane, verify says what to do" {
    leave_run
    capture sweepsafe verify kernel
    expect_status 2
    expect_stderr 'not inside `sweepsafe run`; name a run with --run'
    capture sweepsafe verify --run nothing kernel
    expect_status 1
    expect_stderr 'there is no run nothing'
    lanes_only policy.keep_lanes=0
    sweepsafe run -- true
    capture sweepsafe verify --run ours kernel
    expect_status 1
    expect_stderr 'has no lane.*keep_lanes'
}

@test "a --user command stamps and verifies without the database" {
    useradd ci
    built 'echo PASS >/tmp/log; sweepsafe verify /tmp/log; cd /tmp; sweepsafe verify log' --user ci --private-tmp
    expect_status 0
    accepted --run gate /tmp/log
}

@test "after the run, /tmp paths mean the lane's and not the host's" {
    built 'echo build >/tmp/image; cd /tmp; sweepsafe stamp image; echo PASS >log' --private-tmp
    expect_status 0
    echo "$other_token" | tee /tmp/{image,log,planted}
    accepted --run gate /tmp/log //tmp/./log
    refused 'cannot be opened' --run gate /tmp/planted
    cd /tmp
    accepted --run gate log
}

@test "after the run, a link within the private /tmp still leads to the lane's file" {
    built 'echo PASS >/tmp/log.1; ln -s /tmp/log.1 /tmp/latest; sweepsafe verify /tmp/latest' --private-tmp
    expect_status 0
    accepted --run gate /tmp/latest
}

@test "a shared path is not in the lane, during the run or after it" {
    share=$'/tmp/shared\n\\dir'
    mkdir "$share"
    touch /tmp/file
    built 'cd /tmp/shared*; echo PASS | tee plain /tmp/file; echo "$SWEEPSAFE_TOKEN" >signed
        for file in plain "$PWD/plain" /tmp/file signed; do sweepsafe verify "$file" || echo $?; done' \
        --private-tmp --share "$share" --share /tmp/file
    expect_equal "$(xargs <<<"$output")" 'PASS 5 5 5'
    refused 'outside its lane' --run gate "$share/plain"
    refused 'outside its lane' --run gate /tmp/file
    accepted --run gate "$share/signed"
}
