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

# unpack_from_npm NAME@VERSION PREFIX
unpack_from_npm() {
    [[ -d $2/package ]] || {
        mkdir -p "$2/part" &&
            (cd "$2/part" && npm pack --silent "$1" >/dev/null && tar -xf ./*.tgz) &&
            mv "$2/part/package" "$2/"
    }
}

# from_npm NAME VERSION: prints the folder of that package, which must depend on no other.
from_npm() {
    local prefix=$NETTRACED_CACHE/$1-$2
    one_at_a_time "$1" unpack_from_npm "$1@$2" "$prefix" || {
        warn "npm could not fetch $1 $2; check npm's registry."
        return 1
    }
    echo "$prefix/package"
}

provide_speedscope() {
    from_npm speedscope "$SPEEDSCOPE_VERSION"
}

# add_speedscope BUILD: puts it where that build's tracectl looks. All else works without it.
add_speedscope() {
    local package target=$1/ctl/view/page/speedscope
    if have npm && package=$(provide_speedscope); then
        rm -rf "$target" && cp -r "$package/dist/release" "$target" && cp "$package/LICENSE" "$target/"
    else
        warn "speedscope is left out, so --format html will not work, nor all of view. It takes npm to fetch it."
    fi
}
