"""The real local voice. This downloads it, so `.ci/voice` runs these tests and `make test` does not."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import soundfile
from improve_voice.cli import main
from improve_voice.delivery import PIPER_VOICES
from improve_voice.measure import measure
from improve_voice.piper import fetch

WORDS = "Ask Dr. Lee. She knows."


def test_a_voice_of_ones_own_speaks_and_a_marked_pause_is_heard(empty_repo):
    weights, _ = fetch(PIPER_VOICES[0], print)
    args = ["--text", WORDS.replace("She", "[pause 1.5] She"), "--voice", weights, "--out", "out.mp3"]
    assert empty_repo.run("say", *args, main=main).code == 0
    assert soundfile.info("out.mp3").format == "MP3"
    assert measure(Path("out.mp3").read_bytes(), WORDS)["pauses"] == pytest.approx(1.7, abs=0.3)


def test_a_broken_voice_gets_one_line(empty_repo):
    empty_repo.write("bad.onnx", b"junk")
    empty_repo.write("bad.onnx.json", fetch(PIPER_VOICES[0], print)[1].read_bytes())
    result = empty_repo.run("say", "--text", WORDS, "--voice", "bad.onnx", "--out", "out.wav", main=main)
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert "Cannot load the voice bad.onnx" in result.err


def test_ctrl_c_in_the_middle_of_a_take_ends_cleanly(empty_repo):
    empty_repo.write("note.txt", "This sentence is long enough to keep the voice busy for a good while. " * 30)
    command = [sys.executable, "-m", "improve_voice", "--script", "note.txt", "--tag", "t", "--voice", PIPER_VOICES[0]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if line.startswith("Speech:"))
        time.sleep(1)
        process.send_signal(signal.SIGTERM)  # handled as Ctrl-C is, and never ignored by a background shell
        assert (process.communicate()[1], process.returncode) == ("", 130)
