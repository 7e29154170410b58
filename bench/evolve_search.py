"""How fast the search screens candidates, on the exam's small modules.

Run it with: python bench/evolve_search.py
"""

import resource
import time

from improve_evolve.judge import marks
from improve_evolve.judge.exam import Exam, load_tasks, marks_of
from improve_evolve.shared.environment import default_sandbox


def cpu_seconds() -> float:
    """What this process and its finished children have used so far."""
    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def main() -> None:
    exam = Exam(load_tasks("exam"), default_sandbox())
    start = time.monotonic()
    start_cpu = cpu_seconds()
    trials = exam.trials({})
    seconds = time.monotonic() - start
    cpu = cpu_seconds() - start_cpu

    for trial in trials:
        repair = "not solved"
        if trial.solved:
            repair = "+".join(trial.repair.operators)
        print(f"{trial.task.name:14} {len(trial.tried):5} {repair}")
    print(marks.describe(marks_of(trials)))
    total = sum(len(trial.tried) for trial in trials)
    print(
        f"{total} candidates, with tracing and start-up: "
        f"{total / seconds:.0f} a second, {total / cpu:.0f} a CPU second"
    )


if __name__ == "__main__":
    main()
