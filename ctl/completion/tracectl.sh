# shellcheck shell=bash
# Completion for bash. Verbs and flags come from tracectl's own help.

_tracectl() {
    local program=$1 word=$2 previous=$3 verb='' choices i
    for ((i = 1; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        --) return ;;
        --socket) ((i++)) ;;
        [a-z]*) verb=${verb:-${COMP_WORDS[i]}} ;;
        esac
    done

    case $verb$previous in
    diff--format) choices='svg html pprof folded' ;;
    timeline--by) choices='program unit container host' ;;
    *--format) choices='speedscope svg html chromium pprof folded nettrace' ;;
    *--by) choices='program process thread unit container host all' ;;
    *--time) choices='cpu blocked wall' ;;
    timeline--memory | view--memory) choices='resident growth allocated live' ;;
    *--memory) choices='growth allocated live' ;;
    *--backend) choices='auto bpf perf' ;;
    *--dotnet) choices='gc jit exceptions contention threadpool' ;;
    # Only plain names, since compgen expands its words.
    *--unit) choices=$(systemctl list-units --plain --no-legend --type=service,slice 2>/dev/null | grep -oE '^[[:alnum:]@:._-]+ ') ;;
    *--socket) return ;;
    *)
        if [[ $word == -* ]]; then
            choices=$("$program" ${verb:+"$verb"} --help 2>/dev/null | sed -nE 's/^  (-., |    )(--[a-z-]+).*/\2/p')
        elif [[ -z $verb ]]; then
            choices=$("$program" --help | sed -nE 's/^  ([a-z]+)  +[A-Z].*/\1/p')
        fi
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "${choices-}" -- "$word")
}

complete -o default -F _tracectl tracectl
