# shellcheck shell=bash
# Installs, or names, the packages listed in tools/packages/.
#
# A line there is a Debian package and a probe for it. A probe is a program on PATH, pkg-config:MODULE,
# python:MODULE, file:PATH, library:SONAME, static:PROGRAM or clang:GLOB (among its own files), so it works
# on any distribution and for tools from elsewhere.

probe() {
    local subject=${1#*:}
    case $1 in
    pkg-config:*) pkg-config --exists "$subject" ;;
    python:*) "$PYTHON" -c "import $subject" ;;
    file:*) [[ -e $subject ]] ;;
    library:*) PATH=$PATH:/sbin ldconfig -p | grep -F "$subject" ;;
    static:*) have "$subject" && ! ldd "$(command -v "$subject")" ;;
    clang:*) compgen -G "$(clang -print-resource-dir)/$subject" ;;
    *) have "$1" ;;
    esac &>/dev/null
}

missing_packages() {
    local list package check
    for list in "$@"; do
        while read -r package check; do
            [[ -z $package || $package == \#* ]] || probe "$check" || echo "$package"
        done <"$ROOT/tools/packages/$list.txt"
    done | sort -u
}

is_debian() {
    grep -qsx 'ID=debian' /etc/os-release
}

# require_packages LIST...
require_packages() {
    one_at_a_time packages install_missing "$@"
}

install_missing() {
    local missing
    mapfile -t missing < <(missing_packages "$@")
    if ((${#missing[@]} > 0)); then
        is_debian || die "install your distribution's equivalents of these Debian packages: ${missing[*]}"
        ((EUID == 0)) || die "packages are missing; use sudo, or run: sudo apt-get install ${missing[*]}"
        warn "installing ${missing[*]}"
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
    fi
}
