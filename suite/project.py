"""What to climb and how to run it, from the flags and from .autoresearch/config.json."""

import argparse
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from improve import InputError, Model, Run, read_text

HOME = Path(".autoresearch")
CONFIG, ASSERTIONS, CASES = HOME / "config.json", HOME / "assertions.py", HOME / "test_cases.jsonl"
ANTHROPIC = {"sonnet": "claude-sonnet-5-6", "opus": "claude-opus-5-6", "haiku": "claude-haiku-5-5"}
KINDS = dict.fromkeys(("artifact", "prompt", "assertions", "test_cases", "runner", "model"), str) | {"parallel": bool}


def read_config() -> dict[str, Any]:
    """The known keys of the working directory's config. An empty value is an absent one."""
    if not CONFIG.exists():
        return {}
    try:
        config = json.loads(read_text(CONFIG))
    except json.JSONDecodeError as error:
        raise InputError(f"{CONFIG}, line {error.lineno}: {error.msg}. Mend the JSON.") from error
    if not isinstance(config, dict):
        raise InputError(f'{CONFIG} is no JSON object. Write one such as {{"artifact": "prompt.txt"}}.')
    known = {key: value for key, value in config.items() if key in KINDS and value not in (None, "")}
    for key, value in known.items():
        if not isinstance(value, KINDS[key]) or "\0" in str(value):
            wanted = "true or false" if key == "parallel" else "text"
            raise InputError(f"{CONFIG}: `{key}` is {json.dumps(value)}. Make it {wanted}.")
    return known


@dataclass(frozen=True)
class Project:
    artifact: Path | None
    cases: Path
    assertions: Path
    runner: str
    model: str
    parallel: bool

    @classmethod
    def from_args(cls, args: argparse.Namespace) -> "Project":
        """A flag outranks the config."""
        config, flags = read_config(), {name: value for name, value in vars(args).items() if value not in (None, "")}
        artifact = flags.get("artifact") or config.get("artifact") or config.get("prompt")
        runner = flags.get("runner") or config.get("runner", "")
        return cls(
            artifact and Path(artifact).expanduser(),
            Path(flags.get("cases") or config.get("test_cases", CASES)).expanduser(),
            Path(flags.get("assertions") or config.get("assertions", ASSERTIONS)).expanduser(),
            runner,
            flags.get("model") or flags.get("evaluator") or config.get("model", ""),
            flags.get("parallel", config.get("parallel", not runner)),
        )

    def task_model(self, run: Run) -> Model:
        name = self.model or os.environ.get("IMPROVE_EVALUATOR", "").strip() or anthropic_alone()
        return run.model("evaluator", full_name(name))

    def mutator(self, run: Run) -> Model:
        """The one named, else the usual default. Without a Gemini key, the project's own model, so one key will do."""
        name = run.settings.mutator or os.environ.get("IMPROVE_MUTATOR", "").strip()
        if not name and not has_key("GEMINI", "GOOGLE"):
            name = self.model or anthropic_alone()
        return run.model("mutator", full_name(name))


def has_key(*services: str) -> bool:
    return any(os.environ.get(f"{service}_API_KEY", "").strip() for service in services)


def anthropic_alone() -> str:
    """Sonnet where Anthropic's is the only key, as in a project from sighup/autoresearch. Else the usual default."""
    return "sonnet" if has_key("ANTHROPIC") and not has_key("GEMINI", "GOOGLE") else ""


def full_name(model: str) -> str:
    model = ANTHROPIC.get(model.strip().lower(), model.strip())
    return f"anthropic:{model}" if model.startswith("claude-") else model
