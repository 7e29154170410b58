"""The commands that measure and change nothing: `assess`, `compare` and `report`."""

import argparse
import difflib
import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from improve import (
    Files,
    InputError,
    Refused,
    Run,
    RunFailed,
    Score,
    Settings,
    Unjudged,
    Version,
    digest,
    plain,
    read_text,
)

from .analysis import analyse, evidence, rate, table
from .assembly import Suite, metric_judge
from .grading import FORMAT, tally
from .judge import Duel, settle
from .project import Project
from .workspace import Workspace

ASSESSMENT = "assess.suite"  # a folder beside the run logs


def results_folder() -> Path:
    return Settings("any").results


@contextmanager
def measuring(args: argparse.Namespace, artifact: Path | None) -> Iterator[Run]:
    """A run that is never begun, for its models and checkouts. It leaves no branch or log."""
    if not artifact:
        raise InputError("--artifact is missing. Give the file to measure, or see: improve-suite find")
    with tempfile.TemporaryDirectory() as folder:
        tag = f"measure-{digest(str(artifact.resolve()))[:8]}"
        with Run(Settings(tag, workers=args.workers, json=args.json, results=Path(folder)), [artifact]) as run:
            try:
                yield run
            except (Unjudged, Refused) as error:
                raise RunFailed(f"Nothing could be measured: {error}. Mend that, and run this again.") from error


def show(args: argparse.Namespace, run: Run, text: str, data: dict[str, Any]) -> int:
    run.say(text)
    if args.json:
        print(json.dumps(data))
    return 0


def assess_command(args: argparse.Namespace) -> int:
    project = Project.from_args(args)
    with measuring(args, project.artifact) as run:
        if args.metric:
            judge = metric_judge(args, Workspace(run))
            version = Version(run.files, judge.score(run.files, None))
            text = f"{version.score.value:.6g}\n{judge.remarks(version, final=False)}"
            return show(args, run, text, {"format": FORMAT, "score": version.score.value, **version.score.evidence})
        suite = Suite.load(args, project, run, Workspace(run))
        assertions = suite.grader.assertions
        results = suite.grader.assess(run.files, suite.everything, "assess")
        suite.grader.review(results)
        hidden = {case.id for case in suite.held_out}
        data = {
            "format": FORMAT,
            "score": round(100 * tally(results)[0] / len(results), 2),
            "cases": [
                {
                    "id": case.id,
                    "category": case.category,
                    "held_out": case.id in hidden,
                    "passed": results[case.id].passed,
                    "assertions": {a.name: mark for a, mark in zip(assertions, results[case.id].marks, strict=True)},
                    "output": results[case.id].output,
                    "note": results[case.id].note,
                }
                for case in suite.everything
            ],
        }
        (folder := Settings("any").make_results() / ASSESSMENT).mkdir(exist_ok=True)
        (folder / "cases.json").write_text(json.dumps(data, indent=1) + "\n", encoding="utf-8")
        title = f"Failures of {project.artifact}" + f", without the {len(hidden)} held-out cases" * bool(hidden)
        analysis = plain(f"{title}\n\n{analyse(assertions, suite.cases, results)}\n", lines=True)
        (folder / "failures.txt").write_text(analysis, encoding="utf-8")
        lines = [table({"passed": evidence(assertions, suite.everything, results)}), ""]
        if hidden:
            lines.append(f"Held out: {' '.join(rate([results[case_id].passed for case_id in hidden]).split())}")
        if notes := [results[case.id].note for case in suite.cases if results[case.id].note]:
            lines.append(f"Errors:   in {len(notes)} of the cases, such as: {notes[0]}")
        lines += [f"Failures: {folder / 'failures.txt'}", f"By case:  {folder / 'cases.json'}"]
        return show(args, run, "\n".join(lines), data)


def compare_command(args: argparse.Namespace) -> int:
    project = Project.from_args(args)
    if not (project.artifact or args.second):
        raise InputError("There is only one file to compare. Give a second, or --artifact.")
    names = [args.first, args.second] if args.second else [str(project.artifact), args.first]
    with measuring(args, project.artifact or Path(args.first)) as run:
        ((path, current),) = run.files.items()
        old, new = (version_in(name, path, current) for name in names)
        changed: dict[str, list[str]] = {}
        if args.metric:
            judge, text = metric_judge(args, Workspace(run)), ""
            verdict = judge.gate(Version(old, Score(0)), Version(new, Score(0)))
        else:
            suite = Suite.load(args, project, run, Workspace(run))
            duel = Duel(suite.grader, (old, new), suite.everything, "compare")
            verdict = settle(duel, generalise=False, affordable=lambda runs: True)
            suite.grader.review({**duel.old[0], **{f"new {key}": result for key, result in duel.new[0].items()}})
            firsts = [evidence(suite.grader.assertions, suite.everything, runs[0]) for runs in (duel.old, duel.new)]
            text = table(dict(zip(names if len(set(names)) > 1 else ["first", "second"], firsts, strict=True))) + "\n\n"
            gains = dict(zip((case.id for case in suite.everything), duel.gains(), strict=True))
            changed = {"fixed": [i for i in gains if gains[i] > 0], "broken": [i for i in gains if gains[i] < 0]}
            text += "".join(f"{kind.capitalize()}: {plain(', '.join(ids))}\n" for kind, ids in changed.items() if ids)
        text += f"{names[1]} is {'' if verdict.keep else 'not reliably '}better than {names[0]}: {verdict.reason}"
        return show(args, run, text, {"format": FORMAT, "better": verdict.keep, **verdict.votes[0], **changed})


def version_in(name: str, path: str, current: str) -> Files:
    return {path: read_text(name).replace("\n", "\r\n" if "\r\n" in current else "\n")}


def report_command(args: argparse.Namespace) -> int:
    with Run(Settings.from_args(args)) as run:
        if not (state := run.state):
            raise InputError(f"The run {args.tag!r} has no baseline yet. Run it first.")
        verdict = "None yet: the run is unfinished."
        if state.verdict:
            verdict = f"{'improved' if state.improved else 'no-reliable-gain'}, {state.verdict.reason}"
        sections = [f"# improve/{args.tag}", f"Verdict: {verdict}"]
        sections.append(
            f"Score: {state.original.score.value:g} -> {state.champion.score.value:g}, keeps: {state.keeps}"
        )
        if "cases" in state.original.score.evidence:
            columns = {"original": state.original.score.evidence, "result": state.champion.score.evidence}
            sections += ["## On the cases that were climbed", block(table(columns))]
        rows = [["Iteration", "Outcome", "Score", "Candidate", "Reason"], ["---"] * 5]
        for a in state.attempts:
            rows.append(
                [str(a.iteration), a.outcome, "" if a.score is None else f"{a.score:g}", a.description, a.reason]
            )
        if state.attempts:
            sections += ["## Candidates", "\n".join(f"| {' | '.join(map(cell, row))} |" for row in rows)]
        for path, text in state.champion.files.items():
            old = state.original.files.get(path, "")
            if diff := "\n".join(difflib.unified_diff(old.splitlines(), text.splitlines(), path, path, lineterm="")):
                sections += ["## The change", block(diff, "diff")]
        print(plain("\n\n".join(sections), lines=True))
        return 0


def cell(text: str) -> str:
    """Text that stays text in a Markdown table."""
    return re.sub(r"([\\|<\[`*])", r"\\\1", plain(text))


def block(text: str, language: str = "") -> str:
    ticks = "`" * max([3, *(len(found) + 1 for found in re.findall("`+", text))])
    return f"{ticks}{language}\n{text}\n{ticks}"
