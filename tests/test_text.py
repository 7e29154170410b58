"""Sentences, a file's running text, and the names that a source lacks."""

import random

import pytest

from improve import novel
from improve.formats.prose import FIXED, prose_mask, prose_spans
from improve.text.sentences import pieces_of, sentence_spans


@pytest.mark.parametrize(
    "marked",
    [
        "Use a short one, i.e. Rust.|Then stop.",
        "Fruit, e.g. apples, keeps.|Ask Dr. Okafor or Mrs. Lee.",
        "See Fig. 3 and No. 4.|I said no.|Then I left.",
        "J. R. Hale wrote it.|So did I.|It costs 3.50 now!|Really?",
        "Pens, ink, etc. are free.|Bring paper, etc.|We open at 9 a.m. on Monday.",
        'She said "Stop."|He asked "Why?" and left.',
        "1. Mix it.|Wait for 20.|Bake it.",
        "i write small.|so what",
        "Nimm z.B. Äpfel.|Élise mag sie.",
        "这很好。|我们走吧！|好",
        "This line is long enough to have been wrapped by an editor, and\nit goes on.|Next.",
        "Please ask Dr.\nOkafor.|Now.",
    ],
)
def test_sentences_end_where_a_reader_would_say(marked):
    text = marked.replace("|", " ")
    assert [text[start:end] for start, end in sentence_spans(text)] == marked.split("|")


def test_the_pieces_of_any_text_are_all_of_it():
    rng = random.Random(0)
    for _ in range(500):
        text = "".join(rng.choices([*'.!"。 \n\r1A', "e.g", "word", "Dr"], k=rng.randrange(20)))
        assert "".join(pieces_of(text)) == text


@pytest.mark.parametrize(
    ("text", "source", "found"),
    [
        ("Order PO006 and INV-006 are late.", "PO006 and INV-006 are late.", []),
        ("Order INV-007 is late.", "INV-006 is late.", ["INV-007"]),
        ("It is Freight's turn, on Mondays.", "Freight goes on Monday.", []),
        ("A Rust-based tool.", "Rust is used.", []),
        ("We have 3 shops and 1,000 staff.", "We have three shops and 1000 staff.", []),
        ("1. Mix.\n2. Bake.", "Mix, then bake.", []),
        ("It costs 10, says Ann.", "It costs 10.5.", ["10", "Ann"]),
        ("We have four shops.", "We have three shops.", ["four"]),
    ],
)
def test_novel_gives_only_what_the_source_lacks(text, source, found):
    assert novel(text, source) == found


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_prose_spans_are_the_paragraphs_of_running_text(end):
    text = (
        "# Title\n\nRun `ls` to see\nthe files.\n\n- One item\n\n```\ncode here\n```\n\n"
        "<!-- improve: off -->\nMy own words.\n<!-- improve: on -->\n"
    ).replace("\n", end)
    found = [text[start:stop] for start, stop in prose_spans("a.md", text)]
    assert found == [f"Run `ls` to see{end}the files.", "One item"]
    assert prose_mask("a.md", text)[text.index("ls")] == FIXED
