"""The commands that measure and change nothing: `assess` and `compare`."""

import argparse
import json
from collections.abc import Iterator, Mapping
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
    read_text,
    temporary_folder,
)

from .analysis import analyse, gather_evidence, share_passed, table
from .assembly import Suite, metric_judge
from .duel import Duel, settle
from .grading import FORMAT, Results, describe_errors, pass_rate
from .project import Project
from .text import with_line_ends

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
    assertions: dict[str, bool]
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
def measuring_run(args: argparse.Namespace, artifact: Path) -> Iterator[Run]:
    """A run that is never begun, for its models and scratch copies. It leaves no branch or log."""
    tag = f"measure-{digest(str(artifact.resolve()))[:8]}"
    with temporary_folder() as folder:
        settings = Settings(tag, workers=args.workers, json=args.json, results=folder)
        with Run(settings, [artifact]) as run:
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
    if not project.artifact:
        remedy = "Give the file to measure, or see: improve-suite find"
        raise InputError(f"--artifact is missing. {remedy}")
    with measuring_run(args, project.artifact) as run:
        if args.metric:
            show(run, assess_metric(args, run))
        else:
            show(run, assess_cases(Suite.load(args, project, run), run.files, project.artifact))
    return 0


def assess_metric(args: argparse.Namespace, run: Run) -> Findings:
    judge = metric_judge(args, run)
    score = judge.score(run.files, None)
    remarks = judge.remarks(Version(run.files, score), final=False)
    fields = {"format": FORMAT, "score": score.value, **score.evidence}
    return Findings(f"{score.value:.6g}\n{remarks}", fields)


def assess_cases(suite: Suite, files: Files, artifact: Path) -> Findings:
    """Run every case, and write cases.json and failures.txt."""
    results = suite.grader.assess(files, suite.all_cases, "assess")
    suite.grader.review(results.values())
    fields = {"format": FORMAT, "score": pass_rate(results), "cases": list_cases(suite, results)}

    folder = shared_settings().make_results() / ASSESSMENT
    folder.mkdir(exist_ok=True)
    cases_file = folder / "cases.json"
    cases_file.write_text(json.dumps(fields, indent=1) + "\n", encoding="utf-8")
    failures_file = folder / "failures.txt"
    failures_file.write_text(describe_failures(suite, results, artifact), encoding="utf-8")

    lines = [*summarise(suite, results), f"Failures: {failures_file}", f"By case:  {cases_file}"]
    return Findings("\n".join(lines), fields)


def list_cases(suite: Suite, results: Results) -> list[AssessedCase]:
    names = [assertion.name for assertion in suite.grader.assertions]
    held_out_ids = {case.id for case in suite.held_out}
    listed = []
    for case in suite.all_cases:
        result = results[case.id]
        assessed = AssessedCase(
            id=case.id,
            category=case.category,
            held_out=case.id in held_out_ids,
            passed=result.passed,
            assertions=dict(zip(names, result.marks, strict=True)),
            output=result.output,
            note=result.note,
        )
        listed.append(assessed)
    return listed


def describe_failures(suite: Suite, results: Results, artifact: Path) -> str:
    """Whoever edits the artifact reads this, so it leaves out the held-out cases."""
    title = f"Failures of {artifact}"
    if suite.held_out:
        title += f", without the {len(suite.held_out)} held-out cases"
    analysis = analyse(suite.grader.assertions, suite.climbed, results)
    return plain(f"{title}\n\n{analysis}\n", lines=True)


def summarise(suite: Suite, results: Results) -> list[str]:
    evidence = gather_evidence(suite.grader.assertions, suite.all_cases, results)
    lines = [table({"passed": evidence}), ""]
    if suite.held_out:
        outcomes = [results[case.id].passed for case in suite.held_out]
        lines.append(f"Held out: {sum(outcomes)}/{len(outcomes)} {share_passed(outcomes):.0%}")
    errors = describe_errors(results[case.id] for case in suite.climbed)
    if errors:
        lines.append(f"Errors:   {errors}")
    return lines


def compare_command(args: argparse.Namespace) -> int:
    """Say whether the second of two versions is better. One alone is compared with the artifact."""
    project = Project.from_args(args)
    if args.second:
        old_name, new_name = args.first, args.second
    elif project.artifact:
        old_name, new_name = str(project.artifact), args.first
    else:
        raise InputError("There is only one file to compare. Give a second, or --artifact.")
    with measuring_run(args, project.artifact or Path(args.first)) as run:
        old = read_contender(old_name, run.files)
        new = read_contender(new_name, run.files)
        if args.metric:
            show(run, compare_by_metric(args, run, old, new))
        else:
            show(run, compare_by_cases(Suite.load(args, project, run), old, new))
    return 0


def read_contender(name: str, artifact: Files) -> Contender:
    """A file's text, put in the artifact's place."""
    ((path, current),) = artifact.items()
    return Contender(name, {path: with_line_ends(read_text(name), like=current)})


def compare_by_metric(
    args: argparse.Namespace, run: Run, old: Contender, new: Contender
) -> Findings:
    unscored = Score(0)  # the gate measures both afresh
    judge = metric_judge(args, run)
    verdict = judge.gate(Version(old.files, unscored), Version(new.files, unscored))
    return conclusion(verdict, old, new)


def compare_by_cases(suite: Suite, old: Contender, new: Contender) -> Findings:
    duel = Duel(suite.grader, old.files, new.files, suite.all_cases, "compare")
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
    before = gather_evidence(duel.grader.assertions, duel.cases, duel.old_runs[0])
    after = gather_evidence(duel.grader.assertions, duel.cases, duel.new_runs[0])
    if old_name == new_name:
        return table({"first": before, "second": after})
    return table({old_name: before, new_name: after})


def conclusion(verdict: Verdict, old: Contender, new: Contender) -> Findings:
    better = "better" if verdict.keep else "not reliably better"
    text = f"{new.name} is {better} than {old.name}: {verdict.reason}"
    return Findings(text, {"format": FORMAT, "better": verdict.keep, **verdict.votes[0]})
