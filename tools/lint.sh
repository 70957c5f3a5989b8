# shellcheck shell=bash
# The linters and formatters. A linter is a function lint_NAME and an entry in LINTERS.

LINTERS=(clang-format clang-tidy shellcheck ruff mypy tsc)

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

# The scripts that go into the files that tracectl writes. Each is a program of its own, so each is checked alone.
lint_tsc() {
    local package
    package=$(provide_typescript) &&
        on_sources 'convert/*.js ctl/html/*.js' -n 1 node "$package/bin/tsc" --allowJs --checkJs --noEmit --strict \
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
}
