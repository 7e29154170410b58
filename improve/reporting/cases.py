"""The review page's section on test cases: each one's output before and after.

A judge that has cases leaves them in its run's folder when it gives the final verdict.
"""

from __future__ import annotations

import html
import json
from collections.abc import Mapping
from typing import Any

from improve.base.safe_text import plain
from improve.store.ledger import Ledger

FILE = "outputs.json"
FORMAT = 1


def cases_section(ledger: Ledger) -> str:
    """HTML. It is empty for a run with no cases, or whose result has changed since its verdict."""
    if not (ledger.state.verdict and ledger.state.has_result):
        return ""
    try:
        outputs = json.loads((ledger.file("files") / FILE).read_bytes())
    except (FileNotFoundError, ValueError):
        return ""
    if outputs["format"] != FORMAT:
        return ""
    groups = "".join(map(describe_group, outputs["groups"]))
    return f'<section id="cases" aria-label="Test cases">{groups}</section>'


def text(value: str) -> str:
    return html.escape(plain(value, lines=True))


def describe_group(group: Mapping[str, Any]) -> str:
    cases = "".join(map(describe_case, group["cases"]))
    return f'<h2>{text(group["title"])}</h2><p class="quiet">{text(group["summary"])}</p>{cases}'


def describe_case(case: Mapping[str, Any]) -> str:
    """One that got worse starts open."""
    change = text(case["change"])
    opened = " open" if change == "worse" else ""
    sides = "".join(describe_output(side.title(), case[side]) for side in ("before", "after"))
    return (
        f'<details class="{change}"{opened}>'
        f"<summary><b>{change}</b> {text(case['title'])}</summary>"
        f'<h3>Input</h3><pre>{text(case["input"])}</pre><div class="sides">{sides}</div></details>'
    )


def describe_output(title: str, side: Mapping[str, str]) -> str:
    return (
        f"<div><h3>{title}: {text(side['grade'])}</h3><pre>{text(side['output'])}</pre>"
        f'<p class="quiet">{text(side["note"])}</p></div>'
    )
