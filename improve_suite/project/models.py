"""Which model answers the cases, which grades by rubrics, and which writes the edits."""

import os

from improve import Model, Run

ANTHROPIC_MODELS = {
    "sonnet": "claude-sonnet-5-6",
    "opus": "claude-opus-5-6",
    "haiku": "claude-haiku-5-5",
}


def choose_task_model(run: Run, name: str, role: str) -> Model:
    """The model that answers the cases: the one named, or else the evaluator."""
    name = name or run.settings.evaluator or from_environment("IMPROVE_EVALUATOR")
    return run.model(role, full_name(name or default_model()))


def choose_for_role(run: Run, role: str, task_model: str) -> Model:
    """The "mutator" or the "evaluator": the one named, or else the usual default.

    Without a Gemini key the default is the project's own model, so that one key will do.
    """
    name = getattr(run.settings, role) or from_environment(f"IMPROVE_{role.upper()}")
    if not name and not has_gemini_key():
        name = task_model or default_model()
    return run.model(role, full_name(name))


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
