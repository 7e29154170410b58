"""Time the review page of a long document: writing it, opening it in Chromium, and one choice.

Run it with: python bench/page.py. The words are made up, and no model is called.
"""

import os
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / folder) for folder in ("", "tests", "tests/page", "tools")]

from page_kit import held, keep, make_run  # noqa: E402
from playwright.sync_api import sync_playwright  # noqa: E402
from screenshot import launch  # noqa: E402
from wide_kit import page as made_up_page  # noqa: E402

import improve  # noqa: E402

WORDS, EDITS, RUNS = 13_000, 300, 5
# The second frame begins once the first is on the screen.
PAINTED = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
OPEN = f"{PAINTED}.then(() => performance.now())"
CHOOSE = f"""async () => {{
  const start = performance.now();
  document.querySelector(".reject").click();
  await {PAINTED};
  return performance.now() - start;
}}"""


def main() -> None:
    text = made_up_page(WORDS, EDITS)
    quotes = re.findall(r"\w+ maybe-\d+ \w+", text)
    edits = [(keep if n % 10 else held)(f"edit {n}", q, "plain") for n, q in enumerate(quotes)]
    path = make_run({"long.md": text}, edits)
    with improve.Run(improve.Settings("t")) as run:
        start = time.process_time()
        run.say_what_is_next()
        writing = time.process_time() - start
    empty = Path("empty.html").resolve()
    empty.write_text("<p>Nothing.</p>")
    starting, opening, working, choosing = [], [], [], []
    with sync_playwright() as playwright:
        browser = launch(playwright)
        for _ in range(RUNS):
            page = browser.new_page()
            page.goto(empty.as_uri())  # the browser's own start is timed apart
            starting.append(page.evaluate(OPEN))
            meter = page.context.new_cdp_session(page)
            meter.send("Performance.enable", {"timeDomain": "threadTicks"})
            page.goto(path.as_uri())
            opening.append(page.evaluate(OPEN))
            metrics = meter.send("Performance.getMetrics")["metrics"]
            working += [1000 * each["value"] for each in metrics if each["name"] == "ThreadTime"]
            choosing.append(page.evaluate(CHOOSE))
            assert page.locator(".card").count() == len(edits)
            page.close()
    print(f"{len(text.split()):,} words, {len(edits)} edits, {path.stat().st_size // 1000} kB")
    print(f"Writing it: {writing:.2f} s of CPU")
    figures = {
        "An empty page first": starting,
        "Opening it": opening,
        "The page's CPU for that": working,
        "One choice": choosing,
    }
    for name, times in figures.items():
        print(f"{name}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
        os.chdir(ROOT)
