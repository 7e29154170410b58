"""Versions of the artifact that were written elsewhere, for `try` and `compare`."""

from pathlib import Path

from improve import Files, InputError, Refused, read_text
from improve_suite.base.text import with_line_ends
from improve_suite.base.views import Part, View
from improve_suite.prompts.chats import opens_as_chat


def read_variant(name: str, artifact: Files, view: View) -> Files:
    """The files that a variant replaces. Raises InputError where it is unclear which they are.

    Where there are several artifacts, a variant is a file named like one, or a folder of such.
    """
    given = Path(name).expanduser()
    if isinstance(view, Part):
        return read_part(given, view)
    if len(artifact) == 1:
        sources = dict.fromkeys(artifact, given)
    elif given.is_dir():
        sources = namesakes_in(given, artifact)
    else:
        sources = {namesake_of(given, artifact): given}
    if not sources or "" in sources:
        raise InputError(
            f"Cannot tell which of {', '.join(artifact)} is replaced by {name}. "
            "Give it the same name, in another folder."
        )
    return {
        path: with_line_ends(read_text(source), like=artifact[path])
        for path, source in sources.items()
    }


def read_part(variant: Path, part: Part) -> Files:
    """A variant is the prompt alone, or a copy of its file in which nothing else has changed."""
    text = read_text(variant)
    try:
        return part.whole(part.shown({part.path: with_line_ends(text, like=part.fixed)}))
    except Refused as error:
        is_a_copy = variant.suffix == Path(part.path).suffix != ".txt"
        if is_a_copy and not opens_as_chat(text):
            raise InputError(
                f"{variant} {error}. Give the prompt alone, as a .txt file."
            ) from error
    return part.whole({part.name: text.removesuffix("\n")})


def namesakes_in(folder: Path, artifact: Files) -> dict[str, Path]:
    """By artifact, the file that has its name: in the folder, or under its whole path."""
    found = {}
    for path in artifact:
        for source in (folder / Path(path).name, folder / path):
            if source.is_file() and namesake_of(source, artifact) == path:
                found[path] = source
    return found


def namesake_of(file: Path, artifact: Files) -> str:
    """The one artifact whose path ends most like this file's, or ""."""
    for length in range(1, len(file.parts) + 1):
        ending = file.parts[-length:]
        alike = [path for path in artifact if Path(path).parts[-length:] == ending]
        if len(alike) == 1:
            return alike[0]
    return ""
