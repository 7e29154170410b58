"""Finding a file's sentences, and the rules on what an edit does to their meaning."""

import random

import pytest

from improve.base.safe_text import lf
from improve.embedded.english import doubt_about, says_nothing, struck_out
from improve.embedded.jobs import Jobs
from improve.embedded.sentences import sentences_of

RELATE = "how its clauses relate"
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


@pytest.mark.parametrize(
    ("old", "new", "doubt"),
    [
        ("It is important to note that it may fail.", "It may fail.", ""),
        ("We meet on a monthly basis.", "We meet monthly.", ""),
        ("I was wondering if you could call.", "Could you call?", ""),
        ("It is wide spread and they buyed it.", "It is widespread and they bought it.", ""),
        ("It may fail if the disk is full.", "It may fail.", '"disk full"'),
        ("It is perhaps the cable.", "It is the cable.", '"perhaps"'),
        ("It may fail.", "It fails.", "how sure or binding it is"),
        ("If it is full, delete it.", "It is full, delete it.", RELATE),
        ("It may fail if the disk is full.", "The disk may fail if it is full.", RELATE),
        ("I happened to notice the door.", "I noticed the door.", ""),
        ("I would be a fit.", "You would be a fit.", "whom it is about"),
        ("It opens late.", "It sometimes opens late.", 'the meaning, by adding "sometimes"'),
    ],
)
def test_the_words_of_an_edit_show_what_it_may_lose(old, new, doubt):
    assert doubt_about(old, new) == doubt


@pytest.mark.parametrize(
    ("sentence", "is_empty"),
    [
        ("Hope you are doing well.", True),
        ("Please do not hesitate to contact me if you have any questions.", True),
        ("This is a truly world-class experience.", True),
        ("Please do not hesitate to call 555 0100.", False),
        ("I am sorry that I shouted at you.", False),
        ("We hope the repair goes well.", False),
        ("The innovative valve is not a toy.", False),
        ("This tool is not amazing.", False),
        ("I am busy.", False),
    ],
)
def test_a_sentence_says_nothing_only_if_no_word_could_be_a_fact(sentence, is_empty):
    assert says_nothing(sentence) == is_empty


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Please note that it is basically done.", "It is done."),
        ("It is an amazing, innovative tool.", "It is a tool."),
        ("It is a stunning effort.", "It is an effort."),
        ("It is a fast, seamless tool.", "It is a fast tool."),
        ("The view is amazing and we like it.", "The view is amazing and we like it."),
        ("I was just wondering if you could possibly sign it.", "Could you sign it?"),
        ("We were hoping that you might have a key.", "Do you have a key?"),
        ("I was wondering if you would mind.", "I was wondering if you would mind."),
        ("It is not really hard.", "It is not really hard."),
        (
            "What kind of dog won the Revolutionary War?",
            "What kind of dog won the Revolutionary War?",
        ),
    ],
)
def test_padding_is_struck_out_only_where_the_sentence_stays_whole(old, new):
    assert struck_out(old, Jobs(True, True, True).padding) == new
