"""A virtual screen of its own for the plot's window, and ways to look at it. Needs Xvfb, xdotool and xprop."""

import os
import struct
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

PLOT = Path(__file__).parents[2] / "plot/target/release/plot"


def until(condition: Callable[[], object], seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"nothing happened on the screen in {seconds} s")
        time.sleep(0.005)


class Screen:
    def __init__(self, stack: ExitStack, scale: int) -> None:
        self.stack, self.folder = stack, Path(stack.enter_context(TemporaryDirectory()))
        self.env = dict(os.environ)
        size = f"{1000 * scale}x{600 * scale}x24"
        server = self.start(
            "Xvfb", "-displayfd", "1", "-noreset", "-nolisten", "tcp", "-screen", "0", size, "-fbdir", self.folder
        )
        assert server.stdout
        number = server.stdout.readline().strip()
        assert number, "Xvfb did not start"
        self.env["DISPLAY"] = f":{number}"
        dpi = f"Xft.dpi: {96 * scale}"
        self.run("xprop", "-root", "-format", "RESOURCE_MANAGER", "8s", "-set", "RESOURCE_MANAGER", dpi)
        self.run("xdotool", "mousemove", 1, 1)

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
        until(lambda: len(set(self.pixels()[::4])) > 20)
        self.settled()
        return process

    def pixels(self) -> bytes:
        """Four bytes to a pixel: blue, green, red and one unused. Xvfb keeps them in a file in the XWD format."""
        data = (self.folder / "Xvfb_screen0").read_bytes()
        header = struct.unpack_from(">25I", data)
        return data[header[0] + 12 * header[19] :]

    def settled(self) -> bytes:
        """The picture, once it has stopped changing."""
        before = b""
        while (now := self.pixels()) != before:
            before = now
            time.sleep(1)  # longer than a frame takes on a busy machine
        return now


@contextmanager
def virtual_screen(scale: int = 1) -> Iterator[Screen]:
    """A screen that the plot's window just fills, with `scale` pixels to each logical pixel."""
    with ExitStack() as stack:
        yield Screen(stack, scale)
