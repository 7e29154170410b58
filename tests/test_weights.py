"""Choosing and fetching the embedded model's weights, from a stand-in hub on loopback."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from conftest import ROOT

import improve
from improve.embedded.model import has_runtime
from improve.embedded.weights import READY_BUILDS, best_build, weights_in

SPLIT = ["Q4_K_M/m-Q4_K_M-00001-of-00002.gguf", "Q4_K_M/m-Q4_K_M-00002-of-00002.gguf"]
FETCH = """
import sys, improve
model = improve.LocalModel(sys.argv[1], improve.Calls(improve.Settings("t"), print), None)
print(model.weights().name)
"""


@pytest.mark.parametrize(
    ("names", "taken"),
    [
        (["m-f16.gguf", "m-Q8_0.gguf", "README.md"], ["m-Q8_0.gguf"]),
        (["m-BF16.gguf", "m-IQ3_M.gguf"], ["m-IQ3_M.gguf"]),
        (["m-f32.gguf", "m-fp16.gguf", "mmproj-Q8_0.gguf"], ["m-fp16.gguf"]),
        (["m-Q8_0.gguf", *reversed(SPLIT)], SPLIT),
        (["m-Q8_0.gguf", SPLIT[0]], ["m-Q8_0.gguf"]),
        (["model.safetensors"], []),
    ],
)
def test_one_whole_quantised_build_is_taken(names, taken):
    assert best_build(names) == taken


@pytest.fixture
def fetch(tmp_path):
    if not has_runtime():
        pytest.skip("needs the local extra")
    listed = {
        "a/split": ["m-f16.gguf", *SPLIT],
        READY_BUILDS: ["SmolLM3-Q4_K_M.gguf", "SmolLM3-Q8_0.gguf", "SmolLM3-f16.gguf"],
    }
    served = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self, body=b"weights"):
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", f'"{improve.digest(self.path)}"')
            self.send_header("X-Repo-Commit", "0" * 40)
            self.end_headers()

        def do_GET(self):
            body = b"weights"
            repository = self.path.removeprefix("/api/models/")
            if repository in listed:
                siblings = [{"rfilename": name} for name in listed[repository]]
                body = json.dumps({"id": repository, "siblings": siblings}).encode()
            elif "/resolve/main/" in self.path:
                served.append(self.path.partition("/resolve/main/")[2])
            self.do_HEAD(body)
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        env |= {"HF_HOME": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        env["no_proxy"] = "127.0.0.1"

        def run(source):
            served.clear()
            command = [sys.executable, "-c", FETCH, source]
            done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            return done.stdout.split()[-1], list(served)

        yield run
        server.shutdown()


def test_every_shard_is_fetched_even_where_an_earlier_run_left_one(fetch, tmp_path):
    first = "m-Q4_K_M-00001-of-00002.gguf"
    assert fetch("a/split") == (first, SPLIT)
    [second] = tmp_path.rglob("*00002-of-00002.gguf")
    second.unlink()
    assert fetch("a/split") == (first, SPLIT[1:])


def test_the_default_is_a_ready_build_at_4_bits(fetch):
    assert fetch("") == ("SmolLM3-Q4_K_M.gguf", ["SmolLM3-Q4_K_M.gguf"])


def test_each_folder_and_each_training_of_it_is_converted_for_itself(tmp_path, monkeypatch):
    def convert(folder, home):
        home.mkdir(parents=True)
        (home / "q8_0.gguf").write_text((folder / "model.safetensors").read_text())
        conversions.append(folder)
        return home / "q8_0.gguf"

    def loaded_after_training(project, weights, time):
        checkpoint = tmp_path / project / "model" / "model.safetensors"
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
        checkpoint.write_text(weights)
        os.utime(checkpoint, (time, time))
        monkeypatch.chdir(tmp_path / project)
        return weights_in(Path("model"), print).read_text()

    conversions = []
    monkeypatch.setattr("improve.embedded.weights.convert", convert)
    monkeypatch.setattr("improve.embedded.weights.home_of", lambda name: tmp_path / "cache" / name)
    trainings = [("a", "first", 1), ("b", "other", 1), ("a", "first", 1), ("a", "second", 2)]
    for training in trainings:
        assert loaded_after_training(*training) == training[1]
    assert len(conversions) == 3
