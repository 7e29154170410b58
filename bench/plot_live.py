"""Measure the plot's CPU use at rest, and how soon it shows a new row.

It needs what `.ci/plot` installs and builds.
"""

import os
import random
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/plot"))

from plot_screen import HEIGHT, WIDTH, Screen, until, virtual_screen

IDLE_SECONDS = 10
APPENDS = 10
LOG_HEADER = "iteration\tscore\tstatus\tdescription\n"


def cpu_seconds(pid: int) -> float:
    """User and system time, over all of the process's threads."""
    _, _, after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")
    user_ticks, system_ticks = after_name.split()[11:13]
    return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")


def cpu_at_rest(pid: int) -> float:
    """The share of one core that the process uses while nothing happens."""
    time.sleep(1)
    before = cpu_seconds(pid)
    time.sleep(IDLE_SECONDS)
    return (cpu_seconds(pid) - before) / IDLE_SECONDS


def row(iteration: int) -> str:
    """A made-up row. Of the rows after the baseline, a tenth are keeps."""
    score: float = iteration
    if iteration == 0:
        status = "baseline"
    elif iteration % 10 == 0:
        status = "keep"
    else:
        status = "discard"
        score *= random.uniform(0.5, 1)
    return f"{iteration}\t{score:.10g}\t{status}\tedit number {iteration}\n"


def delay(screen: Screen, log: Path, iteration: int) -> float:
    """The seconds from appending a row to the first change on the screen."""
    before = screen.settled()
    time.sleep(random.uniform(0, 0.3))  # so as not to fall into step with the plot's polling
    start = time.monotonic()
    with log.open("a") as file:
        file.write(row(iteration))
    until(lambda: screen.pixels() != before)
    return time.monotonic() - start


def measure(rows: int, scale: int) -> str:
    """One line of the table, for a log of so many rows on a screen of this scale."""
    with virtual_screen(scale) as screen:
        log = screen.folder / "bench.tsv"
        log.write_text(LOG_HEADER + "".join(row(iteration) for iteration in range(rows)))
        idle = cpu_at_rest(screen.plot(log).pid)
        delays = [1000 * delay(screen, log, rows + n) for n in range(APPENDS)]
    times = f"{statistics.median(delays):.0f} ms | {max(delays):.0f} ms"
    return f"| {rows:,} | {WIDTH * scale} × {HEIGHT * scale} | {idle:.1%} | {times} |"


def main() -> None:
    random.seed(0)
    print("| Rows | Pixels | CPU at rest | New row shown, median | Slowest |")
    print("|---|---|---|---|---|")
    for scale in (1, 2):
        for rows in (20, 10_000):
            print(measure(rows, scale), flush=True)


if __name__ == "__main__":
    main()
