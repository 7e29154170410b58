"""The real local voice. These tests download it, so `.ci/voice` runs them, and not `make test`."""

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
    text = WORDS.replace("She", "[pause 1.5] She")
    args = ["--text", text, "--voice", weights, "--out", "out.mp3"]
    assert empty_repo.run("say", *args, main=main).code == 0
    assert soundfile.info("out.mp3").format == "MP3"
    assert measure(Path("out.mp3").read_bytes(), WORDS)["pauses"] == pytest.approx(1.7, abs=0.3)


def test_a_broken_voice_gets_one_line(empty_repo):
    _, config = fetch(PIPER_VOICES[0], print)
    empty_repo.write("bad.onnx", b"junk")
    empty_repo.write("bad.onnx.json", config.read_bytes())
    args = ["--text", WORDS, "--voice", "bad.onnx", "--out", "out.wav"]
    result = empty_repo.run("say", *args, main=main)
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert "Cannot load the voice bad.onnx" in result.err


def test_ctrl_c_in_the_middle_of_a_take_ends_cleanly(empty_repo):
    sentence = "This sentence is long enough to keep the voice busy for a good while. "
    empty_repo.write("note.txt", sentence * 30)
    args = ["--script", "note.txt", "--tag", "t", "--voice", PIPER_VOICES[0]]
    command = [sys.executable, "-m", "improve_voice", *args]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        next(line for line in process.stdout if line.startswith("Speech:"))
        time.sleep(1)
        # SIGTERM is handled as Ctrl-C is, and a background shell never ignores it.
        process.send_signal(signal.SIGTERM)
        _, err = process.communicate()
        assert (err, process.returncode) == ("", 130)
