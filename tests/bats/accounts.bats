#!/usr/bin/env bats
# The passwd file is read as fields, and a doubt about a row keeps its agent.
# shellcheck disable=SC2016 # jobs, probes and jq expand their own variables

load ../host/bats
load scenes

@test "an account is known by its name field, whatever else its row says" {
    spawn ab
    useradd --comment bunker-a --home-dir /srv/bunker-abc other
    job_begin ci
    usermod --comment renamed --shell /bin/bash bunker-ab
    job ci spawn a abc
    job_sweep ci --enforce --settle 0
    expect_swept 0 ab=KEPT_SNAPSHOT a=DELETED abc=DELETED
    getent passwd other
}

@test "comments, blank lines, NIS lines, long rows and Latin-1 are ordinary" {
    spawn old
    job_begin ci
    job ci spawn leak -- --comment $'Ren\xe9e'
    printf '%s\n' '' '#bunker-commented:x:3000:3000::/:/bin/sh' \
        "long:x:3001:100:$(printf '%05000d' 0):/nowhere:/bin/sh" \
        '+bunker-included::::::' '-bunker-excluded::::::' '+@staff::::::' >>/etc/passwd
    job_sweep ci --enforce
    expect_swept 0 leak=DELETED old=KEPT_SNAPSHOT
    expect_json '.agents | length == 2'
    grep -q '^long:' /etc/passwd
    grep -q '^+@staff' /etc/passwd
}

@test "a last row without a newline is an account" {
    printf 'bunker-last:x:3000:100::/home/bunker-last:/bin/sh' >>/etc/passwd
    reap --only last
    expect_report 0 last=WOULD_DELETE
}

@test "a malformed or repeated row keeps its agent, and names its line" {
    job_begin ci
    job ci spawn short long uid gid negative indented twice sound
    sed -i -E '/^bunker-short:/s/:[^:]*$//; /^bunker-long:/s/$/:more/; /^bunker-uid:/s/:x:[0-9]+/:x:1e3/
        /^bunker-gid:/s/:[0-9]+::/:::/; /^bunker-negative:/s/:x:/:x:-/; /^bunker-indented:/s/^/ /
        /^bunker-twice:/p' /etc/passwd
    before=$(fingerprint /home/bunker-{short,long,uid,gid,negative,indented,twice})
    job_sweep ci --enforce --settle 0
    expect_report 3 {short,long,uid,gid,negative,indented,twice}=KEPT_UNSURE sound=DELETED
    expect_reason short 'line 3 of /etc/passwd.*vipw'
    expect_unchanged "$before" /home/bunker-{short,long,uid,gid,negative,indented,twice}
}

@test "a row with a NUL byte keeps its agent" {
    printf 'bunker-nul:x:3000:100::/home/bunker-nul:/bin/sh\0x\n' >>/etc/passwd
    reap --enforce --only nul
    expect_report 3 nul=KEPT_UNSURE
}

@test "a malformed row out of scope holds nothing back" {
    job_begin ci
    job ci spawn leak
    tenant live
    echo 'half:a:row' >>/etc/passwd
    job_sweep ci --enforce
    expect_swept 0 leak=DELETED live=KEPT_LIVE
}

@test "a passwd file that is missing or too large is an error, not a host without accounts" {
    job_begin ci
    job ci spawn leak
    watcher_catch_up ci
    mv /etc/passwd /etc/passwd.away
    for damage in true 'truncate --size 65M /etc/passwd'; do
        $damage
        capture sweepsafe snapshot
        expect_refusal 1 'cannot read /etc/passwd'
        job_sweep ci --enforce --settle 0
        expect_refusal 1 'cannot read /etc/passwd'
        reap --enforce --only leak
        expect_refusal 1 'cannot read /etc/passwd'
    done
    mv /etc/passwd.away /etc/passwd
    intact leak
}

@test "only the scope's path is ever the home, whatever passwd says" {
    write_file /srv/data/precious <<<kept
    job_begin ci
    job_sh ci 'useradd bunker-leak --home-dir /srv/data; spawn_key leak'
    job_sweep ci --enforce --settle 0
    expect_swept 0 leak=DELETED
    expect_equal "$(</srv/data/precious)" kept
}

@test "home moves the homes, and /home is then out of scope" {
    configure 'scope.home=/srv/agents/{id}'
    mkdir -p /srv/agents
    job_begin ci
    job_sh ci 'spawn leak -- --home-dir /srv/agents/leak; mkdir /home/bunker-leak'
    job_sweep ci --enforce
    expect_report 0 leak=DELETED
    [[ ! -e /srv/agents/leak && -d /home/bunker-leak ]]
}

@test "units and extras never make an agent" {
    configure 'scope.extra=/srv/extra/{id}' 'scope.unit=bunker-{id}.service'
    job_begin ci
    job_sh ci 'mkdir -p /srv/extra/{alone,leak}; spawn leak'
    job_sweep ci --enforce --settle 0
    expect_report 0 leak=DELETED alone=absent
    expect_equal "$(ls /srv/extra)" alone
}

@test "a scope directory that cannot be read is an error, not an empty one" {
    useradd --create-home dev
    capture as_user dev sweepsafe snapshot
    expect_refusal 1 /etc/bunkerd/ssh
}

@test "an ordinary user cannot enforce a scope with accounts" {
    useradd --create-home dev
    chmod 755 /etc/bunkerd/ssh
    spawn orphan
    capture as_user dev sweepsafe reap --enforce --only orphan
    expect_refusal 1 'CAP_KILL.*root'
    intact orphan
}
