"""Choosing the model for each role."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from improve.base.errors import InputError
from improve.base.processes import shell_word
from improve.base.safe_text import GEMINI_KEY_NAMES, env_value
from improve.base.settings import Settings
from improve.embedded.model import LocalModel, has_runtime
from improve.models.anthropic import Anthropic
from improve.models.calls import Calls
from improve.models.gemini import Gemini
from improve.models.model import Model
from improve.models.openai import OpenAI
from improve.models.program import POLICY_FILE, Program
from improve.reporting.console import Console

DEFAULT_GEMINI = "gemini-flash-latest"
FREE_TIER = "On Gemini's free tier, Google may train on what is sent, and people may read it."
SERVICES: Mapping[str, Callable[[str, Calls], Model]] = {
    "gemini": Gemini,
    "openai": OpenAI,
    "anthropic": Anthropic,
    "command": Program,
}
ROLES = ("mutator", "evaluator")
# What is offered where no model is chosen. It is never used unasked, since it would cost money.
MODELS_BY_VARIABLE = {
    "ANTHROPIC_API_KEY": "anthropic:claude-sonnet-5-6",
    "ANTHROPIC_AUTH_TOKEN": "anthropic:claude-sonnet-5-6",
    "OPENAI_BASE_URL": "openai:MODEL",
    "OPENAI_API_KEY": "openai:gpt-5.1",
}
ASSISTANTS = {  # by program: a line that turns off as many of its tools as can be
    "claude": 'CLAUDE_CODE_DISABLE_ATTACHMENTS=1 claude -p --safe-mode --tools "" '
    "--strict-mcp-config --no-session-persistence",
    "codex": "codex exec --skip-git-repo-check --ephemeral --sandbox read-only "
    "--ignore-user-config --disable shell_tool --disable view_image --disable multi_agent "
    "--disable apps --disable plugins --disable image_generation -c agents.enabled=false "
    "-c web_search=disabled -",
    "gemini": f"gemini --skip-trust -e none --policy {POLICY_FILE}",
    "llm": "llm --no-log",
}


def offers(roles: Sequence[str]) -> list[str]:
    """A line for each key and assistant that is at hand, with the flags that would use it."""
    found: dict[str, tuple[str, str]] = {}  # by service or program: what we saw, and its model
    for variable, model in MODELS_BY_VARIABLE.items():
        if env_value(variable):
            found.setdefault(model.partition(":")[0], (f"{variable} is set", model))
    for program, line in ASSISTANTS.items():
        if shutil.which(program):
            found[program] = (f"{program} is installed", f"command:{line}")
    if shutil.which("ollama"):  # through its server, for only that shows when it cuts a prompt
        sign = "ollama is installed, and needs OPENAI_BASE_URL=http://localhost:11434/v1"
        found["ollama"] = (sign, "openai:MODEL")
    lines = []
    for sign, model in found.values():
        flags = " ".join(f"--{role} {shell_word(model)}" for role in roles)
        lines.append(f"{sign}. To use it: {flags}")
    return lines


def chosen_for(settings: Settings, role: str) -> str:
    """The model that the flags or the environment name; empty where neither does."""
    return getattr(settings, role, "") or env_value(f"IMPROVE_{role.upper()}")


def is_embedded(settings: Settings, role: str) -> bool:
    if name := chosen_for(settings, role):
        return name.partition(":")[0] == "local"
    return not any(map(env_value, GEMINI_KEY_NAMES))


class Models:
    """The models of one run, each made once, and the role that each was chosen for."""

    def __init__(self, settings: Settings, calls: Calls, stack: ExitStack) -> None:
        self.settings = settings
        self.calls = calls
        self.stack = stack
        self.models: dict[str, Model] = {}  # by name
        self.roles: dict[str, str] = {}  # role -> name
        self.keyless: list[str] = []  # the roles that the embedded model has for want of a key

    def choose(self, role: str, name: str) -> Model:
        if not name and (role == "local" or not role.isidentifier()):
            return self.named("model", role)  # a model's name, given in the place of a role
        name = name or chosen_for(self.settings, role) or self.default(role)
        model = self.named(role, name)
        self.roles[role] = model.name if isinstance(model, Program) else name
        return model

    def default(self, role: str) -> str:
        if any(env_value(name) for name in GEMINI_KEY_NAMES):
            return DEFAULT_GEMINI
        if role not in self.keyless:
            self.keyless.append(role)
        if not has_runtime():  # so the run is about to end, for want of any model
            self.calls.say("\n".join(offers(ROLES)))
        return "local"

    def named(self, role: str, name: str) -> Model:
        if name not in self.models:
            self.models[name] = self.make(role, name)
        return self.models[name]

    def make(self, role: str, name: str) -> Model:
        service, _, rest = name.partition(":")
        if service == "local":
            return LocalModel(rest, self.calls, self.stack)
        if service in SERVICES and rest.strip():
            return SERVICES[service](rest, self.calls)
        if name.startswith("gemini-"):
            return Gemini(name, self.calls)
        raise InputError(
            f"The {role} {name!r} is unknown. "
            "Use gemini-NAME, openai:NAME, anthropic:NAME, command:CMD or local."
        )

    def describe(self) -> str:
        text = ", ".join(f"{role.capitalize()}: {name}" for role, name in self.roles.items())
        if self.keyless:
            text += " (the embedded model, since no Gemini key is set)"
            text = "\n".join([text, *offers(self.keyless)])
        if any(isinstance(model, Gemini) for model in self.models.values()):
            text += f"\n{FREE_TIER}"
        return text


@contextmanager
def open_model(settings: Settings, role: str) -> Iterator[Model]:
    """A role's model, for a command that has no run. It is named on the console, and started."""
    console = Console(settings)
    with ExitStack() as stack:
        models = Models(settings, Calls(settings, console.say), stack)
        model = models.choose(role, "")
        console.say(models.describe())
        model.start()
        yield model
