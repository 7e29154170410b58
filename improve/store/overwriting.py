"""Writing into the user's own files, so that each keeps its links, owner and attributes."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def overwrite_all(contents: Mapping[Path, bytes]) -> None:
    """Write all of the files, or leave them as they were. Raises OSError."""
    old = {path: path.read_bytes() for path in contents if path.exists()}
    for path in old:
        # The system lets root write to a read-only file, but its owner meant it to be left alone.
        if not (path.stat().st_mode & WRITABLE and os.access(path, os.W_OK)):
            raise PermissionError(errno.EACCES, f"{path.name} is read-only")
    begun = []
    try:
        for path, data in contents.items():
            begun.append(path)
            overwrite(path, data)
    except OSError:
        for path in begun:
            with suppress(OSError):
                if path in old:
                    overwrite(path, old[path])
                else:
                    path.unlink()
        raise


def overwrite(path: Path, data: bytes) -> None:
    """The file is not emptied first, so on a full disk its old content can still be put back."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("r+b" if path.exists() else "xb") as file:
        file.write(data)
        file.truncate()
        file.flush()
        os.fsync(file.fileno())
