"""Reading the author's answers: a key on a terminal, and a line from a pipe."""

from __future__ import annotations

import os
import sys

from improve.reporting.console import Console

END_OF_INPUT = ("", "\x04", "\x1a")  # a closed terminal, Ctrl-D, and Ctrl-Z on Windows


def ask(console: Console, question: str) -> str | None:
    """The answer, in lower case. It is empty for Enter, and None at the end of the input."""
    if not sys.stdin.isatty():
        console.write(question + "\n")
        line = sys.stdin.readline()
        return line.strip().lower() if line else None
    key = ""
    try:
        key = read_key(console, question)
    finally:
        console.say(key if len(key) == 1 and key.isalpha() else " ")
    return None if key in END_OF_INPUT else key.strip().lower()


if sys.platform == "win32":

    def read_key(console: Console, question: str) -> str:
        import msvcrt

        console.write(question)
        key = msvcrt.getwch()
        if key == "\x03":
            raise KeyboardInterrupt
        return key + msvcrt.getwch() if key in "\x00\xe0" else key  # an arrow sends two

else:

    def read_key(console: Console, question: str) -> str:
        import termios
        import tty

        terminal = sys.stdin.fileno()
        before = termios.tcgetattr(terminal)
        try:
            # What was typed ahead is discarded, so that no key decides on an unseen edit.
            tty.setcbreak(terminal, termios.TCSAFLUSH)
            console.write(question)
            # All that one key sends: the up arrow's ESC [ A must not count as an A.
            return os.read(terminal, 64).decode(errors="replace")
        finally:
            termios.tcsetattr(terminal, termios.TCSADRAIN, before)
