"""A Word file or a notebook as it was before --apply. The state has only its text."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from pathlib import Path

from improve.text.files import write_whole


class Backups:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def files_for(self, path: str) -> tuple[Path, Path]:
        return self.folder / path, self.folder / f"{path}.sha256"

    def keep(self, path: str, before: bytes, after: bytes) -> None:
        backup, seal = self.files_for(path)
        backup.parent.mkdir(parents=True, exist_ok=True)
        seal.unlink(missing_ok=True)
        write_whole(backup, before)
        write_whole(seal, hashlib.sha256(after).hexdigest().encode())

    def before(self, path: str, now: bytes) -> bytes | None:
        """None where the file has been saved since, for that would be lost."""
        backup, seal = self.files_for(path)
        with suppress(OSError):
            if seal.read_text() == hashlib.sha256(now).hexdigest():
                return backup.read_bytes()
        return None
