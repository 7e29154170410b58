"""Copied as `sitecustomize`, so that every Python process of a test run imports the candidate.

An editable install leads back to the user's files, and a plain one to an old copy. Both are turned
to the scratch checkout here. Each source file that runs from the checkout is logged, so that the
gate need not take this on trust.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import json
import os
import re
import sys
from contextlib import suppress

TYPE_CHECKING = False  # importing typing would slow the start of every process
if TYPE_CHECKING:
    from typing import Any


class Redirect:
    """An import finder that asks the others, and swaps the project's files for the checkout's."""

    def __init__(self, root: str, scratch: str, installed: dict[str, str]) -> None:
        self.root = os.path.join(root, "")
        self.scratch = os.path.join(scratch, "")
        self.installed = installed  # a path under site-packages -> its path in the repository

    def counterpart(self, origin: str) -> str:
        """The checkout's copy of a file that an import found. Empty for another project's file."""
        *libraries, within_library = re.split(r"/(?:site|dist)-packages/", origin)
        if libraries:
            if within_library in self.installed:
                return self.scratch + self.installed[within_library]
            return ""
        origin = os.path.realpath(origin)
        if origin.startswith(self.root):
            return self.scratch + origin[len(self.root) :]
        return ""

    def ask_later_finders(self, name: str, path: Any, target: Any) -> Any:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path, target)
                if spec:
                    return spec
        return None

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = self.ask_later_finders(name, path, target)
        if not spec or not spec.origin or not spec.origin.endswith(".py"):
            return spec
        copy = self.counterpart(spec.origin)
        if not os.path.isfile(copy):
            return spec
        folders = spec.submodule_search_locations
        if folders is not None:
            # The old folder stays, for what git ignores: built extensions and generated modules.
            folders = [os.path.dirname(copy), *folders]
        return importlib.util.spec_from_file_location(
            name, copy, submodule_search_locations=folders
        )


def log_loading(kit: str, scratch: str, sources: list[str]) -> None:
    """From now on, log each source file of the checkout the first time that it runs."""
    unseen = {os.path.join(scratch, path): path for path in sources}
    basenames = tuple(os.path.basename(path) for path in unseen)

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "exec":
            return
        file = getattr(arguments[0], "co_filename", "")
        if not file.endswith(basenames):
            return
        with suppress(OSError, KeyError):
            path = unseen.pop(os.path.realpath(file))
            with open(os.path.join(kit, "events.jsonl"), "a", encoding="utf-8") as log:
                log.write(json.dumps({"event": "loaded", "path": path}) + "\n")

    sys.addaudithook(note)


def run_hidden_sitecustomize(kit: str) -> None:
    """The environment may have a `sitecustomize` of its own, which this one stands in front of."""
    later_folders = sys.path[sys.path.index(kit) + 1 :]
    hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", later_folders)
    if hidden and hidden.loader:
        hidden.loader.exec_module(importlib.util.module_from_spec(hidden))


def install(kit: str) -> None:
    with open(os.path.join(kit, "paths.json"), encoding="utf-8") as file:
        paths = json.load(file)
    sys.meta_path.insert(0, Redirect(paths["root"], paths["scratch"], paths["installed"]))
    log_loading(kit, paths["scratch"], paths["sources"])
    run_hidden_sitecustomize(kit)


if __name__ == "sitecustomize":
    install(os.path.dirname(__file__))
