"""Run as a script beside a copy of the generator: turns `problems.json` into `mutations.json`."""

import importlib
import itertools
import json
from pathlib import Path

if __name__ == "__main__":
    generator, job = importlib.import_module("generator"), json.loads(Path("problems.json").read_bytes())
    budget = min(job["most"], generator.policy.BUDGET * job["effort"])
    found = [
        [mutation._asdict() for mutation in itertools.islice(generator.propose(**problem), budget)]
        for problem in job["problems"]
    ]
    Path("mutations.json").write_text(json.dumps(found), encoding="utf-8")
