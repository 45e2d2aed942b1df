#!/usr/bin/env bats
# The proxy between a job and Docker, against a stand-in engine.
# shellcheck disable=SC2016 # the jobs expand their scripts

load ../host/bats
load ../host/runs
load ../host/engine

setup() {
    host_setup
    lanes_only
    engine_start
}

# send_raw JOB: the job sends our stdin, shuts its own half, and prints all that comes back.
send_raw() {
    cat >request
    job "$1" python3 -c 'import os, socket, sys
link = socket.socket(socket.AF_UNIX)
link.connect(os.environ["DOCKER_HOST"][len("unix://"):])
link.sendall(open("request", "rb").read())
link.shutdown(socket.SHUT_WR)
sys.stdout.buffer.write(link.makefile("rb").read())'
}

socket_of() {
    job_sh "$1" 'echo "${DOCKER_HOST#unix://}"'
}

@test "every request of a connection is read, and upgrades and half-closes pass through" {
    new container prod
    engine_job ci
    create='POST /containers/create?name=%s HTTP/1.1\r\nHost: d\r\n%b\r\n\r\n%b'
    for upgrade in 'Connection: Upgrade\r\nUpgrade: tcp' 'Accept: */*'; do
        # shellcheck disable=SC2059
        capture send_raw ci < <(
            printf "$create" "plain-${upgrade::1}" 'Content-Length: 2' '{}' \
                "chunked-${upgrade::1}" 'Transfer-Encoding: chunked' '1\r\n{\r\n1\r\n}\r\n0\r\n\r\n'
            printf 'POST /containers/prod/attach HTTP/1.1\r\n%b\r\n\r\n' "$upgrade"
            head --bytes 1000000 /dev/urandom
        )
        expect_output '201 Created.*201 Created.*1000000 bytes$'
    done
    job_sh ci 'curl -sS --unix-socket "${DOCKER_HOST#unix://}" -H "Expect: 100-continue" \
        --expect100-timeout 600 -d "{}" "http://d/containers/create?name=expecting"'
    job_sh ci 'curl -sS --unix-socket "${DOCKER_HOST#unix://}" --http1.0 -d "{\"labels\": null}" \
        "http://d/containers/create?name=old"' >/dev/null
    capture job ci api POST '/containers/create?name=bad' '{not json'
    expect_stderr 400
    job_sweep ci --enforce
    expect_things container:{{plain,chunked}-{C,A},expecting,old}=DELETED
    expect_objects container prod
}

@test "a create whose client has hung up is recorded, and the sweep waits for it" {
    new container prod
    engine_job ci
    touch "$ENGINE/hold-create"
    job_sh ci 'new container cut-off & client=$!
        wait_until grep -q cut-off /run/docker-engine/requests
        kill -KILL $client'
    proxy=$(proxy_pid "$(job_run ci)")
    job_send ci 'sweepsafe sweep --enforce --format json'
    # Its own thread, the create's, and that of the sweep's question.
    wait_until grep -qP '^Threads:\s+3$' "/proc/$proxy/status"
    rm "$ENGINE/hold-create"
    capture job_wait ci
    expect_things container:cut-off=DELETED
    expect_objects container prod
}

@test "the proxy lets in only those whom the engine's socket lets in now" {
    groupadd docker
    useradd --groups docker member
    useradd guest
    useradd stranger
    chgrp docker "$ENGINE_SOCKET"
    chmod 660 "$ENGINE_SOCKET"
    engine_job ci
    DOCKER_HOST=unix://$(socket_of ci)
    export DOCKER_HOST
    expect_equal "$(stat -c '%U:%G %a' "${DOCKER_HOST#unix://}")" 'root:docker 660'
    as_user member new container allowed
    refute as_user stranger new container intruder
    chmod 600 "$ENGINE_SOCKET"
    capture as_user member new container revoked
    expect_stderr 403
    new container roots
    unset DOCKER_HOST
    expect_objects container allowed roots

    job_kill ci
    reap --enforce
    setfacl -m u:guest:rw "$ENGINE_SOCKET"
    sweepsafe run --strays container --enforce --user guest -- new container guests
    grep -q name=guests "$ENGINE/requests"
    expect_objects container
}

@test "a user without root has a proxy too" {
    useradd --create-home dev
    chmod 666 "$ENGINE_SOCKET"
    rm -r /etc/sweepsafe*
    new container prod
    capture as_user dev sweepsafe run --strays container --enforce -- new container leak
    expect_stderr 'DELETED +container +leak'
    expect_objects container prod
}

@test "a container that binds the socket gets the proxy's, and keeps a way to the engine" {
    engine_job ci --protect container:agent
    run=$(job_run ci)
    job ci new container agent '"HostConfig": {"Binds": ["/var/run/docker.sock:/var/run/docker.sock:ro"]}'
    job ci api POST /containers/agent/start
    job ci new container reaper \
        "\"HostConfig\": {\"Mounts\": [{\"Type\": \"bind\", \"Source\": \"$(socket_of ci)\", \"Target\": \"/s\"}]}"
    job ci api POST /containers/reaper/start
    inside=(unshare --mount env "DOCKER_HOST=unix://$ENGINE/binds/agent")
    "${inside[@]}" new container child
    job_sweep ci --enforce
    expect_things container:agent=KEPT_PROTECTED container:child=KEPT_PROTECTED container:reaper=DELETED
    expect_status 0
    api DELETE /containers/child

    # The run is closed. The job's variable and the container's socket both still work.
    job ci new container afterwards
    job_kill ci
    "${inside[@]}" new container later
    proxy_pid "$run"
    api POST /containers/agent/stop
    wait_until -t 30 refute proxy_pid "$run"
    api POST /containers/agent/start
    "${inside[@]}" new container restarted
    expect_objects container agent afterwards later restarted

    api DELETE /containers/agent
    sweepsafe run --quiet --strays container -- true
    wait_until test ! -L "/var/lib/sweepsafe/engine-$run"
}

@test "a container of another user's rootless engine binds the socket that it asked for" {
    useradd dev
    chown dev "$ENGINE_SOCKET"
    engine_job ci
    job ci new container agent '"HostConfig": {"Binds": ["/run/docker.sock:/s"]}'
    capture api GET /containers/agent/json
    expect_json '.HostConfig.Binds == ["/run/docker.sock:/s"]'
}

@test "run does not end the proxy of a run that its command opened" {
    job_start ci
    sweepsafe run --strays process --enforce -- \
        sweepsafe snapshot --name inner --owner "$(job_pid ci)" --one-job --strays container
    new container prod
    job_sh ci 'eval "$(sweepsafe env --run inner)"; new container leak'
    capture job ci sweepsafe sweep --run inner --enforce --format json
    expect_things container:leak=DELETED container:prod=KEPT_UNPROVED
    expect_objects container prod
}

@test "a job that has no proxy, or means another engine, runs as before with a warning" {
    touch /run/sweepsafe-proxy
    capture sweepsafe run --strays container --enforce -- bash -c 'new container kept; echo "${DOCKER_HOST-unset}"'
    expect_output '^unset$'
    expect_stderr 'warning: no proxy \(cannot listen at /run/sweepsafe-proxy/.*KEPT_UNPROVED +container +kept'
    expect_objects container kept
    rm /run/sweepsafe-proxy

    capture env DOCKER_HOST=ssh://builder sweepsafe run --strays volume -- printenv DOCKER_HOST
    expect_output '^ssh://builder$'
    expect_stderr 'DOCKER_HOST is no local socket'

    sudoer runner
    write_file /home/runner/.docker/config.json <<<'{"currentContext": "remote"}'
    capture sweepsafe run --strays container --user runner -- printenv DOCKER_HOST
    expect_status 1
    expect_stderr 'a Docker context is in use'
    job_start ci runner
    job_begin ci --strays container
    capture job_sh ci 'sudo sweepsafe env --run "$SWEEPSAFE_RUN"'
    expect_status 0
    expect_output '^$'
    expect_stderr 'a Docker context is in use'
    capture sweepsafe env --run nonsense
    expect_status 1
}

@test "an engine on another socket is the one that is swept, also by a reap that is not told of it" {
    detach "$HARNESS/lib/docker-engine" /run/other.sock
    DOCKER_HOST=unix:///run/other.sock wait_until new volume prod
    new volume leak
    job_start ci
    job ci export DOCKER_HOST=unix:///run/other.sock
    job_begin ci --strays volume
    job_sh ci 'eval "$(sweepsafe env)"; new volume leak'
    pkill -KILL --full -- "^sweepsafe standby-run --run $(job_run ci)"
    kill -KILL "$(proxy_pid "$(job_run ci)")"
    job_kill ci
    reap --enforce
    expect_things volume:leak=DELETED
    expect_objects volume leak
    DOCKER_HOST=unix:///run/other.sock expect_objects volume prod
    expect_equal "$(find /run/sweepsafe-proxy /var/lib/sweepsafe -type s -o -type l)" ''
}

@test "a container of an engine that cannot see the state directory binds the socket that it asked for" {
    install -d -m 700 /var/lib/sweepsafe
    detach unshare --mount bash -c 'mount -t tmpfs none /var/lib/sweepsafe && exec "$0" /run/other.sock' \
        "$HARNESS/lib/docker-engine" &
    other=(env DOCKER_HOST=unix:///run/other.sock)
    wait_until "${other[@]}" api GET /networks
    "${other[@]}" sweepsafe run --strays container -- \
        new container agent '"HostConfig": {"Binds": ["/run/other.sock:/s"]}'
    capture "${other[@]}" api GET /containers/agent/json
    expect_json '.HostConfig.Binds == ["/run/other.sock:/s"]'
}

@test "an engine that asks who is calling is told of the client, not of root" {
    useradd guest
    chmod 666 "$ENGINE_SOCKET"
    new container prod
    sweepsafe run --strays container --enforce --user guest -- new container guests
    expect_equal "$(grep -oP 'name=guests \K.*' "$ENGINE/requests")" "$(id -u guest) $(id -g guest)"
    expect_objects container prod
}

@test "a job whose buildx has a chosen builder runs without the proxy, which would undo the choice" {
    host=unix:///var/run/docker.sock
    write_file ~/.docker/buildx/current <<<"{\"Key\":\"$host\",\"Name\":\"fast\",\"Global\":false}"
    printf fast | write_file "elsewhere/defaults/$(printf %s "$host" | sha256sum | cut -c1-20)"
    write_file elsewhere/instances/fast <<<'{}'
    for setting in BUILDX_CONFIG= "BUILDX_CONFIG=$PWD/elsewhere"; do
        capture env "$setting" sweepsafe run --strays container -- printenv DOCKER_HOST
        expect_status 1
        expect_stderr 'without the proxy \(buildx would forget the builder'
    done
    sed -i s/false/true/ ~/.docker/buildx/current
    sweepsafe run --strays container -- printenv DOCKER_HOST
    rm elsewhere/instances/fast
    BUILDX_CONFIG=$PWD/elsewhere sweepsafe run --strays container -- printenv DOCKER_HOST
}

@test "a builder that a job has saved gets the engine's own address, and no link is followed for that" {
    useradd --create-home dev
    chmod 666 "$ENGINE_SOCKET"
    write_script /usr/local/bin/save <<'SCRIPT'
mkdir -p "$1"/{instances,defaults}
echo "{\"Nodes\":[{\"Endpoint\":\"$DOCKER_HOST\"},{\"Endpoint\":\"ssh://arm\"}]}" | tee "$1/instances/made" >"$1.copy"
echo "{\"Key\":\"$DOCKER_HOST\",\"Name\":\"made\"}" >"$1/current"
echo made >"$1/defaults/$(printf %s "$DOCKER_HOST" | sha256sum | cut -c1-20)"
ln -s "$1.copy" "$1/instances/link"
SCRIPT
    sweepsafe run --strays container --enforce --user dev -- bash -ec 'save ~/.docker/buildx
        export BUILDX_CONFIG=~/other; api GET /networks; save ~/other'
    host=unix:///var/run/docker.sock
    for folder in /home/dev/{.docker/buildx,other}; do
        expect_equal "$(jq -r '.Key // .Nodes[].Endpoint' "$folder"/{current,instances/made} | xargs)" "$host $host ssh://arm"
        expect_equal "$(ls "$folder/defaults")" "$(printf %s "$host" | sha256sum | cut -c1-20)"
        expect_equal "$(stat -c %U "$folder/instances/made")" dev
        grep -q sweepsafe-proxy "$folder.copy"
    done
}

@test "a TERM for the proxy and its standby leaves a live job a link to the engine" {
    engine_job ci
    pkill --full -- "^sweepsafe (proxy|standby)-run --run $(job_run ci)"
    wait_until refute proxy_pid "$(job_run ci)"
    job ci new container unseen
    expect_objects container unseen
}
