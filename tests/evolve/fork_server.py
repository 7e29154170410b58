"""Runs pytest in forks of one warm process, since starting Python and pytest is most of a test run.

Inside `forks()`, a plain pytest command goes here and not to the sandbox. Any other command, such
as one with a shell's operators or with workers, still gets a real process of its own.
"""

import atexit
import gc
import json
import os
import re
import resource
import shlex
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

PLAIN = re.compile(r"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 \S*python[\d.]* -m pytest((?: -[-\w=:]+)*)")
CPU_SECONDS = 120  # for one run, in place of its deadline
ONE_AT_A_TIME = threading.Lock()


@cache
def server():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = subprocess.Popen([sys.executable, "-I", __file__], cwd="/", **pipes)
    atexit.register(process.communicate)
    return process


@contextmanager
def forks():
    from improve import Completed  # the server itself does without these
    from improve_evolve.shared.suite import Sandbox

    really_run = Sandbox.run

    def run(sandbox, command, **options):
        plain = PLAIN.fullmatch(command)
        if not plain:
            return really_run(sandbox, command, **options)
        output = options["work"] / "output"
        job = [shlex.split(plain[1]), str(options["cwd"]), options["env"], str(output)]
        with ONE_AT_A_TIME:
            print(json.dumps(job), file=server().stdin, flush=True)
            code = int(server().stdout.readline())
        problem = f"exited with status {code}" if code else ""
        return Completed(code=code, stdout=output.read_text(), stderr="", problem=problem)

    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(Sandbox, "run", run)
        yield


def run_pytest(words, cwd, env, output):
    """Do what `python -m pytest` would, from its start."""
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(output, os.O_WRONLY | os.O_CREAT), 1)
    os.dup2(1, 2)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    sys.dont_write_bytecode = "PYTHONDONTWRITEBYTECODE" in env
    sys.path[:0] = [cwd, *env["PYTHONPATH"].split(os.pathsep)]
    sys.modules.pop("sitecustomize", None)
    __import__("sitecustomize")
    code = pytest.main(words)
    sys.stdout.flush()
    return code


def serve():
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    with tempfile.TemporaryDirectory() as folder:  # a first run imports all that pytest will want
        Path(folder, "test_warm.py").write_text("def test_it(): assert [1] == [2]")
        sys.stdout, answers = open(os.devnull, "w"), sys.stdout  # noqa: SIM115
        pytest.main([folder, "--capture=no"])
        sys.stdout = answers
    gc.freeze()
    for line in sys.stdin:
        child = os.fork()
        if not child:
            try:
                os._exit(run_pytest(*json.loads(line)))
            finally:
                os._exit(70)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    serve()
