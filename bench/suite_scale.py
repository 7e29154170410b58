"""How the suite's own work grows with the number of cases.

    python bench/suite_scale.py

Each row is a whole climb of one iteration: the split, the baseline, the critique, the guards, one
candidate, the gate and the verdict. The cases and the mutator are scripted, and cost nothing.
"""

import contextlib
import io
import json
import random
import time

from improve_suite import optimize

SIZES = (500, 5_000, 50_000)


def mutator(prompt: str) -> str:
    edit = {"find": "Answer.", "replace": "Answer well."}
    return json.dumps({"candidates": [{"description": "ask for more", "edits": [edit]}]})


def seconds_for(size: int) -> float:
    dice = random.Random(0)

    def evaluate(text: str, case: object) -> float:
        return dice.uniform(0, 0.8) + (0.2 if "well" in text else 0)

    cases = [{"input": f"question number {n}", "expected": f"reply {n}"} for n in range(size)]
    start = time.process_time()
    with contextlib.redirect_stderr(io.StringIO()):
        result = optimize("Answer.", cases, evaluate, mutator=mutator, max_iterations=1)
    assert result.improved, "or the gate and the verdict were not both measured"
    return time.process_time() - start


def main() -> None:
    seconds_for(SIZES[0])  # so that no row pays for imports
    print("| Cases | CPU seconds | Milliseconds a case |")
    print("|---|---|---|")
    for size in SIZES:
        seconds = seconds_for(size)
        print(f"| {size:,} | {seconds:.2f} | {1000 * seconds / size:.2f} |", flush=True)


if __name__ == "__main__":
    main()
