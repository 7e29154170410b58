"""`find`: the prompts and configs in a repository that are worth climbing."""

import argparse
import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from improve import InputError, plain, read_text, run_command

from .project import CONFIG

LARGEST = 200_000  # bytes; a larger file is data or generated
TEXT = {".txt", ".md", ".mdc", ".prompt", ".prompty", ".j2", ".jinja", ".jinja2", ".tmpl", ".hbs", ""}
CONFIGS = {".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf"}
CODE = {".py", ".js", ".jsx", ".mjs", ".ts", ".tsx", ".go", ".rb", ".rs", ".java", ".kt", ".cs", ".php"}
PASSED_OVER = re.compile(
    r"(?i)(^|/)(node_modules|vendor|third_party|tests?|fixtures|\.autoresearch)/|[.-]lock\b|\.min\."
    r"|(^|/)(readme|changelog|license|contributing|test_)[^/]*$"
)
PROMPT_NAME = re.compile(r"(?i)prompt|persona(?!l)|(^|/)(system|instructions?|skill|agents|claude|\.cursorrules)(\.|$)")
ROLE = r"You are (an?|the|my|our) \w|Your (task|job|role) is\b|Act as an? \w"
IN_CODE = re.compile(
    rf"""["'`]\s*({ROLE})|(?i:\b\w*(system_?(prompt|message)|_prompt)\w*\s*[:=]\s*\(?\s*f?["'`].{{0,2}}\s*\S.{{30}})"""
)
KNOBS = re.compile(
    r"(?im)(?:^|[{,])\W*(\w*(?:temperature|top_[pk]|threshold|learning_rate|batch_size|chunk_size|weights?|boost|"
    r"patterns?|rules|keywords|synonyms|stop_?words|prompt)\w*)[\"']?\s*[:=\]]"
)


class Target(NamedTuple):
    rank: int
    path: str
    why: str
    command: str


def find_command(args: argparse.Namespace) -> int:
    if not (folder := Path(args.folder)).is_dir():
        raise InputError(f"{folder} is no folder. Give one in a git repository.")
    listed = run_command(["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=folder, timeout=60)
    if listed.problem:
        remedy = "Run this in a git repository" if listed.code else "Give a smaller folder"
        raise InputError(f"Cannot list the files of {folder.resolve()}: git {listed.problem}. {remedy}.")
    names = {*filter(None, listed.stdout.split("\0")), CONFIG.as_posix()}
    targets = sorted(target for name in names for target in examine(folder, name))
    if args.json:
        print(json.dumps({"targets": [{"path": t.path, "why": t.why, "command": t.command} for t in targets]}))
        return 0
    for target in targets:
        print(f"{plain(target.path)}: {plain(target.why)}\n  {plain(target.command, lines=True)}")
    if not targets:
        print("Found no prompts or configs. Any text file will do: improve-suite init --artifact FILE")
    elif any("YOUR_COMMAND" in target.command for target in targets):
        print("\nYOUR_COMMAND prints the output for the input in $AUTORESEARCH_TEST_INPUT.")
    return 0


def examine(folder: Path, name: str) -> Iterator[Target]:
    path = folder / name
    shown, suffix, text = os.path.normpath(path), path.suffix.lower(), ""
    start = shlex.join(["improve-suite", "init", "--artifact", f"./{shown}" if shown.startswith("-") else shown])
    if path.match(CONFIG.as_posix()) and path.is_file():
        home = path.parent.parent
        move = "" if home == Path() else f"cd {shlex.quote(str(home))} && "
        yield Target(0, shown, "a project that is set up", f"{move}improve-suite run --tag first")
    if PASSED_OVER.search(name) or suffix not in TEXT | CONFIGS | CODE or path.is_symlink():
        return
    with suppress(InputError, OSError):  # binary, unreadable or deleted
        text = read_text(path) if path.stat().st_size <= LARGEST else ""
    if not text.strip() or (text.startswith("#!") and suffix in TEXT):
        return
    if suffix in TEXT:
        if re.search(rf"(?m)^\W*({ROLE})", text[:2000]):
            yield Target(1, shown, "a prompt: it gives a model a role", start)
        elif PROMPT_NAME.search(name):
            yield Target(2, shown, "a prompt, by its name", start)
    elif found := IN_CODE.search(text):
        line = text.count("\n", 0, found.start()) + 1
        yield Target(3, shown, f"holds a prompt at line {line}", f"{start} --runner YOUR_COMMAND")
    elif suffix in CONFIGS and (knobs := list(dict.fromkeys(KNOBS.findall(text)))):
        yield Target(4, shown, f"a config that sets {', '.join(knobs[:4])}", f"{start} --runner YOUR_COMMAND")
