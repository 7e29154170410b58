"""Lets a long search stop between two of its goals."""

from improve import Run, Spent


def check_budgets(run: Run) -> None:
    """Raise Spent if the run is to stop.

    The loop looks only between generations, and one of those may search many goals in vain.
    """
    run.calls.afford(0)
    stop_file = run.settings.results / f"{run.settings.tag}.stop"
    if stop_file.exists():
        stop_file.unlink()
        raise Spent("stop-file")
