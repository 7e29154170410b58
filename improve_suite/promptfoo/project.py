"""A promptfoo project: its tests as promptfoo lists them, and the one prompt that is climbed."""

import argparse
import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from improve import InputError, Run, Settings, digest, plain, read_url, temporary_folder
from improve_suite.base.views import Part, View
from improve_suite.promptfoo.parts import find_in_config, find_in_file
from improve_suite.promptfoo.program import Program, Report, Row, find_program

PROMPT_FILE = re.compile(r"[\w*.][^\"'`,:\[\]\n]*?\.(?:txt|md|j2|jsonl|json|ya?ml)\b")
OPENING_SHOWN = 60  # characters of a prompt, in a list of them


@dataclass(frozen=True)
class Prompt:
    number: int
    text: str  # as promptfoo read it
    labels: Sequence[str]  # a config may name one text several times, with other settings
    file: Path | None = None  # None where the text is in no file as it stands
    view: View | None = None

    def describe(self) -> str:
        name = self.labels[0]
        if self.text.strip()[:20] in name:  # promptfoo made the label from the text
            name = f'"{plain(self.text)[:OPENING_SHOWN]}"'
        where = f" in {os.path.relpath(self.file)}" if self.file else ""
        return f"{self.number}. {name}{where}"


@dataclass(frozen=True)
class Promptfoo:
    program: Program
    artifact: Path
    view: View
    prompt: str
    other_prompts: Sequence[str]
    tests: Sequence[Row]  # one for each request that a whole evaluation of the prompt makes
    providers: Sequence[Row]

    @classmethod
    def load(cls, args: argparse.Namespace, artifact: Path | None) -> Self:
        """Raises InputError where promptfoo cannot read it, or the prompt is unclear."""
        config = Path(args.promptfoo).expanduser()
        if not config.is_file():
            raise InputError(f"{config} is no file. Give --promptfoo the project's config.")
        program = Program(find_program(config), config, flags_for(args))
        with temporary_folder() as folder:
            tag = f"list-{digest([str(config.resolve()), os.getpid()])[:8]}"
            settings = Settings(tag, json=True, results=folder)
            with Run(settings, [config]) as run:
                listing = program.list_tests(run, args.timeout)
            if not listing.tests:
                among = f" for the provider {args.model}" if args.model else ""
                raise InputError(f"promptfoo cannot run {config}{among}: {listing.printed}")
            prompts = list(locate_prompts(listing, config, artifact, settings))

        prompt = choose(prompts, args.prompt, artifact)
        artifact, view = what_to_edit(prompt, artifact, config)
        is_text = is_same_file(prompt.file, artifact) and PROMPT_FILE.fullmatch(artifact.name)
        program = replace(program, only_words=isinstance(view, Part) or bool(is_text))
        tests = [row for row in listing.tests if row["prompt"] in prompt.labels]
        if not tests:
            raise InputError(f"{config} runs no test on that prompt. Choose another with --prompt.")
        others = [other.text for other in prompts if other is not prompt]
        tests.sort(key=lambda row: row["number"])
        return cls(program, artifact, view, prompt.text, others, tests, listing.providers)

    @property
    def model(self) -> str:
        """The first provider, where it is a model that we would reach at the very same address."""
        provider = self.providers[0]
        if not provider["id"].startswith("openai:"):
            return ""
        ours = read_url("OPENAI_BASE_URL", "https://api.openai.com/v1")
        return str(provider["id"]) if provider["url"].rstrip("/") == ours.rstrip("/") else ""


def flags_for(args: argparse.Namespace) -> list[str]:
    flags = []
    if args.model:
        flags += ["--filter-providers", f"^{re.escape(args.model)}$"]
    if args.parallel is False:
        flags += ["--max-concurrency", "1"]
    return flags


def locate_prompts(
    listing: Report, config: Path, artifact: Path | None, settings: Settings
) -> Iterator[Prompt]:
    """Each distinct prompt, with the file that holds it. Files are read as a run reads them."""
    with Run(settings, [config]) as run:
        ((config_path, config_text),) = run.files.items()
    files = {}
    for file in dict.fromkeys([*filter(None, [artifact]), *files_named(config_text, config)]):
        with suppress(InputError), Run(settings, [file]) as run:
            (files[file],) = run.files.items()

    for number, text in enumerate(dict.fromkeys(row["text"] for row in listing.prompts), 1):
        labels = [row["label"] for row in listing.prompts if row["text"] == text]
        places = [(config, find_in_config(text, config_path, config_text))]
        places += [(file, find_in_file(text, *content)) for file, content in files.items()]
        found = [(file, view) for file, view in places if view]
        yield Prompt(number, text, labels, *next(iter(found), (None, None)))


def files_named(config_text: str, config: Path) -> Iterator[Path]:
    """The text files that a config names by a relative path or a pattern."""
    for name in PROMPT_FILE.findall(re.sub(r"file://(?!/)", " ", config_text)):
        for match in sorted(glob.glob(name, root_dir=config.parent, recursive=True)):
            yield config.parent / match


def choose(prompts: Sequence[Prompt], wanted: str, artifact: Path | None) -> Prompt:
    fitting = list(prompts)
    if wanted:
        fitting = [each for each in prompts if wanted in (str(each.number), *each.labels)]
    elif artifact:
        fitting = [each for each in prompts if is_same_file(each.file, artifact)] or fitting
    if len(fitting) == 1:
        return fitting[0]
    cause = "The project has several prompts"
    if wanted:
        cause = f"--prompt {wanted} names no one prompt"
    listed = "; ".join(each.describe() for each in fitting or prompts)
    raise InputError(f"{cause}: {listed}. Choose by number or label, as in: --prompt 1")


def is_same_file(first: Path | None, second: Path) -> bool:
    return first is not None and first.resolve() == second.resolve()


def what_to_edit(prompt: Prompt, artifact: Path | None, config: Path) -> tuple[Path, View]:
    """The prompt where it is written, or else a file of the user's choice that feeds into it."""
    if prompt.file and prompt.view and (not artifact or is_same_file(prompt.file, artifact)):
        return prompt.file, prompt.view
    if not artifact or is_same_file(config, artifact):
        raise InputError(
            f"The prompt ({prompt.describe()}) is not written out in {config}, or in a text file "
            "that it names by a relative path. Give the file that holds it as --artifact."
        )
    return artifact, View()
