"""The review page: one file, with the run as data and the sources in web/ around it."""

from __future__ import annotations

import base64
import hashlib
import html
import json
import pkgutil
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from string import Template
from typing import Any

from improve.base.safe_text import counted, digest, plain
from improve.formats.reading import is_code, language_of
from improve.reporting.cases import cases_section
from improve.reporting.choices import Choices
from improve.reporting.passages import changes_in, passages_of
from improve.reporting.wording import (
    as_sentence,
    cautions_for,
    command_for,
    goal_status,
    left_out,
    reason_for,
    verdict_of,
)
from improve.store.ledger import Ledger
from improve.store.places import HISTORY_NAMES
from improve.store.revision import Revision
from improve.store.state import State
from improve.text.files import Encoding, write_whole

SCRIPTS = ("elements.js", "choices.js", "markdown.js", "changes.js", "page.js")
SIGNATURE = b'<meta name="generator" content="auto-improve">'
HEADLINES = {
    "improved": "Better than the original",
    "no-reliable-gain": "No reliable gain",
    "unchecked": "Not yet judged",
}


def page_path(ledger: Ledger) -> Path:
    """<tag>.html, unless the user has a file of their own by that name. Raises OSError."""
    for path in (ledger.file("html"), ledger.file("review.html")):
        if not path.exists() or not path.stat().st_size or is_a_page(path):
            return path
    raise FileExistsError(f"{ledger.file('html')} is a file of yours. Move it, or set RESULTS_DIR.")


def is_a_page(path: Path) -> bool:
    with path.open("rb") as file:
        return SIGNATURE in file.read(200)


def write_page(ledger: Ledger) -> Path:
    """It holds the whole text, so it has no reader that the state lacks."""
    path = page_path(ledger)
    page = render(describe(ledger), cases_section(ledger))
    path.touch()
    shutil.copymode(ledger.file("state.json"), path)
    write_whole(path, page.encode())
    return path


def open_in_browser(path: Path) -> None:
    """In a process of its own, since a browser may print, or stay open for days."""
    command = [sys.executable, "-I", "-m", "webbrowser", "-t", path.resolve().as_uri()]
    nothing = subprocess.DEVNULL
    subprocess.Popen(command, stdin=nothing, stdout=nothing, stderr=nothing, start_new_session=True)


def source(name: str) -> str:
    data = pkgutil.get_data("improve.reporting", f"web/{name}")
    assert data
    return data.decode().replace("\r\n", "\n")  # as a browser does, before it checks the hash


def render(run: Mapping[str, Any], cases: str = "") -> str:
    """The page may use its own style and its own script, and may load nothing."""
    style = source("page.css") + source("cases.css")
    script = re.sub(r"(?m)^import [^;]*;\n", "", "\n".join(map(source, SCRIPTS)))
    policy = (
        f"default-src 'none'; base-uri 'none'; style-src {allowed(style)}; "
        f"script-src {allowed(script)}"
    )
    page = source("page.html")
    page = page.replace("<style>", "<style>$style").replace('"module">', '"module">$script')
    return Template(page.replace('"run">{}', '"run">$data')).substitute(
        policy=policy,
        title=html.escape(run["subject"]),
        style=style,
        cases=cases,
        script=script,
        data=json.dumps(run, separators=(",", ":")).replace("<", "\\u003c"),
    )


def allowed(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def describe(ledger: Ledger) -> dict[str, Any]:
    """All that the page's script knows of a run."""
    state = ledger.state
    revision = Revision(ledger)
    choices = Choices(revision)
    paths = [path for path, parts in choices.parts.items() if changes_in(parts)]
    paths = sorted({*paths, *state.changed}) or list(choices.parts)[:1]
    word, why = verdict_of(state)
    root, results = ledger.repository.root, ledger.settings.results.resolve()
    came_on_stdin = root.parent == results and root.name in HISTORY_NAMES
    run = {
        "subject": plain(paths[0]) if len(paths) == 1 else counted(len(paths), "file"),
        "headline": goal_status(state) or HEADLINES[word],
        "verdict": f"{as_sentence(why)} {as_sentence(left_out(state.verdict))}".strip(),
        "checklist": [[plain(text), met, plain(note)] for text, met, note in state.checklist],
        "scores": scores_of(state),
        "scoresAreOld": state.score is None or state.baseline is None,
        "files": [describe_file(ledger, choices, path) for path in paths],
        "changes": describe_changes(revision, choices),
        "command": "" if came_on_stdin else command_for(ledger.settings.tag),
        "applying": f"--expect {state.fingerprint} --apply",
    }
    return {**run, "key": digest([ledger.settings.tag, run["files"], state.fingerprint])}


def scores_of(state: State) -> list[float]:
    """The best text's score after each iteration, from the first that has one."""
    scores: list[float] = []
    for row in state.rows:
        if row.status in ("baseline", "keep") and row.score is not None:
            scores.append(row.score)
        elif row.status != "keep":
            scores += scores[-1:]
    if state.score is not None and scores[-1:] != [state.score]:
        scores.append(state.score)
    return [float(f"{score:.6g}") for score in scores]


def describe_file(ledger: Ledger, choices: Choices, path: str) -> dict[str, Any]:
    parts = choices.parts[path]
    text = ledger.state.champion.files[path]
    kind = "code" if is_code(path, text) else "prose"
    is_contained = path in ledger.artifact.containers
    if is_contained or language_of(path, text) == "markdown":
        kind = "markdown"
    encoding = ledger.artifact.encodings.get(path, Encoding())
    passages = passages_of(parts, by_line=kind == "code")
    characters = {character for part in parts for character in part.text}
    return {
        "path": plain(path),
        "name": PurePosixPath(path).name + (".md" if is_contained else ""),  # of a download
        "kind": kind,
        "original": ledger.state.original.files.get(path, ""),
        "passages": [each if changes_in(each) else each[0].text for each in passages],
        "changes": len(changes_in(parts)),
        "bom": list(encoding.bom),
        # A browser writes only UTF-8.
        "bytes": encoding.codec != "utf-8"
        and {each: list(each.encode(encoding.codec, "replace")) for each in sorted(characters)},
    }


def describe_changes(revision: Revision, choices: Choices) -> list[dict[str, Any]]:
    def one(id: int, number: int, index: int, warnings: Sequence[str] = ()) -> dict[str, Any]:
        attempt = revision.attempts[index]
        fixed = ""  # why the reader has no choice, where that is so
        if id in choices.fixed:
            fixed = "Your own words build on it, so it stays."
        elif id in choices.held and id not in choices.held_patches:
            fixed = "Its passage has changed since, so it can no longer be taken."
        elif id in choices.by_hand:
            fixed = "It cannot be a tracked change. To have it, make it in Word."
        return {
            "id": id,
            "number": number,
            "held": id in choices.held,
            "description": plain(attempt.description),
            "reason": reason_for(attempt),
            "cautions": cautions_for(attempt, warnings),
            "cuts": [] if id in choices.held else [plain(fact) for fact in attempt.cuts],
            "needs": sorted(choices.needs[id] - choices.fixed),
            "clashes": choices.clashes(id),
            "fixed": fixed,
        }

    keeps = enumerate(zip(choices.keeps.items(), revision.keeps, strict=True), 1)
    return [
        *(one(id, n, index, step.cautions) for n, ((id, step), index) in keeps),
        *(one(id, n, index) for n, (id, index) in enumerate(choices.held.items(), 1)),
    ]
