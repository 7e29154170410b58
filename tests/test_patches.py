"""Edits as offsets: finding them, combining them and taking them apart."""

import itertools
import random

import pytest

from improve import Edit, EditError
from improve.guards.facts import public_names
from improve.judging.decoys import damaged
from improve.text.history import EditHistory
from improve.text.pages import Page, separate_changes
from improve.text.patches import apply_patch, patch_for, shifted, trimmed
from improve.text.spans import Span, Splice

PIECES = ["one ", "two ", "two ", "3.5", ". ", "\n", "\r\n", "\n\n", "  ", "中文", "é", "-", ","]


def any_text(rng, most):
    return "".join(rng.choices(PIECES, k=rng.randrange(most)))


def any_patch(rng, text, most=3):
    edges = sorted(rng.sample(range(len(text) + 1), min(len(text) + 1, 2 * rng.randint(1, most))))
    spans = zip(edges[::2], edges[1::2], strict=False)
    return [Splice(start, end, any_text(rng, 5)) for start, end in spans]


@pytest.mark.parametrize(
    ("text", "edits", "expected"),
    [
        ("cat concat cat", [Edit("cat", "dog", all=True)], "dog concat dog"),
        ("a a a", [Edit("a a", "b", all=True)], "b a"),
        ("x\r\ny x\r\ny", [Edit("x\ny", "x\nz", all=True)], "x\r\nz x\r\nz"),
        ("One. Two. End.", [Edit("One. ", ""), Edit("End.", "One. End.")], "Two. One. End."),
        ("One. End.", [Edit("One", "Two"), Edit("Two.", "Three.")], "Three. End."),
    ],
)
def test_a_candidates_edits_make_one_patch(text, edits, expected):
    patch, _ = patch_for(text, edits)
    assert apply_patch(text, patch) == expected


@pytest.mark.parametrize("find", ["", "cat", "absent"])
def test_all_needs_whole_words_that_are_there(find):
    with pytest.raises(EditError):
        patch_for("concat", [Edit(find, "x", all=True)])


def test_a_quote_need_only_be_unique_in_its_section():
    patch, _ = patch_for("Hi there. Hi there.", [Edit("Hi", "Bye")], near=Span(10, 19))
    assert patch == [Splice(10, 12, "Bye")]


@pytest.mark.parametrize("seed", range(5))
def test_trimming_shifting_and_showing_keep_the_change(seed):
    rng = random.Random(seed)
    for _ in range(400):
        text = any_text(rng, 25)
        patch = any_patch(rng, text)
        new = apply_patch(text, patch)
        small = trimmed(text, patch)
        assert apply_patch(text, small) == new
        first, second = patch[::2], patch[1::2]
        assert apply_patch(apply_patch(text, first), shifted(second, first)) == new
        shown = [Splice(*passage.span, passage.new) for passage in Page(text).passages(small)]
        assert apply_patch(text, shown) == new


@pytest.mark.parametrize("seed", range(5))
def test_a_weave_gives_back_every_version_and_the_separate_changes_make_the_last(seed):
    rng = random.Random(seed)
    for _ in range(200):
        versions = [any_text(rng, 40)]
        weave = EditHistory(versions[0])
        steps = []
        for _ in range(rng.randint(1, 5)):
            steps.append(trimmed(versions[-1], any_patch(rng, versions[-1], most=2)))
            weave.add(steps[-1])
            versions.append(apply_patch(versions[-1], steps[-1]))
        for count, version in enumerate(versions):
            assert weave.text(range(1, count + 1)) == version
        changes = separate_changes(
            versions[0], versions[-1], [weave.footprint(n) for n in weave.needs]
        )
        assert apply_patch(versions[0], itertools.chain(*changes)) == versions[-1]


@pytest.mark.parametrize(
    ("versions", "needs", "without_the_first"),
    [
        (["a = 2\n", "a = 3\n", "a = 3\nb = 4\n"], set(), "a = 2\nb = 4\n"),
        (["Hi.", "Hi. One.", "Hi. One. Two."], set(), "Hi. Two."),
        (["Hi.", "Hi. One more.", "Hi. One day more."], {1}, None),
        (["a dog ran", "a cat ran", "a cats ran"], {1}, None),
        (["a very big dog", "a big dog", "the dog"], {1}, None),
    ],
)
def test_a_step_needs_another_only_where_it_changes_that_ones_words(
    versions, needs, without_the_first
):
    weave = EditHistory(versions[0])
    for old, new in itertools.pairwise(versions):
        weave.add(trimmed(old, [Splice(0, len(old), new)]))
    assert weave.needs[2] == needs
    assert needs or weave.text({2}) == without_the_first


@pytest.mark.parametrize("filler", ["word ", "A sentence. ", "line\n", "Text.\r\n\r\n", "中"])
def test_a_long_text_is_cut_into_small_blocks_with_nothing_left_out(filler):
    page = Page(filler * 30_000)
    assert "".join(page[block] for block in page.blocks) == page.text
    assert max(len(page[block]) for block in page.blocks) < 2010


@pytest.mark.parametrize(
    "text",
    [
        "Hi",
        "?",
        "1 2 3",
        "no no no no no",
        "x = f(a, b)\n",
        "这个产品的质量非常好。",
        "Мы ждём вас в пятницу.",
    ],
)
def test_any_passage_can_be_damaged(text):
    for seed in range(20):
        assert damaged(text, random.Random(seed)).split() != text.split()


def test_a_scramble_leaves_no_word_beside_its_neighbour():
    assert damaged("We are glad to help.", random.Random(0)) == "glad We to are help."


@pytest.mark.parametrize(
    ("path", "text", "names"),
    [
        (
            "a.py",
            "N = 1\nclass A:\n  def b(s):\n    c = 1\n  def _d(s): ...\ndef _e(): ...\n",
            {"N", "A", "A.b"},
        ),
        ("a.ts", "export async function get() {}\nfunction own() {}\n", {"get"}),
        ("a.rs", "pub fn run() {}\nfn own() {}\n", {"run"}),
        ("a.go", "func (s *S) Get() {}\nfunc own() {}\n", {"Get"}),
        ("A.java", "  public static int size(int a) {\n  private int own;\n", {"size"}),
        ("a.md", "export const x = 1\n", set()),
    ],
)
def test_public_names(path, text, names):
    assert public_names(path, text) == names
