"""The words to speak, and the marks that may stand between them: [pause 0.4], and tags such as [curious]."""

import itertools
import re
import subprocess
import tempfile
import unicodedata
from pathlib import Path

from improve import InputError, Refused, read_text

# A closed list, because a voice may read out a tag that it does not know, which would add a word.
TAGS = ("calm", "cheerful", "curious", "excited", "happy", "sad", "serious", "thoughtful", "warmly", "whispers")
SHORTEST_PAUSE, LONGEST_PAUSE = 0.1, 2.0
PAUSE = re.compile(r"(?<!\S)\[pause ([0-9]+(?:\.[0-9]+)?)\](?!\S)")
TAG = re.compile(rf"(?<!\S)\[(?:{'|'.join(TAGS)})\](?!\S)")
# Piper takes [[...]] for phonemes, and ElevenLabs takes [...] and <...> for directions.
MARKUP = re.compile(r"\[[^\]\n]{0,40}\]?|\]|</?[A-Za-z][^<>]{0,80}>")
ABBREVIATION = re.compile(r"\W*(?:(?:\w\.)+|(?:Mr|Mrs|Ms|Dr|Prof|St|Mt|No|vs|approx|Fig)\.)")
INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u00ad\u200b\ufeff\ud800-\udfff]")
CLOSERS = "\"'”’)»"


def tidy(text: str) -> str:
    """One space between words, and one blank line between paragraphs."""
    text = unicodedata.normalize("NFC", INVISIBLE.sub("", text))
    return "\n\n".join(" ".join(part.split()) for part in re.split(r"\n\s*\n", text) if part.strip())


def unmarked(text: str) -> str:
    return tidy(TAG.sub("", PAUSE.sub("", text)))


def count_words(text: str) -> int:
    return sum(any(map(str.isalnum, word)) for word in unmarked(text).split())


def check_marks(text: str) -> None:
    """Raise Refused for a pause out of range, or for anything in brackets that is no mark."""
    for pause in PAUSE.finditer(text):
        if not SHORTEST_PAUSE <= float(pause[1]) <= LONGEST_PAUSE:
            raise Refused(f"{pause[0]} is out of range; use {SHORTEST_PAUSE:g} to {LONGEST_PAUSE:g} seconds")
    if stray := MARKUP.search(unmarked(text)):
        raise Refused(
            f"{stray[0]} is neither a word nor a mark; remove it, or put [pause 0.4] or a known tag between spaces"
        )


def check_words(script: str, text: str) -> None:
    """Raise Refused unless the two have the same words and punctuation, once tags and pauses are removed."""
    wanted, found = (f"{unmarked(side)} [end]".split() for side in (script, text))
    for expected, word in zip(wanted, found, strict=False):
        if word != expected:
            raise Refused(f"`text` has {word!r} where the script has {expected!r}; keep the script's words, or drop it")


def breaks(text: str) -> dict[int, str]:
    """Where a speaker may pause in an unmarked text: the offset of each gap after a "sentence" or a "clause"."""
    found = {}
    for match in re.finditer(r"(\S+)(\s+)(?=(\S))", text):
        word, gap, following = match[1].rstrip(CLOSERS), match[2], match[3]
        stops = word.endswith((".", "!", "?", "…", "。")) and not ABBREVIATION.fullmatch(word)
        if word.endswith((",", ";", ":", "—", "–")):
            found[match.end(1)] = "clause"
        elif "\n" in gap or (stops and not following.islower()):
            found[match.end(1)] = "sentence"
    return found


def sentences(text: str) -> list[str]:
    bare = unmarked(text)
    ends = [0, *(at for at, kind in breaks(bare).items() if kind == "sentence"), len(bare)]
    return [bare[start:end].strip() for start, end in itertools.pairwise(ends)]


def with_pauses(text: str, kind: str, seconds: float) -> str:
    """Set the pause after every sentence, or every clause; 0 removes them. Other marks stay."""
    bare, pieces = unmarked(text), []
    places = {len(bare[:at].split()) for at, found in breaks(bare).items() if found == kind}
    words = 0
    for token in re.findall(r"\n\n|\[pause \S+|\S+", text):
        is_word = token != "\n\n" and not PAUSE.match(token) and not TAG.match(token)
        words += is_word
        if not (words in places and PAUSE.match(token)):
            pieces.append(token)
        if is_word and words in places and seconds:
            pieces.append(f"[pause {seconds:g}]")
    return tidy(" ".join(pieces))


def accept(text: str, source: str) -> str:
    """A script in tidy form. Raises InputError where it cannot be spoken."""
    if not count_words(text := tidy(text)):
        raise InputError(f"{source} has no words to speak. Write the note first.")
    try:
        check_marks(text)
    except Refused as fault:
        raise InputError(f"In {source}, {fault}.") from fault
    return text


def read_script(source: str) -> tuple[str, Path]:
    """Read FILE, or git's BRANCH:FILE. Returns the script, and the file's place in the checkout."""
    revision, _, name = source.partition(":")
    if Path(source).exists() or not (revision and name) or Path(source).drive:
        return accept(read_text(source), source), Path(source)

    def git(*args: str) -> bytes:
        done = subprocess.run(["git", *args], capture_output=True, check=False)
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().split("\n")[0].rstrip(".")
            raise InputError(f"Cannot read {source} ({said}). Give a file, or BRANCH:FILE as `git show` takes it.")
        return done.stdout

    root = Path() if name.startswith(("./", "../")) else Path(git("rev-parse", "--show-cdup").decode().strip())
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, "script")).write_bytes(git("cat-file", "blob", "--", source))
        try:
            return accept(read_text(copy), source), root / name
        except InputError as error:
            raise InputError(str(error).replace(str(copy), source)) from error
