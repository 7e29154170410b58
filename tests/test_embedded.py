"""The small model's judge and mutator, against scripted token probabilities.

live_embedded.py runs real weights.
"""

import json

import pytest
from small_kit import Small

import improve
from improve.embedded.jobs import Jobs
from improve.embedded.judge import SCORED_AT_ONCE

WORDY = "In order to get in, use the blue door on Mondays."
TIGHT = "To get in, use the blue door on Mondays."
PROOFREAD = ("--criteria", "proofreading-quality")


@pytest.fixture
def small(service, monkeypatch):
    return Small(service, monkeypatch)


@pytest.fixture
def edit(repo, small):
    """Run `improve FILE` on a text, and give the text on its branch."""

    def run(text, *flags, name="note.txt"):
        small.original = text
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
    edit, small, scale, lead, result
):
    small.scale = scale
    small.lead = lead
    small.rewrites = {WORDY: TIGHT}
    assert edit(WORDY) == result
    assert edit.result.json["stop_reason"] == "exhausted"
    assert "no Gemini key is set" in edit.result.err


def test_one_edit_in_an_iteration_works_as_it_did(repo, small):
    small.original = WORDY
    small.rewrites = {WORDY: TIGHT}
    repo.write("draft.txt", f"{WORDY}\n")
    outcome = repo.climb("--criteria", "cold-email-quality", "--json").json
    assert (outcome["baseline"], outcome["keeps"], outcome["verdict"]) == (75, 1, "improved")


EMAIL = """Dear Sam,

Hope you are well. Sorry to trouble you again.

Please note that the vans is late. Our amazing app tracks them. It is a truly world-class tool.

Thanks,
Jo
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_it_corrects_tightens_drops_hype_and_cuts(edit, small, line_end):
    small.rewrites = {"vans is": "vans are"}
    mended = "Dear Sam,\n\nThe vans are late. Our app tracks them.\n\nThanks,\nJo\n"
    assert edit(EMAIL.replace("\n", line_end)) == mended.replace("\n", line_end)
    assert edit.result.json["verdict"] == "improved"
    assert len(small.graded) == 2 * 3  # each dimension, at first and after each iteration


@pytest.mark.parametrize("flags", [PROOFREAD, ("--goal", "Fix the typos")])
def test_under_a_rubric_of_proofreading_it_only_corrects(edit, small, flags):
    small.rewrites = {"vans is": "vans are"}
    assert edit(EMAIL, *flags) == EMAIL.replace("vans is", "vans are")
    assert "only corrects errors" in edit.result.err


@pytest.mark.parametrize(
    ("rubric", "jobs"),
    [
        ("proofreading-quality", (False, False, False)),
        ("cold-email-quality", (True, True, True)),
        ("blog-post-quality", (True, True, True)),
        ("readme-quality", (True, True, True)),
    ],
)
def test_the_bundled_rubrics_ask_for_their_jobs(rubric, jobs):
    assert Jobs.asked_by(improve.Rubric.load(rubric).text) == jobs


def test_a_job_that_a_rubric_forbids_is_not_asked_for():
    assert not any(Jobs.asked_by("Mend the grammar.\nDo not shorten anything."))


PAGE = """# The titel

- It removes dupicate lines from a file that is long enough
  to wrap, with `dupicate` set.

| A dupicate in a table | b |
|---|---|

> A dupicate in a quotation.

    a dupicate in some code

She said "no dupicate here" and left.
"""


def test_only_the_running_text_of_a_page_is_edited(edit, small):
    small.rewrites = {"s dupicate": "s duplicate", "o dupicate": "o duplicate", "titel": "title"}
    assert edit(PAGE, name="page.md") == PAGE.replace("s dupicate", "s duplicate")


def test_a_wrapped_comment_stays_a_comment(edit, small):
    code = (
        "x = 'pages is kept'\n"
        "if x:\n"
        "    # Please note that the oldest pages is removed first, since\n"
        "    # they are stale.\n"
        "    pass\n"
    )
    small.rewrites = {"pages is r": "pages are r"}
    mended = code.replace("Please note that the oldest pages is", "The oldest pages are")
    assert edit(code, name="a.py") == mended


def test_the_same_sentence_is_corrected_wherever_it_stands(edit, small):
    small.rewrites = {"vans is": "vans are"}
    assert edit("The vans is late.\n\nThe vans is late.\n").count("vans are") == 2


@pytest.mark.parametrize(
    ("sentence", "rewrite"),
    [
        ("We do not like the colour of it.", "We don't like the color of it."),
        ("We don’t have a van today.", "We do not have a van today."),
        ("Put it in the front of the shop.", "Place it in the front of the shop."),
        ("We sell figs, nuts and dates.", "We sell figs, nuts, and dates."),
        ("The door is open on Mondays.", "The door is not open on Mondays."),
        ("The door is open on Mondays.", "The door is open on 2 Mondays."),
        ("The door is open on Mondays.", "The door is open on"),
        ("The door is **open** on Mondays.", "The door is open on Mondays."),
        ("tidy removes the blank lines.", "Tidy removes the blank lines."),
        ("- keeps the last copy of each", "Keeps the last copy of each."),
        ("The door is open on Mondays.", ""),
    ],
)
def test_a_sentence_that_is_right_stays_as_it_is(edit, small, repo, sentence, rewrite):
    small.rewrites = {sentence.removeprefix("- "): rewrite}
    assert edit(sentence, *PROOFREAD) == sentence
    assert (len(small.read), attempts(repo)) == (1, [])


def test_a_preposition_is_changed_where_the_model_is_all_but_certain(edit, small):
    small.rewrites = {"depends of": "depends on"}
    small.insists = True
    assert edit("It all depends of the rain.", *PROOFREAD) == "It all depends on the rain."


def test_of_a_rewrite_that_strays_only_the_spellings_are_taken(edit, small):
    small.rewrites = {"nasty": "toxic", "cigarrets": "cigarettes", "5 0": "50"}
    assert edit("They sell nasty cigarrets in 5 0 shops.") == (
        "They sell nasty cigarettes in 5 0 shops."
    )


@pytest.mark.parametrize(
    ("rewrite", "reason"),
    [
        ("Use the door monthly.", 'loses or changes "blue"'),
        ("Use the big old blue door monthly.", 'by adding "big old'),
        ("Use the red door monthly.", "as the judge reads it"),
    ],
)
def test_a_doubtful_edit_is_held(edit, small, repo, rewrite, reason):
    text = "Use the blue door on a monthly basis."
    small.rewrites = {text: rewrite}
    small.same_facts = lambda a, b: "red" not in a  # so that only one direction fails
    assert edit(text) == text
    [attempt] = attempts(repo)
    assert attempt["outcome"] == "held"
    assert reason in attempt["reason"]


def test_a_sentence_that_was_tightened_is_still_corrected(edit, small):
    small.rewrites = {"untill": "until"}
    assert edit("Please note that it is shut untill noon.") == "It is shut until noon."


def test_a_sentence_is_cut_only_where_the_model_agrees_with_the_rules(edit, small, repo):
    text = "The lift is shut for the day. Please call the desk. Thank you for your patience."
    small.finds_empty = lambda sentence: "call the desk" in sentence
    assert edit(text) == text
    assert [attempt["outcome"] for attempt in attempts(repo)] == ["held"]


def test_a_pleasantry_after_a_greeting_is_voted_on_beside_a_real_sentence(edit, small):
    edit("Dear Sam,\n\nHope you are well.\n\nThe lift is shut for the day.\n")
    shown = {request.body["messages"][1]["content"] for request in small.service.requests}
    lift = "The lift is shut for the day."
    assert f"A: {lift}\nB: Hope you are well. {lift}\nCompare them." in shown


def test_a_result_that_scores_below_the_original_is_not_called_improved(edit, small):
    small.rewrites = {WORDY: TIGHT}
    small.stars = lambda text: "3" if "To get" in text else "4"
    padding = "\n\n".join(f"Room {n} is on the left of the long hall." * 40 for n in range(6))
    assert TIGHT in edit(f"{padding}\n\n{WORDY}")
    assert edit.result.json["verdict"] == "no-reliable-gain"
    assert "scores below the original" in edit.result.err


def rooms(count):
    return [f"The chairs in room {n} is stacked against the far wall." for n in range(count)]


def test_a_long_text_is_read_once_and_in_order_with_the_time_left(edit, small):
    small.rewrites = {" is ": " are "}
    text = "\n\n".join(rooms(50))
    assert edit(text, *PROOFREAD, "--edits", 4) == text.replace(" is ", " are ")
    assert small.read == rooms(50)
    assert "46 of 50 sentences to go, about 1 minute left." in edit.result.err
    assert max(map(len, small.graded)) < 2 * SCORED_AT_ONCE


def test_a_resumed_run_does_not_read_a_sound_sentence_again(edit, small):
    small.rewrites = {"3 is": "3 are"}
    text = "\n\n".join(rooms(30))
    edit(text, *PROOFREAD, "--max-iterations", 1)
    assert edit(text, *PROOFREAD).count(" are ") == 3
    assert small.read == rooms(30)


def test_another_language_is_left_alone_with_a_word(edit, small):
    text = "Der Aufzug ist am Montag wegen einer Wartung nicht in Betrieb. " * 3
    assert (edit(text), small.read) == (text, [])
    assert "finds no English sentences in note.txt" in edit.result.err


def test_a_resumed_run_keeps_its_model(edit, small, repo, monkeypatch):
    small.rewrites = {WORDY: TIGHT}
    edit(WORDY)
    monkeypatch.setattr("improve.embedded.model.DEFAULT_EMBEDDED", "later/model")
    edit(WORDY)
    assert small.started[-1] == "HuggingFaceTB/SmolLM3-3B"

    edit(WORDY, "--restart")
    assert small.started[-1] == "later/model"


def test_with_no_key_and_no_runtime_both_remedies_are_given(repo, monkeypatch):
    monkeypatch.setattr("improve.embedded.model.RUNTIME", ["absent_runtime"])
    result = repo.climb()
    assert result.code == 2
    assert "GEMINI_API_KEY" in result.err
    assert ".[local]" in result.err
