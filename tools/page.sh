# shellcheck shell=bash
# Builds the page of `tracectl view` from its TypeScript, with the libraries that its lock file pins.

PAGE=$ROOT/ctl/view/page

# install_page_modules PREFIX
install_page_modules() {
    [[ -d $1/node_modules ]] || {
        mkdir -p "$1/part" && cp "$PAGE"/package{,-lock}.json "$1/part/" &&
            (cd "$1/part" && npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error >&2) &&
            mv "$1/part/node_modules" "$1/"
    }
}

# The libraries lie in the cache. A link beside the sources lets every tool, and an editor, find them.
provide_page_modules() {
    local prefix
    prefix=$NETTRACED_CACHE/view-page-$(sha256sum <"$PAGE/package-lock.json" | cut -c1-16)
    one_at_a_time view-page install_page_modules "$prefix" || {
        warn "npm could not fetch the libraries of the page; check npm's registry."
        return 1
    }
    # A real folder is from an npm install, with which somebody is trying a library.
    [[ $PAGE/node_modules -ef $prefix/node_modules || (-d $PAGE/node_modules && ! -L $PAGE/node_modules) ]] ||
        ln -sfn "$prefix/node_modules" "$PAGE/node_modules"
}

# bundle_page BUILD: puts it where that build's tracectl looks.
bundle_page() {
    provide_page_modules && node "$PAGE/bundle.js" "$1/ctl/view/page"
}

# add_page BUILD: all else works without it, so a machine without npm still gets its programs.
add_page() {
    if have npm && provide_page_modules; then
        bundle_page "$1"
    else
        warn "tracectl view is left without its page. It takes npm to build it: apt install npm, and build again."
    fi
}
