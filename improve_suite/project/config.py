"""What to climb and how to run it, from the flags and from .autoresearch/config.json."""

import argparse
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from improve import InputError, read_text
from improve_suite.base.views import View
from improve_suite.promptfoo.project import Promptfoo

HOME = Path(".autoresearch")
CONFIG = HOME / "config.json"
ASSERTIONS = HOME / "assertions.py"
CASES = HOME / "test_cases.jsonl"
TEXT_KEYS = ("assertions", "test_cases", "runner", "model")
ARTIFACT_KEYS = ("artifact", "prompt")  # two names for one thing
CONFIG_KEYS = (*ARTIFACT_KEYS, *TEXT_KEYS, "parallel", "request")
NO_SETTINGS = ("model", "messages", "stream", "schema", "turns")  # parts of a request that are ours


@dataclass(frozen=True)
class Config:
    """What config.json says, with the defaults for what it leaves out."""

    artifacts: Sequence[str] = ()
    test_cases: str = str(CASES)
    assertions: str = str(ASSERTIONS)
    runner: str = ""
    model: str = ""
    parallel: bool | None = None
    request: Mapping[str, Any] = field(default_factory=dict)


def read_config() -> Config:
    """The working directory's config. Unknown keys and empty values are ignored.

    Raises InputError where it is no JSON object, or a value is of the wrong type.
    """
    if not CONFIG.exists():
        return Config()
    try:
        data = json.loads(read_text(CONFIG))
    except json.JSONDecodeError as error:
        raise InputError(f"{CONFIG}, line {error.lineno}: {error.msg}. Mend the JSON.") from error
    if not isinstance(data, dict):
        example = '{"artifact": "prompt.txt"}'
        raise InputError(f"{CONFIG} is no JSON object. Write one such as {example}.")
    given = {}
    for key, value in data.items():
        if key in CONFIG_KEYS and value not in (None, ""):
            check_type(key, value)
            given[key] = value
    prompt = given.pop("prompt", [])
    artifacts = given.pop("artifact", prompt)
    return Config([artifacts] if isinstance(artifacts, str) else artifacts, **given)


def check_type(key: str, value: object) -> None:
    if key == "parallel":
        fits = isinstance(value, bool)
        wanted = "true or false"
    elif key == "request":
        fits = isinstance(value, dict)
        wanted = 'an object, such as {"temperature": 0}'
    elif key in ARTIFACT_KEYS and isinstance(value, list):
        fits = all(is_text(item) and item for item in value)
        wanted = "a path, or a list of paths"
    else:
        fits = is_text(value)
        wanted = "text"
    if not fits:
        raise InputError(f"{CONFIG}: `{key}` is {json.dumps(value)}. Make it {wanted}.")


def is_text(value: object) -> bool:
    return isinstance(value, str) and "\0" not in value


@dataclass(frozen=True)
class Project:
    artifacts: Sequence[Path]
    cases: Path
    assertions: Path
    runner: str
    model: str
    parallel: bool
    request: Mapping[str, Any]  # settings for the model that answers the cases
    promptfoo: Promptfoo | None

    @classmethod
    def from_args(cls, args: argparse.Namespace) -> Self:
        """A flag outranks the config. The command need not have every flag."""
        flags = vars(args)
        if flags.get("prompt") and not flags["promptfoo"]:
            raise InputError("--prompt chooses among a promptfoo project's. Give --artifact FILE.")
        promptfoo = load_promptfoo(args) if flags.get("promptfoo") else None
        if promptfoo:  # its config takes the place of ours
            config = Config([str(promptfoo.artifact)], model=promptfoo.model)
            flags = {}
        else:
            config = read_config()
        runner = flags.get("runner") or config.runner
        parallel = flags.get("parallel")
        if parallel is None:
            parallel = config.parallel
        if parallel is None:
            parallel = not runner
        if runner and flags.get("request"):
            raise InputError("--request is for a model, and a runner makes its own. Leave it out.")
        return cls(
            artifacts=distinct_paths(flags.get("artifact") or config.artifacts),
            cases=Path(flags.get("cases") or config.test_cases).expanduser(),
            assertions=Path(flags.get("assertions") or config.assertions).expanduser(),
            runner=runner,
            model=flags.get("model") or config.model,
            parallel=parallel,
            request=checked_request({**config.request, **dict(flags.get("request", []))}),
            promptfoo=promptfoo,
        )

    @property
    def view(self) -> View:
        return self.promptfoo.view if self.promptfoo else View()

    def require_artifacts(self, verb: str) -> Sequence[Path]:
        if not self.artifacts:
            remedy = f"Give the file to {verb}, or see: improve-suite find"
            raise InputError(f"--artifact is missing. {remedy}")
        return self.artifacts


def load_promptfoo(args: argparse.Namespace) -> Promptfoo:
    if args.cases or args.assertions or args.runner or args.metric or args.request:
        raise InputError(
            "--promptfoo takes the place of --cases, --assertions, --runner, --request and "
            "--metric. Leave those out."
        )
    artifacts = distinct_paths(args.artifact or [])
    if len(artifacts) > 1:
        raise InputError("promptfoo runs each prompt by itself. Give one --artifact.")
    return Promptfoo.load(args, artifacts[0] if artifacts else None)


def distinct_paths(names: Sequence[str]) -> list[Path]:
    paths: dict[Path, Path] = {}
    for name in names:
        path = Path(name).expanduser()
        paths.setdefault(path.resolve(), path)
    return list(paths.values())


def checked_request(request: Mapping[str, Any]) -> Mapping[str, Any]:
    """The settings, less those that are null."""
    for name in request:
        if name in NO_SETTINGS:
            raise InputError(f"`{name}` cannot be set in a request. Leave it out.")
    return {name: value for name, value in request.items() if value is not None}
