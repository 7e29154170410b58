"""Wide iterations: proposing, facts, putting winners together, budgets and kills."""

import os
import random
import re
import signal
import time

import pytest
from conftest import wait_for
from standin import HEDGES, Raw, draft
from wide_kit import Editor, edit, fates, fix, mend, other, page, result_of, subjects


def test_a_page_is_mended_with_one_commit_for_each_fault(repo, service):
    text = page()
    edit(repo, service, text)
    result = repo.run("draft.txt", "--json", "--verbose")
    assert (result.code, result.json["tag"], result.json["keeps"]) == (0, "draft", 30)
    assert (result.json["verdict"], result.json["stop_reason"]) == ("improved", "exhausted")
    assert result.json["calls"] == len(service.requests) == 9
    assert result_of(repo) == HEDGES.sub("", text)
    assert subjects(repo) == [f"cut {hedge.strip()}" for hedge in HEDGES.findall(text)]
    rows = repo.rows("draft")
    assert [(row["status"], row["edits"]) for row in rows[1:]] == [("keep", "30")]
    assert [row["score"] for row in rows] == ["47.5", "95"]
    assert repo.git("rev-parse", "improve/draft").startswith(rows[1]["commit"])
    assert repo.git("log", "--format=%b", "main..improve/draft").count("Score:") == 1
    assert "Decoys:  the judge got 6 of 6 right" in result.err
    assert repo.run("--status", "--json").json["runs"][0]["keeps"] == 30
    assert repo.git("status", "--porcelain") == ""
    assert repo.run("draft.txt", "--json").json["calls"] == 0


def test_artifact_runs_wide_only_with_edits_and_a_run_may_change_width(repo, service):
    edit(repo, service, draft())
    assert repo.climb("--max-iterations", 1, "--json").json["keeps"] == 1
    outcome = repo.climb("--edits", 2, "--max-iterations", 2, "--json").json
    assert (outcome["keeps"], outcome["verdict"]) == (3, "improved")
    assert repo.climb("--max-iterations", 3, "--json").json["keeps"] == 4
    assert [row["edits"] for row in repo.rows()] == ["0", "1", "2", "1"]


def test_a_good_score_stops_a_wide_run_only_at_a_threshold_that_was_given(repo, service):
    edit(repo, service, draft(1))
    assert mend(repo, "--threshold", 90).json["stop_reason"] == "threshold"
    assert mend(repo).json["keeps"] == 1


def test_one_fix_may_move_a_passage_or_rename_everywhere(repo, service):
    move = fix("move", ("Last comes this.\n\n", ""), ("Tom came.", "Last comes this.\n\nTom came."))
    rename = fix("rename", ("tool", "app"), all=True)
    text = "Tom came.\n\nUse the tool.\n\nA toolbox.\n\nLast comes this.\n\nThe tool works.\n"
    editor = edit(repo, service, text, [[move, rename]])
    editor.known += "Lastcomesthis.Tomcame.!"
    editor.is_known = lambda side: (
        "app" not in side and not side.startswith("Last comes this.\n\nT")
    )
    editor.intact_side = Editor(text).intact_side
    assert mend(repo).json["verdict"] == "improved"
    assert subjects(repo) == ["move", "rename"]
    expected = "Last comes this.\n\nTom came.\n\nUse the app.\n\nA toolbox.\n\nThe app works.\n"
    assert result_of(repo) == expected


@pytest.mark.parametrize(("first_wins", "kept"), [(True, "first"), (False, "second")])
def test_of_two_edits_that_overlap_the_later_waits(repo, service, first_wins, kept):
    offers = [fix("first", ("is maybe-0", "was")), fix("second", ("maybe-0 true", "so"))]
    editor = edit(repo, service, draft(), [offers])
    editor.vote = lambda old, new, letter: {
        "winner": letter if first_wins or "was" not in new else "tie"
    }
    result = mend(repo)
    assert 'waits   second  (overlaps "first")' in result.err
    assert subjects(repo) == [kept]


def test_edits_in_one_sentence_are_kept_in_one_iteration(repo, service):
    edit(repo, service, "It is maybe-1 a maybe-2 maybe-3 long line with no stop")
    assert mend(repo, "--max-iterations", 1).json["keeps"] == 3
    assert result_of(repo) == "It is a long line with no stop"


def test_fixes_of_other_words_in_one_sentence_do_not_wait(repo, service):
    words = ["basically ", "quite ", "extremely ", "frankly "]
    text = "We basically use a quite big and extremely fast tool that frankly works.\n"
    edit(repo, service, text, [[fix(word, (word, "")) for word in words]])
    assert fates(mend(repo)) == ["kept"] * 4


def test_a_diff_of_chinese_shows_the_characters_that_changed(repo, service):
    edit(repo, service, "我们将会在明天下午发布新的版本。\n", [[fix("cut", ("将会在", "将在"))]])
    assert "我们将在明天下午发布新的版本。" in mend(repo).err


def test_refusals_and_repeats_are_no_crash_and_nothing_lost_is_judged_again(repo, service):
    losers = [fix(f"loser {n}", (f"maybe-{n} ", "")) for n in range(15)]
    requoted = fix("requoted", ("Line 0 is maybe-0 true.", "Line 0 is true."))
    miss = fix("a miss", ("absent words", "x"))
    editor = edit(repo, service, draft(15), [losers, [requoted, miss], *[[losers[1], miss]] * 9])
    editor.vote = lambda old, new, letter: {"winner": other(letter), "reason": "too bald"}
    result = mend(repo, "--patience", 9)
    assert (result.code, result.json["stop_reason"]) == (0, "exhausted")
    assert set(repo.statuses("draft")) == {"baseline", "discard"}
    assert len(service.asked("ballot")) == 2
    assert "refused requoted  (repeats an edit that was already judged" in result.err
    history = service.asked("proposal")[-1].prompt.split("<earlier-attempts>")[1]
    assert all(history.count(f"'maybe-{n}' -> ''") == 1 for n in range(15))
    assert "too bald" in history and history.count("is not in the text") == 1


def test_a_keep_is_not_undone(repo, service):
    edit(
        repo,
        service,
        draft(),
        [[fix("end", ("The end.", "Bye."))], [fix("back", ("Bye.", "The end."))]],
    )
    assert 'undoes "end"' in mend(repo).err
    assert subjects(repo) == ["end"]


def test_an_unsupported_claim_loses_and_a_lost_fact_is_held(repo, service):
    text = "I worked at Acme for a year.\n\nThe pay was good.\n\nIt is maybe-1 so.\n"
    offers = [
        fix("drop the job", ("at Acme ", "")),
        fix("add a figure", ("good", "40% up")),
        fix("cut", ("maybe-1 ", "")),
    ]
    editor = edit(repo, service, text, [offers, offers[:1]])
    editor.is_known = lambda side: side.strip() in text
    editor.vote = lambda old, new, letter: {
        "winner": letter,
        f"lost_{letter}": ["the employer"] if "Acme" in old else [],
        f"unsupported_{letter}": ["40%"] if "40%" in new else [],
    }
    result = mend(repo, "--allow", "figure")
    assert fates(result)[:3] == ["held", "lost", "kept"]
    assert result_of(repo) == text.replace("maybe-1 ", "")
    summary = result.err.split("Stopped:")[1]
    assert "drop the job: it loses or changes the employer" in summary
    assert "Acme (in pair" in service.asked("ballot")[0].prompt


def test_in_code_a_new_name_is_no_claim_and_a_public_rename_gets_a_warning(repo, service):
    code = "def proc(d):\n    return d\n\n\nresult = proc(1)\n"
    repo.write("api.py", code)
    service.script = Editor(code, [[fix("name it", ("proc", "Process"), all=True)]])
    result = repo.run("api.py")
    assert "is code" in service.asked("ballot")[0].prompt
    assert "nowhere else" not in service.asked("ballot")[0].prompt
    assert re.search(r"Warnings:\n  Change 1 renames or removes a public name", result.out)
    assert "callers may use: proc" in repo.git("log", "-1", "improve/api")


def test_two_edits_that_pass_the_check_only_alone(repo, service):
    edit(repo, service, draft(4))
    result = mend(repo, "--check", "grep -q -e maybe-0 -e maybe-1 draft.txt", "--max-iterations", 1)
    assert fates(result) == ["kept", "refused", "kept", "kept"]
    assert "with the edits before it, fails --check" in result.err
    assert HEDGES.findall(result_of(repo)) == ["maybe-1 "]


@pytest.mark.parametrize("fact", ["It costs 40 pounds.", "Parking is free."])
def test_two_edits_that_each_cut_one_copy_of_a_fact(repo, service, fact):
    text = f"Welcome along. {fact}\n\nCome on the day. {fact}\n\nFree tea, near the parking.\n"
    cuts = [fix(f"after {word}", (f"{word} {fact}", word)) for word in ("along.", "day.")]
    editor = edit(repo, service, text, [cuts])

    def judge(a, b):
        if intact := editor.intact_side(a, b):
            return {"winner": intact}
        letter = "b" if fact in a else "a"
        is_the_last = len(service.asked("ballot")) > 2
        return {"winner": letter, f"lost_{letter}": [fact] if is_the_last else []}

    editor.judge = judge
    assert fates(mend(repo)) == ["kept", "waits", "held"]
    assert result_of(repo).count(fact) == 1


@pytest.mark.parametrize("culprits", [{0}, {4}, {7}, {2, 5}, {1, 2, 3, 6}])
def test_the_edits_that_sink_the_score_are_found_and_the_rest_kept(repo, service, culprits):
    editor = edit(repo, service, draft(8))
    editor.value = lambda text: 80 if all(f"maybe-{n} " in text for n in culprits) else 20
    assert mend(repo).json["score"] == 80
    assert HEDGES.findall(result_of(repo)) == [f"maybe-{n} " for n in sorted(culprits)]


@pytest.mark.parametrize("scores", [[90, 60, 60], [80, 60, 80, 80]])
def test_one_lucky_or_unlucky_score_sinks_nothing(repo, service, scores):
    editor = edit(repo, service, draft())
    editor.value = lambda text: scores.pop(0)
    assert mend(repo).json["keeps"] == 6


@pytest.mark.parametrize(("limit", "keeps"), [(5, 0), (8, 30), (10, 30), (12, 30)])
def test_a_small_budget_is_planned_for_and_pays_for_the_verdict(repo, service, limit, keeps):
    edit(repo, service, page())
    result = repo.run("draft.txt", "--max-calls", limit, "--json")
    assert (result.code, result.json["keeps"]) == (0, keeps)
    assert len(service.requests) <= limit
    assert (result.json["verdict"] == "improved") == bool(keeps)


@pytest.mark.parametrize("stop_at", [2, 4, 5, 7, 8])
def test_a_run_that_fails_at_any_call_pays_for_no_reply_twice(repo, service, stop_at):
    editor = edit(repo, service, page())
    service.script = lambda r: Raw(401) if len(service.requests) > stop_at else editor(r)
    assert repo.run("draft.txt", "--workers", 1).code == 1
    service.script = editor
    outcome = repo.run("draft.txt", "--json").json
    assert (outcome["keeps"], outcome["verdict"]) == (30, "improved")
    assert outcome["calls"] == 9 - stop_at


@pytest.mark.parametrize("seed", range(2))
def test_kills_at_random_moments_lose_nothing(repo, service, seed):
    rng = random.Random(seed)
    edit(repo, service, draft(12))
    for _ in range(4):
        calls = len(service.requests) + rng.randint(1, 7)
        with repo.spawn("--edits", 4, start_new_session=True) as process:
            wait_for(lambda: len(service.requests) >= calls or process.poll() is not None)  # noqa: B023
            time.sleep(rng.uniform(0, 0.1))
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    outcome = repo.climb("--edits", 4, "--json").json
    assert (outcome["keeps"], outcome["verdict"]) == (12, "improved")
    assert subjects(repo, "t") == [f"cut maybe-{n}" for n in range(12)]
    assert [row["edits"] for row in repo.rows()] == ["0", "4", "4", "4"]


def test_a_long_text_is_read_by_sections_with_an_outline(repo, service):
    text = page(6000, 25)
    edit(repo, service, text)
    outcome = mend(repo).json
    assert (outcome["keeps"], outcome["stop_reason"]) == (25, "exhausted")
    assert result_of(repo) == HEDGES.sub("", text)
    for request in service.asked("proposal"):
        assert len(request.document) < 8100
        assert "<outline>\n## " in request.prompt
    assert all("[...]" in request.document for request in service.asked("ballot"))
    assert mend(repo).json["calls"] == 0


def test_line_ends_and_encoding_stay(repo, service):
    text = draft().replace("\n", "\r\n").replace("Line", "Café")
    edit(repo, service, text)
    repo.write("draft.txt", text.encode("utf-16"))
    assert mend(repo, "--apply").json["keeps"] == 6
    assert (repo.path / "draft.txt").read_bytes() == HEDGES.sub("", text).encode("utf-16")


def test_one_edit_at_a_time_shows_the_other_candidates_too(repo, service):
    offers = [
        fix("a miss", ("absent", "x")),
        fix("cut", ("maybe-0 ", "")),
        fix("end", ("end", "e")),
    ]
    edit(repo, service, draft(), [offers])
    shown = repo.climb("--max-iterations", 1).out
    assert "  refused a miss  (`find` is not in the text" in shown
    assert "  lost    end  (scored" in shown
