"""The slower checks, with the real codespell, reviewdog and pre-commit. .ci/prose runs them."""

import io
import json
import os
import shutil
import signal
import subprocess
import threading

import pytest
import yaml
from conftest import ROOT
from prose_kit import GUIDE, NEW_NOTES, NOTES, critiques, editor, project, take_suggestions
from standin import HEDGES
from wide_kit import fix, squeezed

__all__ = ["editor", "project"]


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_codespell_is_followed_and_never_given_more_to_say(project, service, editor):
    text = GUIDE.replace("package", "pakage")
    project.write("docs/guide.md", text)
    editor.known = squeezed(text)
    editor.offers = [[fix("spell", ("pakage", "package")), fix("slip", ("maybe-1", "recieve"))]]
    result = project.fix("docs/guide.md", "--lint=codespell")
    assert "pakage ==> package (line 8" in critiques(service)[0]
    assert "adds a finding of --lint: recieve ==> receive" in result.out
    assert "Lint:    1 -> 0 findings" in result.out
    assert project.result("docs/guide.md") == GUIDE


def test_the_workflows_command_gives_reviewdog_the_right_ranges(project, tmp_path):
    base = project.git("rev-parse", "HEAD")
    project.write("docs/notes.md", NEW_NOTES)
    project.commit()
    workflow = yaml.safe_load((ROOT / "examples/prose/suggest.yml").read_text())
    mend = next(step for step in workflow["jobs"]["suggest"]["steps"] if "BASE" in str(step))
    done = run("bash", "-ec", mend["run"], env=os.environ | {"BASE": base, "RUNNER_TEMP": tmp_path})
    assert (done.returncode, project.git("status", "--short", "--ignored")) == (0, "")

    rdjson = (tmp_path / "prose.json").read_text()
    reviewdog = ["reviewdog", "-f=rdjson", f"-diff=git diff {base}"]
    column = len("Déjà 🎉 nobody ".encode()) + 1
    local = run(*reviewdog, "-reporter=local", input=rdjson)
    assert local.stdout == f"docs/notes.md:4:{column}: cut maybe-4 (won 2 of 2 votes: plainer)\n"
    passed_on = json.loads(run(*reviewdog, "-reporter=rdjson", input=rdjson).stdout)["diagnostics"]
    passed_on[0]["suggestions"][0].setdefault("text", "")
    assert take_suggestions(NEW_NOTES.encode(), passed_on).decode() == NEW_NOTES.replace(
        "maybe-4 ", ""
    )


def test_pre_commit_installs_the_hook_and_fails_a_low_score(project, tmp_path, monkeypatch):
    hooks = tmp_path / "hooks"
    litter = shutil.ignore_patterns(".git", ".venv", ".*_cache", "target", "build", "*.egg-info")
    shutil.copytree(ROOT, hooks, ignore=litter, symlinks=True)
    commit = "git -c user.name=T -c user.email=t@example.com commit -qm all && git tag v"
    run("sh", "-c", f"git init -q && git add -A && {commit}", cwd=hooks, check=True)
    hook = {"id": "improve-prose-score", "args": ["--criteria=rubric.md", "--min-score=90"]}
    config = {"repos": [{"repo": str(hooks), "rev": "v", "hooks": [hook]}]}
    project.write(".pre-commit-config.yaml", json.dumps(config))
    project.write("tool.py", "print()\n")
    project.commit()
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))

    done = run("pre-commit", "run", "--all-files")
    assert done.returncode == 1
    assert "1 file below --min-score 90: docs/guide.md" in done.stdout, done.stdout
    assert "tool.py" not in done.stdout
    done = run("pre-commit", "run", "--files", "docs/notes.md")
    assert (done.returncode, "docs/notes.md  91.9" in done.stdout) == (0, True)
    assert project.git("status", "--short", "--ignored") == ""


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_patch_keeps_the_encoding_and_the_line_ends(project, editor, codec):
    text = NOTES.replace("🎉 ", "").replace("\n", "\r\n")
    editor.known = squeezed(text)
    file = project.write("docs/l’été *.md", text.encode(codec))
    command = ["improve-prose", "fix", file, "--tag=t", "--format=patch"]
    patch = subprocess.run(command, capture_output=True, check=True).stdout
    subprocess.run(["git", "apply"], input=patch, check=True)
    assert file.read_bytes() == HEDGES.sub("", text).encode(codec)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_goes_on_and_pays_for_no_answer_twice(project, service, editor, ending):
    command = ["improve-prose", "fix", "docs", "--tag=t", "--json", "--workers=1"]
    stopped = threading.Event()

    def script(request):
        if request.kind == "proposal" and "# Notes" in request.prompt and not stopped.is_set():
            process.send_signal(ending)
            process.wait()
            stopped.set()
        return editor(request)

    service.script = script
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        assert stopped.wait(60)
    answered = {request.prompt for request in service.requests[:-1]}
    service.requests.clear()
    assert json.loads(run(*command).stdout)["keeps"] == 3
    assert answered.isdisjoint(request.prompt for request in service.requests)


def test_the_review_goes_through_every_file(project, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("k\nd\nk\ny\n"))
    result = project.fix("docs", "--review")
    assert (result.code, "Change 3 of 3: cut maybe-3\ndocs/notes.md:" in result.out) == (0, True)
    assert (project.path / "docs/guide.md").read_text() == GUIDE.replace("maybe-1 ", "")
    assert (project.path / "docs/notes.md").read_text() == HEDGES.sub("", NOTES)
