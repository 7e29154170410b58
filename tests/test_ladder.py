import json
import random
from pathlib import Path

import pytest

from improve import EditError, apply_edit
from improve.text.differences import changes

CASES_FILE = Path(__file__).with_name("edit-cases.jsonl")
CASES = [json.loads(line) for line in CASES_FILE.read_text().splitlines()]
PUMP = "The pump moves forty litres a minute and runs quietly enough for a bedroom."
BLOCK = "def f(x):\n    if x:\n        y = 1\n    return y\n"

# The text, what to find, its replacement, the result, and the rung that matches.
LANDS = [
    ("a b\r\nc d\r\n", "b\nc", "x\ny\nz", "a x\r\ny\r\nz d\r\n", "exact"),
    ("a\r\nb\r\n", "b", "b\nc", "a\r\nb\r\nc\r\n", "exact"),
    ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc", "exact"),
    ("a\r\nb\nc\r\nd", "a\nb\nc\nd", "A\nb\nc\nD", "A\r\nb\nc\r\nD", "exact"),
    ("a\r\nb\r\n", "\nb", "", "a\r\n", "exact"),
    ("a\nb\n", "a\r\nb", "c\r\nd", "c\nd\n", "exact"),
    ("We recieved it.", "reciev", "receiv", "We received it.", "exact"),
    ("x = 10, y = 10.5", "10", "11", "x = 11, y = 10.5", "exact"),
    ("I can. You can't.", "can", "will", "I will. You can't.", "exact"),
    ("这是一个很好的产品。", "很好", "优秀", "这是一个优秀的产品。", "exact"),
    ("Go — now. Ok.", "Go—now.", "Go.", "Go. Ok.", "canonical"),
    ("Go—now. Ok.", "Go -- now.", "Go.", "Go. Ok.", "canonical"),
    ("Wait… what? Ok.", "Wait... what?", "What?", "What? Ok.", "canonical"),
    ("a\u00a0b\u200bc d", "a bc", "x", "x d", "canonical"),
    ("Le café est là. Fin.", "cafe\u0301 est", "thé est", "Le thé est là. Fin.", "canonical"),
    ("We’re really  quite good.", "really quite ", "", "We’re good.", "canonical"),
    ("We are good, it’s said.", " it's said", "", "We are good,.", "canonical"),
    ("Top:\n- it’s one\n- two\n", "- it's one\n", "", "Top:\n- two\n", "canonical"),
    (
        "Top:\n  - it’s one\n  - two\n",
        "- it's one",
        "- one\n- half",
        "Top:\n  - one\n  - half\n  - two\n",
        "canonical",
    ),
    ("One.\n\nIt’s two.\n\nThree.\n", "\n\nIt's two.", "", "One.\n\nThree.\n", "canonical"),
    ("One. It’s two.\n", " It's two.", "\n\nTwo.", "One.\n\nTwo.\n", "canonical"),
    ("It’s one. Two.\n", "It's one.", "One.\n", "One.\n Two.\n", "canonical"),
    ("Say it’s so.", " it's so", ", yes", "Say, yes.", "canonical"),
    (
        BLOCK,
        "if x:\n  y = 1",
        "if x:\n  if z:\n    y = 2",
        BLOCK.replace("y = 1", "if z:\n            y = 2"),
        "canonical",
    ),
    (
        BLOCK,
        "if x:\ny = 1",
        "if z:\ny = 2",
        BLOCK.replace("x:\n        y = 1", "z:\n        y = 2"),
        "canonical",
    ),
    (
        "if x:\n\ty = 1\n",
        "    y = 1",
        "    if z:\n        y = 2",
        "if x:\n\tif z:\n\t\ty = 2\n",
        "canonical",
    ),
    (
        "a = 1\nb = 2\n",
        "    a = 1\n    b = 2",
        "    if c:\n        b = 3",
        "if c:\n    b = 3\n",
        "canonical",
    ),
    (
        "if x:\r\n    a = 1\r\n    b = 2\r\n",
        "a = 1\nb = 2",
        "c = 3\nd = 4",
        "if x:\r\n    c = 3\r\n    d = 4\r\n",
        "canonical",
    ),
    (f"Hi. {PUMP} Bye.", PUMP.replace("The", "the"), "X.", "Hi. X. Bye.", "fuzzy"),
    (f"Hi. {PUMP} Bye.", PUMP.replace("runs", "also runs"), "X.", "Hi. X. Bye.", "fuzzy"),
    (f"Hi. {PUMP} Bye.", PUMP.replace("minute", "minute,"), "X.", "Hi. X. Bye.", "fuzzy"),
    (f"Hi. {PUMP} Bye.", PUMP.replace("bedroom", "bedrom"), "X.", "Hi. X. Bye.", "fuzzy"),
]

# The text, a sloppy quote of it, the replacement, and the result.
DIFFERENCES = [
    (
        "It’s “ours” to kep.",
        'It\'s "ours" to kep.',
        'It\'s "ours" to keep.',
        "It’s “ours” to keep.",
    ),
    ("Add 5\u00a0kg of sandd.", "5 kg of sandd", "5 kg of sand", "Add 5\u00a0kg of sand."),
    ("Hil Road  \nLeeds", "Hil Road Leeds", "Hill Road Leeds", "Hill Road  \nLeeds"),
    ("At nooon\\\nor later", "nooon or later", "noon or later", "At noon\\\nor later"),
    ("> We go\n> hom now.", "We go hom now.", "We go home now.", "> We go\n> home now."),
    ("a very\r\nbig dog", "a very big dog", "a big dog", "a\r\nbig dog"),
    ("a\nvery big dog", "a very big dog", "a big dog", "a\nbig dog"),
    ("at night\nand day", "night and day", "night, and day", "at night,\nand day"),
    ("One.\n\nTwoo.", "One. Twoo.", "One. Two.", "One.\n\nTwo."),
    ("Go — now.", "Go-now.", "Go, now.", "Go, now."),
    ("Wait… or — goo.", "Wait... or -- goo.", "Wait... or -- go.", "Wait… or — go."),
    (
        PUMP,
        PUMP.replace(" enough", ""),
        PUMP.replace(" enough", "").replace("moves", "lifts"),
        PUMP.replace("moves", "lifts"),
    ),
    (
        PUMP,
        PUMP.replace("runs", "also runs"),
        PUMP.replace("runs", "also hums"),
        PUMP.replace("runs", "hums"),
    ),
    (
        "The songs for the winter concert were chosen by Johanna.",
        "The songs for the winter concert were chosen by Johanne.",
        "Johanne chose the songs for the winter concert.",
        "Johanna chose the songs for the winter concert.",
    ),
]

# Phrases that look alike and mean different things.
NEAR_PAIRS = [
    ("Plan A applies", "Plan B applies"),
    ("x >= limit holds", "x <= limit holds"),
    ("x + y holds", "x - y holds"),
    ("x == y holds", "x != y holds"),
    ("it is 1.5 metres", "it is 15 metres"),
    ("it is -5 now", "it is 5 now"),
    ("forty trucks run", "fifty trucks run"),
    ("sixty trucks run", "sixth trucks run"),
    ("it is safe", "it is unsafe"),
    ("it is typical", "it is atypical"),
    ("they can go", "they can't go"),
    ("prices increase", "prices decrease"),
    ("we meet Monday", "we meet Sunday"),
    ("the maximum holds", "the minimum holds"),
    ("it is now open", "it is not open"),
    ("cats and dogs stay", "cats or dogs stay"),
    ("only staff enter", "staff enter"),
    ("it costs $5", "it costs €5"),
    ("es nicht gilt", "es gilt"),
    ("buyers pay sellers", "sellers pay buyers"),
    ("max_size holds", "max_sizes holds"),
]


def misquotes():
    """Each near pair in a long sentence, with either one as the text and the other as its quote."""
    sentence = "The committee agreed that {} throughout the whole region."
    for one, other in NEAR_PAIRS:
        yield sentence.format(one), sentence.format(other)
        yield sentence.format(other), sentence.format(one)


# The text, and what must not be found in it.
REFUSED = [
    ("aaa", "aa"),
    ("It costs 100 dollars.", "costs 10"),
    ("It costs 10.5 dollars.", "costs 10"),
    ("We cannot go.", "We can"),
    ("We can't go.", "We can"),
    ("Visit the cafe\u0301.", "the cafe"),
    ("The area is x² here.", "is x2 here"),
    ("The \ufb01rst", "irst"),
    ("a b", "\n \n"),
    (BLOCK, "def f(x):\nif x:\ny = 1\nreturn y"),
    *misquotes(),
    (PUMP.replace("bedroom.", "bedroom and a study."), PUMP),
    (PUMP.replace("bedroom", "workshop"), PUMP),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_named_case(case):
    if case["expect"] is None:
        with pytest.raises(EditError):
            apply_edit(case["text"], case["find"], case["replace"])
    else:
        assert apply_edit(case["text"], case["find"], case["replace"]).text == case["expect"]


@pytest.mark.parametrize(("text", "find", "new", "expected", "rung"), LANDS)
def test_lands(text, find, new, expected, rung):
    edited = apply_edit(text, find, new)
    assert (edited.text, edited.rung) == (expected, rung)


@pytest.mark.parametrize(("text", "find", "new", "expected"), DIFFERENCES)
def test_only_what_differs_between_quote_and_replacement_changes(text, find, new, expected):
    assert apply_edit(text, find, new).text == expected


@pytest.mark.parametrize(("text", "find"), REFUSED)
def test_refused(text, find):
    with pytest.raises(EditError):
        apply_edit(text, find, "if gone:\n  pass")


def test_a_miss_tells_the_mutator_what_the_text_says():
    with pytest.raises(EditError, match="forty litres"):
        apply_edit(PUMP, PUMP.replace("forty", "fifty"), "")


def sentences(rng, count):
    """A paragraph of made-up words."""

    def word():
        return "".join(rng.choices("bcdfgklmpqrwz", k=rng.randint(5, 9)))

    def sentence():
        words = [word() for _ in range(rng.randint(6, 14))]
        return " ".join(words).capitalize() + "."

    return " ".join(sentence() for _ in range(count))


def misquote(rng, word):
    """The word with a letter, a space or a filler added."""
    if word.isalpha() and word.islower():
        return rng.choice([word[:-2] + "a" + word[-2:], word + " ", word + " quite"])
    return word + " "


@pytest.mark.parametrize("seed", range(40))
def test_a_misquote_lands_on_its_passage_and_every_other_byte_stays(seed):
    rng = random.Random(seed)
    length = rng.choice([1, 2, 12])
    opening = sentences(rng, 20)
    passage = sentences(rng, length)
    before = f"\ufb01 “é” —  {opening}\r\n{opening[::-1]}. "
    after = f"\t…\n{sentences(rng, 20)}"
    words = passage.split()
    at = rng.randrange(1, len(words) - 1)
    words[at] = misquote(rng, words[at])
    edited = apply_edit(before + passage + after, " ".join(words), "NEW")
    assert edited.text == f"{before}NEW{after}"


@pytest.mark.parametrize("seed", range(10))
def test_any_input_gives_an_edit_or_an_edit_error(seed):
    rng = random.Random(seed)
    landed = 0
    pieces = [
        *"ab1.,-—'’ \t\n\\\0é\u0301\ufb01\u200b…中¨\u2028",
        "\r\n",
        "\r",
        "  ",
        "word ",
        "longer words here ",
        "--",
    ]
    for _ in range(600):
        text = "".join(rng.choices(pieces, k=rng.randrange(30)))
        start = rng.randrange(len(text) + 1)
        find = list(text[start : start + rng.randrange(60)])
        find.insert(rng.randint(0, len(find)), rng.choice(["", *pieces]))
        replacement = "".join(rng.choices(pieces, k=rng.randrange(5)))
        try:
            edited = apply_edit(text, "".join(find), replacement)
        except EditError:
            continue
        landed += 1
        assert edited.text != text
    assert landed > 20


@pytest.mark.parametrize("seed", range(10))
def test_changes_rebuild_the_new_text(seed):
    rng = random.Random(seed)
    pieces = ["One. ", "Two!", "3.5", "\n", "\r\n", "    ", "word", "。", "?", " "]
    for _ in range(300):
        old = "".join(rng.choices(pieces, k=rng.randrange(14)))
        new = "".join(rng.choices(pieces, k=rng.randrange(14)))
        rebuilt = old
        for start, cut, put in reversed(changes(old, new)):
            assert old[start:].startswith(cut)
            rebuilt = rebuilt[:start] + put + rebuilt[start + len(cut) :]
        assert rebuilt == new
