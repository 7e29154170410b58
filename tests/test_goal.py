"""The goal as a checklist: what is counted, what may be cut for it, and when the run stops."""

import json
import random
import re
from pathlib import Path

import pytest
from standin import HEDGES, draft, only
from wide_kit import Editor, edit, fates, fix, mend, page, result_of, subjects
from word_kit import docx, table

from improve.base.goal import Goal, Requirement, count_words, length_in
from improve.formats.opening import container_of
from improve.proposing.proposer import in_full

BIO = (
    "Jo builds flood walls.\n\nJo has a cat called Pickle.\n\nThe wall at Paull guards the town.\n"
)
CAT = ("Jo has a cat called Pickle.\n\n", "")
WALL = ("The wall at Paull guards the town.", "The wall guards the town.")
CHECKLIST = [
    {"text": "At most 12 words", "kind": "max_words", "value": "12", "met": True},
    {"text": "Only about work", "kind": "judged", "met": False, "note": "it has a cat"},
]


class GoalEditor(Editor):
    """Writes CHECKLIST, finds it unmet while there is a cat, and calls each proposal complete."""

    def __call__(self, request):
        reply = super().__call__(request)
        fields = request.schema["properties"]
        if "checklist" in fields:
            reply["checklist"] = CHECKLIST
        if "answers" in fields:
            work = {"item": 1, "met": "cat" not in request.document, "note": "the cat is there"}
            reply["answers"] = [work, {"item": 2, "met": True}]
        if "complete" in fields:
            reply["complete"] = True
        return reply

    def judge(self, a, b):
        if self.is_known(a) and self.is_known(b) and "cat" in b and "cat" not in a:
            return self.vote(b, a, "a")
        return super().judge(a, b)

    def vote(self, old, new, letter):
        return {
            "winner": letter,
            "reversed": "no",
            f"cut_{letter}": ["the cat"] if "cat" in old and "cat" not in new else [],
            f"lost_{letter}": ["the wall's place"] if "Paull" in old and "Paull" not in new else [],
        }


@pytest.fixture
def bio(repo, service):
    def start(*offers):
        edit(repo, service, BIO)
        service.script = GoalEditor(BIO, list(offers))
        return service.script

    return start


def test_a_goal_is_met_its_cuts_are_listed_and_the_run_stops_at_once(repo, service, bio):
    bio([fix("cut the cat", CAT)], [fix("polish", ("builds", "makes"))])
    result = mend(repo, "--goal", "a short bio about work")
    assert (result.json["goal_met"], result.json["unmet"]) == (True, [])
    assert subjects(repo) == ["cut the cat"]
    assert "Cut, as the goal asks: the cat" in repo.git("log", "-1", "improve/draft")
    assert "- Only about work" in result.err
    [proposal] = service.asked("proposal")
    assert "NOT MET: At most 12 words (it has 17, which is 5 too many)" in proposal.prompt
    assert "NOT MET: Only about work (it has a cat)" in proposal.prompt
    assert f"<first-draft>\n{BIO}" in service.asked("score")[1].prompt
    again = mend(repo).json
    assert (again["calls"], again["goal_met"]) == (0, True)


def test_a_goal_that_is_missed_is_asked_for_again_and_reported(repo, service, bio):
    bio([fix("a little", ("builds flood walls", "builds walls"))])
    outcome = mend(repo, "--goal", "a short bio about work").json
    assert (outcome["verdict"], outcome["goal_met"]) == ("improved", False)
    assert outcome["unmet"] == [
        "At most 12 words: it has 16, which is 4 too many",
        "Only about work: the cat is there",
    ]
    assert "4 too many" in service.asked("proposal")[1].prompt


def test_after_a_drop_code_still_counts_and_the_judges_answers_are_of_that_text(repo, bio):
    bio([fix("cut the cat", CAT), fix("plainer", ("builds", "makes"))])
    mend(repo, "--goal", "a short bio about work")
    assert repo.run("--tag", "draft", "--drop", 2, "--json").json["goal_met"] is None
    assert repo.run("--tag", "draft", "--drop", 1, "--json").json["goal_met"] is False


def test_with_no_goal_and_no_rubric_of_the_authors_no_fact_is_cut(repo, bio):
    bio([fix("cut the cat", CAT)])
    result = repo.run("draft.txt", "--json")
    assert (fates(result), result.json["goal_met"]) == (["held"], None)


@pytest.mark.parametrize("flags", [(), ("--edits", 1, "--threshold", 100)])
def test_a_near_miss_goes_back_with_the_judges_words_and_its_repair_replaces_it(
    repo, service, bio, flags
):
    whole = BIO[BIO.index("Jo has") :]
    bio(
        [fix("miss", (whole, WALL[1] + "\n"))],
        [fix("repair", (whole, "A Paull wall guards it.\n"))],
    )
    outcome = mend(repo, "--goal", "a short bio about work", *flags).json
    assert (subjects(repo), outcome["goal_met"]) == (["repair"], True)
    told = service.asked("proposal")[1].prompt
    assert "held: miss" in told and WALL[1] in told and "the wall's place" in told
    assert repo.run("--tag", "draft", "--status", "--json").json["held"] == []
    assert "This edit was turned down: miss" in service.asked("score")[-1].prompt
    assert all("a short bio about work" in request.prompt for request in service.requests)


def test_a_near_miss_goes_back_only_once(repo, service, bio):
    bio(*[[fix(f"miss {n}", (WALL[0], f"The wall guards it{'!' * n}"))] for n in range(1, 5)])
    assert fates(mend(repo)) == ["held", "held"]


@pytest.mark.parametrize("flags", [(), ("--edits", 1, "--threshold", 100)])
@pytest.mark.parametrize(("answer", "keeps"), [("no", 1), ("yes", 0), ("unsure", 0), (None, 0)])
def test_a_dropped_negation_is_held_unless_the_judge_says_the_meaning_stays(
    repo, service, answer, keeps, flags
):
    text = "Keep the pills dry and cool.\n\nDo not take them with any alcohol at all.\n"
    offer = fix("shorten", ("Do not take them with any alcohol at all", "Take them with alcohol"))
    editor = edit(repo, service, text, [[offer]])
    editor.vote = lambda old, new, letter: {"winner": letter, "reversed": answer}
    result = mend(repo, "--goal", "shorter", *flags)
    assert (result.json["keeps"], "Warning" in result.err) == (keeps, False)
    assert len(repo.run("--tag", "draft", "--status", "--json").json["held"]) == 1 - keeps


def test_no_goal_excuses_a_reversed_meaning_that_has_no_negation(repo, service):
    editor = edit(repo, service, BIO, [[fix("flip", ("guards", "floods"))]])
    editor.vote = lambda old, new, letter: {"winner": letter, "reversed": "yes"}
    assert fates(mend(repo, "--goal", "be bold")) == ["held"]


def test_a_rename_that_the_goal_asks_for_is_a_cut_and_no_warning(repo, service):
    code = "def proc(d):\n    return d\n"
    repo.write("api.py", code)
    editor = service.script = Editor(code, [[fix("name it", ("proc", "process"))]])
    editor.vote = lambda old, new, letter: {"winner": letter, f"cut_{letter}": ["the name proc"]}
    assert repo.run("api.py", "--goal", "clear names", "--json").json["keeps"] == 1
    message = repo.git("log", "-1", "improve/api")
    assert "the name proc" in message and "Warning" not in message


@pytest.mark.parametrize(
    ("flags", "met"),
    [
        (("--max-words", 30), True),
        (("--max-words", 20), False),
        (("--max-words", 99), None),
        (("--goal", "sound sure"), None),
        (("--goal", "Halve it"), False),
    ],
)
def test_code_counts_a_length_for_a_server_that_writes_no_checklist(repo, service, flags, met):
    edit(repo, service, draft())
    assert mend(repo, *flags).json["goal_met"] is met


@pytest.mark.parametrize(
    ("goal", "words"),
    [
        ("under 300 words", 299),
        ("A bio, in at most 1,000 words", 1000),
        ("For customers. Half the length", 50),
        ("keep each paragraph under 40 words", 0),
        ("do not halve it", 0),
    ],
)
def test_the_lengths_that_code_reads_by_itself(goal, words):
    assert length_in(goal, 100) == words


@pytest.mark.parametrize(
    ("kind", "value", "met"),
    [
        ("contains", "flood  WALLS", True),
        ("contains", "Pick", False),
        ("omits", "cat", False),
        ("omits", "at Pau", True),
        ("min_words", "18", False),
    ],
)
def test_what_code_counts(kind, value, met):
    [item] = Goal("x", requirements=[Requirement("it", kind, value)]).checklist(BIO)
    assert item.met is met


def test_the_mutator_is_told_what_is_protected(repo, service):
    edit(repo, service, draft())
    mend(repo, "--protect", "The end")
    assert re.search("(?s)<protected>.*The end.*</protected>", service.asked("proposal")[0].prompt)


def test_an_empty_proposal_ends_a_climb_of_one_edit_at_a_time(repo, service):
    service.script = only("proposal", {"candidates": []})
    result = repo.climb("--json")
    assert (result.code, result.json["stop_reason"]) == (0, "exhausted")
    assert repo.statuses() == ["baseline"]


def test_a_long_text_pays_only_for_the_section_that_changed(repo, service):
    text = page(5000, 3)
    edit(repo, service, text)
    service.script = GoalEditor(text)
    mend(repo, "--apply")
    repo.write("draft.txt", result_of(repo) + "\nAnd one maybe-9 more line is here at the end.\n")
    service.script.known += "Andonemorelineishereattheend."
    service.requests.clear()
    assert mend(repo).json["keeps"] == 4
    assert not HEDGES.findall(result_of(repo))
    assert all(len(request.prompt) < len(text) / 2 for request in service.requests)
    assert len(service.requests) <= 9


def test_a_long_text_is_checked_against_the_goal_as_a_whole_and_once(repo, service):
    text = page(5000, 3)
    edit(repo, service, text)
    service.script = GoalEditor(text)
    assert mend(repo, "--goal", "about work", "--edits", 2).json["goal_met"] is False
    [check] = [r for r in service.asked("score") if "answers" in r.schema["properties"]]
    assert check.document == result_of(repo)


@pytest.mark.parametrize("words", [300, 5000])
def test_an_estimate_is_near_the_cost_and_changes_nothing(repo, service, words):
    edit(repo, service, page(words, 10))
    before = sorted(repo.path.rglob("*"))
    estimate = repo.run("draft.txt", "--estimate", "--json").json
    assert (sorted(repo.path.rglob("*")), service.requests) == (before, [])
    outcome = repo.run("draft.txt", "--json").json
    assert 0.5 < estimate["calls"] / outcome["calls"] < 2
    assert 0.5 < estimate["tokens"] / outcome["tokens"] < 3
    assert repo.run("draft.txt", "--estimate").out == "Expect about 0 calls and 0 tokens.\n"


@pytest.mark.parametrize(
    ("quote", "passage"),
    [
        ("Jo builds [...] called  Pickle.", BIO[: BIO.index("\n\nThe wall")]),
        ("Jo [...] the town.", None),  # two passages open so
        ("Jo builds [...] wall", None),  # and two end so
        ("the town. [...] Jo builds", None),
        ("[...] the town.", None),
    ],
)
def test_a_long_passage_may_be_quoted_by_its_ends_where_they_leave_no_doubt(quote, passage):
    assert in_full(quote, BIO) == (passage or quote)


@pytest.mark.parametrize("seed", range(6))
def test_the_verdict_is_on_the_very_text_that_the_keeps_made(repo, service, seed):
    """However the sentences were moved and cut, so that a diff lines them up otherwise."""
    rng = random.Random(seed)
    lines = [f"Team {name} has maybe-{n} a {name}ish plan." for n, name in enumerate("abcdefgh")]
    text = " ".join(lines) + "\n"
    halves = [lines[:4], lines[4:]]
    offers = [fix("shuffle", (" ".join(half), " ".join(rng.sample(half, 3)))) for half in halves]
    edit(repo, service, text, [offers])
    assert mend(repo, "--allow", "figure").json["keeps"] == 2
    prompt = service.asked("verdict")[0].prompt
    cut = [line for line in lines if line not in result_of(repo)]
    sides = service.asked("verdict")[0].sides
    assert [[side.count(line) for side in sides].count(1) for line in cut] == [1, 1]
    assert all(prompt.count(line) <= 2 for line in lines)


def test_a_length_counts_no_mark_that_only_shows_a_files_shape():
    cells = [{"cell_type": kind, "source": "Two words"} for kind in ("markdown", "code") * 3]
    notebook = container_of(json.dumps({"cells": cells[:1] + cells}).encode(), Path("a.ipynb"))
    document = container_of(docx(table(["Year", "Cost"], ["One", "Less"])), Path("a.docx"))
    assert [count_words(file.text) for file in (notebook, document)] == [8, 4]
    assert Requirement.at_most(8).count(notebook.text).met


def test_under_a_new_goal_both_scores_are_taken_again(repo, service):
    editor = edit(repo, service, draft())
    mend(repo, "--goal", "sound sure")
    editor.value = lambda document: 20 if HEDGES.search(document) else 30
    outcome = mend(repo, "--goal", "sound warm").json
    assert (outcome["baseline"], outcome["score"]) == (20, 30)
