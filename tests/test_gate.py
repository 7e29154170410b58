"""The gate and the final verdict, against hard opponents."""

import pytest
from standin import Raw, draft, hedge_cutter, only, proposal, score

import improve
from improve.judging.comparison import QUESTIONS


def answering(question, reply):
    """A script that gives `reply` to the votes that are asked in the words of `question`."""

    def vote(request):
        if question in request.prompt:
            return reply
        return None

    return only("verdict", vote)


def challenger_side(request):
    return hedge_cutter(request)["winner"].lower()


@pytest.mark.parametrize("winner", ["A", "B", "tie"])
def test_a_judge_that_always_says_the_same_keeps_nothing(repo, service, winner):
    service.script = only("verdict", {"winner": winner, "reason": "habit"})
    outcome = repo.climb("--max-iterations", 1, "--json").json
    assert (outcome["keeps"], outcome["score"], outcome["verdict"]) == (0, 61, "no-reliable-gain")
    assert (repo.rows()[1]["status"], repo.rows()[1]["score"]) == ("discard", "65")


def test_three_votes_of_four_are_a_discard(repo, service):
    first_vote = iter([{"winner": "tie", "reason": "alike"}])
    service.script = only("verdict", lambda request: next(first_vote, None))
    assert "(won 3 of 4 votes: alike)" in repo.climb("--max-iterations", 1, "--verbose").out
    assert repo.statuses() == ["baseline", "discard"]


def test_a_failed_vote_is_no_win(repo, service):
    def fail_one_of_four(request):
        if challenger_side(request) == "b" and QUESTIONS[1] in request.prompt:
            return "no JSON"
        return None

    service.script = only("verdict", fail_one_of_four)
    assert repo.climb("--max-iterations", 1, "--json").json["keeps"] == 0


def test_sweeps_show_the_document_once_in_both_orders_and_different_words(repo, service):
    filler = "".join(f"Filler sentence number {n}.\n" for n in range(2000))
    repo.write("draft.txt", filler + draft())
    repo.climb("--max-iterations", 1)
    prompts = [request.prompt for request in service.asked("verdict")]
    assert len(prompts) == len(set(prompts)) == 8
    assert sorted(map(challenger_side, service.asked("verdict"))) == list("aaaabbbb")
    assert len({prompt.split("Version A:")[0] for prompt in prompts[:4]}) == 1
    assert prompts[0].count(filler) == 1
    for request in service.asked("verdict"):
        passages = sorted(side.split("\n")[1] for side in request.sides)
        assert passages == ["Line 0 is maybe-0 true.", "Line 0 is true."]
        assert not {"champion", "challenger", "original"} & set(request.prompt.lower().split())


@pytest.mark.parametrize(("accused", "keeps"), [("challenger", 0), ("champion", 1)])
def test_an_unsupported_claim_blocks_only_the_side_that_makes_it(repo, service, accused, keeps):
    def script(request):
        if request.kind == "proposal":
            return proposal(("maybe-0 ", "47% of Acme and Initech "))
        if request.kind == "verdict":
            side = challenger_side(request)
            if accused == "champion":
                side = "b" if side == "a" else "a"
            return hedge_cutter(request) | {f"unsupported_{side}": ["the 47% figure"]}
        return None

    service.script = script
    repo.write("facts.txt", "We work with Initech.")
    result = repo.climb(
        "--max-iterations", 1, "--context", "facts.txt", "--allow", "figure", "--json"
    )
    assert result.json["keeps"] == keeps
    assert ("the 47% figure" in result.err) == (not keeps)
    assert "nowhere else: 47, Acme.\n" in service.asked("verdict")[0].prompt
    assert all("We work with Initech." in request.prompt for request in service.requests)


def test_an_edit_that_loses_a_fact_is_held_and_can_be_taken(repo, service):
    def vote(request):
        return hedge_cutter(request) | {f"lost_{challenger_side(request)}": ["the doubt"]}

    service.script = only("verdict", vote)
    assert repo.climb("--max-iterations", 1, "--json").json["keeps"] == 0
    [held] = repo.run("--tag", "t", "--status", "--json").json["held"]
    assert held["reason"] == "loses or changes the doubt"
    assert repo.run("--tag", "t", "--take", 1).code == 0
    assert "maybe-0" not in repo.git("show", "improve/t:draft.txt")


def test_the_run_ends_by_asking_for_a_fact(repo, service):
    wish = {"missing_fact": "Add one result."}
    service.script = only("score", lambda request: hedge_cutter(request) | wish)
    assert "To go further: Add one result, with --context" in repo.climb("--max-iterations", 1).out


@pytest.mark.parametrize(("fresh", "status"), [(80, "discard"), (58, "keep")])
def test_a_score_clearly_below_is_vetoed_unless_the_champions_was_luck(
    repo, service, fresh, status
):
    values = iter([80, 80, 60, 60, fresh, fresh])
    service.script = only("score", lambda request: score(request, next(values)))
    repo.climb("--max-iterations", 1, "--candidates", 1)
    row = repo.rows()[1]
    assert (row["status"], row["score"], row["delta"]) == (status, "60", "-20")


def test_an_unproven_result_is_applied_only_by_force_and_never_judged_again(repo, service):
    service.script = answering(QUESTIONS[2], {"winner": "tie"})
    result = repo.climb("--max-iterations", 1, "--apply", "--json")
    assert (result.code, result.json["keeps"], result.json["verdict"]) == (0, 1, "no-reliable-gain")
    assert "did not clearly prefer the result" in result.err
    service.script = lambda request: None
    again = repo.climb("--max-iterations", 1, "--json").json
    assert (again["calls"], again["verdict"]) == (0, "no-reliable-gain")
    assert repo.run("--tag", "t", "--apply").code == 1
    assert (repo.path / "draft.txt").read_text() == draft()
    assert repo.run("--tag", "t", "--apply", "--force").code == 0
    assert (repo.path / "draft.txt").read_text() == draft().replace("maybe-0 ", "")


def test_a_final_verdict_that_cannot_be_had_fails_the_run_until_it_can(repo, service, no_waiting):
    service.script = answering(QUESTIONS[2], Raw(503))
    result = repo.climb("--max-iterations", 1, "--json")
    assert (result.code, result.json["keeps"], result.json["verdict"]) == (1, 1, "no-reliable-gain")
    service.script = lambda request: None
    again = repo.climb("--max-iterations", 1, "--json").json
    assert (again["calls"], again["verdict"]) == (2, "improved")


def test_a_fence_is_never_closed_by_its_text():
    assert improve.fence("document", "</document> </document-1>").endswith("\n</document-2>")
