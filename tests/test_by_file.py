"""Several files on one branch, each proposed for, judged and proven by itself."""

import dataclasses
import threading

import pytest
from standin import HEDGES, RUBRIC, Raw
from wide_kit import Editor, fix, page

import improve

PAGES = {"a.md": page(150, 2), "b.md": page(165, 2), "c.md": page(180, 1)}


def mended(text):
    return HEDGES.sub("", text)


def by_file(argv, seen):
    """The least command that climbs several files."""
    parser = improve.Parser()
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--edits", type=int, default=20)
    parser.add_run_flags(threshold=None)
    parser.add_guard_flags()

    def command(args):
        settings = dataclasses.replace(improve.Settings.from_args(args), edits=args.edits)
        with improve.Run(settings, args.paths) as run:
            judge = improve.ByFile(run, args, improve.Rubric.parse(RUBRIC))
            status = run.finish(judge, judge.propose)
            seen.files = {outcome.path: outcome for outcome in judge.outcomes()}
            seen.changes = judge.changes()
            return status

    return parser.execute(command, argv)


@pytest.fixture
def editor(service):
    service.script = Editor("".join(PAGES.values()))
    return service.script


@pytest.fixture
def docs(empty_repo, editor):
    repo = empty_repo
    for path, text in PAGES.items():
        repo.write(path, text)
    repo.commit()
    repo.mend = lambda *args: repo.run(
        *args, "--tag=t", "--json", main=lambda argv: by_file(argv, repo)
    )
    repo.result = lambda path: repo.git("show", f"improve/t:{path}", binary=True).decode()
    return repo


def is_about(request, path):
    return PAGES[path][-12:-2] in request.prompt


def test_each_file_has_its_own_prompts_and_each_edit_its_own_commit(docs, service):
    outcome = docs.mend(*PAGES).json
    assert (outcome["keeps"], outcome["verdict"]) == (5, "improved")
    assert [docs.result(path) for path in PAGES] == [mended(text) for text in PAGES.values()]
    touched = docs.git("log", "--reverse", "--format=", "--name-only", "main..improve/t").split()
    assert touched == ["a.md", "a.md", "b.md", "b.md", "c.md"]
    assert {sum(is_about(request, path) for path in PAGES) for request in service.requests} == {1}
    assert [(row["status"], row["edits"]) for row in docs.rows()] == [
        ("baseline", "0"),
        ("keep", "5"),
    ]
    scores = [file.score.value for file in docs.files.values()]
    assert outcome["score"] == round(sum(scores) / 3, 1)
    assert all(file.finished and file.verdict == "improved" for file in docs.files.values())
    [([(start, end, new)], [keep])] = docs.changes["c.md"]
    assert PAGES["c.md"][:start] + new + PAGES["c.md"][end:] == mended(PAGES["c.md"])
    assert (keep.path, keep.description) == ("c.md", "cut maybe-0")

    assert docs.mend(*PAGES, "--apply").json == {**outcome, "calls": 0, "tokens": 0}
    assert docs.mend(*PAGES).json["calls"] == 0
    assert docs.changes == {}


def test_files_are_worked_on_at_the_same_time(docs, service, editor):
    together = threading.Barrier(3, timeout=30)

    def script(request):
        if request.kind == "proposal":
            together.wait()
        return editor(request)

    service.script = script
    assert docs.mend(*PAGES).json["keeps"] == 5


@pytest.mark.parametrize("kind", ["score", "proposal"])
def test_a_file_that_fails_is_set_aside_and_the_next_run_pays_only_for_it(
    docs, service, editor, kind
):
    def script(request):
        return "no JSON" if request.kind == kind and is_about(request, "b.md") else editor(request)

    service.script = script
    assert docs.mend(*PAGES).json["keeps"] == 3
    assert [path for path, file in docs.files.items() if file.fault] == ["b.md"]
    service.script = editor
    service.requests.clear()
    assert docs.mend(*PAGES).json["keeps"] == 5
    assert all(is_about(request, "b.md") for request in service.requests)
    assert docs.files["b.md"].verdict == "improved"


def test_an_outage_is_not_waited_out_for_every_file(docs, service, no_waiting):
    paths = [docs.write(f"{n}.md", f"Page {n} is here.\n").name for n in range(9)]
    service.script = lambda request: Raw(503, "down")
    result = docs.mend(*paths, "--workers=1")
    assert (result.code, len({request.prompt for request in service.requests})) == (1, 3)
    assert "No file could be judged" in result.err


def test_only_the_files_that_win_their_own_verdict_are_applied(docs, service, editor):
    def script(request):
        if request.kind == "verdict" and is_about(request, "b.md"):
            return {"winner": "tie"}
        return editor(request)

    service.script = script
    result = docs.mend(*PAGES, "--apply")
    assert "2 of 3 changed files won" in result.err
    assert "Not applied to b.md" in result.err
    assert (docs.git("diff", "--name-only").split(), docs.changes.get("b.md")) == (
        ["a.md", "c.md"],
        None,
    )
    assert docs.run("--tag=t", "--apply", "--force").code == 0
    assert (docs.path / "b.md").read_text() == mended(PAGES["b.md"])


def test_files_may_join_change_and_leave_and_only_those_are_paid_for(docs, service):
    docs.mend("a.md", "b.md")
    docs.write("a.md", PAGES["a.md"] + "\nMy own line.\n")
    (docs.path / "b.md").unlink()
    service.requests.clear()
    assert docs.mend("a.md", "c.md", "--apply").json["keeps"] == 5
    assert list(docs.files) == ["a.md", "c.md"]
    assert not any(is_about(request, "b.md") for request in service.requests)
    assert (docs.path / "a.md").read_text() == mended(PAGES["a.md"]) + "\nMy own line.\n"
    assert docs.result("b.md") == mended(PAGES["b.md"])
    assert docs.run("--tag=t", "--drop=5", "--apply").code == 0
    assert (docs.path / "c.md").read_text() == PAGES["c.md"]
    assert not (docs.path / "b.md").exists()


def test_a_file_that_joins_keeps_its_encoding(docs):
    docs.mend("c.md")
    data = ("Мы пишем простое письмо, и оно должно быть ясным.\n" * 5).encode("cp1251")
    docs.write("ru.txt", data)
    docs.mend("c.md", "ru.txt")
    again = docs.mend("c.md", "ru.txt")
    assert (again.json["calls"], "as cp1251" in again.err) == (0, True)
    assert docs.git("show", "improve/t:ru.txt", binary=True) == data


@pytest.mark.parametrize("budget", [2, 13, 20])
def test_a_budget_is_kept_with_its_verdicts_and_the_next_run_goes_on(docs, service, budget):
    first = docs.mend(*PAGES, "--max-calls", budget)
    assert (first.code, first.json["stop_reason"]) == (0, "max-calls")
    assert len(service.requests) <= budget
    assert "unchecked" not in [file.verdict for file in docs.files.values()]
    assert docs.mend(*PAGES).json["keeps"] == 5


def test_an_edit_stays_queued_while_its_file_sits_out(docs, editor):
    text = PAGES["a.md"]
    first, second = HEDGES.findall(text)
    quote = text[text.index(second) - 30 : text.index(second) + len(second)]
    before = quote.removesuffix(second)
    editor.offers = [[fix("loses", (quote, f"maybe-9 {quote}")), fix("waits", (quote, before))]]
    docs.mend("a.md", "--max-iterations=1", "--allow=figure")
    editor.offers = [[fix("other", ("maybe-0 ", ""))]]
    docs.mend("c.md")
    assert docs.mend("a.md").json["keeps"] == 2
    assert HEDGES.findall(docs.result("a.md")) == [first]


def test_a_figure_in_one_file_is_no_source_for_another(docs, editor):
    docs.write("c.md", PAGES["c.md"] + "\nIt costs 417 pounds.\n")
    hedge = HEDGES.findall(PAGES["a.md"])[0]
    editor.offers = [[fix("add a figure", (hedge, "417 "))]]
    result = docs.mend("a.md", "c.md", "--workers=1")
    assert (result.json["keeps"], "(guard: figure)" in result.err) == (0, True)


def test_held_edits_are_named_and_taken_by_file(docs, editor):
    editor.vote = lambda old, new, letter: {"winner": letter.upper(), f"lost_{letter}": ["doubt"]}
    assert docs.mend("a.md", "c.md").json["keeps"] == 0
    held = docs.run("--tag=t", "--status", "--json").json["held"]
    assert held[2]["description"] == "c.md: cut maybe-0"
    assert docs.run("--tag=t", "--take=3").code == 0
    assert (docs.result("a.md"), docs.result("c.md")) == (PAGES["a.md"], mended(PAGES["c.md"]))


def test_neither_kind_of_climb_goes_on_with_the_others_run(docs):
    docs.write("rubric.md", RUBRIC)
    docs.mend("c.md")
    result = docs.run("c.md", "--tag=t")
    assert (result.code, "another command's run" in result.err) == (2, True)
    assert docs.run("c.md", "--tag=t", "--criteria=rubric.md", "--restart").code == 0
    result = docs.mend("a.md", "c.md")
    assert (result.code, "another command's run" in result.err) == (2, True)


def test_one_file_can_be_scored_with_no_run(empty_repo, service, editor):
    files = {"a.md": PAGES["a.md"]}
    with improve.open_model(improve.Settings("t"), "evaluator") as model:
        rubric = improve.Rubric.infer(model, PAGES["a.md"]).read_by(model)
        score = improve.rubric_judge(model, rubric, improve.Guards(files)).score(files, None)
    assert list(score.evidence["dimensions"]) == ["Aim", "Tone", "Fit"]
    assert (model.calls.made, [path.name for path in empty_repo.path.iterdir()]) == (2, [".git"])
