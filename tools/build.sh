# shellcheck shell=bash
# Configures and builds a variant of the project.

# build VARIANT [MESON OPTION]...: the prefix is the package's, which is made from the release build.
build() {
    one_at_a_time "build-$(build_folder "$1" | cksum | cut -d' ' -f1)" configure_and_build "$@"
}

configure_and_build() {
    local folder options=(--prefix=/usr --buildtype=debugoptimized -Dwerror=true "${@:2}")
    folder=$(build_folder "$1")
    case $1 in
    release) ;;
    sanitize) options+=("-Db_sanitize=address,undefined" -Dc_args=-fno-sanitize-recover=all) ;;
    *) die "there is no build '$1'; choose release or sanitize." ;;
    esac

    # Configuring rewrites files that a linter may be reading.
    if [[ ! -f $folder/build.ninja ]]; then
        quietly meson setup "$folder" "${options[@]}"
    elif ! grep -qsxF -- "${options[*]}" "$folder/dev-options"; then
        quietly meson configure "$folder" "${options[@]}" && quietly ninja -C "$folder" build.ninja
    fi && echo "${options[*]}" >"$folder/dev-options" && ninja -C "$folder"
}

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}
