"""Finding a file's sentences."""

import random

import pytest

from improve.base.safe_text import lf
from improve.embedded.sentences import sentences_of

LONG = "A line that is long enough to have been wrapped by its"


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        (
            "a.txt",
            "Dear Dr. Li,\nIt costs 1.5 pounds, e.g. Monday. Is it so?\n\nThanks,\nThe whole team",
            ["Dear Dr. Li,", "It costs 1.5 pounds, e.g. Monday.", "Is it so?", "The whole team"],
        ),
        ("a.txt", f"{LONG}\r\nAuthor. The next one.\r\n", [f"{LONG} Author.", "The next one."]),
        (
            "a.md",
            "---\ntitle: Not this one\n---\n# Nor this one\n\n1. An item that\n   goes on\n"
            "- [ ] Run `a. B` now.\n\n> Not a quotation\nnor its tail\n\na b | c d\n--|--\n\n"
            "```\nNo code here.\n```",
            ["An item that goes on", "Run `a. B` now."],
        ),
        (
            "a.html",
            "<h1>Not this heading</h1><p>See <a href='x'>the list</a> now.</p><table><td>x y z",
            ["See <a href='x'>the list</a> now."],
        ),
        (
            "a.tex",
            "\\section{Not this one}\n% Nor this one.\n\\item It is \\cite{a.B} here.\n",
            ["It is \\cite{a.B} here."],
        ),
        ("a.rst", "Not this one\n====\n\nRun it so::\n\n    no code here\n", ["Run it so::"]),
        (
            "a.py",
            'def f():\n    """Does a thing.\n\n    >>> f(of, it, all)\n    """\n'
            '    # x = not this one\n    s = """\n# Nor this string.\n"""  # Note this one.\n',
            ["Does a thing.", "Note this one."],
        ),
        (
            "a.js",
            "// Adds two and\n// returns it.\nlet a = 'Not this one.';",
            ["Adds two and returns it."],
        ),
    ],
)
def test_sentences_are_found_whole(name, text, found):
    assert [sentence.text for sentence in sentences_of(name, text)] == found


def test_any_text_gives_sentences_in_order_that_can_be_written_back():
    rng = random.Random(0)
    parts = [*'\n\n\n   .`"#|>*\t\0é', "\r\n", "\r", "- ", "# ", '"""', "<p>", "```", "\\item "]
    parts += ["one two ", "The cat sat. ", "it is here"] * 4
    found = 0
    for _ in range(600):
        text = "".join(rng.choices(parts, k=rng.randrange(25)))
        name = f"a.{rng.choice(['txt', 'md', 'html', 'tex', 'rst', 'py', 'js'])}"
        end = 0
        for sentence in sentences_of(name, text):
            assert end <= sentence.span.start < sentence.span.end, (name, text)
            end = sentence.span.end
            written = lf(text[sentence.span.start : end])
            assert sentence.as_written(sentence.text) == written, (name, text)
            found += 1
    assert found > 300


def test_a_rewrite_is_wrapped_where_the_sentence_was():
    [sentence] = sentences_of("a.sh", "# It is in fact\n# really a big\n# red door.\n")
    assert sentence.as_written("It is a big red door.") == "It is\n# a big\n# red door."
