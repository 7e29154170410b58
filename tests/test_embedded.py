"""The embedded model's judge and mutator, against scripted token probabilities.

live_embedded.py runs real weights.
"""

import json

import pytest
from conftest import ROOT
from embedded_kit import Embedded

from improve.embedded.judge import SCORED_AT_ONCE
from improve.embedded.proposer import CORRECT, TIGHTEN
from improve.embedded.questions import IS_COURTESY, IS_FILLER, IS_GENERIC
from improve.text.patterns import GLUE, words

WORDY = "So as to get in, use the blue door on Mondays."
TIGHT = "To get in, use the blue door on Mondays."
ABOUT_A_CUT = (IS_COURTESY, IS_GENERIC, IS_FILLER)
PROOFREAD = ("--criteria", "proofreading-quality")


@pytest.fixture
def embedded(service, monkeypatch):
    return Embedded(service, monkeypatch)


@pytest.fixture
def edit(repo, embedded):
    """Run `improve FILE` on a text, and give the text on its branch."""

    def run(text, *flags, name="note.txt"):
        repo.write(name, text)
        run.result = repo.run(name, "--tag", "t", "--json", *flags)
        assert run.result.code == 0, run.result.err
        return repo.git("show", f"improve/t:{name}", binary=True).decode()

    return run


def attempts(repo):
    return json.loads((repo.path / "results/t.state.json").read_text())["attempts"]


@pytest.mark.parametrize("scale", [0.1, 1, 2])
@pytest.mark.parametrize(("lead", "result"), [(0.5, TIGHT), (0.3, WORDY), (-1, WORDY)])
def test_a_vote_must_clear_a_share_of_the_decoys_lead_on_any_scale(
    edit, embedded, scale, lead, result
):
    embedded.scale = scale
    embedded.lead = lead
    embedded.tightenings = {WORDY: TIGHT}
    assert edit(WORDY) == result
    assert edit.result.json["stop_reason"] == "exhausted"
    assert "no Gemini key is set" in edit.result.err


def test_one_edit_in_an_iteration_works_as_it_did(repo, embedded):
    embedded.tightenings = {WORDY: TIGHT}
    repo.write("draft.txt", f"{WORDY}\n")
    outcome = repo.climb("--criteria", "cold-email-quality", "--json").json
    assert (outcome["baseline"], outcome["keeps"], outcome["verdict"]) == (75, 1, "improved")


EMAIL = """Dear Sam,

Hope you are well. Sorry to trouble you again.

Please note that the vans is late. Our amazing app tracks them. It is a truly world-class tool.

Thanks,
Jo
"""


def teach_the_email(embedded):
    embedded.corrections = {"vans is": "vans are"}
    embedded.tightenings = {"Please note that the": "The", "amazing ": ""}
    embedded.filler = ["Please note that", "amazing"]
    embedded.empty = [
        "Hope you are well.",
        "Sorry to trouble you again.",
        "It is a truly world-class tool.",
    ]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_it_corrects_tightens_and_cuts_with_one_fix_in_an_iteration(edit, embedded, repo, line_end):
    teach_the_email(embedded)
    mended = "Dear Sam,\n\nThe vans are late. Our app tracks them.\n\nThanks,\nJo\n"
    assert edit(EMAIL.replace("\n", line_end)) == mended.replace("\n", line_end)
    assert edit.result.json["verdict"] == "improved"
    assert [attempt["iteration"] for attempt in attempts(repo)] == [1, 2, 3, 4, 5]
    assert len(embedded.graded) == 2 * 2  # each dimension, at first and at the end


def test_every_edit_is_the_models_own(edit):
    assert edit(EMAIL) == EMAIL


@pytest.mark.parametrize("flags", [PROOFREAD, ("--goal", "Proofread it")])
def test_where_the_model_reads_a_brief_as_proofreading_it_only_corrects(edit, embedded, flags):
    teach_the_email(embedded)
    assert edit(EMAIL, *flags) == EMAIL.replace("vans is", "vans are")


def test_a_goal_that_it_cannot_follow_is_not_called_met(edit, embedded):
    teach_the_email(embedded)
    edit(EMAIL, "--goal", "Make it a sonnet")
    assert edit.result.json["keeps"] and edit.result.json["goal_met"] is not True


def test_a_newcomer_is_told_what_to_expect_before_the_download(edit):
    edit(EMAIL)
    for news in ("about 2.5 GB", "minutes for 5 sentences", "It cannot", "export GEMINI_API_KEY="):
        assert news in edit.result.err
    edit(EMAIL, "--restart")
    assert "GB" not in edit.result.err


def test_a_high_score_does_not_hide_an_error(edit, embedded):
    embedded.stars = lambda text: "5"
    embedded.corrections = {"vans is": "vans are"}
    assert edit("The vans is late.") == "The vans are late."


def test_the_worked_examples_share_no_phrase_with_the_examples_that_ship():
    def phrases(text):
        found = words(text)
        triples = zip(found, found[1:], found[2:], strict=False)
        return {triple for triple in triples if not GLUE.issuperset(triple)}

    examples = [question.examples for question in ABOUT_A_CUT]
    taught = phrases(" ".join([*CORRECT[1:], *TIGHTEN[1:], *examples]))
    for name in ("cold-email.txt", "blog-post.md", "prompt.txt"):
        assert not taught & phrases((ROOT / "examples" / name).read_text())


PAGE = """# The titel

- It removes dupicate lines from a file that is long enough
  to wrap, with `dupicate` set.

| A dupicate in a table | b |
|---|---|

> A dupicate in a quotation.

    a dupicate in some code

She said "no dupicate here" and left.
"""


def test_only_the_running_text_of_a_page_is_edited(edit, embedded):
    embedded.corrections = {
        "s dupicate": "s duplicate",
        "o dupicate": "o duplicate",
        "titel": "title",
    }
    assert edit(PAGE, name="page.md") == PAGE.replace("s dupicate", "s duplicate")


def test_a_wrapped_comment_stays_a_comment(edit, embedded):
    code = (
        "x = 'pages is kept'\n"
        "if x:\n"
        "    # Please note that the oldest pages is removed first, since\n"
        "    # they are stale.\n"
        "    pass\n"
    )
    embedded.corrections = {"pages is r": "pages are r"}
    embedded.tightenings = {"Please note that the": "The"}
    embedded.filler = ["Please note that"]
    mended = code.replace("Please note that the oldest pages is", "The oldest pages are")
    assert edit(code, name="a.py") == mended


def test_the_same_sentence_is_corrected_wherever_it_stands(edit, embedded):
    embedded.corrections = {"vans is": "vans are"}
    assert edit("The vans is late.\n\nThe vans is late.\n").count("vans are") == 2


@pytest.mark.parametrize(
    ("sentence", "rewrite"),
    [
        ("We do not like the colour of it.", "We don't like the color of it."),
        ("We don’t have a van today.", "We do not have a van today."),
        ("The door is open on Mondays.", "The door is not open on Mondays."),
        ("The door is open on Mondays.", "The door is open on 2 Mondays."),
        ("The door is open on Mondays.", "The door is open on"),
        ("The door is **open** on Mondays.", "The door is open on Mondays."),
        ("tidy removes the blank lines.", "Tidy removes the blank lines."),
        ("- keeps the last copy of each", "Keeps the last copy of each."),
        ("The door is open on Mondays.", ""),
    ],
)
def test_a_sentence_that_is_right_stays_as_it_is(edit, embedded, repo, sentence, rewrite):
    embedded.corrections = {sentence.removeprefix("- "): rewrite}
    assert edit(sentence, *PROOFREAD) == sentence
    assert (len(embedded.read), attempts(repo)) == (1, [])


@pytest.mark.parametrize(("insists", "result"), [(True, "on"), (False, "of")])
def test_a_word_is_corrected_only_where_the_model_is_all_but_certain(
    edit, embedded, insists, result
):
    embedded.corrections = {"depends of": "depends on"}
    embedded.insists = insists
    assert edit("It depends of the rain.", *PROOFREAD) == f"It depends {result} the rain."


def test_of_a_correction_that_breaks_a_rule_only_the_spellings_are_taken(edit, embedded):
    embedded.corrections = {"nasty": "toxic", "cigarrets": "cigarettes", "5 0": "50"}
    embedded.misspelt = ["cigarrets"]
    assert edit("They sell nasty cigarrets in 5 0 shops.") == (
        "They sell nasty cigarettes in 5 0 shops."
    )


def test_a_detail_that_a_tightening_drops_is_put_back(edit, embedded):
    embedded.tightenings = {"Honestly, we": "We", "super ": "", " at night": ""}
    embedded.filler = ["Honestly"]
    assert edit("Honestly, we need the super user to log in at night.") == (
        "We need the super user to log in at night."
    )


@pytest.mark.parametrize(
    ("rewrite", "reason"),
    [("Use it weekly.", '"the blue door"'), ("Use the red door.", "says more than the original")],
)
def test_a_doubtful_edit_is_held(edit, embedded, repo, rewrite, reason):
    text = "Use the blue door weekly." if "it" in rewrite else "Use the very blue door."
    embedded.tightenings = {text: rewrite}
    assert edit(text) == text
    [attempt] = attempts(repo)
    assert attempt["outcome"] == "held"
    assert reason in attempt["reason"]


@pytest.mark.parametrize(
    ("dropped", "goes"), [(", if it is not a nuisance", True), (" not", False)]
)
def test_a_negation_goes_only_with_a_whole_aside(edit, embedded, dropped, goes):
    text = "Do not ring the bell, if it is not a nuisance."
    tight = text.replace(dropped, "", 1)
    embedded.tightenings = {text: tight}
    embedded.filler = [dropped.strip(", ")]
    assert edit(text) == (tight if goes else text)


@pytest.mark.parametrize(("name", "marker"), [("a.md", "- "), ("a.py", "# ")])
def test_no_cut_leaves_a_bare_marker(edit, embedded, name, marker):
    embedded.empty = ["Hope you are well."]
    text = f"{marker}Hope you are well.\n"
    assert edit(text, name=name) == text


@pytest.mark.parametrize("question", ABOUT_A_CUT, ids=lambda question: question.yes)
def test_a_sentence_is_cut_only_where_every_question_agrees(edit, embedded, question):
    embedded.empty = ["Hope you are well."]
    embedded.dissents = question
    assert edit("Hope you are well. The lift is shut.").startswith("Hope")


def test_a_sentence_with_a_name_or_a_number_is_never_cut(edit, embedded):
    embedded.empty = ["Thank you again, Maria.", "Thanks for 20 great years."]
    text = " ".join(["The lift is shut.", *embedded.empty])
    assert edit(text) == text


def rooms(count):
    return [f"The chairs in room {n} is stacked against the far wall." for n in range(count)]


def test_a_long_text_is_read_once_and_in_order_with_the_time_left(edit, embedded, monkeypatch):
    monkeypatch.setattr("improve.embedded.proposer.SAY_PROGRESS_EVERY", 0)
    embedded.corrections = {"5 is": "5 are"}
    text = "\n\n".join(rooms(50))
    assert edit(text, *PROOFREAD) == text.replace("5 is", "5 are")
    assert embedded.read == rooms(50)
    assert "46 of 50 sentences to go, about 1 minute left." in edit.result.err
    assert max(map(len, embedded.graded)) < 2 * SCORED_AT_ONCE


def test_a_resumed_run_does_not_read_a_sound_sentence_again(edit, embedded):
    embedded.corrections = {"3 is": "3 are"}
    text = "\n\n".join(rooms(30))
    edit(text, *PROOFREAD, "--max-iterations", 1)
    assert edit(text, *PROOFREAD).count(" are ") == 3
    assert embedded.read == rooms(30)


def test_another_language_is_left_alone_with_a_word(edit, embedded):
    text = "Der Aufzug ist am Montag wegen einer Wartung nicht in Betrieb. " * 3
    assert (edit(text), embedded.read) == (text, [])
    assert "finds no English sentences in note.txt" in edit.result.err


def test_a_resumed_run_keeps_its_model(edit, embedded, repo, monkeypatch):
    embedded.tightenings = {WORDY: TIGHT}
    edit(WORDY)
    monkeypatch.setattr("improve.embedded.model.DEFAULT_MODEL", "later/model")
    edit(WORDY)
    assert embedded.started[-1] == "HuggingFaceTB/SmolLM3-3B"

    edit(WORDY, "--restart")
    assert embedded.started[-1] == "later/model"


def test_with_no_key_and_no_runtime_both_remedies_are_given(repo, monkeypatch):
    monkeypatch.setattr("improve.embedded.model.RUNTIME", ["absent_runtime"])
    result = repo.climb()
    assert result.code == 2
    assert "GEMINI_API_KEY" in result.err
    assert ".[local]" in result.err
