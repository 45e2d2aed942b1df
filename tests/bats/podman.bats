#!/usr/bin/env bats
# What becomes of Podman's objects and of their processes, against a stand-in.
# shellcheck disable=SC2016 # the jobs expand their scripts

load ../host/bats
load ../host/runs
load ../host/engine

STORAGE=/var/lib/containers/storage

setup() {
    host_setup
    lanes_only
    install "$HARNESS/lib/podman" /usr/local/bin/podman
    mkdir -p "$STORAGE"/{overlay-containers,volumes} /etc/containers/networks
    podman run prod prod-data
}

# pids_of CONTAINER: prints its monitor's and its payload's.
pids_of() {
    cat "$STORAGE/overlay-containers/$(sha256sum <<<"$1" | cut -c1-64)/pids"
}

# expect_whole CONTAINER...
expect_whole() {
    local name monitor payload
    for name; do
        read -r monitor payload < <(pids_of "$name") && process_alive "$monitor" &&
            process_alive "$payload" || fail "the container $name has lost a process" || return
    done
}

@test "run ends no part of a container that its command started or restarted, and names what it ends" {
    job_script suite 'podman restart prod' 'podman run left' 'sleep 600 &' 'echo $! >sleeper' \
        '(exec -a containers-rootlessport sleep 601) &>/dev/null 3>&- 4>&- &' 'echo $! >forwarder' \
        'wait_until grep -q rootlessport /proc/$!/cmdline'
    capture sweepsafe run --enforce -- ./suite
    expect_status 0
    expect_stderr 'conmon [^:]* runs on: it serves a container'
    expect_stderr 'sleep.* was killed: '
    process_ended "$(<sleeper)"
    process_alive "$(<forwarder)"
    expect_whole prod left
}

@test "a cancelled run leaves a restarted container whole" {
    job_script suite 'podman restart prod' 'echo $$ >command' 'exec sleep infinity'
    start ci sweepsafe run --strays all --enforce -- ./suite
    await command
    send TERM ci
    finish ci
    expect_status 143
    expect_whole prod
}

@test "a job's Podman objects go through Podman, and other people's stay" {
    job_begin ci --one-job --strays all,container,network,volume
    job ci podman restart prod
    job ci podman network create net
    job ci podman run app scratch
    job ci podman run reader prod-data
    job ci podman run writer lent
    podman run newcomer lent
    read -r monitor _ < <(pids_of app)
    job_sweep ci
    going=(container:{app,reader,writer}@podman network:net@podman volume:scratch@podman)
    expect_things "${going[@]/%/=WOULD_DELETE}" volume:lent@podman=KEPT_BUSY
    expect_whole app
    job_sweep ci --enforce
    expect_things "${going[@]/%/=DELETED}" volume:lent@podman=KEPT_BUSY
    expect_json 'all(.strays[]; .kind != "process" or .verdict != "DELETED")'
    wait_until process_ended "$monitor"
    expect_whole prod newcomer
    expect_equal "$(cd "$STORAGE/volumes" && echo *)" 'lent prod-data'
}

@test "a Podman container waits while Podman fails or another run is its client" {
    job_begin ci --one-job --strays container
    job_begin peer --one-job --strays container
    job ci podman run leak
    job_kill ci
    cp /bin/sleep podman
    client=$(job peer detach ./podman infinity)
    wait_until grep -qx podman "/proc/$client/comm"
    reap --enforce
    expect_things container:leak@podman=KEPT_BUSY
    kill "$client"
    touch /run/podman-broken
    reap --enforce
    expect_json 'any(.delays[]; test("database is locked"))'
    expect_whole leak
    rm /run/podman-broken
    reap --enforce
    expect_things container:leak@podman=DELETED
    expect_whole prod
}

@test "a Podman volume that has just gone is not mistaken for one whose name begins like it" {
    podman volume create data-backup
    job_begin ci --one-job --strays volume
    for name in data a{1..8}; do job ci podman volume create "$name"; done
    # Eight are removed at a time, so the turn of the ninth comes after this.
    write_script /usr/local/bin/podman "[[ \$2 != rm || \$4 == data ]] || rm -rf $STORAGE/volumes/data" \
        "exec $HARNESS/lib/podman \"\$@\""
    job_sweep ci --enforce
    expect_status 0
    expect_equal "$(cd "$STORAGE/volumes" && echo *)" 'data-backup prod-data'
}

@test "a Podman container that has an older one's name stays" {
    echo '[{"names": ["service"]}]' >"$STORAGE/overlay-containers/volatile-containers.json"
    job_begin ci --one-job --strays container
    job ci podman run service
    job ci podman run leak
    job_sweep ci --enforce
    expect_things container:service@podman=KEPT_PROTECTED container:leak@podman=DELETED
    expect_whole service
}

@test "the lock file that a job's call of Podman made stays" {
    sweepsafe run --strays tmp --enforce -- touch /dev/shm/{libpod_lock,leak}
    expect_absent /dev/shm/leak
    test -e /dev/shm/libpod_lock
}

@test "a volume that Podman never finished making is not mistaken for one whose name begins like it" {
    podman volume create data-backup
    job_begin ci --one-job --strays volume
    job ci mkdir -p "$STORAGE/volumes/data/_data"
    job ci podman volume create leak
    job_sweep ci --enforce
    expect_equal "$(cd "$STORAGE/volumes" && echo *)" 'data data-backup prod-data'
    expect_things volume:data@podman=FAILED volume:leak@podman=DELETED
    expect_why data@podman 'by hand'
}

@test "all removes nothing of Podman's, and names what is new" {
    job_begin ci --one-job --strays all
    job ci podman run left rows
    job_sweep ci --enforce
    expect_things {container:left,volume:rows}@podman=KEPT_UNPROVED
    expect_whole left prod
}

@test "Podman's labelled objects stay, and a volume's data can be restored" {
    job_begin ci --one-job --strays network,volume
    job_sh ci 'podman network create --label=sweepsafe.keep= net
        podman volume create --label=sweepsafe.keep=yes cache
        podman volume create --label=tier=gold rows'
    echo orders >"$STORAGE/volumes/rows/_data/dump"
    job_sweep ci --enforce
    expect_things {network:net,volume:cache}@podman=KEPT_PROTECTED volume:rows@podman=DELETED
    expect_absent "$STORAGE/volumes/rows"
    sweepsafe restore volume:rows
    expect_equal "$(<"$STORAGE/volumes/rows/_data/dump") $(jq -r .tier "$STORAGE/volumes/rows/labels")" 'orders gold'
}

@test "a Podman leak shelters no successor" {
    sweepsafe run --strays container,volume -- podman run testdb rows
    job_begin ci --one-job --strays container,volume
    job_sh ci 'podman stop "$(podman id testdb)"; podman container rm "$(podman id testdb)"
        podman volume rm rows; SALT=again podman run testdb rows'
    job_sweep ci --enforce
    expect_things volume:rows@podman=DELETED container:testdb@podman=DELETED
    expect_whole prod
}
