"""An edit changes only the words that were meant, and never breaks its file's format."""

import importlib.util
import random
import re
import textwrap
from pathlib import Path

import pytest
from wide_kit import edit, fix, mend, result_of

from improve import Edit, Guards, InputError, Refused
from improve.formats.fitting import patch_for_file
from improve.formats.reading import READERS, Reading, revised
from improve.formats.unnamed import suffix_for
from improve.text.patches import apply_patch


def outcome(path, text, *edits, **options):
    """The text after some edits, or "held", or the name of the guard that refuses them."""
    patch, _ = patch_for_file(path, text, [Edit(*pair) for pair in edits])
    champion, candidate = {path: text}, {path: apply_patch(text, patch)}
    guards = Guards(champion, **options)
    try:
        guards(champion, candidate)
    except Refused as refusal:
        return str(refusal).rpartition("(guard: ")[2].removesuffix(")")
    is_held = any(flag.holds for flag in guards.flags(champion, candidate))
    return "held" if is_held else candidate[path]


# In each, the words that start with "qq" are prose.
SAMPLES = sorted(Path(__file__).with_name("pages").iterdir())
PAGES = {path.name: path.read_text(encoding="utf-8") for path in SAMPLES}


@pytest.mark.parametrize("ends", ["\n", "\r\n"])
@pytest.mark.parametrize("path", PAGES)
def test_a_sloppily_quoted_fix_lands_and_no_other_byte_changes(path, ends):
    rng = random.Random(path)
    text = PAGES[path].replace("\n", ends)
    words = list(re.finditer(r"\S+", text))
    for target in re.findall(r"qq\w+", text) * 3:
        at = next(n for n, word in enumerate(words) if re.search(rf"{target}\b", word[0]))
        first, last = max(0, at - rng.randrange(6)), min(len(words) - 1, at + rng.randrange(6))
        find = text[words[first].start() : words[last].end()]
        if rng.random() < 0.7:
            find = " ".join(find.translate(str.maketrans("’“”", '\'""')).split())
        better = target[2:] + rng.choice(["", "s", "ing"])
        assert outcome(path, text, (find, find.replace(target, better))) == text.replace(
            target, better
        )


REFUSED = [
    ("a.md", "**qqbold**", "**qqbold"),
    ("a.md", "`x_y`", "`x_y"),
    ("a.md", "the [qqguide]", "the qqguide]"),
    ("a.md", "[rules][]", "[laws][]"),
    ("a.md", "\n[rules]: rules.md", "The end."),
    ("a.md", "six | qqvery", "six, qqvery"),
    ("a.md", "qqvery hot", "very\n\nhot"),
    ("a.md", "qqstep.\n{{% /note %}}", "step."),
    ("a.md", "{{% note %}}", "{{% warning %}}"),
    ("a.md", "??? tip", "A tip"),
    ("a.mdx", "  </Tab>\n", ""),
    ("a.mdx", "the qqvent", "the {vent"),
    ("a.mdx", "the qqvent", "the {vent}"),
    ("a.mdx", "the qqvent", "the <Vent/>"),
    ("a.mdx", "import {Tabs} from 'ui'", ""),
    ("a.mdx", "qqslowly.\n:::", "slowly."),
    ("a.rst", "<guide>", "<manual>"),
    ("a.rst", "`docs`_", "`the docs`_"),
    ("a.rst", "*qqfirst*", "*first"),
    ("a.rst", ".. _kiln:", ""),
    ("a.rst", "- One qqitem", "- One item\nand more"),
    ("a.rst", ".. warning::", ".. warn::"),
    ("a.adoc", ":toc:", ""),
    ("a.adoc", "qqguide]", "guide"),
    ("a.adoc", "here.\n====", "now."),
    ("a.adoc", "--hot\n----", "--hot"),
    ("a.adoc", "{name}", "{title}"),
    ("a.adoc", "<<end,", "<<close,"),
    ("a.org", ":END:", ""),
    ("a.org", "#+end_src", ""),
    ("a.org", "qqguide]]", "guide"),
    ("a.org", "TODO Fire", "DONE Fire"),
    ("a.org", "/qqslowly/", "/slowly"),
    ("a.tex", "\\cite{a}", "\\cite{b}"),
    ("a.tex", "\\emph{qqheat}", "\\stress{heat}"),
    ("a.tex", "$x_1$", "$x_1"),
    ("a.tex", "c & d", "c & d & e"),
    ("a.tex", "\\section{The qqkiln}", "\\section{The kiln} % and more"),
    ("a.typ", "*qqhot*", "*hot"),
    ("a.typ", "qqsmall]", "small"),
    ("a.typ", "caption:", "title:"),
    ("a.typ", " <k>", " of ours"),
    ("a.html", "qqhot</a>", "hot"),
    ("a.html", "The qqend", "The <b end"),
    ("a.po", 'msgid "long"', 'msgid "longer"'),
    ("a.po", "qqpot %s at %d", "pot at %d %s"),
    ("a.po", "qqwait.\\n", "wait."),
    ("a.po", 'qqonce, "', "once, "),
    ("a.srt", "00:00:04,000", "00:00:05,000"),
    ("a.srt", "is\nvery", "is\n\nquite"),
    ("a.srt", "Keep qqaway.", ""),
    ("a.srt", "qqkiln</i>", "kiln"),
]


@pytest.mark.parametrize(("path", "find", "new"), REFUSED)
def test_broken_or_altered_markup_is_refused(path, find, new):
    assert outcome(path, PAGES[path], (find, new)) == "syntax"


@pytest.mark.parametrize("path", ["a.md", "a.rst", "a.adoc", "a.org", "a.html"])
def test_a_changed_command_is_held(path):
    assert outcome(path, PAGES[path], ("--hot", "--cold")) == "held"


WRAPPED = """\
The kiln takes most of a day to reach its heat, and the pots must stay
inside until it has cooled again. Nobody may open the door before then,
since a draught would crack the glaze on every piece that stands near
the front of the shelf. Ask the warden if you are in any doubt about it
at all.
"""
# A file, its text, an edit, and the result.
FITTED = [
    # Typography
    ("a.md", "It’s hot. Do not go.\n", "Do not go", 'Don\'t go "in"', "It’s hot. Don’t go “in”.\n"),
    ("a.md", "It's hot. Do not go.\n", "Do not", "Don’t", "It's hot. Don't go.\n"),
    (
        "a.md",
        "It’s 5\u00a0kg, realy.\n",
        "It’s 5\u00a0kg, realy",
        "It's 5 kg, really",
        "It’s 5\u00a0kg, really.\n",
    ),
    (
        "a.md",
        "Add 5\u00a0kg of sand.\n",
        "Add 5 kg of sand",
        "Sand is added, 5 kg",
        "Sand is added, 5\u00a0kg.\n",
    ),
    ("a.md", "It’s hot. Go.\n", "Go.", 'Run `echo "it\'s"`.', 'It’s hot. Run `echo "it\'s"`.\n'),
    ("a.md", "It’s hot – go. Now.\n", "Now.", "Now—or never.", "It’s hot – go. Now – or never.\n"),
    ("a.md", "It’s hot. It’s so.\n", "It’s hot", "It's hot", "It's hot. It’s so.\n"),
    (
        "a.md",
        "Hil Road  \nLeeds\n",
        "Hil Road  \nLeeds",
        "Hill Road\nLeeds",
        "Hill Road  \nLeeds\n",
    ),
    ("a.txt", "Er ist „gut“. Ja.\n", "Ja.", 'Sie ist "toll".', "Er ist „gut“. Sie ist „toll“.\n"),
    ("a.txt", "It’s JSON. Go.\n", "Go.", 'Say {"a": "b"}.', 'It’s JSON. Say {"a": "b"}.\n'),
    ("a.py", "# It’s so.\nx = 1\n", "1", "f'a'", "# It’s so.\nx = f'a'\n"),
    ("a.tex", "It is big, ``they'' say.\n", "big", '"big"', "It is ``big'', ``they'' say.\n"),
    ("a.md", "Go—now. It is—so.\n", "Go—now", "Run – now", "Run – now. It is—so.\n"),
    # Repairs
    ("a.rst", "Use\n===\n\nGo.\n", "Use", "How to use", "How to use\n==========\n\nGo.\n"),
    ("a.rst", "===\nUse\n===\n", "Use", "Usage", "=====\nUsage\n=====\n"),
    (
        "a.rst",
        "+-----+---+\n| ab  | c |\n+-----+---+\n",
        "ab",
        "abc",
        "+-----+---+\n| abc | c |\n+-----+---+\n",
    ),
    (
        "a.tex",
        "Up 5 percent at A and B.\n",
        " percent at A and",
        "% at A &",
        "Up 5\\% at A \\& B.\n",
    ),
    ("a.tex", "It is 5 dollars or so.\n", "5 dollars", "$5", "It is \\$5 or so.\n"),
    ("a.typ", "It is 5 dollars or so.\n", "5 dollars", "$5", "It is \\$5 or so.\n"),
    ("a.mdx", "It is under 5 kg.\n", "under 5", "<5", "It is \\<5 kg.\n"),
    (
        "a.po",
        'msgid "a"\nmsgstr "Hit Go"\n',
        "Hit Go",
        'Press "Go"',
        'msgid "a"\nmsgstr "Press \\"Go\\""\n',
    ),
    (
        "a.md",
        "!!! note\n\n    One, and two. Three.\n",
        ", and two.",
        ".\n\nTwo.",
        "!!! note\n\n    One.\n\n    Two. Three.\n",
    ),
    # Cuts
    ("a.md", "One.\n\nTwo.\n\nThree.\n", "Two.", "", "One.\n\nThree.\n"),
    ("a.md", "One.\n\nTwo.\n", "Two.", "", "One.\n"),
    ("a.md", "One.\n\nTwo.\n", "One.", "", "Two.\n"),
    ("a.md", "One. Two. Three.\n", "Two.", "", "One. Three.\n"),
    ("a.md", "One. Two.\n\nThree.\n", "Two.", "", "One.\n\nThree.\n"),
    ("a.md", "One.\n\nTwo. Three.\n", "Two.", "", "One.\n\nThree.\n"),
    ("a.md", "It is good really.\n", "really", "", "It is good.\n"),
    ("a.md", "- a\n  - b\n- c\n", "- b", "", "- a\n- c\n"),
    ("a.md", "One.\n\nTwo.\n", "One.", "First.\n", "First.\n\nTwo.\n"),
    ("a.py", "a = 1\n\n\ndef _f(): ...\n\n\nb = 2\n", "def _f(): ...", "", "a = 1\n\n\nb = 2\n"),
    (
        "a.md",
        "Use `a x` now. Or `a y` too.\n",
        "Use `a x` now. Or `a y` too.",
        "Run `a y`.",
        "Run `a y`.\n",
    ),
    (
        "a.md",
        "Try `ls`. Then make test.\n",
        "Try `ls`. Then make test.",
        "Run `make test`.",
        "Run `make test`.\n",
    ),
    ("a.tex", "One \\cite{a} says. Two.\n", "One \\cite{a} says.", "", "Two.\n"),
    ("a.md", "Go.\n\n{{< img a >}}\n\nSee it.\n", "{{< img a >}}\n\nSee it.", "", "Go.\n"),
    # Wrapping
    (
        "a.md",
        WRAPPED,
        "before then",
        "before midnight",
        WRAPPED.replace("before then", "before midnight"),
    ),
    (
        "a.md",
        WRAPPED,
        "about it\nat all",
        "about the time at all",
        WRAPPED.replace("it\nat", "the\ntime at").replace("about the\n", "about\nthe "),
    ),
    (
        "a.md",
        WRAPPED,
        WRAPPED,
        " ".join(WRAPPED.split()).replace("crack", "craze") + "\n",
        WRAPPED.replace("crack", "craze"),
    ),
    (
        "a.txt",
        "Best wishes,\nSam Lee\n\n" + WRAPPED,
        "Best wishes",
        "With all good wishes",
        "With all good wishes,\nSam Lee\n\n" + WRAPPED,
    ),
]


@pytest.mark.parametrize("ends", ["\n", "\r\n"])
@pytest.mark.parametrize(("path", "text", "find", "new", "expected"), FITTED)
def test_an_edit_is_fitted_to_its_file(path, text, find, new, expected, ends):
    assert outcome(path, text.replace("\n", ends), (find, new)) == expected.replace("\n", ends)


@pytest.mark.parametrize(("first", "margin"), [("", ""), ("- ", "  "), ("> Note: ", "> ")])
@pytest.mark.parametrize("seed", range(4))
def test_a_wrapped_paragraph_stays_wrapped_whatever_is_cut_or_added(seed, first, margin):
    rng = random.Random(seed)
    paragraph = first + WRAPPED.rstrip().replace("\n", f"\n{margin}")
    text = f"# Kiln\n\n{paragraph}\n\nThe end.\n"
    width = max(map(len, text.split("\n")))
    words = WRAPPED.split()
    for _ in range(15):
        start = rng.randrange(1, len(words) - 8)
        end = rng.randrange(start + 6, len(words))
        added = rng.sample(
            ["glazed", "slowly", "a", "shelves", "kilns"] * 9, rng.choice([0, 3, 30])
        )
        quote, kept = words[start:end], [words[start], *added, words[end - 1]]
        result = outcome("a.md", text, (" ".join(quote), " ".join(kept)))
        lines = result.removeprefix("# Kiln\n\n").removesuffix("\n\nThe end.\n").split("\n")
        assert all(len(line) <= width and line.startswith(margin) for line in lines[1:])
        said = " ".join(lines).removeprefix(first).replace(">", "").split()
        assert said == [*words[:start], *kept, *words[end:]]


def test_a_longer_line_changes_only_itself_and_the_next():
    result = outcome("a.md", WRAPPED, ("its heat", "its full heat"))
    assert max(map(len, result.split("\n"))) <= 71
    assert result.endswith("\n".join(WRAPPED.split("\n")[2:]))


def test_a_rewritten_paragraph_is_filled_to_the_margin():
    new = (
        "Leave the kiln shut until it has cooled, or a draught will crack the glaze on the pots "
        "that stand near the front.\n\n- Ask the warden if you are in any doubt about it at all, "
        "on any day of the week."
    )
    paragraph, item = new.split("\n\n")
    filled = [textwrap.fill(paragraph, 71), textwrap.fill(item, 71, subsequent_indent="  ")]
    for quote in (WRAPPED.strip(), " ".join(WRAPPED.split())):
        assert outcome("a.md", WRAPPED, (quote, new)) == "\n\n".join(filled) + "\n"


def test_a_moved_paragraph_leaves_no_gap_and_is_wrapped():
    text = f"Mind it.\n\n{WRAPPED}\nGo.\n"
    moved = " ".join(WRAPPED.split())
    result = outcome("a.md", text, (moved, ""), ("Mind it.", f"{moved}\n\nMind it."))
    assert result == f"{WRAPPED}\nMind it.\n\nGo.\n"


@pytest.mark.parametrize(
    ("path", "off", "on"),
    [
        ("a.md", "<!-- improve: off -->", "<!-- improve: on -->"),
        ("a.md", "<!-- vale off -->", "<!-- vale on -->"),
        ("a.md", "<!-- prettier-ignore -->", ""),
        ("a.mdx", "{/* prettier-ignore-start */}", "{/* prettier-ignore-end */}"),
        ("a.rst", ".. improve: off", ".. improve: on"),
        ("a.tex", "% improve: off", "% improve: on"),
        ("a.adoc", "// improve: off, as agreed", "// improve: on"),
        ("a.yml", "# improve: off", "# improve: on"),
        ("a.txt", "improve:off", "improve:on"),
    ],
)
def test_fenced_text_and_its_markers_cannot_change(path, off, on):
    text = f"a: first\n\n{off}\n\nb: mine\n\n{on}\n\nc: last\n"
    assert outcome(path, text, ("mine", "ours")) == "protect"
    assert outcome(path, text, (off, "")) == "protect"
    assert outcome(path, text, ("first", "1st"), ("last", "end"), allow=["figure"]).endswith(
        "end\n"
    )


def test_a_marker_in_an_example_fences_nothing():
    assert outcome("a.md", "Write `<!-- improve: off -->` so.\n", ("so.", "thus.")).endswith(
        "thus.\n"
    )


@pytest.mark.parametrize("words", ["C++", "$5 (net", "(c) Acme", "a*b"])
def test_protect_takes_plain_words(words):
    text = f"We use {words} here, b.\n"
    assert outcome("a.txt", text, (words, "it"), protect=[words]) == "protect"
    assert outcome("a.txt", text, ("here, b", "now"), protect=[words]).endswith("now.\n")


def test_protected_words_must_be_in_the_text():
    with pytest.raises(InputError, match="matches nothing"):
        Guards({"a.txt": "We use Go."}, protect=["*new*"])


def test_without_its_parser_a_formats_words_can_change_and_its_markup_cannot(monkeypatch):
    text, item = PAGES["a.rst"], ("- One qqitem", "- One item\n- And more")
    assert "- And more" in outcome("a.rst", text, item)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert outcome("a.rst", text, item) == "syntax"
    assert "One item" in outcome("a.rst", text, ("qqitem", "item"))
    assert "the door" in outcome("b.md", PAGES["a.md"] + "\n", ("qqdoor", "door"))
    assert outcome("b.md", "Run:\n\n    rm a\n", ("rm a", "rm b")) == "held"


@pytest.mark.parametrize("path", PAGES)
def test_any_edit_is_fitted_and_a_stretch_reads_as_it_does_in_the_whole(path):
    rng = random.Random(path)
    text = PAGES[path]
    [language] = [name for name, reader in READERS.items() if path[2:] in reader.suffixes.split()]
    pieces = [*re.findall(r"\w+|\W", text), WRAPPED]
    for _ in range(40):
        start = rng.randrange(len(text) - 1)
        end = start + rng.randrange(1, 40)
        new = text[:start] + "".join(rng.choices(pieces, k=rng.randrange(6))) + text[end:]
        stretch = revised(language, text, new)
        assert stretch.old.prose == Reading(language, text).prose[stretch.start : stretch.end]
        if new != text:
            assert outcome(path, text, (text, new + "Added."))


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".yaml", "name: ci\non:\n  push: {}\n"),
        (".yaml", "# Jobs\n---\n- name: a\n  run: b\n"),
        (".py", "# Sums\nimport os\n\n\ndef f(x):\n    return x\n"),
        (".py", "    if x:\n        return 1\n"),
        (".json", '{"a": [1]}'),
        (".toml", '[tool]\nname = "a"\n'),
        (".js", "const a = () => {\n  go();\n};\n"),
        (".sh", "#!/bin/bash\nls\n"),
        (".c", "int main() {\n  return 0;\n}\n"),
        (".html", "<p>Hello</p>\n"),
        (".md", "---\ntitle: a\n---\n# Hello\n\nWords\n"),
        (".md", "Run it:\n\n```py\nimport os\n```\n"),
        (".tex", "\\section{A}\nWords.\n"),
        (".srt", PAGES["a.srt"]),
        (".txt", "Subject: Hello\nTo: Sam\n"),
        (".txt", "Note: thanks"),
        (".txt", "Hello, world"),
        (".txt", "Dear Sam,\n\nPlease import it; then return it.\n"),
    ],
)
def test_a_nameless_text_is_known_by_its_content(suffix, text):
    assert suffix_for(text) == suffix


def test_an_excerpt_of_python_must_still_parse():
    assert outcome("text", "    if x:\n        return 1\n", ("x:", "x")) == "syntax"


def test_both_kinds_of_iteration_fit_their_edits(repo, service):
    text = "It’s hot.\n\nIt is maybe so.\n\nDo not go, maybe.\n"
    edits = [("It is maybe so.", ""), ("Do not go, maybe.", "Don't go.")]
    edit(repo, service, text, [[fix("cut", *edits)]])
    mend(repo)
    assert result_of(repo) == "It’s hot.\n\nDon’t go.\n"
