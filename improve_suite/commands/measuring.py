"""The commands that measure and change nothing: `assess` and `compare`."""

import argparse
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from improve import (
    Files,
    InputError,
    Refused,
    Run,
    RunFailed,
    Score,
    Settings,
    Unjudged,
    Verdict,
    Version,
    digest,
    plain,
    temporary_folder,
)
from improve_suite.base.views import View
from improve_suite.judging.duel import Duel, settle
from improve_suite.project.assembly import Suite, metric_judge
from improve_suite.project.config import Project
from improve_suite.proposing.variants import read_variant
from improve_suite.running.analysis import analyse, gather_evidence, table
from improve_suite.running.grader import FORMAT, FULL, Results, describe_errors, mean_credit

ASSESSMENT = "assess.suite"  # a folder beside the run logs


@dataclass(frozen=True)
class Findings:
    """What a command found: as text for people, and as the fields of --json."""

    text: str
    fields: Mapping[str, object]


class AssessedCase(TypedDict):
    """One of the `cases` in `assess --json` and in cases.json."""

    id: str
    category: str
    held_out: bool
    passed: bool
    credit: float
    assertions: dict[str, bool]
    scores: dict[str, float]
    reasons: list[str]
    output: str
    note: str


@dataclass(frozen=True)
class Contender:
    """One of the two versions that are compared."""

    name: str
    files: Files


def shared_settings() -> Settings:
    """Settings for finding the results folder, which is the same for every tag."""
    return Settings("any")


@contextmanager
def measuring_run(args: argparse.Namespace, artifacts: Sequence[Path]) -> Iterator[Run]:
    """A run that is never begun, for its models and scratch copies. It leaves no branch or log."""
    tag = f"measure-{digest(str(artifacts[0].resolve()))[:8]}"
    with temporary_folder() as folder:
        settings = Settings(
            tag,
            workers=args.workers,
            evaluator=args.evaluator,
            json=args.json,
            results=folder,
            grant=args.grant,
            no_sandbox=args.no_sandbox,
        )
        with Run(settings, artifacts) as run:
            try:
                yield run
            except (Unjudged, Refused) as error:
                remedy = "Mend that, and run this again."
                raise RunFailed(f"Nothing could be measured: {error}. {remedy}") from error


def show(run: Run, findings: Findings) -> None:
    run.say(findings.text)
    if run.settings.json:
        print(json.dumps(findings.fields))


def assess_command(args: argparse.Namespace) -> int:
    """Measure the artifact as it stands."""
    project = Project.from_args(args)
    with measuring_run(args, project.require_artifacts("measure")) as run:
        if args.metric:
            show(run, assess_metric(args, run))
        else:
            show(run, assess_cases(Suite.load(args, project, run), project.view.shown(run.files)))
    return 0


def assess_metric(args: argparse.Namespace, run: Run) -> Findings:
    judge = metric_judge(args, run)
    score = judge.score(run.files, None)
    remarks = judge.remarks(Version(run.files, score), final=False)
    fields = {"format": FORMAT, "score": score.value, **score.evidence}
    return Findings(f"{score.value:.6g}\n{remarks}", fields)


def assess_cases(suite: Suite, files: Files) -> Findings:
    """Run every case, and write cases.json and failures.txt."""
    results = suite.grader.assess(files, suite.material.cases, "assess")
    suite.grader.review(results.values())
    fields = {"format": FORMAT, "score": mean_credit(results), "cases": list_cases(suite, results)}

    folder = shared_settings().make_results() / ASSESSMENT
    folder.mkdir(exist_ok=True)
    cases_file = folder / "cases.json"
    cases_file.write_text(json.dumps(fields, indent=1) + "\n", encoding="utf-8")
    failures_file = folder / "failures.txt"
    failures_file.write_text(describe_failures(suite, results, files), encoding="utf-8")

    lines = [*summarise(suite, results), f"Failures: {failures_file}", f"By case:  {cases_file}"]
    return Findings("\n".join(lines), fields)


def list_cases(suite: Suite, results: Results) -> list[AssessedCase]:
    assertions = [each.name for each in suite.grader.criteria if not each.is_scorer]
    scorers = [each.name for each in suite.grader.criteria if each.is_scorer]
    held_out_ids = {case.id for case in suite.held_out}
    listed = []
    for case in suite.material.cases:
        result = results[case.id]
        marks = zip(assertions, result.marks, strict=True)
        assessed = AssessedCase(
            id=case.id,
            category=case.category,
            held_out=case.id in held_out_ids,
            passed=result.passed,
            credit=result.points / FULL,
            assertions={name: mark for name, mark in marks if mark is not None},
            scores=dict(zip(scorers, result.scores, strict=True)),
            reasons=list(result.reasons),
            output=result.output,
            note=result.note,
        )
        listed.append(assessed)
    return listed


def describe_failures(suite: Suite, results: Results, files: Files) -> str:
    """Whoever edits the artifact reads this, so it leaves out the held-out cases."""
    title = f"Failures of {', '.join(files)}"
    if suite.held_out:
        title += f", without the {len(suite.held_out)} held-out cases"
    analysis = analyse(suite.grader.criteria, suite.climbed, results)
    return plain(f"{title}\n\n{analysis}\n", lines=True)


def summarise(suite: Suite, results: Results) -> list[str]:
    evidence = gather_evidence(suite.grader.criteria, suite.material.cases, results)
    lines = [table({"passed": evidence}), ""]
    if suite.held_out:
        held_out = {case.id: results[case.id] for case in suite.held_out}
        rate = f"{mean_credit(held_out):.0f}%"
        if "scorers" not in evidence:
            rate = f"{sum(result.passed for result in held_out.values())}/{len(held_out)} {rate}"
        lines.append(f"Held out: {rate}")
    errors = describe_errors(results[case.id] for case in suite.climbed)
    if errors:
        lines.append(f"Errors:   {errors}")
    return lines


def compare_command(args: argparse.Namespace) -> int:
    """Say whether the second of two versions is better. One alone is compared with the artifact."""
    project = Project.from_args(args)
    if not args.second and not project.artifacts:
        raise InputError("There is only one file to compare. Give a second, or --artifact.")
    with measuring_run(args, project.artifacts or [Path(args.first)]) as run:
        if args.second:
            old = read_contender(args.first, run.files, project.view)
        else:
            old = Contender(", ".join(map(str, project.artifacts)), project.view.shown(run.files))
        new = read_contender(args.second or args.first, run.files, project.view)
        if args.metric:
            show(run, compare_by_metric(args, run, old, new))
        else:
            show(run, compare_by_cases(Suite.load(args, project, run), old, new))
    return 0


def read_contender(name: str, artifact: Files, view: View) -> Contender:
    return Contender(name, view.shown({**artifact, **read_variant(name, artifact, view)}))


def compare_by_metric(
    args: argparse.Namespace, run: Run, old: Contender, new: Contender
) -> Findings:
    unscored = Score(0)  # a verdict measures both afresh
    judge = metric_judge(args, run)
    verdict = judge.conclude(Version(old.files, unscored), Version(new.files, unscored))
    if verdict.score:
        run.say(judge.remarks(Version(new.files, verdict.score), final=True))
    return conclusion(verdict, old, new)


def compare_by_cases(suite: Suite, old: Contender, new: Contender) -> Findings:
    duel = Duel(suite.grader, old.files, new.files, suite.material.cases, "compare")
    verdict = settle(duel, generalise=False)
    suite.grader.review([*duel.old_runs[0].values(), *duel.new_runs[0].values()])

    gains = list(zip(duel.cases, duel.gains(), strict=True))
    fixed = [case.id for case, gain in gains if gain > 0]
    broken = [case.id for case, gain in gains if gain < 0]
    lines = [first_round_table(duel, old.name, new.name), ""]
    if fixed:
        lines.append(f"Fixed: {plain(', '.join(fixed))}")
    if broken:
        lines.append(f"Broken: {plain(', '.join(broken))}")
    overall = conclusion(verdict, old, new)
    lines.append(overall.text)
    return Findings("\n".join(lines), {**overall.fields, "fixed": fixed, "broken": broken})


def first_round_table(duel: Duel, old_name: str, new_name: str) -> str:
    before = gather_evidence(duel.grader.criteria, duel.cases, duel.old_runs[0])
    after = gather_evidence(duel.grader.criteria, duel.cases, duel.new_runs[0])
    if old_name == new_name:
        return table({"first": before, "second": after})
    return table({old_name: before, new_name: after})


def conclusion(verdict: Verdict, old: Contender, new: Contender) -> Findings:
    better = "better" if verdict.keep else "not reliably better"
    text = f"{new.name} is {better} than {old.name}: {verdict.reason}"
    figures = verdict.votes[0] if verdict.votes else {}  # none where a metric gave no number
    return Findings(text, {"format": FORMAT, "better": verdict.keep, **figures})
