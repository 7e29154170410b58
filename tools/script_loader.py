"""auto-improve in one file: the files of the package `improve`, and an importer for them.

Run it as a script, or put it beside a program and `import improve`. The loop is in
improve/loop/loop.py, below.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

HOME = Path(__file__).resolve().parent
FILES: dict[str, tuple[int, str]] = {}  # by path: the line of this script where it begins, and text


def add(path: str, text: str) -> None:
    FILES[path] = sys._getframe(1).f_lineno, text


class Importer:
    """Imports the package from FILES, as if its folder stood beside this script."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        for file in (f"{stem}/__init__.py", f"{stem}.py"):
            if file in FILES:
                spec = ModuleSpec(name, self, origin=str(HOME / file))  # type: ignore[arg-type]
                spec.loader_state = file
                spec.has_location = True
                if file.endswith("/__init__.py"):
                    spec.submodule_search_locations = []
                return spec
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        line, text = FILES[module.__spec__.loader_state]
        # The blank lines make a traceback point at the right line of this script.
        exec(compile("\n" * (line - 1) + text, __file__, "exec", dont_inherit=True), vars(module))

    def get_data(self, path: str) -> bytes:
        """For `pkgutil.get_data`."""
        return FILES[Path(path).relative_to(HOME).as_posix()][1].encode()


# The package's files go here.

sys.meta_path.insert(0, Importer())
if __name__ == "__main__":
    try:
        sys.exit(importlib.import_module("improve").main())
    except KeyboardInterrupt:  # while it loads
        sys.exit(130)
else:  # whoever imported this script gets the package in its place
    del sys.modules[__name__]
    sys.modules[__name__] = importlib.import_module("improve")
