"""The author stays in charge: --drop, --take, what is learnt from them, and going on."""

import itertools
import random
import signal
from pathlib import Path

import pytest
from standin import HEDGES, draft, hedge_cutter, only
from wide_kit import Editor, edit, fix, mend, result_of, subjects

import improve
from improve.store.git import Repository

HELD_TEXT = "I worked at Acme for maybe-1 a year.\n\nThe pay was maybe-2 good.\n"


def say(repo, *args):
    return repo.run("--tag", "draft", *args)


def status(repo):
    return say(repo, "--status", "--json").json


def hedges(text):
    return [int(hedge[6:]) for hedge in HEDGES.findall(text)]


def with_a_held_edit(repo, service):
    """The held edit's quote is changed by a later keep."""
    offers = [
        [fix("drop the job", ("at Acme for maybe-1 a", "for maybe-1 a"))],
        [fix("cut 1", ("maybe-1 ", "")), fix("cut 2", ("maybe-2 ", ""))],
    ]
    editor = edit(repo, service, HELD_TEXT, offers)
    editor.vote = lambda old, new, letter: {
        "winner": letter,
        "reason": "plainer",
        f"lost_{letter}": ["the employer"] if "Acme" in old and "Acme" not in new else [],
    }
    assert mend(repo).json["keeps"] == 2


def test_drop_rebuilds_the_branch_and_shows_no_score_or_verdict(repo, service):
    edit(repo, service, draft())
    mend(repo)
    old_tip = repo.git("rev-parse", "improve/draft")
    assert [keep["number"] for keep in status(repo)["keeps"]] == [1, 2, 3, 4, 5, 6]
    service.requests.clear()

    result = say(repo, "--drop", "2,5", "--json")
    assert (result.code, result.json["keeps"], result.json["score"]) == (0, 4, None)
    assert hedges(result_of(repo)) == [1, 4]
    assert subjects(repo) == [f"cut maybe-{n}" for n in (0, 2, 3, 5)]
    assert repo.git("rev-parse", "improve/draft-old1") == old_tip
    assert "Score:" not in repo.git("log", "main..improve/draft")
    assert "won 2 of 2" in repo.git("log", "-1", "improve/draft")
    shown = status(repo)
    assert shown["runs"][0].items() >= {"keeps": 4, "score": None, "verdict": "unchecked"}.items()
    assert repo.git("rev-parse", "improve/draft").startswith(shown["keeps"][-1]["commit"])
    assert {row["verdict"] for row in repo.rows("draft")} == {""}
    assert say(repo, "--apply").code == 0
    assert hedges(Path("draft.txt").read_text()) == [1, 4]
    assert not service.requests


@pytest.mark.parametrize("flags", [[], ["--edits", 1]])
def test_a_drop_after_apply_reaches_the_working_file(repo, service, flags):
    edit(repo, service, draft(3))
    mend(repo, "--apply", "--max-iterations", 3, "--threshold", 100, *flags)
    repo.write("draft.txt", Path("draft.txt").read_text() + "\nMine.\n")
    assert say(repo, "--drop", "1,2,3", "--apply").code == 0
    assert Path("draft.txt").read_text() == draft(3) + "\nMine.\n"


def test_dropping_does_not_prove_what_was_unproven(repo, service):
    editor = edit(repo, service, draft(3))
    editor.vote = lambda old, new, letter: {
        "winner": letter if len(service.asked("proposal")) == 1 else "tie"
    }
    assert mend(repo).json["verdict"] == "no-reliable-gain"
    assert say(repo, "--drop", 1, "--apply").code == 1


def test_a_keep_that_needs_a_dropped_one_is_named(repo, service):
    offers = [[fix("first", ("The end.", "Goodbye now."))], [fix("second", ("Goodbye", "Bye"))]]
    editor = edit(repo, service, draft(1), [*offers, [fix("third", ("maybe-0 ", ""))]])
    editor.is_known = lambda side: (
        "Bye" not in side and ("Good" not in side or not editor.offers[1:])
    )
    editor.intact_side = Editor(draft(1) + "Goodbye now. Bye now.").intact_side
    assert mend(repo).json["keeps"] == 3
    assert "Keep 2 builds on" in say(repo, "--drop", 1).out
    assert result_of(repo) == draft(1).replace("maybe-0 ", "")
    assert [held["description"] for held in status(repo)["held"]] == ["second"]
    assert "has changed since" in say(repo, "--take", 1).err


def test_take_commits_a_held_edit_and_leaves_later_keeps_standing(repo, service):
    with_a_held_edit(repo, service)
    assert "1       drop the job  loses or changes the employer" in say(repo, "--status").out
    old_tip = repo.git("rev-parse", "improve/draft")
    assert say(repo, "--take", 1).code == 0
    assert result_of(repo) == "I worked for a year.\n\nThe pay was good.\n"
    assert repo.git("rev-parse", "improve/draft~1") == old_tip
    assert (len(status(repo)["keeps"]), status(repo)["held"]) == (3, [])
    assert say(repo, "--drop", 1).code == 0
    assert result_of(repo) == "I worked for maybe-1 a year.\n\nThe pay was good.\n"


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--drop", "1,3"], "no keep 3"),
        (["--drop", "1", "--take", "2"], "no held edit 2"),
        (["--drop", "0"], "from 1"),
        (["--drop", "2-1"], "such as 2,5-7"),
        (["--drop", "1-3"], "no keep 3"),
        (["--drop", "1", "--expect", "0123abcd"], "the run has changed"),
        (["--drop", "1", "--restart"], "neither"),
        (["--drop", "1", "--tag", "other"], "no run named"),
    ],
)
def test_a_bad_number_changes_nothing(repo, service, args, cause):
    with_a_held_edit(repo, service)
    before = status(repo)
    result = say(repo, *args)
    assert (result.code, result.err.count("\n"), cause in result.err) == (2, 1, True)
    assert status(repo) == before


def test_a_checked_out_branch_is_not_rebuilt(repo, service):
    edit(repo, service, draft())
    mend(repo)
    repo.git("switch", "-q", "improve/draft")
    assert "is checked out" in say(repo, "--drop", 1).err
    assert len(status(repo)["keeps"]) == 6


@pytest.mark.parametrize("flags", [[], ["--edits", 1, "--threshold", 100]])
def test_a_dropped_edit_is_not_made_again_and_both_models_are_told(repo, service, flags):
    offers = [[fix("cut", ("maybe-0 ", ""))]]
    editor = edit(repo, service, draft(3), offers)
    mend(repo, "--max-iterations", 1, *flags)
    say(repo, "--drop", 1)
    requoted = fix("again", ("Line 0 is maybe-0 true.", "Line 0 is true."))
    editor.offers = [[fix("cut", ("maybe-0 ", "")), requoted, fix("other", ("maybe-1 ", ""))]]
    service.requests.clear()
    result = mend(repo, "--max-iterations", 2, *flags)
    assert (hedges(result_of(repo)), result.json["verdict"]) == ([0, 2], "improved")
    assert result.err.count("(the author dropped") == 2
    assert all("<dropped>\n- cut ('maybe-0' -> '')" in r.prompt for r in service.requests)


class Agreeable(improve.Judge):
    def score(self, files, champion):
        return improve.Score(0)

    def gate(self, champion, challenger):
        return improve.Verdict(True, "why not")

    conclude = gate


def separate_edits(rng):
    """A text as fixed parts and slots, and for each keep the slots that it changes."""
    glue = [" ", ", ", ". ", "\n", "\r\n", "\n\n"] if rng.random() < 0.5 else [" ", ", "]
    old, new = [], []
    for n in range(8):
        fixed = f"w{n}{rng.choice(glue)}"
        was = rng.choice([f"old{n} ", f"very very old{n} ", ""])
        old.append((fixed, was))
        new.append(
            rng.choice([f"new{n} ", f"very new{n}.\n", f"{was}more{n} ", "" if was else "x "])
        )
    slots = rng.sample(range(8), 5)
    return old, new, [slots[:2], *([slot] for slot in slots[2:])]


@pytest.mark.parametrize("seed", range(12))
def test_dropping_any_subset_of_separate_keeps_gives_the_text_of_the_others(repo, seed):
    rng = random.Random(seed)
    old, new, keeps = separate_edits(rng)
    if any("\r" in fixed for fixed, _ in old):
        new = [text.replace("\n", " ") for text in new]

    def text_with(chosen):
        slots = set(itertools.chain(*chosen))
        parts = [fixed + (new[n] if n in slots else was) for n, (fixed, was) in enumerate(old)]
        return "".join(parts) + "end"

    def propose(champion, attempts, n):
        """In one edit that quotes the whole text, or in one for each slot."""
        done = len(attempts)
        edits = [
            improve.Edit("".join(old[slot]), old[slot][0] + new[slot])
            for slot in (keeps[done] if done < len(keeps) else [])
        ]
        if edits and seed % 2:
            edits = [improve.Edit(text_with(keeps[:done]), text_with(keeps[: done + 1]))]
        return [improve.Candidate(f"keep {done}", tuple(edits))] if edits else []

    repo.write("draft.txt", text_with([]))
    with improve.Run(improve.Settings("draft", threshold=None), ["draft.txt"]) as run:
        run.begin()
        assert improve.climb(run, Agreeable(), propose).keeps == 4
        whole = run.revision()
        for count in range(1, 5):
            for dropped in itertools.permutations(range(4), count):
                revision = whole.copy()
                assert [revision.drop(keep) for keep in dropped] == [[]] * count
                others = [slots for n, slots in enumerate(keeps) if n not in dropped]
                assert revision.files == {"draft.txt": text_with(others)}
    dropped = rng.sample(range(4), 2)
    assert say(repo, "--drop", ",".join(str(n + 1) for n in dropped)).code == 0
    assert result_of(repo) == text_with([s for n, s in enumerate(keeps) if n not in dropped])


@pytest.mark.parametrize("seed", range(4))
def test_wide_keeps_on_one_line_come_apart(repo, service, seed):
    rng = random.Random(seed)
    text = "It is " + "".join(f"maybe-{n} " + rng.choice(["", "so "]) for n in range(9)) + "true"
    edit(repo, service, text)
    assert mend(repo, "--edits", 4).json["keeps"] == 9
    dropped = sorted(rng.sample(range(9), 4))
    assert say(repo, "--drop", ",".join(str(n + 1) for n in dropped)).code == 0
    expected = HEDGES.sub(lambda found: found[0] if hedges(found[0])[0] in dropped else "", text)
    assert result_of(repo) == expected


@pytest.mark.parametrize("applied", ["no", "--apply", "git merge"])
def test_going_on_merges_the_authors_changes_with_a_fresh_allowance(repo, service, applied):
    editor = edit(repo, service, draft(3))
    mend(repo, "--max-iterations", 1)
    old_tip = repo.git("rev-parse", "improve/draft")
    if applied == "--apply":
        say(repo, "--apply")
    elif applied == "git merge":
        repo.git("merge", "-q", "improve/draft")
    text = Path("draft.txt").read_text()
    own = "Line 1 is maybe-1 true."
    own = own if own in text else own.replace("maybe-1 ", "")
    text = text.replace(own, "My own words, of 2031.") + "A new maybe-7 thought.\n"
    repo.write("draft.txt", text)
    editor.known += Editor(text).known

    result = mend(repo, "--max-iterations", 1)
    expected = HEDGES.sub("", text)
    assert (result.code, result.json["keeps"], result.json["verdict"]) == (0, 3, "improved")
    assert result_of(repo) == expected
    assert repo.git("rev-parse", "improve/draft~2") == old_tip
    assert repo.git("log", "-1", "--format=%s", "improve/draft~1") == "Take in the author's changes"
    assert result.json["baseline"] == round(editor.value(text), 1)
    assert Path("draft.txt").read_text() == text
    assert mend(repo, "--max-iterations", 1).json["calls"] == 0
    assert say(repo, "--drop", 2, "--apply").code == 0
    assert Path("draft.txt").read_text() == expected.replace("2 is ", "2 is maybe-2 ")


def test_the_authors_words_win_and_other_keeps_in_the_paragraph_stay(repo, service):
    text = "It is maybe-0 red and it is maybe-1 big. We are maybe-2 open. They maybe-3 agree.\n"
    edit(repo, service, text)
    mend(repo)
    repo.write(
        "draft.txt", text.replace("maybe-2 open", "possibly open").replace("They", "Now they")
    )
    result = mend(repo)
    assert result_of(repo) == "It is red and it is big. We are possibly open. Now they agree.\n"
    assert 'Your words stand in the place of "cut maybe-2"' in result.err
    assert [keep["description"][-1] for keep in status(repo)["keeps"]] == ["0", "1", "3"]


def test_a_keep_that_the_author_undid_by_hand_is_not_made_again(repo, service):
    edit(repo, service, draft(3))
    mend(repo, "--apply")
    undone = Path("draft.txt").read_text().replace("1 is ", "1 is maybe-1 ")
    repo.write("draft.txt", undone)
    result = mend(repo)
    assert (result.code, result_of(repo)) == (0, undone)
    assert "--apply" not in result.err
    assert result.json["keeps"] == 2
    assert "<dropped>\n- cut maybe-1" in service.asked("proposal")[-1].prompt
    assert say(repo, "--drop", 1, "--apply").code == 0
    assert hedges(Path("draft.txt").read_text()) == [0, 1]
    assert "won 0" not in mend(repo).err, "the author's drop is not put to the vote"


@pytest.mark.parametrize("command", [["draft.txt"], ["--artifact", "draft.txt", "--tag", "draft"]])
@pytest.mark.parametrize("flag", [["--goal", "be bold"], ["--context", "facts.txt"]])
def test_a_new_goal_or_context_has_a_finished_run_look_again(repo, service, command, flag):
    cut = fix("cut", ("maybe-0 ", ""))
    editor = edit(repo, service, draft(1), [[cut], [cut]])
    editor.vote = lambda old, new, letter: {"winner": letter if not editor.offers else "tie"}
    repo.write("facts.txt", "It is certain.")
    command = [*command, "--max-iterations", 1, "--threshold", 100, "--json"]
    assert repo.run(*command).json["keeps"] == 0
    assert repo.run(*command, *flag).json["keeps"] == 1
    assert repo.run(*command, *flag).json["calls"] == 0
    assert repo.run(*command).json["calls"] == 0


def test_advice_that_was_followed_is_not_given_again(repo, service):
    def score(request):
        wanted = "" if "18%" in request.prompt else "Add one result"
        return hedge_cutter(request) | {"missing_fact": wanted}

    service.script = only("score", score)
    repo.write("facts.txt", "It saved 18%.")
    assert "To go further" in repo.climb("--threshold", 65).out
    again = repo.climb("--threshold", 65, "--context", "facts.txt").out
    assert "[Iter 2]" in again and "To go further" not in again


def revert(repo, commit):
    repo.git("switch", "-q", "improve/t")
    repo.git("revert", "--no-edit", commit)
    repo.git("switch", "-q", "main")


@pytest.mark.parametrize("apply", [["--tag", "t"], ["--artifact", "draft.txt", "--tag", "t"]])
@pytest.mark.parametrize(
    ("move", "left"),
    [
        (lambda repo: revert(repo, "HEAD~1"), [1]),
        (lambda repo: repo.git("branch", "-f", "improve/t", "improve/t~1"), [2]),
        (lambda repo: repo.git("branch", "-f", "improve/t", "main"), [0, 1, 2]),
    ],
)
def test_apply_writes_what_the_branch_holds(repo, service, apply, move, left):
    edit(repo, service, draft(3))
    repo.climb("--max-iterations", 3, "--threshold", 100)
    move(repo)
    tip = repo.git("rev-parse", "improve/t")
    assert repo.run(*apply, "--apply").code == 0
    assert hedges(Path("draft.txt").read_text()) == left
    assert repo.git("rev-parse", "improve/t") == tip
    assert repo.run("draft.txt", "--tag", "t").code == 0
    assert hedges(result_of(repo, "t")) == left, "what the author removed stays out"


def test_a_deleted_branch_is_not_applied_and_the_remedy_works(repo, service):
    repo.climb("--max-iterations", 1)
    repo.git("branch", "-D", "improve/t")
    result = repo.run("--tag", "t", "--apply")
    assert (result.code, Path("draft.txt").read_text()) == (2, draft())
    repo.git(*result.err.split("`")[1].split()[1:])
    assert repo.run("--tag", "t", "--apply").code == 0


def test_a_rebuild_keeps_the_other_files_of_the_authors_own_commits(repo, service):
    repo.climb("--max-iterations", 2)
    repo.git("switch", "-q", "improve/t")
    repo.write("notes.txt", "Mine.")
    repo.commit()
    repo.git("switch", "-q", "main")
    assert repo.run("--tag", "t", "--drop", 1).code == 0
    assert repo.git("show", "improve/t:notes.txt") == "Mine."
    assert hedges(result_of(repo, "t")) == [0, 2, 3, 4, 5]


LIST = "Intro here. It is truly great.\n\n- Fast\n- Amazing\n- Small\n- Awesome\n- Free\n"
PLANS = "- Basic costs 10 dollars a month\n- Team costs 20 dollars a month\n"
LETTER = "We are maybe-1 glad to have your kind letter of last week.\n\nIt is maybe-2 late now.\n"
CUTS = [("maybe-1 ", ""), ("maybe-2 ", "")]


def agreeable(repo, service, text, *edits):
    """Each edit wins, in one iteration."""
    editor = edit(repo, service, text, [[fix(f"edit {n}", each) for n, each in enumerate(edits)]])

    def judge(a, b):
        if intact := editor.intact_side(a, b):
            return {"winner": intact}
        a_is_old = a in text and (b not in text or len(a) > len(b))
        return editor.vote(a, b, "b") if a_is_old else editor.vote(b, a, "a")

    editor.judge = judge
    return editor


@pytest.mark.parametrize(
    ("text", "edits", "authors", "merged"),
    [
        (
            LIST,
            [(" It is truly great.", ""), ("- Amazing\n", ""), ("- Awesome\n", "")],
            LIST.replace("- Amazing", "- Retries\n- Amazing"),
            "Intro here.\n\n- Fast\n- Retries\n- Small\n- Free\n",
        ),
        (
            PLANS,
            [("20 dollars a month", "20 dollars a month per seat")],
            "- Team costs 25 dollars a month\n- Site costs 90 dollars a month\n",
            "- Team costs 25 dollars a month\n- Site costs 90 dollars a month\n",
        ),
        (
            LETTER,
            CUTS,
            LETTER.replace("are ", "are\n"),
            HEDGES.sub("", LETTER).replace("are ", "are\n"),
        ),
        (LIST, [("\n- Awesome", "")], *[LIST.replace("Awesome", "Awesome (see the wiki)")] * 2),
        (LETTER, CUTS, LETTER.replace("\n", "\r\n"), HEDGES.sub("", LETTER).replace("\n", "\r\n")),
        (
            LETTER,
            CUTS,
            "\n\n".join(reversed(LETTER.strip().split("\n\n"))) + "\n",
            "It is late now.\n\nWe are glad to have your kind letter of last week.\n",
        ),
    ],
    ids=["an item added", "lines shifted", "rewrapped", "added to", "other line ends", "moved"],
)
def test_keeps_follow_their_words_into_the_authors_version(
    repo, service, text, edits, authors, merged
):
    agreeable(repo, service, text, *edits)
    assert mend(repo).json["keeps"] == len(edits)
    repo.write("draft.txt", authors)
    mend(repo, "--max-calls", 1)
    assert result_of(repo) == merged


def test_a_keep_that_would_fail_the_check_with_the_authors_changes_gives_way(repo, service):
    code = "def calc():\n    return 1\n\n\ncalc()  # maybe-1 so\n"
    offers = [[fix("rename", ("calc", "total"), all=True)], [fix("cut", ("maybe-1 ", ""))]]
    repo.write("a.py", code)
    editor = service.script = Editor(code + "total()  # maybe-1 so", offers)
    editor.is_known = lambda side: "total" not in side
    editor.intact_side = Editor(code + "def total(): total()  # maybe-1 so").intact_side
    flags = ["a.py", "--check", "python3 a.py", "--json"]
    assert repo.run(*flags).json["keeps"] == 2
    repo.write("a.py", code + "print(calc())\n")
    repo.run(*flags, "--max-calls", 1)
    assert "print(calc())" in repo.git("show", "improve/a:a.py")
    assert "total" not in repo.git("show", "improve/a:a.py")


def test_a_choice_that_fails_the_check_changes_nothing(repo, service):
    with_a_held_edit(repo, service)
    result = say(repo, "--take", 1, "--check", "grep -q Acme draft.txt")
    assert (result.code, "would fail --check" in result.err) == (2, True)
    assert len(status(repo)["held"]) == 1


def holding(editor):
    editor.vote = lambda old, new, letter: {"winner": letter, f"lost_{letter}": ["a fact"]}


def test_a_held_edit_never_lands_on_another_sentence(repo, service):
    text = "It is fast and costs about 40 dollars per seat.\n\nOverage costs 40 dollars per day.\n"
    holding(agreeable(repo, service, text, ("about 40 dollars", "about ten dollars")))
    mend(repo, "--allow", "figure")
    repo.write("draft.txt", text.replace("and costs about 40 dollars per seat", "and cheap"))
    mend(repo, "--max-calls", 1)
    assert "has changed since" in say(repo, "--take", 1).err


def test_a_held_move_can_be_taken(repo, service):
    text = "We open today.\n\nCome and see.\n\nBring a friend.\n"
    editor = agreeable(repo, service, text)
    to_the_top = ("We open today.", "Bring a friend.\n\nWe open today.")
    editor.offers = [[fix("move", to_the_top, ("\nBring a friend.\n", ""))]]
    editor.intact_side = lambda a, b: Editor(text).intact_side(a, b) if "\n" not in a + b else None
    holding(editor)
    mend(repo)
    assert say(repo, "--take", 1).code == 0
    assert result_of(repo) == "Bring a friend.\n\nWe open today.\n\nCome and see.\n"


def test_apply_leaves_a_keep_that_was_undone_by_hand(repo, service):
    edit(repo, service, draft(3))
    mend(repo, "--apply")
    repo.write("draft.txt", Path("draft.txt").read_text().replace("2 is ", "2 is maybe-2 "))
    assert say(repo, "--apply").code == 0
    assert hedges(Path("draft.txt").read_text()) == [2]


def test_line_ends_survive_a_repository_that_normalises_them(repo, service):
    repo.write(".gitattributes", "* text=auto\n")
    repo.commit()
    edit(repo, service, draft(3).replace("\n", "\r\n"))
    repo.climb("--max-iterations", 3, "--threshold", 100)
    assert "needs" not in repo.run("--tag", "t", "--drop", 1).out
    repo.git("checkout", "-q", "draft.txt")
    revert(repo, "HEAD")
    repo.write("draft.txt", draft(3).replace("\n", "\r\n"))
    assert repo.run("--tag", "t", "--apply").code == 0
    assert (
        Path("draft.txt").read_bytes()
        == draft(3).replace("maybe-1 ", "").replace("\n", "\r\n").encode()
    )


def test_no_part_of_a_dropped_keep_comes_back(repo, service):
    halves = [("maybe-0 ", ""), ("maybe-1 ", "")]
    editor = edit(repo, service, draft(2), [[fix("both", *halves)]])
    mend(repo)
    say(repo, "--drop", 1)
    editor.offers = [[fix("half", half) for half in halves]]
    assert mend(repo, "--goal", "again").json["keeps"] == 0


def rebase(repo):
    repo.write("other.txt", "New on main.")
    repo.commit()
    repo.git("rebase", "-q", "main", "improve/draft")
    repo.git("switch", "-q", "main")


def amend(repo):
    repo.git("switch", "-q", "improve/draft")
    repo.git("commit", "-q", "--amend", "-m", "In my words")
    repo.git("switch", "-q", "main")


def undo_a_drop(repo):
    say(repo, "--drop", 1)
    repo.git("branch", "-f", "improve/draft", "improve/draft-old1")


@pytest.mark.parametrize("git_work", [rebase, amend, undo_a_drop])
def test_keeps_are_known_again_after_git_has_rewritten_them(repo, service, git_work):
    edit(repo, service, draft(3))
    mend(repo)
    git_work(repo)
    assert status(repo)["runs"][0]["verdict"] == "unchecked"
    assert say(repo, "--drop", 2, "--json").json["keeps"] == 2
    assert hedges(result_of(repo)) == [1]
    assert repo.git("diff", "--name-only", "main", "improve/draft") == "draft.txt"


def test_each_decision_can_be_saved_and_one_review_leaves_one_old_branch(repo, service):
    edit(repo, service, draft(4))
    mend(repo)
    with improve.Run(improve.Settings("draft")) as run:
        revision = run.revision()
        revision.accept(0)
        for keep in (1, 2):
            revision.drop(keep)
            assert revision.save() == "improve/draft-old1"
        repo.git("switch", "-q", "improve/draft")
        revision.add_own({"draft.txt": result_of(repo) + "Mine.\n"}, "Reword")
        revision.save()
    repo.git("switch", "-q", "main")
    with improve.Run(improve.Settings("draft")) as run:
        assert run.revision().accepted == {0}
    assert (hedges(result_of(repo)), result_of(repo).endswith("Mine.\n")) == ([1, 2], True)


@pytest.mark.parametrize("moment", ["fast-import", "update-ref"])
def test_ctrl_c_during_a_drop_leaves_it_done_or_undone(repo, service, monkeypatch, moment):
    edit(repo, service, draft(3))
    mend(repo)
    real = Repository.git

    def interrupted(repository, *args, **options):
        if args[0] == moment:
            signal.raise_signal(signal.SIGINT)
        return real(repository, *args, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Repository, "git", interrupted)
        assert say(repo, "--drop", 1).code == 130
    found = len(status(repo)["keeps"]), len(subjects(repo)), repo.rows("draft")[-1]["verdict"]
    assert found == ((3, 3, "improved") if moment == "fast-import" else (2, 2, ""))
