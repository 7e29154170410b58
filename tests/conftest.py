import csv
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from model_kit import KEY
from standin import RUBRIC, Service, draft

import improve
from improve.base.safe_text import KEY_NAMES

ROOT = Path(__file__).parent.parent
SETTING_PREFIXES = ("IMPROVE_", "GIT_", "RESULTS_", "OPENAI_", "ANTHROPIC_", "NO_COLOR")


# A shell starts a background job with Ctrl-C ignored, which the processes under test inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path_factory):
    """No test sees the keys, models or git settings of whoever runs it."""
    for name in list(os.environ):
        if name in KEY_NAMES or name.startswith(SETTING_PREFIXES):
            monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))


@pytest.fixture
def service(monkeypatch):
    with Service() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def no_waiting(monkeypatch):
    """Back off for no time where the service names none."""
    monkeypatch.setattr("random.uniform", lambda low, high: 0)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return True


@pytest.fixture
def gone():
    """Wait until a process has ended; one that nobody has reaped counts."""

    def has_ended(pid):
        listed = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True)
        state = listed.stdout.strip()
        return not state or state.startswith(b"Z")

    return lambda pid: wait_for(lambda: has_ended(pid))


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Repo:
    """A real git repository, which is also the working directory."""

    CLIMB = ("--artifact", "draft.txt", "--criteria", "rubric.md", "--tag", "t")

    def __init__(self, path, capsys):
        self.path = path
        self.capsys = capsys

    def git(self, *args, binary=False):
        out = subprocess.run(["git", *args], cwd=self.path, check=True, capture_output=True).stdout
        if binary:
            return out
        return out.decode().strip()

    def write(self, name, content):
        if isinstance(content, str):
            content = content.encode()
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "work")

    def rows(self, tag="t"):
        with open(f"results/{tag}.tsv", encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file, delimiter="\t"))

    def statuses(self, tag="t"):
        return [row["status"] for row in self.rows(tag)]

    def run(self, *args, main=improve.main):
        """Run a command in this process."""
        code = main([str(arg) for arg in args])
        out, err = self.capsys.readouterr()
        return Result(code, out, err)

    def climb(self, *args):
        return self.run(*self.CLIMB, *args)

    def spawn(self, *args, **options):
        """Start the climb as a process of its own."""
        command = [sys.executable, "-m", "improve", *self.CLIMB, *map(str, args)]
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, **(defaults | options))


@pytest.fixture
def empty_repo(tmp_path, monkeypatch, capsys):
    path = tmp_path / "repo"
    path.mkdir()
    monkeypatch.chdir(path)
    repo = Repo(path, capsys)
    repo.git("init", "-qb", "main")
    with (path / ".git/config").open("a") as config:
        config.write("[user]\nname = Test\nemail = test@example.com\n")
    return repo


@pytest.fixture
def repo(empty_repo):
    empty_repo.write("draft.txt", draft())
    empty_repo.write("rubric.md", RUBRIC)
    empty_repo.commit()
    return empty_repo


@pytest.fixture
def keys(isolated, monkeypatch):
    for name in ("OPENAI_API_KEY", "GEMINI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, KEY)


@pytest.fixture
def run(repo, service):
    with improve.Run(improve.Settings("t"), ["draft.txt"]) as run:
        yield run


@pytest.fixture
def waits(run, monkeypatch):
    """The waits that were asked for. Time passes at once."""
    asked = []

    def pause(seconds):
        if seconds:
            asked.append(seconds)
        run.calls.not_before = 0

    monkeypatch.setattr("improve.models.calls.pause", pause)
    return asked
