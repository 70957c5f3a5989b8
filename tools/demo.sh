#!/usr/bin/env bash
# Records a workload with a private daemon, then asks for a window of the past.
# Usage: tools/demo.sh BUILD-FOLDER OUTPUT-FOLDER
set -euo pipefail

PATH=$1:$PATH
output=$2
profile=$output/demo.speedscope.json
scratch=$(mktemp -d)
export TRACECTL_SOCKET=$scratch/control

clean_up() {
    local job
    for job in $(jobs -p); do
        kill "$job" 2>/dev/null || true
    done
    wait
    rm -rf "$scratch"
}
trap clean_up EXIT

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

await_workload() {
    read -r <&"${workload[0]}"
}

mkdir -p "$output"
gcc -D_GNU_SOURCE -O2 -fno-omit-frame-pointer -fno-optimize-sibling-calls \
    -o "$scratch/shares" "$(dirname "$0")/../tests/workloads/shares.c"
coproc workload { exec "$scratch/shares"; }
workload_pid=$!
await_workload

nettraced --config /dev/null --socket "$TRACECTL_SOCKET" --store "$scratch/store" -o Autostart=no &
daemon_pid=$!
until tracectl status &>/dev/null; do
    kill -0 "$daemon_pid"
    sleep 0.1
done

show tracectl start --pid "$workload_pid" --frequency 999
printf '\nThe workload spends 5 seconds: 60%% in parse_json, 30%% in scan_rows, 10%% in compress_body.\n'
echo 5000 >&"${workload[1]}"
await_workload

show tracectl export --last 4s -o "$profile"
show tracectl report --last 4s -n 5

printf '\nTo see the flame graph, drop %s\n' "$profile"
printf 'on https://www.speedscope.app (it stays in your browser), or run: npx speedscope %s\n' "$profile"
