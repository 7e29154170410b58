"""A virtual screen of its own for the plot's window, and ways to look at it.

It needs Xvfb, xdotool and xprop.
"""

import os
import struct
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

PLOT = Path(__file__).parents[2] / "plot/target/release/plot"
# The plot's window, in logical pixels.
WIDTH = 1000
HEIGHT = 600
BLANK_SHADES = 20  # a screen with more shades of blue than this shows smoothed text
XWD_COLOUR_BYTES = 12  # one entry of the colour table


def until(condition: Callable[[], object], seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"nothing happened on the screen in {seconds} s")
        time.sleep(0.005)


class Screen:
    def __init__(self, stack: ExitStack, scale: int) -> None:
        self.stack = stack
        self.folder = Path(stack.enter_context(TemporaryDirectory()))
        self.env = dict(os.environ)
        self.env["DISPLAY"] = self.start_server(scale)
        dpi = f"Xft.dpi: {96 * scale}"
        resources = "RESOURCE_MANAGER"
        self.run("xprop", "-root", "-format", resources, "8s", "-set", resources, dpi)
        self.run("xdotool", "mousemove", 1, 1)

    def start_server(self, scale: int) -> str:
        """Start Xvfb on a free display, and return the display's name."""
        options = ["-displayfd", "1", "-noreset", "-nolisten", "tcp"]
        size = f"{WIDTH * scale}x{HEIGHT * scale}x24"
        server = self.start("Xvfb", *options, "-screen", "0", size, "-fbdir", self.folder)
        assert server.stdout
        number = server.stdout.readline().strip()
        assert number, "Xvfb did not start"
        return f":{number}"

    def start(self, *command: str | Path) -> subprocess.Popen[str]:
        """Start a process that ends with the screen."""
        process = subprocess.Popen(command, env=self.env, stdout=subprocess.PIPE, text=True)
        self.stack.enter_context(process)
        self.stack.callback(process.terminate)
        return process

    def run(self, *command: object) -> None:
        subprocess.run([str(word) for word in command], env=self.env, check=True, timeout=30)

    def plot(self, *args: str | Path) -> subprocess.Popen[str]:
        """Start the plot, and wait for its first picture."""
        process = self.start(PLOT, *args)
        until(lambda: len(set(self.pixels()[::4])) > BLANK_SHADES)
        self.settled()
        return process

    def pixels(self) -> bytes:
        """Four bytes to a pixel: blue, green, red and one unused."""
        # Xvfb keeps them in an XWD file, after a header and a table of colours.
        data = (self.folder / "Xvfb_screen0").read_bytes()
        header = struct.unpack_from(">25I", data)
        header_bytes = header[0]
        colours = header[19]
        return data[header_bytes + XWD_COLOUR_BYTES * colours :]

    def settled(self) -> bytes:
        """The picture, once it has stopped changing."""
        before = self.pixels()
        while True:
            time.sleep(1)  # longer than a frame takes on a busy machine
            now = self.pixels()
            if now == before:
                return now
            before = now


@contextmanager
def virtual_screen(scale: int = 1) -> Iterator[Screen]:
    """A screen that the plot's window just fills, with `scale` pixels to each logical pixel."""
    with ExitStack() as stack:
        yield Screen(stack, scale)
