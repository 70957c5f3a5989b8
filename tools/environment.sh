# shellcheck shell=bash
# What every part of ./dev shares: folders, messages and the Python to use.

ROOT=$PWD
export NETTRACED_CACHE=${NETTRACED_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/nettraced}
export PYTHONDONTWRITEBYTECODE=1
# Debian keeps bpftool where an ordinary user's PATH does not look.
PATH=$PATH:/usr/sbin
# The distribution's Python, which sees the distribution's pytest.
PYTHON=/usr/bin/python3

warn() {
    echo "dev: $*" >&2
}

die() {
    warn "$@"
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

require_root() {
    ((EUID == 0)) || die "$1 samples processes, which needs root; run: sudo ./dev $1"
}

# one_at_a_time NAME COMMAND...: waits for any other ./dev that does what has that name.
one_at_a_time() {
    mkdir -p "$NETTRACED_CACHE"
    {
        flock 9
        "${@:2}" 9>&-
    } 9>"$NETTRACED_CACHE/$1.lock"
}

build_folder() {
    echo "${NETTRACED_BUILD:-$ROOT/build/$1}"
}

# python_on VARIANT ARGS...: runs Python with the test harness, aimed at that build.
python_on() {
    NETTRACED_BUILD=$(build_folder "$1") PYTHONPATH=$ROOT/tests "$PYTHON" "${@:2}"
}

# What root built must not stand in the way of a build without sudo.
return_build_to_owner() {
    if ((EUID == 0)) && [[ -d $ROOT/build ]]; then
        chown -R --no-dereference --reference="$ROOT" "$ROOT/build"
    fi
}
