"""How fast the search screens candidates, on the exam's small modules: python bench/evolve_search.py"""

import resource
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from evolve.judge.exam import Exam, load_tasks, marks
from evolve.shared.sandbox import Sandbox, search_path


def cpu() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


# Outside bubblewrap, since the system does not add the CPU time of a sandbox to ours.
exam = Exam(load_tasks("exam"), Sandbox(search_path()))
start, start_cpu = time.monotonic(), cpu()
trials = exam.trials({})
seconds, used = time.monotonic() - start, cpu() - start_cpu
for trial in trials:
    repair = "+".join(trial.tried[-1].operators) if trial.solved else "not solved"
    print(f"{trial.task.name:14} {len(trial.tried):5} {repair}")
total = sum(len(trial.tried) for trial in trials)
print(Exam.describe(marks(trials)))
print(f"{total} candidates, with tracing and start-up: {total / seconds:.0f} a second, {total / used:.0f} a CPU second")
