#!/bin/sh
# Runs Cortado's GPU checks and benchmarks beside HotSpot, and writes results.md. The status is 1 unless all pass.
#
#     run [cuda|sim] [FOLDER]
#
# FOLDER gets the table and each run's output. With sim only the checks run, as a simulator's times mean nothing.
set -u
gpu=${1:-cuda}
here=$(cd "$(dirname "$0")" && pwd)
out=${2:-$here/results}
deadline=$(($(date +%s) + 460))
small="-Dscale=0.02 -Drounds=3"
full="-Drounds=4"
java="$here/jdk/bin/java"
status=0

device=$("$here/cortado" --gpu="$gpu" --plugins) || exit 1
device=$(echo "$device" | tail -n 1)
case $device in "Device: none"*) echo "$device" >&2 && exit 1 ;; esac
mkdir -p "$out" && : >"$out/results.md" || exit 1

say() { printf '%s\n' "$@" | tee -a "$out/results.md"; }

# start TAG COMMAND...: runs the program of $source for a minute at most, and never past the deadline.
start() {
    log="$out/$(basename "$source" .java).$1"
    shift
    rm -f "$log.out" "$log.err"
    left=$((deadline - $(date +%s)))
    [ "$left" -gt 0 ] || { verdict="out of time" && return; }
    # shellcheck disable=SC2046
    timeout -k 5 $((left < 60 ? left : 60)) "$@" $(sed -n 's|^// vm: ||p' "$source") \
        -cp "$(dirname "$source")" "$(basename "$source" .java)" >"$log.out" 2>"$log.err" </dev/null ||
        verdict="status $? in $(basename "$log")"
}

# reference TAG OPTIONS...: starts a row, with HotSpot's output as the expected one.
reference() {
    verdict=ok tag=$1
    shift
    start "$tag" "$java" "$@"
    expected="$log.out"
}

cortado() {
    stats="$out/$(basename "$source" .java).$1.json" tag=$1
    shift
    rm -f "$stats"
    start "$tag" "$here/cortado" --jdk="$here/jdk" --stats="$stats" "$@"
    [ "$verdict" != ok ] || cmp -s "$expected" "$log.out" || verdict="wrong output in $(basename "$log")"
}

counter() { sed -n "s/.*\"$1\": \([0-9]*\).*/\1/p" "$stats" 2>/dev/null; }

# The median of the later half of the last run's rounds, in milliseconds.
peak() {
    [ -f "$log.err" ] || return
    awk '$1 == "round_ns" { time[n++] = $2 } END { for (i = int(n / 2); i < n; i++) print time[i] }' "$log.err" |
        sort -n | awk '{ time[n++] = $1 } END { if (n) printf "%.1f", (time[int((n - 1) / 2)] + time[int(n / 2)]) / 2e6 }'
}

# The first statement after an "// offloaded" comment that has no line among the last run's sites.
not_offloaded() {
    awk -v file="$(basename "$source")" -v sites="$(tr -d '\n' <"$stats")" '
        function close_statement() { if (first && !found && !missing) missing = first; first = 0 }
        first && NR > first && substr($0, 1, depth + 1) !~ /^ *[ }]$/ { close_statement() }
        first && index(sites, "\"" file ":" NR "\"") { found = 1 }
        /^ *\/\/ offloaded$/ { close_statement(); first = NR + 1; found = 0; depth = index($0, "/") - 1 }
        END { close_statement(); if (missing) print missing }' "$source"
}

row() {
    say "| $(basename "$source" .java) | $1 | $(counter launches) | $verdict |"
    [ "$verdict" = ok ] || status=1
}

say "# Cortado on a GPU host" "" "$device; $(nproc) processors; $("$java" --version | head -n 1)" ""
say "| Check | Suite | Launches | Result |" "|---|---|--:|---|"
# shellcheck disable=SC2086
for source in "$here"/semantics/*.java "$here"/loops/*.java "$here"/heap/*.java; do
    suite=$(basename "$(dirname "$source")")
    reference check-java $small
    if [ "$suite" = heap ]; then
        cortado check --gpu="$gpu" --gc=gpu --offload=marking --gc-verify $small
        [ "$verdict" != ok ] || [ "$(counter full)" = 0 ] || [ "$(counter launches)" != 0 ] || verdict="not marked on the device"
    else
        cortado check --gpu="$gpu" --offload=always $small
        [ "$verdict" != ok ] || [ -z "$(not_offloaded)" ] || verdict="line $(not_offloaded) is not offloaded"
    fi
    row "$suite"
done
[ "$gpu" != sim ] || exit $status

say "" "Milliseconds for a warm round, copies included. Cortado decides by itself what goes to the GPU." ""
say "| Benchmark | HotSpot | Cortado, CPU | Cortado, GPU | Launches | Result |" "|---|--:|--:|--:|--:|---|"
for source in "$here"/loops/*.java "$here"/heap/*.java; do
    case $source in "$here"/heap/*) collector=gpu ;; *) collector=generational ;; esac
    reference java $full
    times=$(peak)
    cortado cpu --gpu=off $full
    times="$times | $(peak)"
    cortado gpu --gpu="$gpu" --gc=$collector $full
    row "$times | $(peak)"
done
exit $status
