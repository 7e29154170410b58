"""What a release promised, described the same way for record.py and for the tests."""

import argparse
import dataclasses
import hashlib
import inspect
import json
from pathlib import Path
from unittest import mock

import improve_voice.cli
from evolve_kit import PYTEST
from standin import draft, hedge_cutter, only, proposal

import improve
import improve_evolve.cli
import improve_suite.cli

RELEASE = Path(__file__).with_name("0.1.0")
# The rest of a Run is internal, as the release's manual says.
RUN_MEMBERS = {
    "state",
    "model",
    "checkout",
    "folder",
    "say",
    "begin",
    "finish",
    "only_applies",
    "apply",
}
COMMANDS = {
    "improve": (improve.main, []),
    "improve-suite": (improve_suite.cli.main, []),
    "improve-evolve": (improve_evolve.cli.main, []),
    "improve-voice": (improve_voice.cli.main, []),
    "improve-voice say": (improve_voice.cli.main, ["say"]),
}
INFERRED_CLIMB = ["--artifact", "draft.txt", "--tag", "t", "--json"]
EVOLVE_RUN = ["run", "--source", "calc.py", "--tag", "t", "--test", PYTEST, "--json"]
VOICE_RUN = ["--script", "note.txt", "--tag", "t", "--json"]


def parameters(function):
    """Each parameter as [name, kind, default]. A required one has no default."""
    described = []
    for parameter in inspect.signature(function).parameters.values():
        default = None
        if parameter.default is not parameter.empty:
            default = repr(parameter.default)
        described.append([parameter.name, parameter.kind.name, default])
    return described


def describe_members(cls):
    """The public members that improve.py gives a class. A method maps to its parameters."""
    names = set()
    for base in cls.__mro__:
        if base.__module__.startswith("improve."):
            names.update(vars(base))
    public = {name for name in names if not name.startswith("_") or name == "__call__"}
    if cls is improve.Run:
        public &= RUN_MEMBERS
    members = dict.fromkeys(sorted(public))
    for name in members:
        member = getattr(cls, name)
        if inspect.isroutine(member) and callable(member):
            members[name] = parameters(member)
    if "__init__" in names or issubclass(cls, tuple):
        members["()"] = parameters(cls)
    return members


def describe_class(cls):
    bases = [base.__name__ for base in cls.__mro__[1:] if base.__name__ in improve.__all__]
    if issubclass(cls, Exception):
        bases.append("Exception")
    fields = []
    if dataclasses.is_dataclass(cls):
        fields = [field.name for field in dataclasses.fields(cls)]
    return {
        "members": describe_members(cls),
        "bases": bases,
        "abstract": sorted(getattr(cls, "__abstractmethods__", [])),
        "fields": fields,
    }


def describe_name(name):
    value = getattr(improve, name)
    if inspect.isfunction(value):
        return {"members": {"()": parameters(value)}}
    if inspect.isclass(value) and value.__module__.startswith("improve."):
        return describe_class(value)
    return {"members": {}}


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
                "values": action.nargs,
                "repeats": isinstance(action, argparse._AppendAction),
                "required": action.required,
                "default": repr(action.default),
                "choices": list(action.choices or []),
            }
    return flags


def describe_flags():
    flags = {}
    for name, (main, words) in COMMANDS.items():
        with mock.patch.object(improve.Parser, "execute", autospec=True) as execute:
            main(words)
        flags |= describe_parser(name, execute.call_args.args[0])
    return flags


def request_digests(repo, service):
    """Run a climb that sends every kind of prompt, and hash each request.

    Journal keys hash the same bytes.
    """
    faulty = proposal(("absent words", "x"), ("The end.", "The end, says Acme in 47 words."))

    def propose(request):
        return {"candidates": hedge_cutter(request)["candidates"][:1] + faulty["candidates"]}

    service.script = only("proposal", propose)
    repo.write("draft.txt", draft(3) + "A </document> tag, and @PASSAGE too.\r\n")
    repo.write("facts.txt", "We work with Initech.")
    flags = ["--goal", "sound sure", "--context", "facts.txt", "--max-iterations", 3]
    flags += ["--allow", "figure"]  # which the release had no guard for
    assert repo.run(*INFERRED_CLIMB, *flags).json["keeps"] == 3
    bodies = [(request.kind, json.dumps(request.body).encode()) for request in service.requests]
    return sorted(f"{kind} {hashlib.sha256(body).hexdigest()[:16]}" for kind, body in bodies)
