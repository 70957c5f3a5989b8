#!/bin/bash
# Runs the host's jobs in the guest. The host names a job's folder on the console until the job has begun,
# and waits for its file "status". What a job leaves running in the background stays for the next one.
set -a
# shellcheck source=/dev/null
. /etc/environment
set +a

# Opened first: what reaches a closed serial port may never be read.
exec </dev/console
touch "$SHARE/booted"
while read -r job; do
    [[ -e $job/script && ! -e $job/stdout ]] || continue
    bash -euo pipefail "$job/script" </dev/null >>"$job/stdout" 2>>"$job/stderr"
    echo $? >"$job/status.new"
    mv "$job/status.new" "$job/status"
done
