"""The plot's real window, on a virtual screen. These need the release build, so `.ci/plot` runs them by name."""

import subprocess
import threading
from pathlib import Path

import pytest
from plot_screen import PLOT, until, virtual_screen

SAMPLE = Path(__file__).parents[2] / "results/sample.tsv"
GREEN, GOLD = (0x84, 0xDC, 0x3D), (0x43, 0xC0, 0xF5)  # as the screen holds them, blue first


@pytest.fixture
def screen():
    with virtual_screen() as screen:
        yield screen


def on_chart(pixels, colour, scale=1):
    """The middle one of the pixels of this colour between the legend and the footer, if there are any."""
    width = 1000 * scale
    chart = range(120 * scale * width, 480 * scale * width)
    found = [n for n in chart if pixels[4 * n] == colour[0] and tuple(pixels[4 * n : 4 * n + 3]) == colour]
    return divmod(found[len(found) // 2], width)[::-1] if found else None


def test_the_window_follows_a_real_climb(screen, repo, service):
    go_on = threading.Event()
    service.script = lambda request: None if request.kind != "proposal" or go_on.wait(60) else "too late"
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
    assert f"score: {repo.rows()[-1]['score']}\nbetter: higher\nkeeps: 3\n" in dump
    assert dump.endswith("verdict: improved\n")


@pytest.mark.parametrize("scale", [1, 2])
def test_an_appended_row_is_drawn_and_can_be_pointed_at(tmp_path, scale):
    (log := tmp_path / "t.tsv").write_text("iteration\tscore\tstatus\tdescription\n0\t5\tbaseline\tthe original\n")
    with virtual_screen(scale) as screen:
        screen.plot(log)
        until(lambda: (pixels := screen.pixels())[-4:] == pixels[:4])  # the window fills the screen at either scale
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
    plot, before = screen.plot(SAMPLE), screen.pixels()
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
