"""Starts the installed commands, so that Ctrl-C while they load prints no traceback."""

import importlib


def launch(module: str) -> int:
    try:
        status: int = importlib.import_module(module).main()
    except KeyboardInterrupt:
        return 130
    return status


def improve() -> int:
    return launch("improve")


def suite() -> int:
    return launch("improve_suite.cli")


def evolve() -> int:
    return launch("improve_evolve.cli")


def voice() -> int:
    return launch("improve_voice.cli")


def prose() -> int:
    return launch("improve_prose.cli")
