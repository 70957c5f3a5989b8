# shellcheck shell=bash
# The linters and formatters. A linter is a function lint_NAME and an entry in LINTERS.

LINTERS=(clang-format clang-tidy shellcheck ruff mypy tsc eslint prettier)

# on_sources 'PATTERN...' COMMAND...: appends the matching files, tracked or new, to the command.
on_sources() {
    local patterns
    read -ra patterns <<<"$1"
    git -c safe.directory="$ROOT" ls-files -z --cached --others --exclude-standard -- "${patterns[@]}" |
        xargs -0 "${@:2}"
}

lint_clang-format() {
    on_sources '*.c *.h' clang-format --dry-run --Werror
}

lint_clang-tidy() {
    # The build makes the compilation database and the generated headers.
    build release -Dtests=true &&
        quietly run-clang-tidy -quiet -p "$(build_folder release)" -extra-arg=-Wno-unknown-warning-option
}

lint_shellcheck() {
    on_sources 'dev .ci/run *.sh' shellcheck --external-sources
}

lint_ruff() {
    provide_ruff && ruff check --no-cache --quiet && ruff format --no-cache --quiet --diff
}

lint_mypy() {
    on_sources '*.py :!*/test_*.py' mypy --cache-dir="$NETTRACED_CACHE/mypy" --no-error-summary
}

# on_page TOOL ARGS...: runs one of the tools that the page's lock file pins, in its folder.
on_page() {
    provide_page_modules && (cd "$PAGE" && "node_modules/.bin/$1" "${@:2}")
}

lint_eslint() {
    on_page eslint --max-warnings 0 src
}

lint_prettier() {
    on_page prettier --log-level warn --check src '*.js'
}

# The page, and the scripts that go into the files that tracectl writes, each of which is a program of its own.
lint_tsc() {
    on_page tsc &&
        on_sources 'convert/*.js ctl/html/*.js' -n 1 "$PAGE/node_modules/.bin/tsc" --allowJs --checkJs --noEmit --strict \
            --noUnusedLocals --noUnusedParameters --noImplicitReturns --skipLibCheck --target es2022 --lib es2022,dom
}

# lint [LINTER]...: goes on after a failure, to show them all.
lint() {
    local linter status=0
    (($# > 0)) || set -- "${LINTERS[@]}"
    for linter in "$@"; do
        declare -F "lint_$linter" >/dev/null || die "there is no linter '$linter'; choose from: ${LINTERS[*]}"
        if "lint_$linter"; then
            echo "$linter: passed"
        else
            echo "$linter: FAILED"
            status=1
        fi
    done
    return "$status"
}

format_sources() {
    on_sources '*.c *.h' clang-format -i
    provide_ruff
    ruff check --no-cache --quiet --select I --fix
    ruff format --no-cache --quiet
    on_page prettier --log-level warn --write src '*.js'
}
