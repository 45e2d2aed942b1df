#!/usr/bin/env bats
# Which of Docker's containers, networks and volumes go, against a stand-in engine.
# shellcheck disable=SC2016,SC2154 # the jobs expand their scripts; capture sets $stderr

load ../host/bats
load ../host/runs
load ../host/engine
load ../host/pages

setup() {
    host_setup
    lanes_only
    engine_start
}

@test "a job's containers, networks and volumes go in that order, and production's stay" {
    new volume shared
    new container prod '"HostConfig": {"Binds": ["prod-data:/data"]}'
    job_script suite <<'SCRIPT'
new network net
new volume made
new volume shared
new container app '"Volumes": {"/cache": {}},
    "HostConfig": {"NetworkMode": "net", "Binds": ["implied:/a:ro", "shared:/b", "/srv:/c"]}'
new container sidecar '"HostConfig": {"NetworkMode": "container:app", "VolumesFrom": ["prod"]}'
new container tidied
api DELETE /containers/tidied
env -i PATH="$PATH" new container unseen
SCRIPT
    capture sweepsafe run --strays all,container,network,volume --enforce --format json --output report -- ./suite
    expect_status 0
    capture cat report
    expect_things container:{app,sidecar}=DELETED container:unseen=KEPT_UNPROVED network:net=DELETED \
        volume:{made,implied,nameless}=DELETED
    expect_json '.strays[] | select(.name == "app") | .made_by == ["suite", "curl"]'
    expect_objects container prod unseen
    expect_objects network
    expect_objects volume shared prod-data
    expect_equal "$(grep -oP '^DELETE /\K[a-z]+(?=/)' "$ENGINE/requests" | uniq | xargs)" 'containers networks volumes'
    wait_until refute pgrep --full '^sweepsafe proxy-run'
    expect_equal "$(find /run/sweepsafe-proxy /var/lib/sweepsafe -type s -o -type l)" ''
}

@test "a dry run is the same plan, and a protected container keeps all that it refers to" {
    engine_job ci --protect 'container:keep-*'
    job ci new network net
    job ci new container base
    job ci new container middle '"HostConfig": {"PidMode": "container:base"}'
    job ci new container keep-me '"HostConfig": {"NetworkMode": "net", "Links": ["middle:m"], "Binds": ["data:/d"]}'
    job ci new container leak '"HostConfig": {"Binds": ["scratch:/d"]}'
    job ci new volume remote '"Driver": "nfs"'
    job ci new network wide '"Scope": "swarm"'
    kept=(container:keep-me=KEPT_PROTECTED container:{middle,base}'=KEPT_PROTECTED' network:net=KEPT_PROTECTED
        volume:data=KEPT_PROTECTED {volume:remote,network:wide}'=KEPT_PROTECTED')
    job_sweep ci
    expect_things "${kept[@]}" {container:leak,volume:scratch}=WOULD_DELETE
    refute grep DELETE "$ENGINE/requests"
    job_sweep ci --enforce
    expect_things "${kept[@]}" {container:leak,volume:scratch}=DELETED
    expect_why net 'keep-me refers to it'
    expect_objects container base middle keep-me
}

@test "to create what exists proves nothing, nor does a record of an earlier volume of that name" {
    engine_job ci
    new network theirs
    job ci new network theirs '"IgnoreIfExists": true'
    new volume older
    job ci new volume older
    job ci new volume again
    api DELETE /volumes/again
    new volume again
    job ci new container leak '"HostConfig": {"Binds": ["older:/a", "leak:/b"]}'
    job_sweep ci --enforce
    expect_things {network:theirs,volume:older,volume:again}=KEPT_UNPROVED {container,volume}:leak=DELETED
    expect_status 0
    expect_objects network theirs
    expect_objects volume older again
}

@test "what another live job has used stays, and reap takes it once both have ended" {
    engine_job first
    engine_job second
    job first new network project
    for name in started inspected listed; do job first new container "$name"; done
    job first new container neighbour '"HostConfig": {"NetworkMode": "project"}'
    job first new volume cache
    job second api GET '/containers/json?all=1&name=listed'
    job second api POST /containers/started/start
    job second api GET /containers/inspected/json
    job second api GET /networks/project
    job second new volume cache
    job second new container its-own
    job_sweep first --enforce
    busy=(container:{started,inspected,neighbour} network:project volume:cache)
    expect_things container:listed=DELETED "${busy[@]/%/=KEPT_BUSY}"
    expect_why started "run $(job_run second) has used"
    job_kill first
    reap --enforce
    expect_things "${busy[@]/%/=KEPT_BUSY}"
    job_kill second
    new container prod
    reap --enforce
    expect_things "${busy[@]/%/=DELETED}" container:its-own=DELETED
    expect_status 0
    expect_objects container prod
}

@test "a live run whose proxy cannot tell keeps everything, unless it is the job around this one" {
    engine_job ci
    job ci new container leak
    job_begin plain --one-job --strays tmp
    job_begin untold --one-job --strays container
    engine_job replaced
    kill -KILL "$(proxy_pid "$(job_run replaced)")"
    engine_job garbled
    job garbled api NOT-A-METHOD / || true
    engine_job frozen
    kill -STOP "$(proxy_pid "$(job_run frozen)")"
    for peer in replaced garbled frozen; do
        job_sweep ci --enforce
        expect_things container:leak=KEPT_BUSY
        expect_why leak "run $(job_run "$peer") may use it"
        job_kill "$peer"
    done
    job_sweep ci --enforce
    expect_things container:leak=DELETED

    new container prod
    sweepsafe run -- sweepsafe run --strays container --enforce -- new container inner
    sweepsafe run --strays container -- bash -c 'api NOT-A-METHOD / || "$@"' - \
        sweepsafe run --strays container --enforce -- new container inner
    expect_objects container prod
}

@test "an engine that hangs or refuses holds up nothing else, and its objects wait for reap" {
    new container prod
    job_script suite 'new container leak' 'sleep 600 &' 'echo $! >sleeper' "touch $ENGINE/hang"
    capture sweepsafe run --strays container,network,volume,process --enforce --deadline 3s -- ./suite
    expect_status 0
    expect_stderr 'did not answer in time'
    expect_stderr 'DELETED +process'
    capture sweepsafe run --strays container --deadline 3s -- true
    expect_status 0
    expect_stderr 'warning: .*did not answer in time'
    mv "$ENGINE"/{hang,refuse}
    reap --enforce
    expect_things container:leak=FAILED
    expect_why leak 'device or resource busy'
    rm "$ENGINE/refuse"
    reap --enforce
    expect_things container:leak=DELETED
    expect_objects container prod
}

@test "without an engine the job runs as before, and only one who named the kind is warned" {
    kill "$ENGINE_PID"
    rm "$ENGINE_SOCKET"
    capture sweepsafe run --strays all -- printenv DOCKER_HOST
    expect_status 1
    [[ $stderr != *engine* ]]
    capture sweepsafe run --strays volume -- true
    expect_status 0
    [[ -x /usr/bin/podman ]] || expect_stderr 'warning: there is no engine'
}

@test "what a daemon of the job's makes stays while the daemon does" {
    job_script daemon 'new container tenants' 'touch made' 'exec -a daemon sleep infinity'
    engine_job ci
    daemon=$(job ci detach ./daemon)
    await made
    job ci new container leak
    job_sweep ci --enforce
    expect_things container:leak=DELETED container:tenants=KEPT_BUSY
    expect_why tenants "made under process $daemon"
    expect_objects container tenants
}

@test "a client that the sweep will end does not keep its container, unless it is protected" {
    job_script client 'new container "$1"' 'touch "$1.made"' 'cp /bin/sleep "$1"' 'exec "./$1" infinity'
    job_begin ci --one-job --strays container,process --protect process:service
    job_sh ci 'eval "$(sweepsafe env)"'
    attached=$(job ci detach ./client attached)
    service=$(job ci detach ./client service)
    wait_until grep -qx attached "/proc/$attached/comm"
    wait_until grep -qx service "/proc/$service/comm"
    job_sweep ci
    expect_things container:attached=WOULD_DELETE container:service=KEPT_PROTECTED
    job_sweep ci --enforce
    expect_things container:attached=DELETED container:service=KEPT_PROTECTED
    expect_objects container service
    process_ended "$attached"
    process_alive "$service"
}

@test "an owner that runs two jobs side by side proves no container" {
    job_script step 'new container "$1"' 'touch "$1.made"' 'wait_until test -e theirs.made -a -e ours.made'
    job_script hook 'sweepsafe snapshot --name ours --owner "$PPID" --strays container' true
    job_start runner
    job_sh runner './hook; eval "$(sweepsafe env --run ours)"
        ./step ours & step=$!; ./step theirs; wait $step'
    capture job runner sweepsafe sweep --run ours --enforce --format json
    expect_things container:{ours,theirs}=KEPT_UNPROVED
    refute grep DELETE "$ENGINE/requests"
}

@test "a keep spreads along a chain of containers, whatever their order" {
    engine_job ci --protect container:link-9
    job ci new container link-0
    for n in {1..9}; do
        job ci new container "link-$n" "\"HostConfig\": {\"VolumesFrom\": [\"link-$((n - 1))\"]}"
    done
    job ci new container leak '"HostConfig": {"VolumesFrom": ["link-9"]}'
    job_sweep ci
    expect_things container:link-{0..9}=KEPT_PROTECTED container:leak=WOULD_DELETE
    job_sweep ci --enforce
    expect_things container:link-{0..9}=KEPT_PROTECTED container:leak=DELETED
    expect_objects container link-{0..9}
}

@test "a container that replaces one of its name stays, running or not, with its volume" {
    new container service
    api POST /containers/service/start
    new container stopped
    engine_job ci
    job ci api DELETE /containers/service
    job ci api DELETE /containers/stopped
    job ci new container service '"HostConfig": {"Binds": ["data:/d"]}'
    for name in stopped leak; do job ci new container "$name"; done
    job_sweep ci --enforce
    expect_things {container:{service,stopped},volume:data}=KEPT_PROTECTED container:leak=DELETED
    expect_objects container service stopped
}

@test "a dead run's volume is let go once a container that another run has protected uses it" {
    engine_job killed
    for name in rows leak; do job killed new volume "$name"; done
    job_kill killed
    sweepsafe run --strays container --enforce --protect container:db -- \
        new container db '"HostConfig": {"Binds": ["rows:/d"]}'
    reap --enforce
    expect_things volume:rows=KEPT_PROTECTED volume:leak=DELETED
    api DELETE /containers/db
    reap --enforce
    expect_objects volume rows
}

@test "a live neighbour's container shelters no successor, unless its daemon has made it" {
    engine_job first
    job_sh first 'detach bash -c "new container testdb; touch made; sleep infinity"'
    job first detach python3 -c 'import os, socket, time
link = socket.socket(socket.AF_UNIX)
link.connect(os.environ["DOCKER_HOST"][len("unix://"):])
link.sendall(b"POST /containers/create?name=tenant HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}")
link.recv(1)
open("served", "w")
time.sleep(600)'
    wait_until test -e made -a -e served
    engine_job ci
    for name in testdb tenant; do job_sh ci "api DELETE /containers/$name; new container $name"; done
    job_sweep ci --enforce
    expect_things container:testdb=DELETED container:tenant=KEPT_PROTECTED
    expect_objects container tenant
}

@test "what a killed job has protected shelters its successor" {
    engine_job killed --protect container:service
    for name in service leak; do job killed new container "$name"; done
    job_kill killed
    engine_job ci
    for name in service leak; do job_sh ci "api DELETE /containers/$name; new container $name"; done
    job_sweep ci --enforce
    expect_things container:service=KEPT_PROTECTED container:leak=DELETED
    expect_objects container service
}

@test "a volume that the engine does not remove gets its data back, also after a sweep is killed" {
    data=$ENGINE_SOCKET.data/volumes/rows/_data
    engine_job ci
    job ci new volume rows
    echo orders >"$data/dump"
    touch "$ENGINE/refuse"
    job_sweep ci --enforce
    expect_things volume:rows=FAILED
    expect_equal "$(<"$data/dump")" orders

    mv "$ENGINE"/{refuse,hold-delete}
    : >"$ENGINE/requests"
    sweep=$(detach sweepsafe sweep --run "$(job_run ci)" --enforce)
    wait_until grep -q DELETE "$ENGINE/requests"
    kill -KILL "$sweep"
    expect_absent "$data"
    rm "$ENGINE/hold-delete"
    reap --enforce
    expect_equal "$(<"$data/dump")" orders

    job_sweep ci --enforce
    expect_things volume:rows=DELETED
    sweepsafe restore --run "$(job_run ci)"
    expect_equal "$(<"$data/dump")" orders
    expect_objects volume rows
}

@test "a volume whose name only looks made up is not taken for an anonymous one" {
    engine_job ci
    job ci new container app "\"Volumes\": {\"/a\": {}}, \"HostConfig\": {\"Binds\": [\"$(printf 'c%.0s' {1..64}):/b\"]}"
    job_sweep ci --enforce
    expect_things container:app=DELETED volume:nameless={DELETED,KEPT_UNPROVED}
    api GET "/volumes/$(printf 'c%.0s' {1..64})"
}

@test "no container goes if the snapshot could not list the older ones" {
    touch "$ENGINE/hang"
    engine_job ci --deadline 2s
    rm "$ENGINE/hang"
    job ci new container perhaps
    job ci new network leak
    job_sweep ci --enforce
    expect_things container:perhaps=KEPT_PROTECTED network:leak=DELETED
    expect_objects container perhaps
}

@test "the examples in the manual work" {
    new container prod
    write_script /usr/local/bin/make 'new container leak'
    example docs/containers.md 'make test'
    expect_stderr 'DELETED +container +leak'
    { block docs/containers.md trap && echo 'make test'; } >script
    capture bash script
    expect_output 'DELETED +container +leak'
    expect_objects container prod
}

@test "run does not end a client that would pass the signal on to a container" {
    printf '%s\n' '#!/bin/bash' 'trap "touch $2.signalled; exit" TERM' 'echo $$ >"$2.pid"' \
        'while :; do sleep 0.1 & wait; done' | install /dev/stdin /usr/local/bin/docker
    job_script suite 'detach docker attach prod &' 'detach docker start other --attach &' \
        'detach docker exec own npm start &' 'wait_until test -s prod.pid -a -s other.pid -a -s own.pid'
    capture sweepsafe run --enforce -- ./suite
    expect_status 0
    expect_absent {prod,other}.signalled
    process_alive "$(<prod.pid)"
    process_ended "$(<own.pid)"
}

@test "a daemon with mounts of its own is not taken for a container" {
    job_script daemon 'touch ready' 'wait_until test -e go' 'new container tenants' 'touch made' 'sleep infinity'
    engine_job ci
    job ci detach unshare --mount ./daemon
    await ready
    job ci new container reaper '"HostConfig": {"Binds": ["/run/docker.sock:/s"]}'
    job ci api POST /containers/reaper/start
    touch go
    await made
    detach unshare --mount env "DOCKER_HOST=unix://$ENGINE/binds/reaper" \
        bash -c 'new container child; touch child.made; sleep infinity'
    await child.made
    job_sweep ci --enforce
    expect_things container:{reaper,child}=DELETED container:tenants=KEPT_BUSY
    expect_objects container tenants
}

@test "a client that has gone before the proxy sees it proves nothing" {
    engine_job ci
    proxy=$(proxy_pid "$(job_run ci)")
    job_script daemon 'timeout 1 new container tenants || touch sent' 'sleep infinity'
    kill -STOP "$proxy"
    job ci detach ./daemon
    await sent
    kill -CONT "$proxy"
    wait_until api GET /containers/tenants/json
    job ci new container leak
    job_sweep ci --enforce
    expect_things container:tenants=KEPT_UNPROVED container:leak=DELETED
    expect_objects container tenants
}

@test "a container stays while one that is kept shares the job's network with it" {
    new network bridge
    new container prod '"HostConfig": {"NetworkMode": "bridge"}'
    engine_job ci --protect container:app
    job ci new network project
    for name in app db; do job ci new container "$name" '"HostConfig": {"NetworkMode": "project"}'; done
    job ci new container leak '"HostConfig": {"NetworkMode": "bridge"}'
    job_sweep ci --enforce
    expect_things container:app=KEPT_PROTECTED {container:db,network:project}=KEPT_PROTECTED container:leak=DELETED
    expect_objects container prod app db
}

@test "a volume that is bound by its path stays, wherever the engine keeps its data" {
    engine_job ci
    for name in bound leak; do job ci new volume "$name"; done
    new container prod '"HostConfig": {"Binds": ["/mnt/volumes/docker/volumes/bound/_data:/d"]}'
    job_sweep ci --enforce
    expect_things volume:bound=KEPT_BUSY volume:leak=DELETED container:prod=KEPT_UNPROVED
    expect_objects volume bound
}

@test "an anonymous volume that an old client takes from another container is not the job's" {
    engine_job ci
    new container prod '"Volumes": {"/data": {}}'
    job ci new container backup '"VolumesFrom": ["prod"]'
    api DELETE /containers/prod
    job_sweep ci --enforce
    expect_things container:backup=DELETED volume:nameless=KEPT_UNPROVED
    expect_objects volume nameless
}

@test "a keep spreads from a container that is only busy, and reap takes them all later" {
    engine_job ci
    job ci new container link-0
    for n in {1..11}; do
        job ci new container "link-$n" "\"HostConfig\": {\"VolumesFrom\": [\"link-$((n - 1))\"]}"
    done
    job ci new network shape
    new network theirs '"ConfigFrom": {"Network": "shape"}'
    new container visitor '"HostConfig": {"VolumesFrom": ["link-11"]}'
    job_sweep ci --enforce
    expect_things {container:link-{0..11},network:shape}=KEPT_BUSY {container:visitor,network:theirs}=KEPT_UNPROVED
    api DELETE /containers/visitor
    job_kill ci
    reap --enforce
    expect_things container:link-{0..11}=DELETED network:shape=KEPT_BUSY
    expect_objects network shape theirs
}
