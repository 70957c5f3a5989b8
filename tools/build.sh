# shellcheck shell=bash
# Configures and builds a variant of the project.

# build VARIANT [MESON OPTION]...
build() {
    local folder options=(--buildtype=debugoptimized -Dwerror=true "${@:2}")
    folder=$(build_folder "$1")
    case $1 in
    release) ;;
    sanitize) options+=("-Db_sanitize=address,undefined" -Dc_args=-fno-sanitize-recover=all) ;;
    *) die "there is no build '$1'; choose release or sanitize." ;;
    esac

    if [[ -f $folder/build.ninja ]]; then
        quietly meson configure "$folder" "${options[@]}" && quietly ninja -C "$folder" build.ninja
    else
        quietly meson setup "$folder" "${options[@]}"
    fi && ninja -C "$folder"
}

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}
