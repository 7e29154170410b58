"""Describes the names and flags of whichever auto-improve is imported.

As a script, it prints those that the release in a given checkout documents.
"""

import argparse
import dataclasses
import inspect
import json
import re
import sys
from importlib import import_module
from pathlib import Path
from unittest import mock

import improve

COMMANDS = {
    "improve": ("improve", []),
    "improve-suite": ("improve_suite.cli", []),
    "improve-evolve": ("improve_evolve.cli", []),
    "improve-prose": ("improve_prose.cli", []),
    "improve-voice": ("improve_voice.cli", []),
    "improve-voice say": ("improve_voice.cli", ["say"]),
}


def parameters(function):
    """Each parameter as [name, kind, whether it is required]."""
    return [
        [each.name, each.kind.name, each.default is each.empty and "VAR" not in each.kind.name]
        for each in inspect.signature(function).parameters.values()
    ]


def is_ours(value):
    return getattr(value, "__module__", "").split(".")[0] == "improve"


def describe_class(cls):
    """Its public members, with the parameters of each method. "()" is the class itself."""
    names = {name for base in cls.__mro__ if is_ours(base) for name in vars(base)}
    members = {name: None for name in sorted(names) if name == "__call__" or name[0] != "_"}
    if dataclasses.is_dataclass(cls):
        members |= {field.name: None for field in dataclasses.fields(cls)}
    for name in members:
        if inspect.isfunction(member := getattr(cls, name, None)) or inspect.ismethod(member):
            members[name] = parameters(member)
    if "__init__" in names or issubclass(cls, tuple):
        members["()"] = parameters(cls)
    return {
        "members": members,
        "bases": [base.__name__ for base in cls.__mro__[1:] if base.__name__ in improve.__all__],
        "abstract": sorted(getattr(cls, "__abstractmethods__", [])),
    }


def describe_name(name):
    value = getattr(improve, name)
    if inspect.isfunction(value):
        return {"members": {"()": parameters(value)}}
    if inspect.isclass(value) and is_ours(value):
        return describe_class(value)
    return {"members": {}}


def documented_names(reference):
    """Each exported name, with only the members that the reference mentions."""
    names = {name: describe_name(name) for name in improve.__all__}
    for name, described in names.items():
        entry = re.search(rf"(?m)^\| `{name}\b.*", reference)[0]
        mentioned = {*re.findall(rf"`{name}\.(\w+)", reference), *re.findall(r"`(\w+)`", entry)}
        if signature := re.match(rf"\| `{name}\((.*?)\)`", entry):
            mentioned |= {"()", *re.findall(r"\w+", signature[1])}
        described["members"] = {
            member: value for member, value in described["members"].items() if member in mentioned
        }
    return names


def describe_parser(name, parser):
    """Every flag of a command and of its subcommands, keyed by the words that a user types."""
    flags = {}
    positions = 0
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, subparser in action.choices.items():
                flags |= describe_parser(f"{name} {word}", subparser)
            continue
        spellings = action.option_strings
        if not spellings:
            positions += 1
            spellings = [f"argument {positions}"]
        for flag in spellings:
            flags[f"{name} {flag}"] = {
                "takes a value": action.nargs != 0,
                "repeats": isinstance(action, argparse._AppendAction),
                "required": action.required,
                "choices": list(action.choices or []),
            }
    return flags


def describe_flags():
    flags = {}
    for name, (module, words) in COMMANDS.items():
        with mock.patch.object(improve.Parser, "execute", autospec=True) as execute:
            import_module(module).main(words)
        flags |= describe_parser(name, execute.call_args.args[0])
    return flags


if __name__ == "__main__":
    reference = Path(sys.argv[1], "docs/reference.md").read_text()
    print(json.dumps({"names": documented_names(reference), "flags": describe_flags()}))
