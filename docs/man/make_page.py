#!/usr/bin/env python3
"""Writes a man page from what the build already says: a program's --help, or the sample config.

Usage: make_page.py PAGE VERSION SOURCE TEMPLATE. The result takes the place of @GENERATED@ in the template.
"""

import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path


def escaped(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return re.sub(r"^\.", r"\\&.", re.sub("`(.*?)`", r"\\fB\1\\fR", text), flags=re.MULTILINE)


def item(term: str, meaning: str) -> str:
    return f".TP\n\\fB{escaped(term)}\\fR\n{escaped(meaning)}\n"


def verbatim(text: str) -> str:
    return f".PP\n.nf\n{escaped(text.rstrip())}\n.fi\n"


def help_of(*command: str) -> str:
    return subprocess.run([*command, "--help"], capture_output=True, text=True, check=True).stdout


def flags_in(text: str) -> list[tuple[str, str]]:
    return re.findall(r"^ +((?:-\w, )?--[\w-]+(?: [A-Z|]+\b(?= ))?) +(.*)", text, flags=re.MULTILINE)


def describe_verb(program: str, verb: str, global_flags: list[tuple[str, str]]) -> str:
    usage, description, flags, examples = re.split(r"\n\n(?:Flags:\n|Examples:\n)?", help_of(program, verb))
    own_flags = "".join(item(*flag) for flag in flags_in(flags) if flag not in global_flags)
    heading = escaped(usage.removeprefix("Usage: "))
    return f".SS {heading}\n{escaped(description)}\n{own_flags}{verbatim(examples)}"


def describe_tracectl(program: str) -> str:
    overview = help_of(program)
    verbs = re.findall(r"^  (\w+)  +[A-Z]", overview, flags=re.MULTILINE)
    flags = flags_in(overview)
    return "".join(
        [".SH OPTIONS\n", *(item(*flag) for flag in flags), ".SH VERBS\n"]
        + [describe_verb(program, verb, flags) for verb in verbs]
    )


def describe_nettraced(program: str) -> str:
    return ".SH OPTIONS\n" + verbatim(help_of(program).split("\n\n")[2])


def describe_config(sample: str) -> str:
    page = ".SH SETTINGS\nEach is shown with its default.\n"
    for paragraph in Path(sample).read_text().split("[Recorder]\n")[1].strip().split("\n\n"):
        lines = paragraph.splitlines()
        keys = [line[1:] for line in lines if not line.startswith("# ")]
        page += item(", ".join(keys), " ".join(line[2:] for line in lines if line.startswith("# ")))
    return page


PAGES: dict[str, Callable[[str], str]] = {
    "tracectl.1": describe_tracectl,
    "nettraced.8": describe_nettraced,
    "nettraced.conf.5": describe_config,
}

if __name__ == "__main__":
    page_name, version, source, template = sys.argv[1:]
    content = Path(template).read_text().replace("@VERSION@", version)
    sys.stdout.write(content.replace("@GENERATED@\n", PAGES[page_name](str(Path(source).resolve()))))
