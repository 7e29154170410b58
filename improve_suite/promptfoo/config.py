"""A promptfoo config."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from improve import InputError, Model
from improve_suite.base.templates import item_of
from improve_suite.promptfoo.asserts import Builder
from improve_suite.promptfoo.providers import Provider
from improve_suite.promptfoo.references import (
    DATA_SUFFIXES,
    as_list,
    as_object,
    is_reference,
    paths_of,
    read_data,
)
from improve_suite.promptfoo.scripts import Scripts
from improve_suite.promptfoo.sources import read_default_test, read_tests
from improve_suite.promptfoo.tests import Gaps, Reader, Tests

PROMPT_SUFFIXES = (".txt", ".md", ".j2", *DATA_SUFFIXES)
UNSUPPORTED_KEYS = ("scenarios", "extensions", "nunjucksFilters", "redteam", "env")


@dataclass(frozen=True)
class Promptfoo:
    path: Path
    data: Mapping[str, Any]
    artifact: Path  # the prompt that is climbed
    provider: Provider  # whose settings are used
    model: str
    unused: Sequence[str]  # the other providers

    @classmethod
    def load(cls, path: Path, artifact: Path | None, model: str) -> Self:
        """`artifact` and `model` outrank the config's own. Raises InputError."""
        data = as_object(read_data(path), str(path))
        written = as_list(data.get("providers") or data.get("targets"))
        providers = [Provider.read(each, path.parent) for each in written]
        if not providers and not model:
            raise InputError(f"{path} has no providers. Add one, or give --model.")
        same_model = [each for each in providers if each.model == model]
        provider = next(iter([*same_model, *providers]), Provider(model, {}))
        unused = [each.id for each in providers if each is not provider]
        artifact = artifact or only_prompt_file(path, data)
        return cls(path, data, artifact, provider, model or provider.require_model(), unused)

    @property
    def request(self) -> dict[str, Any]:
        """The provider's settings, and over them those of the prompt."""
        config = dict(self.provider.config)
        for prompt in as_list(self.data.get("prompts")):
            if not isinstance(prompt, dict):
                continue
            if any(
                file.resolve() == self.artifact.resolve() for file in files_of(prompt, self.path)
            ):
                config |= as_object(prompt.get("config"), "A prompt's config")
        provider = Provider(self.provider.id, config, self.provider.has_transform)
        return provider.request(self.model, self.path.parent)

    @property
    def default_test(self) -> dict[str, Any]:
        return read_default_test(self.data.get("defaultTest"), self.path.parent)

    @property
    def grader(self) -> str:
        """The model that the config names for rubrics, where we can use it."""
        written = as_object(self.default_test.get("options"), "options").get("provider")
        if not written:
            return ""
        provider = Provider.read(written, self.path.parent)
        return "" if provider.other_server else provider.model

    def load_tests(
        self,
        variables: Sequence[str],
        request: Mapping[str, Any],
        timeout: float,
        evaluator: Callable[[], Model],
    ) -> Tests:
        """`variables` are the prompt's. Raises InputError where no test can be used."""
        gaps = Gaps()
        for key in UNSUPPORTED_KEYS:
            if self.data.get(key):
                gaps.add(f"`{key}`")
        for name in self.provider.unread_settings:
            gaps.add(f"the provider's `{name}`")
        for name in self.unused:
            gaps.add(f"a second provider, {name} (choose with --model)")
        default = self.default_test
        if self.grader:
            default["options"] = {**default["options"], "provider": None}
        base = self.path.parent
        has_schema = item_of(request.get("response_format"), "type") == "json_schema"
        builder = Builder(base, Scripts(base), timeout, evaluator, parses_outputs=has_schema)
        reader = Reader(self.path, default, variables, builder, gaps)
        return reader.read(read_tests(self.data.get("tests"), base, gaps.add))


def files_of(prompt: Any, config: Path) -> list[Path]:
    """The files that an item of `prompts` names. A prompt that is written out has none."""
    if isinstance(prompt, dict):
        prompt = prompt.get("raw") or prompt.get("id") or next(iter(prompt), "")
    is_bare_path = (
        isinstance(prompt, str) and prompt.endswith(PROMPT_SUFFIXES) and " " not in prompt
    )
    if not (is_reference(prompt) or is_bare_path) or not prompt.endswith(PROMPT_SUFFIXES):
        return []
    return paths_of(prompt, config.parent)


def only_prompt_file(path: Path, data: Mapping[str, Any]) -> Path:
    prompts = as_list(data.get("prompts"))
    files = [file for prompt in prompts for file in files_of(prompt, path)]
    if not files:
        raise InputError(
            f"{path} names no prompt file of text, JSON or YAML. "
            "Move the prompt into one, and name it as file://prompt.txt."
        )
    if len(files) > 1 or len(prompts) > 1:
        raise InputError(f"{path} has several prompts. Choose one, as in: --artifact {files[0]}")
    return files[0]
