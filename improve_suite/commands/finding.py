"""`find`: the prompts and configs in a repository that are worth climbing."""

import argparse
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from pathlib import Path

from improve import InputError, RunFailed, plain, read_text, run_git, shell_line
from improve_suite.project.config import CONFIG

LARGEST = 200_000  # bytes; a larger file is data or generated
OPENING = 2000  # characters; a prompt gives the model its role within these
KNOBS_SHOWN = 4
SOME_RUNNER = "YOUR_COMMAND"
PROMPTFOO_CONFIGS = ("promptfooconfig.yaml", "promptfooconfig.yml", "promptfooconfig.json")

TEXT = {
    "", ".txt", ".md", ".mdc", ".prompt", ".prompty",
    ".j2", ".jinja", ".jinja2", ".tmpl", ".hbs",
}  # fmt: skip
CONFIGS = {".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf"}
CODE = {
    ".js", ".jsx", ".mjs", ".ts", ".tsx",
    ".py", ".go", ".rb", ".rs", ".java", ".kt", ".cs", ".php",
}  # fmt: skip

PASSED_OVER = re.compile(
    r"""
      (^|/) (node_modules|vendor|third_party) /                # vendor/prompt.txt
    | (^|/) (tests?|fixtures) /                                # tests/prompt.txt
    | (^|/) \.autoresearch /                                   # .autoresearch/assertions.py
    | [.-]lock\b                                               # package-lock.json
    | \.min\.                                                  # app.min.js
    | (^|/) (readme|changelog|license|contributing) [^/]* $    # README.md
    | (^|/) test_ [^/]* $                                      # test_prompt.py
    """,
    re.VERBOSE | re.IGNORECASE,
)
PROMPT_NAME = re.compile(
    r"""
      prompt                                       # prompts/summary.txt
    | persona(?!l)                                 # persona.md, but not personal.md
    | (^|/) (system|instructions?) (\.|$)          # system.txt
    | (^|/) (skill|agents|claude) (\.|$)           # AGENTS.md
    | (^|/) \.cursorrules (\.|$)                   # .cursorrules
    """,
    re.VERBOSE | re.IGNORECASE,
)
ROLE = r"""
    (?:
        You[ ]are[ ](?:an?|the|my|our)[ ]\w        # You are a travel agent
      | Your[ ](?:task|job|role)[ ]is\b            # Your task is to sort
      | Act[ ]as[ ]an?[ ]\w                        # Act as an editor
    )
"""
ROLE_OPENS_LINE = re.compile(rf"^\W* {ROLE}", re.VERBOSE | re.MULTILINE)
PROMPT_IN_CODE = re.compile(
    rf"""
      ["'`] \s* {ROLE}                             # "You are a tutor."
    | (?i:                                         # system_prompt = "Sort each ticket into...
        \b \w* (?:system_?prompt|system_?message|_prompt) \w*
        \s* [:=] \s* \(? \s*
        f? ["'`] .{{0,2}}                          # the opening quote, which may be a triple one
        \s* \S .{{30}}                             # and more text than a label would have
      )
    """,
    re.VERBOSE,
)
KNOB = re.compile(
    r"""
    (?:^|[{,]) \W*                                 # where a key can start
    (
        \w*
        (?:
            temperature | top_[pk] | prompt                       # top_k: 4
          | learning_rate | batch_size | chunk_size               # chunk_size = 512
          | threshold | weights? | boost                          # "title_boost": 2
          | patterns? | rules | keywords | synonyms | stop_?words # [rules]
        )
        \w*
    )
    ["']? \s* [:=\]]                               # where it ends
    """,
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)


class Kind(IntEnum):
    """The kinds of target, in the order in which they are listed."""

    PROJECT = auto()
    PROMPT_BY_ROLE = auto()
    PROMPT_BY_NAME = auto()
    EMBEDDED_PROMPT = auto()
    TUNABLE_CONFIG = auto()


@dataclass(frozen=True, order=True)
class Target:
    kind: Kind
    path: str
    why: str
    command: str  # to start with


def find_command(args: argparse.Namespace) -> int:
    """List the targets in a folder, the likeliest first."""
    folder = Path(args.folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is no folder. Give one in a git repository.")
    names = list_files(folder)
    names.add(CONFIG.as_posix())  # git may be ignoring it
    targets: list[Target] = []
    for name in names:
        targets += examine(folder, name)
    targets.sort()
    if args.json:
        print_json(targets)
    else:
        print_text(targets)
    return 0


def list_files(folder: Path) -> set[str]:
    """The files under a folder that git does not ignore. Raises InputError outside a repository."""
    try:
        listing = run_git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    except RunFailed as error:
        raise InputError(
            f"Cannot list the files of {folder.resolve()}: {error}. Run this in a git repository."
        ) from error
    return {name for name in os.fsdecode(listing).split("\0") if name}


def print_json(targets: Sequence[Target]) -> None:
    listed = [
        {"path": target.path, "why": target.why, "command": target.command} for target in targets
    ]
    print(json.dumps({"targets": listed}))


def print_text(targets: Sequence[Target]) -> None:
    if not targets:
        advice = "Any text file will do: improve-suite init --artifact FILE"
        print(f"Found no prompts or configs. {advice}")
    for target in targets:
        print(f"{plain(target.path)}: {plain(target.why)}")
        print(f"  {plain(target.command, lines=True)}")
    if any(SOME_RUNNER in target.command for target in targets):
        print(f"\n{SOME_RUNNER} prints the output for the input in $AUTORESEARCH_TEST_INPUT.")


def examine(folder: Path, name: str) -> Iterator[Target]:
    """The targets that one file makes, which for most files is none."""
    path = folder / name
    if path.match(CONFIG.as_posix()) and path.is_file():
        yield project_target(path)
    if path.name in PROMPTFOO_CONFIGS and path.is_file():
        yield promptfoo_target(os.path.normpath(path))
        return
    suffix = path.suffix.lower()
    if suffix not in TEXT | CONFIGS | CODE or PASSED_OVER.search(name) or path.is_symlink():
        return
    text = read_if_small(path)
    if not text.strip():
        return
    shown = os.path.normpath(path)
    if suffix in TEXT:
        target = prompt_target(shown, name, text)
    else:
        target = runner_target(shown, text, is_config=suffix in CONFIGS)
    if target:
        yield target


def read_if_small(path: Path) -> str:
    """The file's text. It is empty for a file that is large, binary, unreadable or deleted."""
    try:
        if path.stat().st_size > LARGEST:
            return ""
        return read_text(path)
    except (InputError, OSError):
        return ""


def project_target(config: Path) -> Target:
    command = "improve-suite run --tag first"
    home = config.parent.parent
    if home != Path():
        command = f"cd {shell_line([str(home)])} && {command}"
    return Target(Kind.PROJECT, os.path.normpath(config), "a project that is set up", command)


def promptfoo_target(path: str) -> Target:
    command = shell_line(["improve-suite", "run", f"--promptfoo={path}", "--tag", "first"])
    return Target(Kind.PROJECT, path, "a promptfoo project", command)


def prompt_target(path: str, name: str, text: str) -> Target | None:
    """A text file that can serve as a system prompt. `name` is its path within the folder."""
    if text.startswith("#!"):  # a script with no suffix
        return None
    if ROLE_OPENS_LINE.search(text[:OPENING]):
        why = "a prompt: it gives a model a role"
        return Target(Kind.PROMPT_BY_ROLE, path, why, init_line(path))
    if PROMPT_NAME.search(name):
        return Target(Kind.PROMPT_BY_NAME, path, "a prompt, by its name", init_line(path))
    return None


def runner_target(path: str, text: str, *, is_config: bool) -> Target | None:
    """A program or a config, which takes a runner to climb."""
    command = f"{init_line(path)} --runner {SOME_RUNNER}"
    prompt = PROMPT_IN_CODE.search(text)
    if prompt:
        line = text.count("\n", 0, prompt.start()) + 1
        return Target(Kind.EMBEDDED_PROMPT, path, f"holds a prompt at line {line}", command)
    if not is_config:
        return None
    knobs = list(dict.fromkeys(KNOB.findall(text)))  # each once, in the order of the file
    if not knobs:
        return None
    why = f"a config that sets {', '.join(knobs[:KNOBS_SHOWN])}"
    return Target(Kind.TUNABLE_CONFIG, path, why, command)


def init_line(path: str) -> str:
    if path.startswith("-"):
        path = f"./{path}"  # or it would be taken for a flag
    return shell_line(["improve-suite", "init", "--artifact", path])
