"""`improve-prose score`: each file's dimensions and the judge's notes. It writes nothing."""

import argparse
import dataclasses
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from improve import (
    Busy,
    Guards,
    Model,
    Project,
    Rejected,
    Rubric,
    RunFailed,
    Score,
    Settings,
    Spent,
    Unjudged,
    open_model,
    parallel,
    plain,
    read_text,
    rubric_judge,
)

from .project import select
from .rubrics import RubricSource
from .text import counted, report, show, shown, table, tell

MOST_OUTAGES = 3  # files that fail for want of a service, after which the command gives up


@dataclass(frozen=True)
class Dimension:
    name: str
    score: float
    points: float
    note: str


@dataclass(frozen=True)
class Scored:
    """One of `files` in --json."""

    path: str
    score: float | None = None
    dimensions: Sequence[Dimension] = ()
    error: str | None = None


def settings_for(args: argparse.Namespace) -> Settings:
    """For a command that has no run, and keeps stdout for its result."""
    return dataclasses.replace(Settings.from_args(args), piped=True)


def context_of(args: argparse.Namespace) -> str:
    return "\n\n".join(read_text(path) for path in args.context)


def dimensions_of(score: Score, rubric: Rubric) -> list[Dimension]:
    dimensions = []
    for name, points in rubric.points.items():
        note = re.search(rf"(?m)^- {re.escape(name)} \S+/\S+: (.*)", score.feedback)
        awarded = round(score.evidence["dimensions"][name], 1)
        dimensions.append(Dimension(name, awarded, points, plain(note[1]) if note else ""))
    return dimensions


@dataclass
class Scorer:
    model: Model
    rubric: Rubric
    context: str
    goal: str
    outages: list[Unjudged] = field(default_factory=list)

    def score_all(self, texts: Mapping[Path, str], workers: int) -> list[Scored]:
        jobs = [partial(self.score, shown(file), text) for file, text in texts.items()]
        return parallel(jobs, 1 if self.model.small else workers)

    def score(self, path: str, text: str) -> Scored:
        files = {path: text}
        guards = Guards(files, context=self.context)
        try:
            score = rubric_judge(self.model, self.rubric, guards, self.goal).score(files, None)
        except Spent as spent:
            problem = f"--{spent} cannot cover it"
        except (Unjudged, Rejected) as error:
            self.note_outage(error)
            problem = plain(str(error))
        else:
            return Scored(path, score.value, dimensions_of(score, self.rubric))
        report(f"{path} has no score: {problem}")
        return Scored(path, error=problem)

    def note_outage(self, error: Exception) -> None:
        if isinstance(error, Unjudged) and isinstance(error.__cause__, Busy):
            self.outages.append(error)
        if len(self.outages) >= MOST_OUTAGES:
            raise RunFailed(f"The judge does not answer: {error}. Run this again later.")


def score(args: argparse.Namespace) -> int:
    project = Project.find()
    project.fill_in(args)
    settings = settings_for(args)
    source = RubricSource.named(args.criteria, settings, saves=False)
    context = context_of(args)
    selection = select(project, args, settings.results, takes_ignored=True)
    texts = selection.read(selection.files)

    results = [Scored(shown(file), error=plain(why)) for file, why in selection.problems.items()]
    used = {"calls": 0, "tokens": 0}
    if texts:
        with open_model(settings, "evaluator") as model:
            rubric = source.rubric(model, list(texts.values()), args.goal)
            results += Scorer(model, rubric, context, args.goal).score_all(texts, settings.workers)
            used = {"calls": model.calls.made, "tokens": model.calls.tokens}
    else:
        tell("There is nothing to score: each file is empty or excluded.")
    results.sort(key=lambda result: result.path)

    below = [each.path for each in results if is_below(each, args.min_score)]
    passed = not below and not any(result.error for result in results)
    if args.json:
        print(json.dumps({"files": [asdict(each) for each in results], "passed": passed, **used}))
    else:
        print_scores(results)
        if below:
            files = counted(len(below), "file")
            show(f"{files} below --min-score {args.min_score:g}: {plain(', '.join(below))}")
    return 0 if passed else 1


def is_below(result: Scored, least: float | None) -> bool:
    return least is not None and result.score is not None and result.score < least


def print_scores(results: Sequence[Scored]) -> None:
    for result in results:
        if result.score is None:
            continue
        rows = [
            (each.name, f"{each.score:4.1f} / {each.points:g}", each.note)
            for each in result.dimensions
        ]
        lines = [f"  {line}" for line in table(rows).split("\n")]
        show("\n".join([f"{plain(result.path)}  {result.score:g}", *lines, ""]))
