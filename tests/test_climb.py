"""The loop, as a user meets it. The model is scripted; git, HTTP and the files are real."""

import json
import os
import pty
import re

import pytest
from standin import Raw, draft, hedge_cutter, only, proposal, score

import improve


def test_each_keep_is_one_commit_and_the_checkout_stays_as_found(repo, service):
    repo.write(".env", "SECRET=1")
    repo.write("staged.txt", "staged")
    repo.git("add", "staged.txt")
    status = repo.git("status", "--porcelain")
    index = (repo.path / ".git/index").read_bytes()
    result = repo.climb("--max-iterations", 2)
    assert result.code == 0
    keeps = "[Iter 1] [KEEP] cut maybe-0  61 -> 65\n[Iter 2] [KEEP] cut maybe-1  65 -> 69\n"
    assert keeps in result.out
    assert "Clarity  36.6 / 60" in result.out
    assert "\nLine 0 is true.\n" in result.out
    assert "\x1b" not in result.out
    assert repo.git("log", "--format=%s", "main..improve/t") == "cut maybe-1\ncut maybe-0"
    body = repo.git("log", "-1", "--format=%b", "improve/t")
    assert body == (
        "won 4 of 4 votes: fewer hedges\n\nScore: 65 -> 69\nJudge: judge\nMutator: openai:writer"
    )
    assert repo.git("diff", "--name-only", "main", "improve/t") == "draft.txt"
    assert (repo.path / ".git/index").read_bytes() == index
    assert repo.git("status", "--porcelain") == status
    assert repo.git("branch", "--show-current") == "main"
    assert (repo.path / "draft.txt").read_text() == draft()


def test_json_and_the_log_report_what_was_measured(repo, service):
    outcome = repo.climb("--max-iterations", 1, "--json").json
    assert outcome == {
        "tag": "t",
        "branch": "improve/t",
        "baseline": 61,
        "score": 65,
        "keeps": 1,
        "verdict": "improved",
        "stop_reason": "max-iterations",
        "goal_met": None,
        "unmet": [],
        "calls": 15,
        "tokens": sum(len(request.prompt) // 4 + 5 for request in service.requests),
    }
    assert len(service.requests) == 15
    baseline, keep = repo.rows()
    columns = ["iteration", "commit", "score", "delta", "status", "description", "timestamp"]
    assert list(keep)[:7] == columns
    assert (keep["score"], keep["delta"], keep["verdict"]) == ("65", "4", "improved")
    assert baseline["verdict"] == ""
    assert repo.git("rev-parse", "improve/t").startswith(keep["commit"])


def test_the_mutator_never_judges(repo, service):
    repo.climb("--max-iterations", 1)
    asked = {(request.kind, request.body["model"]) for request in service.requests}
    assert asked == {("proposal", "writer"), ("score", "judge"), ("verdict", "judge")}


def test_stops_at_the_threshold(repo, service):
    outcome = repo.climb("--threshold", 68, "--json").json
    assert (outcome["stop_reason"], outcome["score"]) == ("threshold", 69)


def test_stops_on_a_plateau(repo, service):
    def one_more_mark(request):
        marks = "!" * len(service.asked("proposal"))
        return proposal(("The end.", f"The end{marks}"))

    service.script = only("proposal", one_more_mark)
    outcome = repo.climb("--patience", 2, "--json").json
    assert (outcome["stop_reason"], outcome["verdict"]) == ("plateau", "no-reliable-gain")
    assert repo.statuses() == ["baseline", "discard", "discard"]


def test_a_malformed_candidate_is_logged_and_the_rest_go_on(repo, service, monkeypatch):
    monkeypatch.setenv("IMPROVE_EVENTS_LOG", "../logs/events.jsonl")
    well_formed = proposal(("absent words", "x"), ("maybe-2 ", ""))["candidates"]
    service.script = only("proposal", {"candidates": [{"edits": 7}, *well_formed]})
    assert repo.climb("--max-iterations", 1).code == 0
    lines = (repo.path / "../logs/events.jsonl").read_text().splitlines()
    events = [json.loads(line) for line in lines]
    candidates = [event for event in events if event["event"] == "candidate"]
    outcomes = [(event["outcome"], event["rungs"]) for event in candidates]
    assert outcomes == [("refused", []), ("refused", []), ("kept", ["exact"])]
    assert sum(event["event"] == "vote" for event in events) == 4


def test_a_candidates_edits_land_together_or_not_at_all(repo, service):
    edits = [{"find": "maybe-0 ", "replace": ""}, {"find": "absent", "replace": ""}]
    service.script = only("proposal", {"candidates": [{"description": "two", "edits": edits}]})
    repo.climb("--max-iterations", 1)
    assert repo.statuses() == ["baseline", "crash"]
    assert repo.rows()[1]["score"] == ""
    assert repo.git("rev-parse", "improve/t") == repo.git("rev-parse", "main")


def test_the_mutator_hears_the_champions_critique_and_why_attempts_failed(repo, service):
    def script(request):
        if request.kind == "proposal":
            return proposal(("absent words", "x"), ("The end.", "Loser."))
        if request.kind == "score" and "Loser." in request.document:
            usual = json.dumps(hedge_cutter(request))
            return json.loads(usual.replace("hedged", "the loser's critique"))
        return None

    service.script = script
    repo.climb("--max-iterations", 2, "--goal", "sound sure")
    prompt = service.asked("proposal")[1].prompt
    for expected in (
        "Clarity 36.6/60: hedged",
        "is not in the text",
        "won 0 of 4 votes",
        "sound sure",
    ):
        assert expected in prompt
    assert "the loser's critique" not in prompt
    assert "already judged" in repo.rows()[2]["reason"]


def test_a_runner_up_that_still_applies_costs_no_proposal(repo, service):
    assert repo.climb("--max-iterations", 3, "--json").json["keeps"] == 3
    assert len(service.asked("proposal")) == 1


def test_a_logged_score_averages_every_pass(repo, service):
    values = iter([40, 50, 60, 70, 80, 90])
    service.script = only("score", lambda request: score(request, next(values)))
    repo.climb("--max-iterations", 1, "--candidates", 1, "--eval-runs", 3)
    assert [row["score"] for row in repo.rows()] == ["50", "80"]


def test_an_inferred_rubric_totals_100_and_is_saved_shown_and_reused(repo, service):
    args = ("--artifact", "draft.txt", "--tag", "t", "--goal", "win a reply", "--max-iterations")
    assert "### Tone (34 points)" in repo.run(*args, 1).out
    saved = improve.Rubric.load("results/t.rubric.md")
    assert saved.points == {"Aim": 33, "Tone": 34, "Fit": 33}
    assert repo.run(*args, 2).code == 0
    (request,) = service.asked("rubric")
    assert "win a reply" in request.prompt


def test_another_total_is_rescaled_and_said(repo, service):
    repo.write("rubric.md", "## One (30 pts)\n## Two (20 pts)\n")
    result = repo.climb("--max-iterations", 1, "--json")
    assert "total 50" in result.err
    assert result.json["baseline"] == 61


def test_status_shows_one_run_or_all(repo, service):
    repo.climb("--max-iterations", 1)
    repo.write("results/other.tsv", "not\ta\tlog\n")
    one_run = repo.run("--status", "--tag", "t").out
    assert re.search(r"\n1 +\w{12} +65 +4 +keep +cut maybe-0\n", one_run)
    all_runs = repo.run("--status").out
    assert all_runs.splitlines()[1].split() == ["t", "1", "1", "61", "65", "improved"]
    assert repo.run("--status", "--json").json["runs"][0]["score"] == 65
    assert repo.run("--status", "--tag", "nope").code == 2


BAD_TAGS = ["a b", "a..b", "a.lock", "../x", "a~1", "", "a."]
COUNT_FLAGS = ["--candidates", "--eval-runs", "--sweeps", "--max-iterations"]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--artifact", "missing.txt"], "does not exist"),
        (["--artifact", "."], "is not a file"),
        (["--artifact", "../outside.txt"], "git init"),
        (["--artifact", "empty.txt"], "is empty"),
        (["--artifact", "report.odt"], "pandoc"),
        (["--artifact", "image.png"], "is binary"),
        (["--artifact", "huge.txt"], "over 1 MB"),
        (["--criteria", "missing.md"], "cold-email-quality"),
        (["--criteria", "empty.txt"], "rubric is empty"),
        (["--context", "missing.txt"], "does not exist"),
        *[(["--tag", tag], "cannot name a branch") for tag in BAD_TAGS],
        *[([flag, "0"], "above 0") for flag in COUNT_FLAGS],
        (["--max-minutes", "nan"], "above 0"),
        (["--threshold", "nan"], "--threshold"),
        (["--protect", "("], "no regular expression"),
        (["--protect", "absent"], "matches nothing"),
        (["--check", "exit 3"], "status 3"),
        (["--mutator", "gpt"], "is unknown"),
        (["--mutator", "local:missing.gguf"], "model"),
        (["--evaluator", "anthropic:x"], "ANTHROPIC_API_KEY"),
        (["--evaluator", "gemini-flash-latest"], "GEMINI_API_KEY"),
        (["--bogus"], "--help"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(repo, service, args, cause):
    repo.write("../outside.txt", "text")
    repo.write("empty.txt", " \n")
    repo.write("report.odt", b"PK\x03\x04abc")
    repo.write("huge.txt", "a" * 2**20 + "a")
    repo.write("image.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    result = repo.climb(*args)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert cause in result.err
    assert not service.requests
    assert not (repo.path / "results").exists()
    assert repo.git("branch", "--list", "improve/*") == ""


@pytest.mark.parametrize(
    "description",
    ["=SUM(A1)\t$(touch pwned)\n`touch pwned` \x1b[2J\x1b]0;x\x07\u202e", '"a', "-rf"],
)
def test_text_from_a_model_stays_text(repo, service, description):
    candidate = {"description": description, "edits": [{"find": "maybe-0 ", "replace": "\x1b[31m"}]}
    service.script = only("proposal", {"candidates": [candidate]})
    result = repo.climb("--max-iterations", 1, "--allow", "invisible,figure")
    assert repo.statuses() == ["baseline", "keep"]
    assert repo.rows()[1]["description"].startswith("'" + description[0])
    log = (repo.path / "results/t.tsv").read_text()
    assert not re.search("[\x1b\x07\u202e]", result.out + log + repo.git("log", "improve/t"))
    assert not (repo.path / "pwned").exists()


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_terminal_gets_colour_and_a_live_line_unless_told_not_to(repo, service, no_colour):
    reader, writer = pty.openpty()
    env = os.environ | {"NO_COLOR": no_colour, "TERM": "xterm"}
    with (
        repo.spawn("--max-iterations", 1, stdout=writer, env=env) as process,
        open(reader, "rb", 0) as terminal,
    ):
        os.close(writer)
        shown = b""
        while b"--apply" not in shown:
            shown += terminal.read(4096)
        assert process.wait() == 0
    if no_colour:
        assert b"\x1b" not in shown
    else:
        assert b"\x1b[32m[KEEP]" in shown
        assert b"Iteration 1: gating" in shown


def test_three_iterations_with_nothing_judged_fail_the_run(repo, service, no_waiting):
    service.script = only("proposal", Raw(500, "down"))
    result = repo.climb("--json")
    assert (result.code, result.json["stop_reason"]) == (1, "crashes")
    assert repo.statuses() == ["baseline", "crash", "crash", "crash"]
    service.script = lambda request: None
    assert repo.climb("--max-iterations", 4, "--json").json["keeps"] == 4


class Counting(improve.Judge):
    """Prefers fewer characters, then more exclamation marks. Drops a text with "slow" early."""

    minimize = True

    def score(self, files, champion):
        (text,) = files.values()
        if "slow" in text:
            raise improve.Beaten("cannot win")
        return improve.Score(len(text), tiebreak=text.count("!"))

    def gate(self, champion, challenger):
        return improve.Verdict(challenger.score.value <= champion.score.value, "counted")

    conclude = gate


def test_a_judge_may_minimize_break_ties_and_drop_early_on_a_file_that_is_not_there_yet(repo):
    rounds = iter([["slow"], ["abcdef", "abc", "ab!"], []])

    def propose(champion, attempts, n):
        return [improve.Candidate(text, files={"new/file.txt": text}) for text in next(rounds)]

    settings = improve.Settings("t", threshold=None)
    with improve.Run(settings, ["new/file.txt"], starter="start") as run:
        run.begin()
        assert improve.climb(run, Counting(), propose).stop_reason == "exhausted"
    logged = [(row["status"], row["score"], row["better"]) for row in repo.rows()]
    assert logged == [("baseline", "5", "lower"), ("discard", "", "lower"), ("keep", "3", "lower")]
    assert not (repo.path / "new").exists()
    assert repo.run("--tag", "t", "--apply").code == 0
    assert (repo.path / "new/file.txt").read_text() == "ab!"


@pytest.mark.parametrize(
    "path", ["../out.txt", "/tmp/out.txt", ".git/config", ".GIT/x", "link/out.txt", "a/./b", ""]
)
def test_a_candidate_cannot_leave_the_repository(repo, path):
    os.symlink(repo.path.parent, "link")
    with improve.Run(improve.Settings("t", threshold=None, max_iterations=1), ["draft.txt"]) as run:
        run.begin()
        improve.climb(run, Counting(), lambda *_: [improve.Candidate("escape", files={path: "x"})])
    assert "no plain path" in repo.rows()[1]["reason"]


def test_accents_survive_an_ascii_locale(repo, service):
    repo.write("é.txt", "Café is maybe-1 open.\n")
    service.script = only("proposal", proposal(("Café is maybe-1", "Café is")))
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with repo.spawn("--artifact", "é.txt", "--max-iterations", 1, "--apply", env=env) as process:
        assert process.communicate()[1] == ""
    assert repo.git("log", "-1", "--format=%s", "improve/t") == "cut Café is maybe-1"
    assert (repo.path / "é.txt").read_text() == "Café is open.\n"


def test_a_runner_up_never_lands_loosely_on_the_passage_that_was_kept(repo):
    line = "This long line is really true for every reader of the page."
    repo.write("draft.txt", line)

    def cut(word):
        return improve.Candidate("cut", (improve.Edit(line, line.replace(word, "")),))

    def propose_once(champion, attempts, n):
        if attempts:
            return []
        return [cut("really "), cut("long ")]

    with improve.Run(improve.Settings("t", threshold=None), ["draft.txt"]) as run:
        run.begin()
        improve.climb(run, Counting(), propose_once)
    assert repo.statuses() == ["baseline", "keep"]
