"""The installed man pages and completions tell of all that the programs take."""

import re

import pytest

from harness import needs
from harness.commands import run

# Types a line and a tab into an interactive zsh, and prints what it shows.
TYPE_IN_ZSH = """
zmodload zsh/zpty
zpty shell zsh -f
zpty -w shell "path=($1 \\$path); fpath=($2 \\$fpath); autoload -U compinit; compinit -u -D"
zpty -w shell "show() { print -r -- \\"<\\$BUFFER\\"'>'; exit }"
zpty -w shell "zle -N show; bindkey '^X' show"
zpty -w -n shell "$3"$'\\t\\C-x'
zpty -r shell shown '*<tracectl*>*'
print -r -- $shown
"""


def rendered(page):
    result = run(needs.program("man"), "--warnings", "--local-file", page, env={"MANWIDTH": "200"})
    assert result.stderr == ""
    return result.stdout


def test_man_page_has_every_verb_and_flag(installed, tracectl):
    page = rendered(installed["tracectl.1"])
    verbs = re.findall(r"^  (\w+)  ", tracectl("--help").stdout, flags=re.MULTILINE)

    assert {"export", "doctor", "jitstats"} <= set(verbs)
    for verb in verbs:
        assert f"   tracectl {verb}" in page
        for flag in re.findall(r"--[a-z][a-z-]+", tracectl(verb, "--help").stdout):
            assert flag in page


def test_config_page_has_every_setting_with_the_default_that_the_daemon_uses(installed, new_daemon):
    page, daemon = rendered(installed["nettraced.conf.5"]), new_daemon()
    defaults = daemon.status()["settings"]
    shown = dict(re.findall(r"(?<=[ ,] )([A-Z]\w+)=([^\s,]*)", page.partition("\nSETTINGS\n")[2]))
    assert set(shown) == {setting["name"] for setting in defaults}

    daemon.config.write_text("".join(f"{key}={value}\n" for key, value in shown.items()))
    reloaded = daemon.tracectl.json("reload")["settings"]
    assert [setting["value"] for setting in reloaded] == [setting["value"] for setting in defaults]


def test_daemons_page_has_its_options(installed):
    assert "--store DIR     the history" in rendered(installed["nettraced.8"])


COMPLETIONS = [
    ("exp", "export"),
    ("export --sin", "--since"),
    ("convert x --format pp", "pprof"),
    ("timeline --by u", "unit"),
]


@pytest.mark.parametrize(("typed", "completed"), COMPLETIONS)
def test_bash_completes(installed, tracectl, typed, completed):
    script = """. "$1"; COMP_WORDS=("${@:2}"); COMP_CWORD=$(($# - 2))
        _tracectl "$2" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"
    """
    completion = installed["_tracectl"].parents[2] / "bash-completion" / "completions" / "tracectl"
    assert (
        run("bash", "-c", script, "bash", completion, tracectl.program, *typed.split()).stdout
        == f"{completed}\n"
    )


@pytest.mark.parametrize(("typed", "completed"), COMPLETIONS)
def test_zsh_completes(installed, tracectl, typed, completed):
    folders = (tracectl.program.parent, installed["_tracectl"].parent)
    shown = run(needs.program("zsh"), "-fc", TYPE_IN_ZSH, "zsh", *folders, f"tracectl {typed}").stdout
    assert re.findall("<(tracectl.*?) ?>", shown)[-1].split()[-1] == completed
