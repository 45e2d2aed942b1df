#!/usr/bin/env bats
# What only a real engine and a real client can prove.
# shellcheck disable=SC2016,SC2154 # the jobs expand their scripts; capture sets $stderr
# run-bats: timeout=120

load ../host/bats
load ../host/runs
load ../host/engine
load ../host/dockerd

setup() {
    host_setup
    lanes_only
    dockerd_setup
}

@test "a job's objects are as they would be bare, and go; why finds them by name" {
    make='docker network create --config-only --subnet "198.51.$n.0/24" "shape$n"
        docker network create --config-from "shape$n" "net$n"
        docker create --name "app$n" --network "net$n" -v "named$n:/a:nocopy" -v /b box
        docker inspect "app$n" | jq -S ".[] | [.HostConfig, .Config.Labels]" | sed "s/net$n/net/; s/named$n/named/" >"seen$n"'
    n=1 bash -ec "$make"
    n=2 step "$make"'
        docker run --detach --name shell box
        [[ $(head -c 300000 /dev/zero | docker exec --interactive shell wc -c) == 300000 ]]' --enforce
    diff seen1 seen2
    expect_things container:{app2,shell}=DELETED network:{net2,shape2}=DELETED volume:{named2,nameless}=DELETED
    expect_objects container app1 prod
    docker network inspect net1 shape1
    docker volume inspect named1
    for name in container:app2 network:net2 volume:named2; do
        capture sweepsafe why "$name" --format json
        expect_json '.removed'
    done
    capture sweepsafe why container:app1
    expect_output 'never removed'
}

@test "all starts no proxy, and names what is new without removing it or failing the job" {
    capture sweepsafe run --strays all --enforce --fail-on-leak --format json --output report -- bash -ec '
        [[ ! -v DOCKER_HOST && ! -e /run/sweepsafe-proxy ]]
        docker network create net
        docker run --detach --name db --network net -v rows:/d box'
    expect_status 0
    capture cat report
    expect_things {container:db,network:net,volume:rows}=KEPT_UNPROVED
    expect_why db 'all,container'
    docker exec db sh -c true
    KINDS=all,container step 'docker create --name leak -v stays:/d box' --enforce
    expect_things container:leak=DELETED volume:stays=KEPT_UNPROVED
    expect_objects container db prod
}

@test "a client that chooses a context later is refused, and never reaches the local engine" {
    dockerd_start staging
    docker context create staging --docker host=unix:///run/staging.sock
    docker context create here --docker host=unix:///run/docker.sock
    cp -r ~/.docker elsewhere
    docker --config elsewhere context use staging
    engine_job ci
    for choice in 'DOCKER_CONTEXT=staging docker' 'DOCKER_CONFIG=elsewhere docker' 'docker -l info --config=elsewhere'; do
        capture job_sh ci "$choice rm --force prod"
        expect_stderr 'the Docker context "staging" is chosen'
    done
    job ci docker context use staging
    refute job ci docker rm --force prod
    job ci docker --context staging volume create theirs
    # What `docker context show` and `docker context inspect` say under the variable.
    refute job ci docker --context default rm --force prod
    refute job_sh ci 'docker --host "$DOCKER_HOST" rm --force prod'
    job ci env DOCKER_CONTEXT=default docker volume create one
    job ci env DOCKER_CONTEXT=here docker volume create two
    job_sweep ci --enforce
    expect_things volume:{one,two}=DELETED

    # The run is closed, and the job still has the variable.
    refute job ci docker rm --force prod
    docker volume inspect theirs
    docker context use default
    DOCKER_HOST=unix:///run/docker.sock step 'DOCKER_CONTEXT=staging docker volume create local' --enforce
    expect_things volume:local=DELETED
    step 'docker context create saved'
    expect_equal "$(docker context inspect saved --format '{{.Endpoints.docker.Host}}')" unix:///var/run/docker.sock
    expect_objects container prod
}

@test "what is meant to last stays, and what it uses is let go for good" {
    engine_job ci --protect container:db
    job_sh ci 'docker network create net
        docker create --name service --restart unless-stopped --network net box
        docker create --name base -v chained:/d box
        docker create --name marked --label sweepsafe.keep --pid container:base box
        docker create --name db -v rows:/d box
        docker create --name later box
        docker update --restart always later
        docker create --name retrying --restart on-failure box
        docker network create --label sweepsafe.keep= own
        docker volume create --label sweepsafe.keep cache
        docker volume create adopted
        docker volume create borrowed'
    docker create --name outsider --restart always -v adopted:/d box
    docker create --name visitor -v borrowed:/d box
    job_sweep ci --enforce
    used=(network:net volume:{chained,rows,adopted} container:base)
    expect_things container:{service,marked,db,later}=KEPT_PROTECTED {network:own,volume:cache}=KEPT_PROTECTED \
        "${used[@]/%/=KEPT_PROTECTED}" container:retrying=DELETED volume:borrowed=KEPT_BUSY \
        container:{outsider,visitor}=KEPT_UNPROVED
    job_kill ci
    docker rm service marked db outsider visitor
    reap --enforce
    expect_things container:later=KEPT_PROTECTED {network:own,volume:cache}=KEPT_PROTECTED \
        "${used[@]/%/=KEPT_PROTECTED}" volume:borrowed=KEPT_PROTECTED
    docker volume inspect chained rows adopted borrowed
}

@test "a directory that a lasting container binds is let go too, even under all" {
    KINDS=all step 'mkdir -p /var/tmp/{site/html,site-old,leak}
        docker create --name web --restart always -v /var/tmp/site/html:/d -v /var/tmp:/all box' --enforce
    expect_stray tmp '^/var/tmp/site$' KEPT_PROTECTED 'web binds /var/tmp/site/html'
    expect_absent /var/tmp/{site-old,leak}
    docker rm web
    reap --enforce
    test -d /var/tmp/site/html
}

@test "a directory stays that a container binds through a link or a volume, or that a redeployed one binds" {
    docker create --name web box
    KINDS=all step 'mkdir /var/tmp/{linked,device,plain,leak}; ln -s /var/tmp/linked /run/current
        docker create --name one --restart always -v /run/current:/d box
        docker volume create -o type=none -o o=bind -o device=/var/tmp/device site
        docker rm web; docker create --name web -v /var/tmp/plain:/d box' --enforce
    docker rm one web
    reap --enforce
    ls -d /var/tmp/{linked,device,plain}
    expect_absent /var/tmp/leak
}

@test "a deploy that begins while another is between down and up replaces a container too" {
    docker create --name db box
    engine_job first
    job first docker rm db
    engine_job second
    job second docker create --name db box
    job second docker create --name leak box
    job_sweep second --enforce
    expect_things container:db=KEPT_PROTECTED container:leak=DELETED
}

@test "a volume's data goes to the quarantine, and restore brings it back with its labels" {
    mkdir /srv
    step 'docker volume create --label tier=gold backup
        docker volume create empty
        docker volume create --opt type=none --opt o=bind --opt device=/srv bound
        docker run -v backup:/d -v /scratch box sh -c "echo orders >/d/dump; echo x >/scratch/x; busybox chown 70 /d"' --enforce
    expect_json '[.strays[] | select(.kind == "volume" and .verdict == "DELETED")] | length == 3'
    expect_why bound 'cannot be quarantined'
    expect_objects volume bound
    refute sweepsafe restore volume:empty

    # Only the anonymous one's is purged early.
    sql 'UPDATE removal SET changed_ms = changed_ms - 2 * 3600000'
    capture sweepsafe purge --enforce
    expect_output 'DELETED.* volume:[0-9a-f]{64}'
    in_volume backup 'echo newer >/d/dump'
    capture sweepsafe restore volume:backup
    expect_stderr 'another volume has the name backup'
    expect_equal "$(in_volume backup 'cat /d/dump')" newer
    docker volume rm backup
    sweepsafe restore volume:backup
    expect_equal "$(in_volume backup 'cat /d/dump; busybox stat -c %u /d' | xargs)" 'orders 70'
    expect_equal "$(docker volume inspect backup --format '{{.Labels.tier}}')" gold
}

@test "without root a named volume stays, since its data cannot be quarantined" {
    useradd --create-home dev
    chmod 666 /run/docker.sock
    rm -r /etc/sweepsafe*
    capture as_user dev sweepsafe run --strays "$KINDS" --enforce -- \
        docker run --name leak -v backup:/d -v /scratch box sh -c 'echo orders >/d/dump'
    expect_stderr 'DELETED +container +leak'
    expect_stderr 'KEPT_PROTECTED +volume +backup +may hold data'
    expect_objects volume backup
    expect_equal "$(in_volume backup 'cat /d/dump')" orders
}

@test "a leak shelters no successor, and a stopped service does" {
    script='docker rm --force testdb prod; docker volume rm --force rows
        docker create --name testdb -v rows:/d box; docker create --name prod box'
    step "$script"
    step "$script" --enforce
    expect_things {container:testdb,volume:rows}=DELETED container:prod=KEPT_PROTECTED

    engine_job killed
    job_sh killed "$script"
    job_kill killed
    step true --enforce
    expect_things
    step "$script" --enforce
    expect_things {container:testdb,volume:rows}=DELETED container:prod=KEPT_PROTECTED

    step "$script"
    docker update --restart always testdb
    step 'docker rm testdb; docker create --name testdb box' --enforce
    expect_things container:testdb=KEPT_PROTECTED
}

@test "a neighbour keeps a leak only while it uses it, or is a client that no proxy sees" {
    engine_job lister
    job_begin idle --one-job --strays all
    job_begin plain --one-job --strays tmp
    engine_job ci
    job_sh ci 'docker create --name leak -v rows:/d box; docker network create net'
    job_sh lister 'docker ps --all; docker volume ls; docker network ls; detach docker events'
    job idle docker ps --all
    job_sweep ci
    due=({container:leak,network:net,volume:rows})
    expect_things "${due[@]/%/=WOULD_DELETE}"

    # Neither its name nor its run's lack of a proxy gives this one away.
    job_sh lister 'curl -sv --unix-socket /run/docker.sock http://d/events &>connected & echo $! >client'
    wait_until grep -q '200 OK' connected
    job_sweep ci --enforce
    expect_things "${due[@]/%/=KEPT_BUSY}"
    expect_why leak "run $(job_run lister) may use it.*curl"
    kill "$(<client)"
    client=$(job plain detach docker events)
    wait_until grep -qx docker "/proc/$client/comm"
    job_sweep ci --enforce
    expect_why leak "run $(job_run plain) may use it"
    kill "$client"
    wait_until process_ended "$client"
    job_sweep ci --enforce
    expect_things "${due[@]/%/=DELETED}"
    expect_objects container prod
}

@test "a killed proxy costs neither the job nor its containers their engine" {
    engine_job ci --protect container:agent
    run=$(job_run ci)
    job ci docker run --detach --name agent -v /var/run/docker.sock:/s box
    inside() { DOCKER_HOST=unix:///proc/$(docker inspect --format '{{.State.Pid}}' agent)/root/s "$@"; }
    for signal in KILL TERM KILL; do
        proxy=$(proxy_pid "$run")
        kill -s "$signal" "$proxy"
        wait_until process_ended "$proxy"
        job ci docker create --name "after-$proxy" box
        inside api GET /networks
    done
    refute job ci env DOCKER_CONTEXT=staging api DELETE /containers/prod
    job_sweep ci --enforce
    expect_json '[.strays[] | select(.verdict == "DELETED")] | length == 3'

    job_kill ci
    inside api GET /networks
    docker kill agent
    wait_until -t 30 refute pgrep --full -- "-run --run $run"
    docker start agent
    inside api GET /networks
    expect_objects container agent prod
}

@test "nothing of the proxy's gets into a container that lasts, or into its variables" {
    step 'docker create --name service --restart always -v /run/docker.sock:/a -v "${DOCKER_HOST#unix://}:/b" box
        docker run --detach --name tool --env DOCKER_HOST --stop-timeout 7 box
        docker exec --env DOCKER_HOST tool sh -c "echo \${DOCKER_HOST-unset}" >seen'
    expect_equal "$(<seen)" unset
    capture docker inspect service tool
    expect_json '(.[0].HostConfig.Binds | sort) == ["/run/docker.sock:/a", "/var/run/docker.sock:/b"] and .[1].Config.StopTimeout == 7'
    [[ $output != *sweepsafe* ]]
}

@test "doctor says what becomes of the engine's objects" {
    capture sweepsafe doctor
    expect_output 'ok +docker +the engine at /var/run/docker.sock answers, as version [0-9].*only in a run that names'
    printf '[policy]\nstrays = container\n' >"$CONFIG"
    write_file ~/.docker/buildx/current <<<'{"Key": "unix:///var/run/docker.sock", "Name": "fast"}'
    capture sweepsafe doctor
    expect_output "own objects are swept.*warning +docker +this user's jobs would run without the proxy"
    capture env DOCKER_HOST=unix:///run/none.sock sweepsafe doctor
    [[ -x /usr/bin/podman ]] || expect_output 'warning +docker +there is no engine'
}
