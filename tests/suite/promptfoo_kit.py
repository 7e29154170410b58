"""The scripted model of the project in promptfoo/, and a check of it against promptfoo itself.

    PYTHONPATH=tests python tests/suite/promptfoo_kit.py PATH_TO_PROMPTFOO

That runs both tools against the model on loopback, and prints each test on which they differ. It
also writes what promptfoo sent and found to promptfoo/recorded.json, which the tests compare with.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from standin import Service

PROJECT = Path(__file__).parent / "promptfoo"
RECORDED = PROJECT / "recorded.json"
OFFLINE = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")


def echo(request):
    """As the task's model, repeat what is asked for. As a grader, pass whatever says please."""
    if request.body["model"] == "echo":
        return request.prompt.partition("Reply: ")[2]
    is_polite = "please" in request.prompt
    return {"reason": "by its manners", "pass": is_polite, "score": 0.8 if is_polite else 0.1}


def requests_to_echo(service):
    bodies = [request.body for request in service.requests if request.body["model"] == "echo"]
    return sorted(json.dumps(body, sort_keys=True) for body in bodies)


def main(promptfoo):
    with tempfile.TemporaryDirectory() as folder, Service() as service:
        service.script = echo
        home = shutil.copytree(PROJECT, Path(folder, "project"))
        env = {
            **service.env,
            **{f"PROMPTFOO_DISABLE_{name}": "1" for name in OFFLINE},
            "PATH": os.environ["PATH"],
            "HOME": folder,
            "OPENAI_API_KEY": "sk-for-the-scripted-model",
        }

        def run(*command):
            return subprocess.run(command, cwd=home, env=env, stdout=subprocess.PIPE).stdout

        run(promptfoo, "eval", "--no-cache", "--grader", "openai:chat:judge", "-o", "out.json")
        found = json.loads((home / "out.json").read_text())["results"]["results"]
        theirs = sorted(found, key=lambda each: each["testIdx"])
        sent = requests_to_echo(service)
        service.requests.clear()

        run("git", "init", "-q")
        assess = ["assess", "--promptfoo", "promptfooconfig.yaml", "--json"]
        ours = json.loads(run(sys.executable, "-m", "improve_suite", *assess))["cases"]
        version = run(promptfoo, "--version").decode().strip()
        for request in set(sent) ^ set(requests_to_echo(service)):
            print("Only", "promptfoo" if request in sent else "improve-suite", "sent", request)

    for case, their in zip(ours, theirs, strict=True):
        if case["passed"] != their["success"]:
            print(f"Test {case['id']} of {len(ours)} differs. promptfoo says:", their.get("error"))
    passed = [their["success"] for their in theirs]
    record = {"promptfoo": version, "passed": passed, "requests": sorted(set(sent))}
    RECORDED.write_text(json.dumps(record, indent=0) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
