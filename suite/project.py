"""What to climb and how to run it, from the flags and from .autoresearch/config.json."""

import argparse
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from improve import InputError, Model, Run, read_text

HOME = Path(".autoresearch")
CONFIG = HOME / "config.json"
ASSERTIONS = HOME / "assertions.py"
CASES = HOME / "test_cases.jsonl"
CONFIG_KEYS = ("artifact", "prompt", "assertions", "test_cases", "runner", "model", "parallel")
ANTHROPIC_MODELS = {
    "sonnet": "claude-sonnet-5-6",
    "opus": "claude-opus-5-6",
    "haiku": "claude-haiku-5-5",
}


@dataclass(frozen=True)
class Config:
    """What config.json says, with the defaults for what it leaves out."""

    artifact: str = ""
    test_cases: str = str(CASES)
    assertions: str = str(ASSERTIONS)
    runner: str = ""
    model: str = ""
    parallel: bool | None = None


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
    prompt = given.pop("prompt", "")  # another name for the artifact
    given.setdefault("artifact", prompt)
    return Config(**given)


def check_type(key: str, value: object) -> None:
    if key == "parallel":
        fits = isinstance(value, bool)
        wanted = "true or false"
    else:
        fits = isinstance(value, str) and "\0" not in value
        wanted = "text"
    if not fits:
        raise InputError(f"{CONFIG}: `{key}` is {json.dumps(value)}. Make it {wanted}.")


@dataclass(frozen=True)
class Project:
    artifact: Path | None
    cases: Path
    assertions: Path
    runner: str
    model: str
    parallel: bool

    @classmethod
    def from_args(cls, args: argparse.Namespace) -> Self:
        """A flag outranks the config. The command need not have every flag."""
        config = read_config()
        flags = vars(args)
        artifact = flags.get("artifact") or config.artifact
        runner = flags.get("runner") or config.runner
        parallel = flags.get("parallel")
        if parallel is None:
            parallel = config.parallel
        if parallel is None:
            parallel = not runner
        return cls(
            artifact=Path(artifact).expanduser() if artifact else None,
            cases=Path(flags.get("cases") or config.test_cases).expanduser(),
            assertions=Path(flags.get("assertions") or config.assertions).expanduser(),
            runner=runner,
            model=flags.get("model") or flags.get("evaluator") or config.model,
            parallel=parallel,
        )

    def task_model(self, run: Run) -> Model:
        """The model that answers the cases."""
        name = self.model or from_environment("IMPROVE_EVALUATOR") or default_model()
        return run.model("evaluator", full_name(name))

    def mutator(self, run: Run) -> Model:
        """The model that writes the edits: the one named, or else the usual default.

        Without a Gemini key the default is the project's own model, so that one key will do.
        """
        name = run.settings.mutator or from_environment("IMPROVE_MUTATOR")
        if not name and not has_gemini_key():
            name = self.model or default_model()
        return run.model("mutator", full_name(name))


def from_environment(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def has_gemini_key() -> bool:
    return bool(from_environment("GEMINI_API_KEY") or from_environment("GOOGLE_API_KEY"))


def default_model() -> str:
    """Sonnet where Anthropic's is the only key, as in a project from sighup/autoresearch.

    Otherwise the name is empty, which leaves the choice to `Run.model`.
    """
    if from_environment("ANTHROPIC_API_KEY") and not has_gemini_key():
        return "sonnet"
    return ""


def full_name(model: str) -> str:
    """A name as `Run.model` takes it. Anthropic's models may be given by shorter ones."""
    model = model.strip()
    model = ANTHROPIC_MODELS.get(model.lower(), model)
    if model.startswith("claude-"):
        return f"anthropic:{model}"
    return model
