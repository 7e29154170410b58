"""Measure the plot's CPU use at rest, and how soon it shows a new row. Needs what `.ci/plot` installs and builds."""

import os
import random
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/plot"))

from plot_screen import Screen, until, virtual_screen

IDLE_SECONDS = 10
APPENDS = 10


def cpu_seconds(pid: int) -> float:
    """User and system time, over all of the process's threads."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def row(iteration: int) -> str:
    """A made-up row. Of the rows after the baseline, a tenth are keeps."""
    status = "baseline" if iteration == 0 else "keep" if iteration % 10 == 0 else "discard"
    score = iteration * (random.uniform(0.5, 1) if status == "discard" else 1)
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


def main() -> None:
    random.seed(0)
    print("| Rows | Pixels | CPU at rest | New row shown, median | Slowest |\n|---|---|---|---|---|")
    for rows, scale in ((20, 1), (10_000, 1), (20, 2), (10_000, 2)):
        with virtual_screen(scale) as screen:
            log = screen.folder / "bench.tsv"
            log.write_text("iteration\tscore\tstatus\tdescription\n" + "".join(map(row, range(rows))))
            pid = screen.plot(log).pid
            time.sleep(1)
            used = cpu_seconds(pid)
            time.sleep(IDLE_SECONDS)
            idle = (cpu_seconds(pid) - used) / IDLE_SECONDS
            delays = [1000 * delay(screen, log, rows + n) for n in range(APPENDS)]
        times = f"{statistics.median(delays):.0f} ms | {max(delays):.0f} ms"
        print(f"| {rows:,} | {1000 * scale} × {600 * scale} | {idle:.1%} | {times} |", flush=True)


if __name__ == "__main__":
    main()
