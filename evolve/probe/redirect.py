"""Copied as `sitecustomize`, so that each Python process of a test run imports the scratch checkout.

An editable install leads back to the user's files, and a plain one to an old copy. Both are turned aside here, and
each source file that runs from the checkout is logged, so that the gate need not take this on trust.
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
    def __init__(self, root: str, scratch: str, installed: dict[str, str]) -> None:
        self.root, self.scratch, self.installed = os.path.join(root, ""), os.path.join(scratch, ""), installed

    def counterpart(self, origin: str) -> str:
        """The checkout's copy of a file that an import found; empty where it is not the project's."""
        library = re.split(r"/(?:site|dist)-packages/", origin)
        if len(library) > 1:
            return self.scratch + self.installed[library[-1]] if library[-1] in self.installed else ""
        origin = os.path.realpath(origin)
        return self.scratch + origin[len(self.root) :] if origin.startswith(self.root) else ""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        later = [finder for finder in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if not spec or not spec.origin or not spec.origin.endswith(".py"):
            return spec
        if not os.path.isfile(copy := self.counterpart(spec.origin)):
            return spec
        folders = spec.submodule_search_locations
        # The old folder stays second, for what git ignores: built extensions and generated modules.
        folders = None if folders is None else [os.path.dirname(copy), *folders]
        return importlib.util.spec_from_file_location(name, copy, submodule_search_locations=folders)


def install(kit: str) -> None:
    with open(os.path.join(kit, "paths.json"), encoding="utf-8") as file:
        paths = json.load(file)
    unseen = {os.path.join(paths["scratch"], path): path for path in paths["sources"]}

    basenames = tuple(os.path.basename(path) for path in unseen)

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec" and (name := getattr(arguments[0], "co_filename", "")).endswith(basenames):
            with suppress(OSError, KeyError):
                path = unseen.pop(os.path.realpath(name))
                with open(os.path.join(kit, "events.jsonl"), "a", encoding="utf-8") as log:
                    log.write(json.dumps({"event": "loaded", "path": path}) + "\n")

    sys.meta_path.insert(0, Redirect(paths["root"], paths["scratch"], paths["installed"]))
    sys.addaudithook(note)
    hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", sys.path[sys.path.index(kit) + 1 :])
    if hidden and hidden.loader:
        hidden.loader.exec_module(importlib.util.module_from_spec(hidden))


if __name__ == "sitecustomize":
    install(os.path.dirname(__file__))
