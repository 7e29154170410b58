"""The judge that climbs a number which a command prints."""

import math
import os
import re
from collections.abc import Callable
from statistics import median

from improve import Beaten, Files, Judge, Refused, Score, Unjudged, Verdict, Version, fence, plain

from .stats import noise, rank_chance
from .workspace import Scratch, Workspace

SCREENING = 3  # runs that rank a candidate, and after which the gate gives up on one that is not ahead
FEWEST_REPEATS = 5  # fewer cannot reach the level below
LEVEL = 0.01
# Digits inside a name, such as p95 or utf-8, are no number. A unit may follow.
NUMBER = re.compile(
    r"(?i)(?<![\w.,])(?<![^\W\d]-)[-+]?(?:(?:\d+(?:[.,]\d+)*|\.\d+)(?:\.?e[-+]?\d+)?|(?:nan|inf(?:inity)?)\b)"
    r"|(?<=[^\W\d][.,])(?<!\de[.,])[-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
)
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")


class Unmeasured(Exception):
    """The command gave no usable number."""


def last_number(text: str) -> float:
    """The last number in the text. Raises Unmeasured where there is none, or it is ambiguous or not finite."""
    text = plain(text.replace("\r", "\n"), lines=True).replace("\u2212", "-")
    if not (found := list(NUMBER.finditer(text))):
        raise Unmeasured("printed no number on stdout")
    token = found[-1][0]
    try:
        value = float(token.replace(",", "") if GROUPED.fullmatch(token) else token)
    except ValueError:
        value = None
    if (
        value is None
        or re.search(r"\d[m:_']$", text[: found[-1].start()])
        or re.match(r"[m_']\d", text[found[-1].end() :])
    ):
        line = text[text.rfind("\n", 0, found[-1].start()) + 1 :].split("\n")[0]
        raise Unmeasured(f"ended with {line[-60:]!r}, which is ambiguous; print a plain number such as 1234.5 last")
    if not math.isfinite(value):
        raise Unmeasured(f"printed {token}")
    return value


class MetricJudge(Judge):
    """The score is the median of a few runs. A keep must win interleaved repeats by more than their noise."""

    concurrent = False  # two timings at once would disturb each other

    def __init__(
        self,
        workspace: Workspace,
        command: str,
        *,
        minimize: bool,
        repeats: int,
        timeout: float,
        guards: Callable[[Files, Files], None] = lambda champion, candidate: None,
    ) -> None:
        self.workspace, self.command, self.guards = workspace, command, guards
        self.minimize, self.repeats, self.timeout = minimize, repeats, timeout
        self.name = f"the {'lowest' if minimize else 'highest'} number from {command}"

    def guard(self, champion: Files, candidate: Files) -> None:
        self.guards(champion, candidate)

    def measure(self, scratch: Scratch) -> tuple[float, str]:
        done = scratch.run(self.command, self.timeout, os.environ)
        if done.problem:
            said = plain(done.stderr.replace(str(scratch.folder), "."))[-400:]
            raise Unmeasured(f"{done.problem}: {said}".removesuffix(": "))
        return last_number(done.stdout), plain(done.stdout, lines=True).strip()[-2000:]

    def score(self, files: Files, champion: Version | None) -> Score:
        try:
            with self.workspace.open(files) as scratch:
                runs = [self.measure(scratch) for _ in range(SCREENING if champion else self.repeats)]
        except Unmeasured as error:
            raise (Beaten if champion else Refused)(f"the metric {error}") from error
        return scored([value for value, _ in runs], f"The command's output ends:\n{fence('output', runs[-1][1])}")

    def gate(self, champion: Version, challenger: Version) -> Verdict:
        sign, old, new = -1 if self.minimize else 1, list[float](), list[float]()
        with self.workspace.open(champion.files) as first, self.workspace.open(challenger.files) as second:
            for turn in range(self.repeats):
                sides = [(first, old), (second, new)]
                for scratch, values in reversed(sides) if turn % 2 else sides:  # AB BA AB: drift favours neither
                    try:
                        values.append(self.measure(scratch)[0])
                    except Unmeasured as error:
                        if values is new:
                            return Verdict(False, f"on a repeat, the metric {error}")
                        raise Unjudged(f"on the earlier version, the metric {error}") from error
                gain = sign * (median(new) - median(old))
                if len(new) >= SCREENING and gain <= 0:
                    break
        p, spread = rank_chance([sign * v for v in old], [sign * v for v in new]), max(noise(old), noise(new))
        keep = gain > spread and p <= LEVEL
        reason = (
            f"{median(old):.6g} -> {median(new):.6g} in {len(new)} interleaved runs, noise {spread:.2g}, p = {p:.2g}"
        )
        reason = reason if keep else f"{'within the noise' if gain > 0 else 'no gain'}: {reason}"
        return Verdict(keep, reason, [{"before": old, "after": new, "p": p}], scored(new, challenger.score.feedback))

    def conclude(self, original: Version, result: Version) -> Verdict:
        return self.gate(original, result)

    def remarks(self, version: Version, final: bool) -> str:
        values = version.score.evidence["values"]
        return "" if final else f"  The median of {len(values)} runs, with noise of {noise(values):.2g}."


def scored(values: list[float], feedback: str) -> Score:
    return Score(median(values), feedback, {"values": values})
