"""Having the author reword some sentences in their own editor."""

from __future__ import annotations

import shlex
import shutil
import subprocess
import sys
from pathlib import PurePosixPath

from improve.base.errors import InputError, Refused
from improve.base.processes import temporary_folder
from improve.base.safe_text import brief, env_value, lf
from improve.text.files import read_text
from improve.text.pages import GAP, Page
from improve.text.patches import Patch, apply_patch
from improve.text.patterns import trailing_space
from improve.text.spans import Span, Splice, joined, with_line_ends_of


class Editor:
    """Remembers what was written, so that words which were refused can be mended, not retyped."""

    def __init__(self) -> None:
        self.drafts: dict[str, str] = {}  # by what was shown

    def reword(self, path: str, text: str, places: Patch) -> str:
        """The text, after the author has had the sentences at these places. Raises Refused."""
        page = Page(text)
        around = (page.sentences_around(start, max(end, start + 1)) for start, end, _ in places)
        spans = [Span(s.start, s.end - len(trailing_space(page[s]))) for s in joined(around)]
        if not spans:
            raise Refused("nothing is left of it in the text")
        shown = GAP.join(lf(page[span]) for span in spans) + "\n"
        self.drafts[shown] = run_editor(PurePosixPath(path).name, self.drafts.get(shown, shown))
        written = self.drafts[shown].removesuffix("\n").split(GAP)
        if len(written) != len(spans):
            raise Refused(f"the {len(spans)} passages must keep the [...] lines between them")
        patch = [
            Splice(span.start, span.end, with_line_ends_of(text, span, new))
            for span, new in zip(spans, written, strict=True)
        ]
        return apply_patch(text, patch)


def editor_command(platform: str = sys.platform) -> list[str]:
    """As in git, $VISUAL or $EDITOR may hold arguments too. Raises ValueError for a lone quote."""
    editor = env_value("VISUAL") or env_value("EDITOR")
    if platform != "win32":
        return shlex.split(editor or "vi")
    if shutil.which(editor):  # a path with spaces, which people there leave unquoted
        editor = f'"{editor}"'
    program, *arguments = (
        word.strip('"') for word in shlex.split(editor or "notepad", posix=False)
    )
    return [shutil.which(program) or program, *arguments]  # `code` is code.cmd


def run_editor(name: str, text: str) -> str:
    """What the author makes of a text. Raises Refused."""
    with temporary_folder() as folder:
        file = folder / name
        file.write_bytes(text.encode())
        try:
            subprocess.run([*editor_command(), file], check=True)
            return read_text(file)
        except (OSError, ValueError, InputError, subprocess.CalledProcessError) as error:
            raise Refused(f"the editor failed ({brief(str(error), 80)}); set EDITOR") from error
