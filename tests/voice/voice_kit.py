"""The fixtures and commands that the tests of improve-voice share."""

import json

import pytest
from improve_voice.cli import main
from voice_standin import SCRIPT, Studio

OTHER_VOICE = "a" * 20


@pytest.fixture(autouse=True)
def studio(isolated, monkeypatch, no_waiting):
    with Studio() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def repo(empty_repo):
    empty_repo.write("note.txt", SCRIPT + "\n")
    empty_repo.commit()
    return empty_repo


def climb(repo, *args):
    return repo.run("--script", "note.txt", "--tag", "t", *args, main=main)


def say(repo, *args, out="out.mp3"):
    return repo.run("say", "--out", out, *args, main=main)


def kept(repo):
    return json.loads(repo.git("show", "improve/t:note.voice.json"))
