"""Running the project's own promptfoo in a scratch copy, with our hooks."""

import json
import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from improve import Files, InputError, Run, Scratch, plain, shell_line

HOOKS = Path(__file__).with_name("hooks.cjs")
# A cached reply would hide the noise that the gate measures. Candidates stay out of the project's
# history of evaluations, and off any site that it shares them on.
FLAGS = ("--no-cache", "--no-write", "--no-share", "--no-table", "--no-progress-bar")
QUIET = {
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
    "PROMPTFOO_DISABLE_DEBUG_LOG": "1",
    "NO_COLOR": "1",
}
NO_CAUSE = re.compile(
    r"""
      \s+at[ ]                                           # a line of a stack
    | \(node:\d+\) | \(Use[ ]`node | Node\.js[ ]\d+[ ]support
    | Cache[ ]is[ ]disabled | Starting[ ]evaluation | Setting[ ]concurrency | .[ ]Eval[ ]complete
    | Results: | \s+(.[ ])?[\d,]+[ ](passed|failed|errors?)[ ] | Duration: | Writing[ ]output
    | There[ ]were[ ]some[ ]errors | (Error|Debug)[ ]log:
    """,
    re.VERBOSE,
)
CRASH = re.compile(r"^\w*(?:Error|Exception): .*?(?=^\s+at |\Z)", re.MULTILINE | re.DOTALL)
CAUSE_SHOWN = 500  # characters

Row = Mapping[str, Any]  # a line of the hooks' report


@dataclass(frozen=True)
class Report:
    """What the hooks wrote, and for a message, what promptfoo printed."""

    prompts: Sequence[Row]
    providers: Sequence[Row]
    tests: Sequence[Row]  # of a listing: one for each test, prompt, provider and repeat
    results: Sequence[Row]
    printed: str


def find_program(config: Path) -> str:
    """The project's own promptfoo, or else the one on PATH. Raises InputError."""
    own = [str(folder / "node_modules" / ".bin") for folder in config.resolve().parents]
    program = shutil.which("promptfoo", path=os.pathsep.join([*own, *os.get_exec_path()]))
    if not program:
        raise InputError("promptfoo is not installed. Run: npm install --global promptfoo")
    return os.path.abspath(program)


@dataclass(frozen=True)
class Program:
    path: str
    config: Path
    flags: Sequence[str] = ()
    only_words: bool = True  # false where the artifact may be code, and so need the sandbox

    def list_tests(self, run: Run, timeout: float) -> Report:
        """The prompts, providers and tests as promptfoo reads them. No provider is called."""
        return self.start(run, run.files, {"otherPrompts": []}, timeout)

    def evaluate(
        self, run: Run, files: Files, keys: Sequence[str], others: Sequence[str], timeout: float
    ) -> Report:
        """Run the tests with these keys, on every prompt but those with the `others` texts."""
        return self.start(run, files, {"tests": keys, "otherPrompts": others}, timeout)

    def start(self, run: Run, files: Files, job: Mapping[str, Any], timeout: float) -> Report:
        if not self.config.resolve().is_relative_to(run.root):
            raise InputError(f"{self.config} and its prompt must be in one git repository.")
        with run.scratch(files, self.only_words) as scratch:
            depth = len(Path(next(iter(files))).parts)
            root = scratch.artifact.parents[depth - 1]
            work = Path(tempfile.mkdtemp(prefix=".improve-", dir=scratch.folder))
            shutil.copy(HOOKS, work)
            (work / "job.json").write_text(json.dumps({**job, "root": str(root)}))
            arguments = [self.path, "eval", *FLAGS, *self.flags]
            arguments += ["--config", str(root / self.config.resolve().relative_to(run.root))]
            arguments += ["--extension", f"file://{work / HOOKS.name}:beforeAll"]
            arguments += ["--output", str(work / "output.json")]  # in place of the config's own
            log = work / "log"  # a file, since what a command may print is capped
            command = f"{shell_line(arguments)} > {shell_line([str(log)])} 2>&1"
            env = {**os.environ, **QUIET, "PROMPTFOO_CONFIG_DIR": str(work / "home")}
            done = self.readable_in(scratch).run(command, timeout, env)
            printed = cause_in(scratch.without_secrets(read_if_there(log)))
            printed = printed.replace(f"{root}{os.sep}", "")
            if done.code is None or not printed:
                printed = f"it {done.problem or 'printed nothing'}"
            rows = rows_by_kind(read_if_there(work / "report.jsonl"))
            for row in rows["result"]:  # an error may quote a request's key
                row["error"] = scratch.without_secrets(row["error"])
        return Report(rows["prompt"], rows["provider"], rows["test"], rows["result"], printed)

    def readable_in(self, scratch: Scratch) -> Scratch:
        """Let a sandbox read promptfoo's own packages, wherever they are installed."""
        packages = [
            each for each in Path(self.path).resolve().parents if each.name == "node_modules"
        ]
        readable = [*scratch.sandbox.readable, *packages]
        return replace(scratch, sandbox=replace(scratch.sandbox, readable=readable))


def read_if_there(path: Path) -> str:
    return path.read_text("utf-8", errors="replace") if path.exists() else ""


def rows_by_kind(report: str) -> dict[str, list[dict[str, Any]]]:
    rows = defaultdict(list)
    for line in report.split("\n")[:-1]:  # a line with no end was cut short
        row = json.loads(line)
        rows[row["kind"]].append(row)
    return rows


def cause_in(printed: str) -> str:
    if crash := CRASH.search(printed):
        printed = crash[0]
    lines = [line for line in printed.splitlines() if not NO_CAUSE.match(line)]
    return plain(" ".join(lines))[:CAUSE_SHOWN]
