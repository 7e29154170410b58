"""A fixed program in the place of a coding agent, so that the example needs no model.

It sets one price, and then runs whichever of the project's scripts AGENTS.md names.
"""

import re
import subprocess
import sys
from pathlib import Path

task = sys.stdin.read()
price = re.search(r"\d+\.\d\d", task)[0]
prices = dict(line.split(",") for line in Path("prices.csv").read_text().splitlines())
prices[next(item for item in prices if item in task.lower())] = price
Path("prices.csv").write_text("".join(f"{item},{cost}\n" for item, cost in prices.items()))

for script in Path().glob("*.py"):
    if script.name in Path("AGENTS.md").read_text():
        subprocess.run([sys.executable, script], check=True)
