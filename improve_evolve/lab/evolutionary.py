"""Puts the experiment's rival behind the same gate as the search, as a proposer."""

from dataclasses import dataclass
from pathlib import Path

from improve import Candidate, Sandbox, Version, read_text

from ..proposers.stubs import written
from ..shared.launch import generator_files, launch, or_fail
from ..shared.records import Effort, Measured, Records, diff
from .attempt import MODULE
from .cases import Problem

RIVAL = Path(__file__).with_name("rival")


@dataclass(frozen=True)
class Evolutionary:
    problem: Problem
    sandbox: Sandbox
    records: Records
    budget: int

    def __call__(self, champion: Version, n: int) -> list[Candidate]:
        name = self.problem.task.name
        mended, effort = self.breed(champion.files[MODULE])
        if not mended:
            self.records.add_unsolved(name, effort)
            return []
        changed = {MODULE: mended}
        patch = diff(champion.files, changed)
        self.records.add(name, f"Evolve {name}", patch, measured=Measured(search=effort))
        return [Candidate(f"Evolve {name}", files=changed)]

    def breed(self, text: str) -> tuple[str, Effort]:
        """The mended module, which is empty where the rival found nothing, and what it took."""
        generator = generator_files({})
        for file in RIVAL.glob("*.py"):
            generator[f"rival/{file.name}"] = read_text(file)
        task = self.problem.task
        with (
            or_fail("The evolutionary loop"),
            launch(self.sandbox, generator, "breed", **self.job(text)) as answer,
        ):
            mended = answer["best"]
            if mended and not task.is_repair:  # then it is only the function's expression
                mended = written(text, task.name, mended)
            return mended, Effort(candidates=answer["tried"])

    def job(self, text: str) -> dict[str, object]:
        """The arguments of the rival's `breed`."""
        problem = self.problem
        job: dict[str, object] = {"seed": repr(problem.public), "budget": self.budget}
        if problem.task.is_repair:
            broken = {
                "source": text,
                "name": problem.task.name,
                "failing": [tuple(case) for case in problem.failing],
                "passing": [tuple(case) for case in problem.passing],
            }
            job["broken"] = repr(broken)  # JSON would turn a result's tuple into a list
        else:
            job["missing"] = {"parameters": problem.task.parameters, "cases": problem.public}
        return job
