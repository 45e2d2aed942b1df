#!/usr/bin/env bats
# `audit`, the four formats, and how a report reaches a terminal or a file.
# shellcheck disable=SC2016 # commands expand their own variables
# shellcheck disable=SC2154 # capture sets $stderr

load ../host/bats
load ../host/runs

HOSTILE=$'\e]0;title\a\e[31m\xc2\x9b\xe2\x80\xae\xff\xc0\x80\r|`<b>[x](y)@all"\\'

# A tenant, an orphan, an agent in quarantine, a live run and a good reap.
busy_host() {
    tenant tenant
    spawn orphan removed
    head -c 1M /dev/zero >/home/bunker-removed/data
    reap --enforce --only removed
    reap --enforce
    job_begin ci --name nightly
}

# Foreign text in an id, a part, a probe's name and message, and a run's command and name.
hostile_host() {
    configure scope.user= 'scope.id=[^/]+'
    mkdir "/run/bunker/a${HOSTILE//[$'\xff\xc0']}" /run/bunker/$'b\nDELETED  forged'
    printf '%s\n# TYPE forged gauge\n' "said$HOSTILE" >message
    drop_in odd <<<"[probe odd\"\\<i>|]"$'\n'"command = cat $SCRATCH/message >&2; false"$'\nretries = 0'
    sweepsafe run --quiet --name "n$HOSTILE" -- true "arg$HOSTILE"$'\n# forged' 2>run.err
}

# expect_lines COUNT REGEX
expect_lines() {
    expect_equal "$(grep -cE -- "$2" <<<"$output")" "$1" || fail_with_output "lines that match: $2"
}

metric() {
    awk -v name="sweepsafe_$1" '$1 == name { print $2 }' <<<"$output"
}

@test "audit changes and records nothing, in any format" {
    configure policy.settle=0 policy.orphan_after=0
    tenant tenant
    spawn orphan
    sweepsafe audit
    expect_absent /var/lib/sweepsafe
    sweepsafe run -- true
    before=$(fingerprint; sql .dump)
    for format in text json markdown prometheus; do sweepsafe audit --format "$format"; done
    expect_equal "$(fingerprint; sql .dump)" "$before"
    reap --enforce
    expect_report 0 orphan=KEPT_YOUNG tenant=KEPT_LIVE
    capture sweepsafe audit --format json --fail-on-leak
    expect_report 4 orphan=WOULD_DELETE
    intact orphan tenant
    capture sweepsafe audit --enforce
    expect_status 2
}

@test "JSON has the verdicts, parts, due times, probes, open runs and quarantine" {
    busy_host
    capture sweepsafe audit --format json
    expect_report 0 tenant=KEPT_LIVE orphan=KEPT_YOUNG removed=absent
    expect_json '.schema == 1 and .command == "audit" and .mode == "dry-run" and .run == null'
    expect_json '.probes | map({name, ok, ids, error}) == [{name: "bunkerd", ok: true, ids: 1, error: null}]'
    expect_json '.agents[0].parts | map("\(.kind) \(.name)") == ["user bunker-orphan",
        "home /home/bunker-orphan", "key /etc/bunkerd/ssh/orphan", "rundir /run/bunker/orphan"]'
    expect_json '.agents | map(.due_in_seconds) | .[0] > 3000 and .[0] <= 3600 and .[1] == null'
    expect_json --arg id "$(job_run ci)" '.open_runs | map([.id, .name, .state]) == [[$id, "nightly", "live"]]'
    expect_json '.quarantine | length == 1 and (.[0] | .id == "removed" and .bytes >= 1048576
        and .purged_in_seconds > 6 * 86400)'
    expect_json '[.time, .last_good_reap] | all(now - fromdate | fabs < 600)'
    job_sweep ci --enforce
    expect_json --arg id "$(job_run ci)" '.run == $id and .mode == "enforce"'
}

@test "text and Markdown tell the same as JSON" {
    busy_host
    for format in text markdown; do
        capture sweepsafe audit --format "$format"
        expect_status 0
        expect_lines 1 'bunkerd.*listed 1 agent in'
        expect_lines 1 'KEPT_YOUNG.*orphan.*user home key rundir.*can take it in .*--only'
        expect_lines 1 'KEPT_LIVE.*tenant.*listed by bunkerd'
        expect_lines 1 "$(job_run ci).*live"
        expect_lines 1 'removed.*1\.0 MiB.*6d23h'
        expect_lines 1 'Last good reap: [0-9]{4}-'
        expect_lines 1 '^0 to delete, 2 kept\. Nothing was changed\.$'
    done
    expect_lines 3 '^(\|---){4}\|$'
}

@test "Markdown does not garble sweepsafe's own words" {
    spawn orphan
    capture sweepsafe audit --format markdown
    expect_output 'watched; .?reap.? can take it'
}

@test "the metrics pass promtool, and count what the host has" {
    busy_host
    capture sweepsafe audit --format prometheus
    promtool check metrics <<<"$output"
    refute grep -vE '^(# (HELP|TYPE) )?sweepsafe_' <<<"$output"
    for pair in 'agents{verdict="KEPT_LIVE"} 1' 'agents{verdict="KEPT_YOUNG"} 1' 'agents{verdict="FAILED"} 0' \
        'probe_up{probe="bunkerd"} 1' 'probe_ids{probe="bunkerd"} 1' 'open_runs{state="live"} 1' \
        'open_runs{state="dead"} 0' 'quarantine_agents 1' 'enforcing 0' 'errors 0'; do
        expect_equal "${pair% *} $(metric "${pair% *}")" "$pair"
    done
    (($(metric quarantine_bytes) >= 1 << 20))
    (($(metric last_good_reap_timestamp_seconds) > EPOCHSECONDS - 600))
    job_kill ci
    bunker_mode down
    capture sweepsafe audit --format prometheus
    expect_equal "$(metric 'probe_up{probe="bunkerd"}') $(metric 'open_runs{state="dead"}')" '0 1'
}

@test "only a whole, enforcing, untroubled reap is a good one" {
    spawn one
    reap
    reap --enforce --only one
    bunker_mode down
    capture sweepsafe reap --enforce --format prometheus
    expect_equal "$(metric last_good_reap_timestamp_seconds)" 0
    bunker_mode healthy
    capture sweepsafe reap --enforce --format prometheus
    (($(metric last_good_reap_timestamp_seconds) > 0))
}

@test "two probes of one name do not repeat a series" {
    sed 's/--status all/--status any/' "$CONFIG" | write_file job.conf
    job_begin ci --config "$PWD/job.conf"
    job ci spawn leak
    job_kill ci
    capture sweepsafe reap --format prometheus
    expect_output 'sweepsafe_probe_up\{.*sweepsafe_probe_up\{'
    expect_equal "$(cut -d'}' -f1 <<<"$output" | sort | uniq -d)" ''
    promtool check metrics <<<"$output"
}

@test "foreign text stays text in the text report and in warnings" {
    hostile_host
    capture sweepsafe audit
    expect_status 3
    expect_plain_text "$output$stderr$(<run.err)"
    expect_output 'said\\x1b]0;title\\x07.*\\xff'
    expect_lines 2 '^KEPT_UNSURE '
    expect_lines 0 '^(DELETED|#)'
}

@test "foreign text stays text in JSON" {
    hostile_host
    capture sweepsafe audit --format json
    expect_plain_text "$output"
    expect_plain_text "$(jq --join-output '.. | strings' <<<"$output")"
    expect_json '(.agents | length) == 2 and (.open_runs[0].command | contains("<b>[x](y)@all\"\\"))'
    expect_json '.probes[1] | .ok == false and (.error | contains("said"))'
}

@test "foreign text stays within a code span and a cell in Markdown" {
    hostile_host
    capture sweepsafe audit --format markdown
    expect_plain_text "$output"
    expect_output '<b>'
    expect_equal "$(grep '^|' <<<"$output" | tr -cd '|\n' | sort -u)" '|||||'
    # A span ends at the next run of exactly as many backticks.
    output=$(perl -pe 's/(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)//g' <<<"$output")
    expect_lines 0 '[<>@`]|\]\(|forged'
}

@test "foreign text stays within its label in the metrics" {
    hostile_host
    capture sweepsafe audit --format prometheus
    expect_plain_text "$output"
    promtool check metrics <<<"$output"
    grep -qxF 'sweepsafe_probe_up{probe="odd\"\\<i>|"} 0' <<<"$output"
}

@test "foreign text stays text in errors, progress, why, history and doctor" {
    hostile_host
    for words in "why x$HOSTILE" "restore x$HOSTILE" "x$HOSTILE" "audit --x$HOSTILE" \
        "audit --config=x$HOSTILE" "reap --only=x$HOSTILE" history 'history --format=json' doctor; do
        read -ra command <<<"$words"
        capture sweepsafe "${command[@]}"
        expect_plain_text "$output$stderr"
        [[ $output$stderr == *'x1b]0;title'* ]] || fail_with_output "${words@Q} does not quote it"
    done
    rm /etc/sweepsafe/conf.d/odd.conf
    bunker_does 'sleep 0.2' table
    on_terminal 'sweepsafe audit >/dev/null'
    expect_output '\(1 of 2\)'
    expect_plain_text "${output//$'\r\e[K'/}"
}

@test "columns line up, with wide letters too, and one long id moves no other row" {
    configure scope.user= 'scope.id=[^/]+'
    long=$(printf 'z%.0s' {1..60})
    mkdir /run/bunker/{a,abcdef,日本,"$long"}
    capture sweepsafe audit
    expect_lines 1 '^VERDICT     AGENT   PARTS   WHY$'
    expect_lines 4 "^KEPT_YOUNG  (a     |abcdef|日本  |$long)  rundir  [a-z]"
    expect_lines 0 ' $'
}

@test "colour is for a terminal alone, and NO_COLOR and a dumb terminal turn it off" {
    tenant tenant
    for script in 'sweepsafe audit' 'NO_COLOR= sweepsafe audit' 'sweepsafe run -- true >/dev/null' 'sweepsafe doctor'; do
        on_terminal "$script"
        expect_output $'\e\\[32m(KEPT_LIVE|ok)\e\\[0m'
    done
    for script in 'NO_COLOR=1 sweepsafe audit' 'TERM=dumb sweepsafe audit' 'sweepsafe audit | cat' \
        'sweepsafe audit --output report; cat report' 'sweepsafe audit --format markdown' \
        'sweepsafe run -- true 2>report; cat report' 'NO_COLOR=1 sweepsafe doctor'; do
        on_terminal "$script"
        expect_output tenant
        refute grep -qP '\e\[\d+m' <<<"$output"
    done
}

@test "a terminal shows progress during the work, and it is erased before the report" {
    bunker_does "until [ -e $SCRATCH/go ]; do sleep 0.02; done" table
    terminal_start ci 'sweepsafe audit'
    wait_until grep -q 'asking the probes' ci.out
    touch go
    finish ci
    expect_output $'\r\e\\[Kaudit; probe'
    for script in 'sweepsafe audit --quiet' 'TERM=dumb sweepsafe audit' 'sweepsafe audit 2>&1 | cat'; do
        on_terminal "$script"
        refute grep -q asking <<<"$output"
    done
}

@test "more than ten harmless keeps fold into a count, unless --verbose" {
    mkdir /run/bunker/live{01..11}
    lists live{01..11}
    mkdir /run/bunker/young{01..10}
    for format in text markdown; do
        capture sweepsafe audit --format "$format"
        expect_lines 0 'live[0-9]'
        expect_lines 10 'young[0-9]'
        expect_output 'Not shown: 11 KEPT_LIVE; --verbose lists them'
        capture sweepsafe audit --format "$format" --verbose
        expect_lines 21 '(live|young)[0-9]'
        expect_lines 0 'Not shown'
    done
    capture sweepsafe audit --format json
    expect_json '.agents | length == 21'
}

@test "leaks are never folded and come first, and ten of the held back stay to show why" {
    mkdir /run/bunker/aside01
    job_begin ci
    job ci mkdir /run/bunker/leak{01..12}
    capture job ci sweepsafe sweep
    expect_lines 12 '^WOULD_DELETE +leak'
    expect_output 'leak01.*leak12.*aside01.*12 to delete, 1 kept\. Nothing was changed; add --enforce'
    bunker_mode down
    capture job ci sweepsafe sweep
    expect_lines 10 '^KEPT_UNSURE +leak'
    expect_output 'Not shown: 2 more KEPT_UNSURE'
}

@test "--quiet says nothing until a person is needed, and then only that" {
    tenant tenant
    spawn orphan leak
    for flags in '--only=leak' --format=text --format=markdown; do
        capture sweepsafe reap --enforce --quiet "$flags"
        expect_equal "$status$output$stderr" 0
    done
    gone leak
    capture sweepsafe reap --quiet --fail-on-leak --only orphan
    expect_status 4
    expect_lines 1 'WOULD_DELETE +orphan'
    drop_in second <<<$'[probe second]\ncommand = echo connection refused >&2; false\nretries = 0'
    capture sweepsafe reap --enforce --quiet
    expect_status 3
    expect_output 'second failed.*connection refused.*KEPT_UNSURE +orphan'
    expect_lines 0 KEPT_LIVE
    intact tenant orphan
}

@test "--output replaces the file in one step, and leaves nothing beside it" {
    mkdir out
    echo old >out/report
    exec {reader}<out/report
    capture strace -o calls -P "$PWD/out/report" -e trace=%file sweepsafe audit --format json --output "$PWD/out/report"
    expect_equal "$status$output" 0
    jq -e '.schema == 1' out/report
    expect_equal "$(cat <&"$reader")" old
    refute grep -E 'unlink|O_WRONLY|O_RDWR' calls
    expect_equal "$(ls -A out)" report
}

@test "--output keeps the file readable for whoever could read it" {
    useradd exporter
    install -m 640 -o exporter -g users /dev/null report
    sweepsafe audit --output report
    [[ -s report ]]
    expect_equal "$(stat -c '%a %U:%G' report)" '640 exporter:users'
    (umask 077 && sweepsafe audit --output fresh)
    expect_equal "$(stat -c %a fresh)" 600
}

@test "--output follows no link, and writes through to a device or a pipe" {
    echo precious >target
    ln -s target link
    sweepsafe audit --output link
    expect_equal "$(<target)" precious
    [[ ! -L link && -s link ]]
    sweepsafe audit --output /dev/stdout | grep -q '0 to delete'
    sweepsafe audit --output >(cat >piped)
    wait_until grep -q '0 to delete' piped
    sweepsafe audit --output /dev/null
    [[ -c /dev/null && -L /dev/stdout ]]
}

@test "a report that cannot be written is an error, and the old one stays" {
    mkdir full
    mount -t tmpfs -o size=4k full full
    echo old >full/report
    for path in full/report absent/report full /dev/full; do
        capture sweepsafe audit --output "$path"
        expect_status 1
        expect_stderr '--output: '
    done
    expect_equal "$(ls -A full) $(<full/report)" 'report old'
    capture bash -c 'sweepsafe audit >/dev/full'
    expect_status 1
    expect_stderr 'cannot write its output'
}

@test "trouble also goes to stderr when the report goes to a file" {
    capture sweepsafe reap --format prometheus --output report
    expect_equal "$status$output$stderr" 0
    bunker_mode down
    capture sweepsafe reap --format prometheus --output report
    expect_status 3
    expect_stderr 'connection refused'
    grep -q '^sweepsafe_probe_up.* 0$' report
}

@test "an error is in every format, and on stderr where a program reads the report" {
    top=$(dirname "$(new_lane)")
    configure policy.keep_lanes=0
    mount -o bind,ro /var/tmp /var/tmp
    for case in 'text:error: cannot purge the lane' 'markdown:\*\*Error\*\*: .cannot purge the lane' \
        'json:"errors": \["cannot purge the lane' 'prometheus:^sweepsafe_errors 1$'; do
        capture sweepsafe reap --enforce --quiet --format "${case%%:*}"
        expect_status 1
        expect_lines 1 "${case#*:}"
        if [[ $case == text:* ]]; then expect_equal "$stderr" ''; else expect_stderr 'cannot purge'; fi
    done
    [[ -d $top ]]
}

@test "--output //dev/stdout prints the report, and leaves the link in place" {
    tenant neighbour
    target=$(readlink /dev/stdout)
    capture sweepsafe audit --format json --output //dev/stdout
    expect_report 0 neighbour=KEPT_LIVE
    expect_equal "$(readlink /dev/stdout)" "$target"
    intact neighbour
}
