"""Whether a file that a model has edited holds code that a command might run."""

from __future__ import annotations

import re
from fnmatch import fnmatch
from pathlib import PurePosixPath

from improve.base.safe_text import lf
from improve.formats.reading import is_code, language_of, read_as

# Prose, prompts and data. A suffix that is not known here is taken for code.
NOT_CODE = """
    .txt .text .md .markdown .mdx .mdown .rst .adoc .asciidoc .org .tex .ltx .typ .html .htm .docx
    .srt .vtt .po .eml .prompt .prompty .j2 .jinja .jinja2 .tmpl .tpl .hbs .mustache .liquid
    .json .jsonl .yaml .yml .toml .xml .ini .csv .tsv
"""
# Data in form, but build tools run what these say.
BUILD_FILES = """
    package.json composer.json deno.json pyproject.toml cargo.toml tox.ini pytest.ini pom.xml
    build.xml cmakelists.txt requirements*.txt taskfile.y*ml *compose.y*ml mkdocs.y*ml
    .pre-commit-config.yaml *mise.toml
"""


def holds_code(path: str, text: str) -> bool:
    name = PurePosixPath(path.lower())
    if text.startswith("#!") or any(fnmatch(name.name, pattern) for pattern in BUILD_FILES.split()):
        return True
    if name.suffix:
        return name.suffix not in NOT_CODE.split()
    return is_code(path, text)


def examples_in(path: str, text: str) -> set[str]:
    """The code blocks and doctest lines of a page, which a test of the docs would run."""
    text = lf(text)
    blocks = [code for code in read_as(language_of(path, text), text).commands if "\n" in code]
    return {*blocks, *re.findall(r"(?m)^[ \t]*>>> .*(?:\n[ \t]*\.\.\. .*)*", text)}
