#!/usr/bin/env bash
# package.sh BUILD OUTPUT: makes the Debian package from a finished build whose prefix is /usr.
# It compiles nothing, so the programs in the package are the ones that were tested.
set -euo pipefail
umask 022

root=$(dirname "${BASH_SOURCE[0]}")/..
# shellcheck source=tools/environment.sh
. "$root/tools/environment.sh"
# shellcheck source=tools/downloads.sh
. "$root/tools/downloads.sh"
ROOT=$(realpath "$root")
# shellcheck source=tools/page.sh
. "$root/tools/page.sh"

build=$(realpath "$1")
output=$2
speedscope=$(provide_speedscope)
bundle_page "$build"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

version=$("$build/tracectl" --version)
listed=$(dpkg-parsechangelog --file "$root/debian/changelog" --show-field Version)
if [[ ${version##* } != "$listed" ]]; then
    echo "debian/changelog ends at $listed, but this is $version; add an entry." >&2
    exit 1
fi

mkdir "$scratch/source"
cp -r "$root"/{debian,docs,README.md} "$scratch/source/"
if ! (cd "$scratch/source" && FINISHED_BUILD=$build SPEEDSCOPE=$speedscope dpkg-buildpackage \
    --build=binary --no-sign --no-check-builddeps --no-pre-clean) &>"$scratch/log"; then
    cat "$scratch/log" >&2
    exit 1
fi

mkdir -p "$output"
rm -f "$output"/nettraced_*.deb
mv "$scratch"/nettraced_*.deb "$output/"
echo "$output"/nettraced_*.deb
