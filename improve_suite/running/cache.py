"""The results that a run has already paid for."""

import json
import threading
from contextlib import suppress
from pathlib import Path

from improve import Files, digest
from improve_suite.running.grader import FORMAT, Result


class Cache:
    """The latest result of every version on every case that it ran.

    Each is appended to a file of JSON lines as it arrives. A line holds a version's files, or one
    result of a version on an earlier line. Held-out cases never enter the cache.
    """

    def __init__(self, path: Path, suite: str) -> None:
        """Load the file, passing over the lines of another suite and any that a kill cut short."""
        self.path = path
        self.suite = suite
        self.lock = threading.Lock()
        self.versions: dict[str, Files] = {}  # by the digest of the files
        self.results: dict[str, dict[str, Result]] = {}  # by that digest, then by case id
        if path.exists():
            for line in path.read_bytes().split(b"\n"):
                with suppress(ValueError, LookupError, TypeError):
                    self.load_line(line)

    def load_line(self, line: bytes) -> None:
        entry = json.loads(line)
        if entry["format"] != FORMAT or entry["suite"] != self.suite:
            return
        if "files" in entry:
            self.add_version(entry["version"], entry["files"])
        else:
            self.results[entry["version"]][entry["case"]] = Result(**entry["result"])

    def add_version(self, version: str, files: Files) -> None:
        self.versions[version] = files
        self.results[version] = {}

    def get(self, files: Files) -> dict[str, Result]:
        """A copy of a version's results, by case id."""
        with self.lock:
            return dict(self.results.get(digest(dict(files)), {}))

    def put(self, files: Files, case_id: str, result: Result) -> None:
        version = digest(dict(files))
        head = {"format": FORMAT, "suite": self.suite, "version": version}
        # The line end comes first, so that an entry never joins one that a kill cut short.
        with self.lock, self.path.open("a", encoding="utf-8") as file:
            if version not in self.versions:
                self.add_version(version, files)
                file.write("\n" + json.dumps({**head, "files": dict(files)}))
            self.results[version][case_id] = result
            file.write("\n" + json.dumps({**head, "case": case_id, "result": vars(result)}))
