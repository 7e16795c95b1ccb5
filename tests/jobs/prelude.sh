# What comes before each job.
set -euo pipefail
trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT

# Waits until the latest background process has written some text to its log.
await() {
    until grep -qs "$2" "$1"; do
        kill -0 $! || { cat "$1" >&2; exit 1; }
        sleep 0.2
    done
}
