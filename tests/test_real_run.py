"""The README's run, replayed from the replies that a strong model gave to it."""

import json
import re
import shutil

from conftest import ROOT

import improve

GOAL = "Get an interview. Leave out whatever is irrelevant to the job"
REPLIES = ROOT / "tests/cover-letter-replies.json"


def key_of(request):
    """What a prompt asks about, whatever the wording of its instructions."""
    if request.kind == "ballot":
        return f"ballot {improve.digest(request.pairs)}"
    if request.kind == "verdict":
        question = request.prompt.strip().rpartition("\n")[2]
        return f"verdict {improve.digest([request.sides, question])}"
    return f"{request.kind} {improve.digest(request.document)}"


def test_the_readme_shows_what_the_run_prints_and_keeps(empty_repo, service):
    replies = json.loads(REPLIES.read_text(encoding="utf-8"))
    service.script = lambda request: replies.pop(key_of(request))
    shutil.copy(ROOT / "examples/cover-letter.txt", ".")
    printed = empty_repo.run("cover-letter.txt", "--goal", GOAL).out
    assert replies == {}

    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    shown = re.search(r"(?s)```text\n(--- cover-letter.txt.*?)Used: +(\d+) calls", readme)
    assert " ".join(shown[1].split()) in " ".join(printed.split())
    assert int(shown[2]) == len(service.requests)
    result = empty_repo.git("show", "improve/cover-letter:cover-letter.txt")
    assert "0.8%" in result and "sourdough" not in result
