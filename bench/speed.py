"""Time the real command against a scripted model on loopback, and the edit ladder by itself.

It needs Linux or macOS.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import improve

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))
import standin  # noqa: E402


class Usage(NamedTuple):
    seconds: float
    cpu: float  # git's included
    megabytes: float
    stdout: str


class Climbed(NamedTuple):
    usage: Usage
    calls: int
    characters: int  # in the prompts


def prose(size: int) -> str:
    """At least so many characters of sentences, in made-up words."""
    rng = random.Random(size)
    letters = "etaoinshrdlcumwfgyp"
    vocabulary = ["".join(rng.choices(letters, k=rng.randint(2, 9))) for _ in range(3000)]
    text = ""
    while len(text) < size:
        text += " ".join(rng.choices(vocabulary, k=14)).capitalize()
        text += rng.choice([". ", ".\n\n"])
    return text


def command(folder: str, env: dict[str, str], *args: str) -> Usage:
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, ROOT / "improve.py", *args],
        cwd=folder,
        env=improve.keyless_env() | env,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        assert process.stdout
        stdout = process.stdout.read()
        _, status, used = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"improve.py {' '.join(args)} failed")
    units_in_a_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    cpu = used.ru_utime + used.ru_stime
    return Usage(time.perf_counter() - start, cpu, used.ru_maxrss / units_in_a_megabyte, stdout)


def climb(text: str, iterations: int, script: Callable[[Any], Any], *flags: str) -> Climbed:
    """Run so many iterations, each of which must keep."""
    with tempfile.TemporaryDirectory() as folder, standin.Service() as service:
        service.script = script
        subprocess.run(["git", "init", "-q", folder], check=True)
        Path(folder, "draft.txt").write_text(text)
        Path(folder, "rubric.md").write_text(standin.RUBRIC)
        args = ["--artifact", "draft.txt", "--criteria", "rubric.md", "--tag", "t", "--json"]
        env = service.env | {"GEMINI_API_KEY": "for-the-stand-in"}
        usage = command(folder, env, *args, "--max-iterations", str(iterations), *flags)
        if json.loads(usage.stdout)["keeps"] != iterations:
            raise SystemExit(f"an iteration did not keep: {usage.stdout}")
        characters = sum(len(request.prompt) for request in service.requests)
        return Climbed(usage, len(service.requests), characters)


def rivals(request: Any) -> Any:
    """Propose three rewordings of one passage, so that no runner-up is left after a keep."""
    if request.kind == "proposal":
        hedge = standin.HEDGES.findall(request.document)[0]
        return standin.proposal(*[(hedge, word) for word in ("", "now ", "still ")])
    return None


def slow(script: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def answer(request: Any) -> Any:
        time.sleep(1)
        return script(request)

    return answer


def ladder(text: str, find: str) -> float:
    times = []
    for _ in range(7):
        start = time.process_time()
        with suppress(improve.EditError):
            improve.apply_edit(text, find, "new")
        times.append(time.process_time() - start)
    return 1000 * statistics.median(times)


def time_five_keeps() -> None:
    gemini = ("--mutator", "gemini-writer", "--evaluator", "gemini-judge")
    for name, script, flags in (
        ("runners-up apply", lambda request: None, ()),
        ("no runner-up applies", rivals, ()),
        ("no runner-up applies, through the Gemini SDK", rivals, gemini),
    ):
        usage, calls, characters = climb(standin.draft() + prose(1000), 5, slow(script), *flags)
        print(
            f"Five keeps at 1 s a call, {name}: "
            f"{usage.seconds:.1f} s, {calls} calls, {characters:,} characters"
        )


def time_own_work() -> None:
    for size in (30_000, 300_000):
        text = standin.draft(12) + prose(size)
        short = climb(text, 2, rivals).usage
        long = climb(text, 12, rivals).usage
        each = (long.cpu - short.cpu) / 10
        print(
            f"Own work at {size // 1000} KB: "
            f"{each:.3f} s of CPU an iteration, {long.megabytes:.0f} MB"
        )
    for flag in ("--help", "--status"):
        seconds = statistics.median(command(str(ROOT), {}, flag).seconds for _ in range(9))
        print(f"{flag}: {seconds:.2f} s")


def time_ladder() -> None:
    text = prose(100_000)
    for length in (60, 500, 2000, 8000):
        passage = " ".join(text[50_000 : 50_000 + length].split(" ")[1:-1])
        inner_words = [word for word in passage.split()[1:-1] if word.islower() and word.isalpha()]
        longest = max(inner_words, key=len)
        misquote = passage.replace(longest, longest + "e", 1)
        rung = improve.apply_edit(text, misquote, "new").rung
        hit = ladder(text, misquote)
        miss = ladder(text, prose(length)[:length])
        print(
            f"Ladder in 100 KB, a quote of {length} characters: "
            f"{rung} hit {hit:.0f} ms, miss {miss:.0f} ms of CPU"
        )


def main() -> None:
    time_five_keeps()
    time_own_work()
    time_ladder()


if __name__ == "__main__":
    main()
