"""The comments in a program, or in a block of code."""

from __future__ import annotations

import io
import itertools
import re
import tokenize
from collections.abc import Iterator
from contextlib import suppress

from improve.text.spans import Span

COMMENT = r"(?m)^[ \t]*(?:\#+|//[/!]?|--|;+|/\*+|\*)[ ](?P<words>.*?)(?:\*/)?[ ]*$"
CODE_IN_A_COMMENT = r"""(?x)
      [={}]|;\s*$|>>>|^\s*[\w.]+\(.*\)\s*$                      # code that is commented out
    | \b(?:noqa|pragma|pylint|eslint|shellcheck|SPDX|Copyright)\b|^\s*(?:type|fmt|ruff):
    | ^\s*(?:import|from|define|include|return)\s\S+(?:\s(?:import|as)\s.*)?$
"""
MARKS = {  # by the language that a block of code is labelled with
    r"//+|/\*+|\*": """c cpp c++ cs csharp css dart go groovy java javascript js json5 jsonc
        jsx kotlin less php proto rs rust scala scss swift ts tsx typescript zig""",
    "--": "elm haskell hs lua sql",
    ";+": "asm clojure elisp emacs-lisp lisp scheme",
    "%+": "erlang latex matlab prolog tex",
    "<!--": "html markdown md svg vue xml",
    r"(?<=\S[ ])\#|(?<=[ ]{2})\#": "console shell-session",  # which a root's prompt is too
}
USUAL_MARKS = r"\#+|//+"
BEFORE_A_COMMENT = r"""(?:[^"'\n]|"[^"\n]*+"|'[^'\n]*+'){0,200}?"""


def comments_in(language: str, text: str, block: Span) -> Iterator[Span]:
    """The comments of a block of code that are words, each with its mark."""
    marks = next((mark for mark, known in MARKS.items() if language in known.split()), USUAL_MARKS)
    # A * opens a comment's next line, but further on it multiplies.
    pattern = rf"(?m)^{BEFORE_A_COMMENT}(?<!\S)((?:{marks})[ ](.*))"
    for line in re.compile(pattern).finditer(text, *block):
        multiplies = line[1].startswith("*") and text[line.start() : line.start(1)].strip()
        if not multiplies and not re.search(CODE_IN_A_COMMENT, line[2]):
            yield Span(*line.span(1))


def comment_words(language: str, text: str) -> list[Span]:
    """The words of a program's comments."""
    if language == "python":
        return python_comments(text)
    return [Span(*line.span("words")) for line in re.finditer(COMMENT, text)]


def python_comments(text: str) -> list[Span]:
    """The words of its comments and docstrings."""
    starts = list(itertools.accumulate((len(line) + 1 for line in text.split("\n")), initial=0))
    spans = []
    opens_a_statement = True
    with suppress(SyntaxError, tokenize.TokenError):
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            start = starts[token.start[0] - 1] + token.start[1]
            end = start + len(token.string)
            if token.type == tokenize.COMMENT and token.string.startswith("# "):
                spans.append(Span(start + 2, end))
            elif opens_a_statement and token.string.startswith(('"""', "'''")):
                spans.append(Span(start + 3, end - 3))
            if token.type not in (tokenize.COMMENT, tokenize.NL):
                opens_a_statement = token.type in (tokenize.NEWLINE, tokenize.INDENT)
    return spans
