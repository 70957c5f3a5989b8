"""Turns a Varlink description, or a JSON value, into facts such as `.pins[].name:string`.

All that a program may rely on is a fact, so a compatible change only adds facts.
"""

import re
from collections.abc import Iterator
from typing import Any

Facts = dict[str, set[str]]
# A name, a prefix (? or []) with a type, an enum's words, or a struct's members.
_Type = str | tuple[str, Any] | list[str] | dict[str, Any]

_NEVER_NULL = " is never null"
_JSON_KINDS = {"int": "number", "float": "number"}
_KINDS = {bool: "bool", int: "number", float: "number", str: "string"}
# Their members are the user's.
_OPAQUE = ("fields", "selection")


def of_json(value: Any, path: str = "") -> set[str]:
    """A null and an empty list tell nothing."""
    if isinstance(value, dict) and path.rpartition(".")[2] in _OPAQUE:
        return {f"{path}:object"}
    if isinstance(value, dict):
        return {fact for key, member in value.items() for fact in of_json(member, f"{path}.{key}")}
    if isinstance(value, list):
        return {fact for item in value for fact in of_json(item, f"{path}[]")}
    return set() if value is None else {f"{path}:{_KINDS[type(value)]}"}


def nulls(value: Any, declared: set[str], path: str = "") -> set[str]:
    """The members that a JSON value lacks, though they are declared to be never null."""
    if isinstance(value, list):
        return {member for item in value for member in nulls(item, declared, f"{path}[]")}
    if not isinstance(value, dict):
        return set()
    required = re.findall(rf"^{re.escape(path)}\.(\w+){_NEVER_NULL}", "\n".join(declared), re.MULTILINE)
    lacking = {f"{path}.{name}" for name in required if value.get(name) is None}
    return lacking.union(*(nulls(member, declared, f"{path}.{name}") for name, member in value.items()))


def _parse(words: list[str]) -> _Type:
    word = words.pop(0)
    if word in ("?", "[]"):
        return word, _parse(words)
    if word != "(":
        return word

    members: dict[str, Any] = {}
    while (name := words.pop(0)) != ")":
        members[name] = None
        if words[0] == ":":
            words.pop(0)
            members[name] = _parse(words)
    return list(members) if None in members.values() else members


def _is_optional(kind: _Type) -> bool:
    return isinstance(kind, tuple) and kind[0] == "?"


def _flatten(kind: _Type, path: str, types: dict[str, _Type], is_reply: bool) -> Iterator[str]:
    if isinstance(kind, tuple):
        yield from _flatten(kind[1], path + kind[0].strip("?"), types, is_reply)
    elif isinstance(kind, list):
        yield from (f"{path}:string", *(f"{path}={word}" for word in kind))
    elif isinstance(kind, dict):
        required = [name for name, member in kind.items() if not _is_optional(member)]
        if is_reply:
            yield from (f"{path}.{name}{_NEVER_NULL}" for name in required)
        else:
            yield f"{path} requires just {sorted(required)}"
        for name, member in kind.items():
            yield from _flatten(member, f"{path}.{name}", types, is_reply)
    elif kind in types:
        yield from _flatten(types[kind], path, types, is_reply)
    else:
        yield from (f"{path}:{kind}", f"{path}:{_JSON_KINDS.get(kind, kind)}")


def of_description(text: str) -> Facts:
    """The subjects are `NAME call`, `NAME reply` and `NAME error`."""
    words = re.findall(r"[\w.]+|\[\]|[():?]", re.sub("#.*", "", text))
    types: dict[str, _Type] = {}
    subjects: dict[str, _Type] = {}
    while words:
        keyword, name = words.pop(0), words.pop(0)
        if keyword == "type":
            types[name] = _parse(words)
        elif keyword == "error":
            subjects[f"{name} error"] = _parse(words)
        elif keyword == "method":
            subjects[f"{name} call"], subjects[f"{name} reply"] = _parse(words), _parse(words)
        else:
            subjects[f"{keyword} {name}"] = {}
    return {
        subject: set(_flatten(kind, "", types, not subject.endswith(" call")))
        for subject, kind in subjects.items()
    }


def missing(promised: Facts, offered: Facts) -> list[str]:
    lost = [subject for subject in promised if subject not in offered]
    for subject in promised.keys() & offered.keys():
        lost += [f"{subject}: {fact}" for fact in promised[subject] - offered[subject]]
    return sorted(lost)
