"""Writes what the tests of a release hold later versions to.

Run it once, on the release's commit:

    pytest tests/release/record.py

It never replaces a file: what a release wrote is not written again by later code.
"""

import json
import shutil
import tarfile
import threading

import improve_voice.cli
from conftest import wait_for
from evolve_kit import FIX, patch, project, script
from release_kit import (
    EVOLVE_RUN,
    INFERRED_CLIMB,
    RELEASE,
    VOICE_RUN,
    describe_flags,
    describe_name,
    request_digests,
)
from standin import only
from suite_kit import add_next_category, set_up, suite
from voice_standin import SCRIPT, Studio

import improve
import improve_evolve.cli
from improve.judging.judge import QUESTIONS


def save_json(name, described):
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in described.items()]
    with (RELEASE / name).open("x") as file:
        file.write("{\n" + ",\n".join(lines) + "\n}\n")


def save_repository(name, repo):
    shutil.rmtree(repo.path / ".git/hooks")
    with tarfile.open(RELEASE / f"{name}.tar.gz", "x:gz") as archive:
        archive.add(repo.path, ".")


def test_names():
    save_json("names.json", {name: describe_name(name) for name in improve.__all__})


def test_flags():
    save_json("flags.json", describe_flags())


def test_requests(repo, service):
    save_json("requests.json", {"climb": request_digests(repo, service)})


def test_finished(repo, service):
    assert repo.run(*INFERRED_CLIMB, "--max-iterations", 2).json["keeps"] == 2
    save_repository("finished", repo)


def test_killed(repo, service):
    """Killed in its fourth iteration, with the proposal, the scores and two votes paid for."""
    released = threading.Event()

    def stall(request):
        if "maybe-3" in "".join(request.sides) and QUESTIONS[1] in request.prompt:
            released.wait(60)

    def replies_in_journal():
        journal = repo.path / "results/t.calls.jsonl"
        if not journal.exists():
            return 0
        return journal.read_text().count("\n[1, 4,")

    service.script = only("verdict", stall)
    with repo.spawn() as process:
        wait_for(lambda: len(service.asked("verdict")) == 16 and replies_in_journal() == 7)
        process.kill()
    released.set()
    save_repository("killed", repo)


def test_suite(empty_repo, service, monkeypatch, tmp_path):
    monkeypatch.setenv("RUNS", str(tmp_path / "runs"))
    repo = set_up(empty_repo, each=6)
    service.script = add_next_category
    assert suite(repo, "run", "--tag", "t", "--max-iterations", 1, "--json").json["keeps"] == 1
    save_repository("suite", repo)


def test_evolve(empty_repo, service):
    negate = "import calc\n\n\ndef test_negate():\n    assert calc.negate(3) == -3\n"
    repo = project(empty_repo, {"tests/test_negate.py": negate})
    miss = patch(("calc.py", "absent", "x"), description="a miss")
    script(service, [miss, patch(FIX, description="mend triple")])
    main = improve_evolve.cli.main
    assert repo.run(*EVOLVE_RUN, "--max-iterations", 1, main=main).json["keeps"] == 1
    assert repo.run("explore", "--max-candidates", 6, main=main).code == 0
    save_repository("evolve", repo)


def test_voice(empty_repo, monkeypatch):
    empty_repo.write("note.txt", SCRIPT + "\n")
    empty_repo.commit()
    with Studio() as studio:
        for name, value in studio.env.items():
            monkeypatch.setenv(name, value)
        result = empty_repo.run(*VOICE_RUN, "--max-iterations", 1, main=improve_voice.cli.main)
    assert result.json["keeps"] == 1
    save_repository("voice", empty_repo)
