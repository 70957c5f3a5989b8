# shellcheck shell=bash
# Fetches what Debian 12 does not package. A tool that is already on PATH is used as it is.

RUFF_VERSION=0.16.9
DOTNET_CHANNEL=10.0
SPEEDSCOPE_VERSION=1.25.0

# from_conda_forge PACKAGE VERSION PREFIX [FLAG]...
from_conda_forge() {
    have micromamba &&
        micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$3" "${@:4}" "$1=$2"
}

provide_ruff() {
    local prefix=$NETTRACED_CACHE/ruff-$RUFF_VERSION
    PATH=$PATH:$prefix/bin
    # It is one native program, whose package asks for a Python that it does not need.
    have ruff || from_conda_forge ruff "$RUFF_VERSION" "$prefix" --no-deps || {
        warn "ruff is missing; install ruff $RUFF_VERSION (pipx install ruff==$RUFF_VERSION), or micromamba."
        return 1
    }
}

dotnet_from_microsoft() {
    local script
    script=$(curl --fail --silent --show-error --location https://dot.net/v1/dotnet-install.sh) &&
        bash -s -- --channel "$DOTNET_CHANNEL" --install-dir "$1" --no-path <<<"$script"
}

provide_dotnet() {
    local prefix=$NETTRACED_CACHE/dotnet-$DOTNET_CHANNEL
    PATH=$PATH:$prefix/lib/dotnet
    have dotnet || from_conda_forge dotnet "$DOTNET_CHANNEL" "$prefix" ||
        dotnet_from_microsoft "$prefix/lib/dotnet" || {
        warn "the .NET SDK is missing and could not be fetched; install version $DOTNET_CHANNEL and put dotnet on PATH."
        return 1
    }
}

unpack_speedscope() {
    [[ -d $1/package ]] || {
        mkdir -p "$1/part" &&
            (cd "$1/part" && npm pack --silent "speedscope@$SPEEDSCOPE_VERSION" >/dev/null && tar -xf ./*.tgz) &&
            mv "$1/part/package" "$1/"
    }
}

# Prints the folder of its npm package.
provide_speedscope() {
    local prefix=$NETTRACED_CACHE/speedscope-$SPEEDSCOPE_VERSION
    one_at_a_time speedscope unpack_speedscope "$prefix" ||
        die "npm could not fetch speedscope $SPEEDSCOPE_VERSION, which tracectl view needs; check npm's registry."
    echo "$prefix/package"
}
