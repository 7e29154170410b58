"""The plot's real window, on a virtual screen.

These tests need the release build, so `.ci/plot` runs them by name.
"""

import subprocess
import threading
from pathlib import Path

import pytest
from plot_screen import PLOT, WIDTH, until, virtual_screen

SAMPLE = Path(__file__).parents[2] / "results/sample.tsv"
# As the screen holds them, blue first.
GREEN = bytes([0x84, 0xDC, 0x3D])
GOLD = bytes([0x43, 0xC0, 0xF5])
# The chart lies between the legend and the footer, in logical pixels from the top.
CHART_TOP = 120
CHART_BOTTOM = 480


@pytest.fixture
def screen():
    with virtual_screen() as screen:
        yield screen


def on_chart(pixels, colour, scale=1):
    """The (x, y) of the middle one of the chart's pixels of this colour, if there are any."""
    width = WIDTH * scale
    chart = range(CHART_TOP * scale * width, CHART_BOTTOM * scale * width)
    found = [n for n in chart if pixels.startswith(colour, 4 * n)]
    if not found:
        return None
    y, x = divmod(found[len(found) // 2], width)
    return x, y


def is_filled(screen):
    """Whether the window covers the screen, so that its first and last pixels are alike."""
    pixels = screen.pixels()
    return pixels[:4] == pixels[-4:]


def test_the_window_follows_a_real_climb(screen, repo, service):
    go_on = threading.Event()

    def hold_the_proposal(request):
        if request.kind == "proposal" and not go_on.wait(60):
            return "too late"
        return None

    service.script = hold_the_proposal
    screen.plot()
    waiting = screen.pixels()
    with repo.spawn("--max-iterations", 3) as climb:
        try:
            until(lambda: screen.pixels() != waiting and service.asked("proposal"))
            baseline = screen.settled()
        finally:
            go_on.set()
        assert climb.wait(60) == 0
    until(lambda: screen.pixels() != baseline)
    assert not on_chart(baseline, GREEN)
    assert on_chart(screen.settled(), GREEN)
    dump = subprocess.run([PLOT, "--dump"], capture_output=True, text=True, check=True).stdout
    rows = repo.rows()
    keeps = sum(int(row.get("edits", 1)) for row in rows if row["status"] == "keep")
    assert keeps >= 3
    assert f"score: {rows[-1]['score']}\nbetter: higher\nkeeps: {keeps}\n" in dump
    assert dump.endswith("verdict: improved\n")


@pytest.mark.parametrize("scale", [1, 2])
def test_an_appended_row_is_drawn_and_can_be_pointed_at(tmp_path, scale):
    log = tmp_path / "t.tsv"
    log.write_text("iteration\tscore\tstatus\tdescription\n0\t5\tbaseline\tthe original\n")
    with virtual_screen(scale) as screen:
        screen.plot(log)
        until(lambda: is_filled(screen))
        before = screen.settled()
        assert not on_chart(before, GOLD, scale)
        with log.open("a") as file:
            file.write("1\t\tcrash\tnothing could be judged\n")
        until(lambda: screen.pixels() != before)
        after = screen.settled()
        screen.run("xdotool", "mousemove", *on_chart(after, GOLD, scale))
        until(lambda: screen.pixels() != after)
        screen.run("xdotool", "mousemove", 1, 1)
        until(lambda: screen.pixels() == after)


def test_the_window_survives_any_size_and_closes_on_q(screen):
    plot = screen.plot(SAMPLE)
    before = screen.pixels()
    window = ("xdotool", "search", "--name", "auto-improve")
    for size in ((700, 420), (300, 590), (1, 1)):
        screen.run(*window, "windowsize", *size)
        assert screen.settled() != before
        assert plot.poll() is None
    screen.run(*window, "windowsize", 1000, 600)
    until(lambda: screen.pixels() == before)
    screen.run("xdotool", "key", "q")
    assert plot.wait(30) == 0


def test_an_awaited_file_that_is_no_log_ends_the_plot(screen, tmp_path, capfd):
    plot = screen.plot(tmp_path / "t.tsv")
    (tmp_path / "t.tsv").write_text("Dear diary\n")
    assert plot.wait(30) == 2
    assert "t.tsv is no run log" in capfd.readouterr().err
