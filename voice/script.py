"""The words to speak, and the marks that may stand between them.

A mark is a pause, such as [pause 0.4], or a tag, such as [curious].
"""

import itertools
import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Literal

from improve import InputError, Refused, RunFailed, read_text, run_git, temporary_folder

Break = Literal["sentence", "clause"]

# A closed list, because a voice may read out a tag that it does not know, which would add a word.
TAGS = (
    "calm",
    "cheerful",
    "curious",
    "excited",
    "happy",
    "sad",
    "serious",
    "thoughtful",
    "warmly",
    "whispers",
)
SHORTEST_PAUSE = 0.1
LONGEST_PAUSE = 2.0
PAUSE = re.compile(
    r"""
    (?<!\S)                                       # a mark stands between spaces
    \[ pause [ ] ( [0-9]+ (?: \.[0-9]+ )? ) \]    # [pause 0.4]
    (?!\S)
    """,
    re.VERBOSE,
)
TAG = re.compile(rf"(?<!\S)\[(?:{'|'.join(TAGS)})\](?!\S)")
# Piper takes [[...]] for phonemes, and ElevenLabs takes [...] and <...> for directions.
MARKUP = re.compile(
    r"""
      \[ [^\]\n]{0,40} \]?            # [Name], or a bracket that is never closed
    | \]                              # a bracket that was never opened
    | < /? [A-Za-z] [^<>]{0,80} >     # <break time="1s" />
    """,
    re.VERBOSE,
)
ABBREVIATION = re.compile(
    r"""
    \W*                                                      # an opening quote or bracket
    (?: (?: \w\. )+                                          # J. or e.g.
      | (?: Mr|Mrs|Ms|Dr|Prof|St|Mt|No|vs|approx|Fig ) \.    # Dr.
    )
    """,
    re.VERBOSE,
)
INVISIBLE = re.compile(
    r"""
      \x1b \[ [0-9;]* m           # a terminal's colour code: ESC [32m
    | [\x00-\x08\x0e-\x1b\x7f]    # a control character that is no white space
    | [\u00ad\u200b\ufeff]        # a soft hyphen, a zero-width space or a byte order mark
    | [\ud800-\udfff]             # half of a surrogate pair
    """,
    re.VERBOSE,
)
TOKEN = re.compile(
    r"""
      \n\n               # the gap between two paragraphs
    | \[pause [ ] \S+    # [pause 0.4]
    | \S+                # a word, or a tag
    """,
    re.VERBOSE,
)
WORD_AND_GAP = re.compile(r"(?P<word>\S+)(?P<gap>\s+)(?=(?P<next_letter>\S))")
# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese, which put no space between words.
UNSPACED = re.compile(r"[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
CLOSERS = "\"'”’)»"
CLAUSE_ENDS = (",", ";", ":", "—", "–")
SENTENCE_ENDS = (".", "!", "?", "…", "。")


def tidy(text: str) -> str:
    """One space between words, and one blank line between paragraphs."""
    text = unicodedata.normalize("NFC", INVISIBLE.sub("", text))
    paragraphs = [part for part in re.split(r"\n\s*\n", text) if part.strip()]
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)


def unmarked(text: str) -> str:
    return tidy(TAG.sub("", PAUSE.sub("", text)))


def is_spoken(word: str) -> bool:
    return any(character.isalnum() for character in word)


def count_words(text: str) -> int:
    """The words that a voice would say. Marks and lone punctuation do not count."""
    return sum(is_spoken(word) for word in unmarked(text).split())


def has_countable_words(text: str) -> bool:
    """Whether `count_words` is within a tenth or so. "1,250" is several words, as is Chinese."""
    bare = unmarked(text)
    uncounted = sum(max(0, sum(map(str.isdigit, word)) - 1) for word in bare.split())
    uncounted += len(UNSPACED.findall(bare))
    return uncounted <= count_words(text) / 10


def check_marks(text: str) -> None:
    """Raise Refused for a pause out of range, or for anything in brackets that is no mark."""
    for pause in PAUSE.finditer(text):
        if not SHORTEST_PAUSE <= float(pause[1]) <= LONGEST_PAUSE:
            raise Refused(
                f"{pause[0]} is out of range; use {SHORTEST_PAUSE:g} to {LONGEST_PAUSE:g} seconds"
            )
    if stray := MARKUP.search(unmarked(text)):
        raise Refused(
            f"{stray[0]} is neither a word nor a mark; "
            "remove it, or put [pause 0.4] or a known tag between spaces"
        )


def check_words(script: str, text: str) -> None:
    """Raise Refused unless the two have the same words and punctuation, marks aside."""
    # "[end]" makes a text that stops early, or runs on, differ at a word that can be named.
    wanted = [*unmarked(script).split(), "[end]"]
    found = [*unmarked(text).split(), "[end]"]
    for expected, word in zip(wanted, found, strict=False):
        if word != expected:
            raise Refused(
                f"`text` has {word!r} where the script has {expected!r}; "
                "keep the script's words, or drop it"
            )


def ends_sentence(word: str, next_letter: str) -> bool:
    if not word.endswith(SENTENCE_ENDS) or ABBREVIATION.fullmatch(word):
        return False
    return not next_letter.islower()


def breaks(text: str, kind: Break) -> list[int]:
    """Where a speaker may pause in an unmarked text: the offset of each gap of this kind."""
    offsets: dict[Break, list[int]] = {"clause": [], "sentence": []}
    for match in WORD_AND_GAP.finditer(text):
        word = match["word"].rstrip(CLOSERS)
        if word.endswith(CLAUSE_ENDS):
            offsets["clause"].append(match.start("gap"))
        elif "\n" in match["gap"] or ends_sentence(word, match["next_letter"]):
            offsets["sentence"].append(match.start("gap"))
    return offsets[kind]


def sentences(text: str) -> list[str]:
    """The text's sentences, without marks."""
    bare = unmarked(text)
    ends = [0, *breaks(bare, "sentence"), len(bare)]
    return [bare[start:end].strip() for start, end in itertools.pairwise(ends)]


def with_pauses(text: str, kind: Break, seconds: float) -> str:
    """Set the pause after every sentence, or every clause; 0 removes them. Other marks stay."""
    bare = unmarked(text)
    # Marks shift the offsets, so a break is known by the number of words before it.
    places = {len(bare[:offset].split()) for offset in breaks(bare, kind)}
    pieces = []
    words = 0
    for token in TOKEN.findall(text):
        if PAUSE.match(token):
            if words not in places:
                pieces.append(token)
        elif token == "\n\n" or TAG.match(token):
            pieces.append(token)
        else:
            pieces.append(token)
            words += 1
            if words in places and seconds:
                pieces.append(f"[pause {seconds:g}]")
    return tidy(" ".join(pieces))


def sentence_pauses(text: str) -> set[float]:
    """The lengths, in seconds, of the pauses that are marked between sentences."""
    everywhere = Counter(PAUSE.findall(text))
    elsewhere = Counter(PAUSE.findall(with_pauses(text, "sentence", 0)))
    return {float(seconds) for seconds in everywhere - elsewhere}


def accept(text: str, source: str) -> str:
    """A script in tidy form. Raises InputError where it cannot be spoken."""
    text = tidy(text)
    if not count_words(text):
        raise InputError(f"{source} has no words to speak. Write the note first.")
    try:
        check_marks(text)
    except Refused as fault:
        raise InputError(f"In {source}, {fault}.") from fault
    return text


def as_spoken(text: str, path: Path) -> str:
    """A file's text. Markdown loses its symbols and its links' addresses, or they would be read."""
    if path.suffix.lower() not in (".md", ".markdown"):
        return text
    from markdown_it import MarkdownIt

    paragraphs = []
    for block in MarkdownIt().parse(text):
        if block.children:
            pieces = [" " if "break" in piece.type else piece.content for piece in block.children]
            paragraphs.append("".join(pieces))
        elif not block.content.startswith("<!--"):
            paragraphs.append(block.content)
    return "\n\n".join(paragraphs)


def read_script(source: str) -> tuple[str, Path]:
    """Read FILE, or git's BRANCH:FILE. Raises InputError.

    Returns the script, and the file's place in the checkout.
    """
    path = Path(source)
    revision, _, name = source.partition(":")
    if path.exists() or path.drive or not revision or not name:
        return accept(as_spoken(read_text(source), path), source), path
    place = Path(name)
    if not name.startswith(("./", "../")):  # git reads any other name from the repository's root
        root = ask_git(source, "rev-parse", "--show-cdup").decode().strip()
        place = Path(root, name)
    blob = ask_git(source, "cat-file", "blob", "--", source)
    return accept(as_spoken(decode_blob(blob, source), place), source), place


def ask_git(source: str, command: str, *args: str) -> bytes:
    """Git's output. A failure means that `source` names nothing, so it raises InputError."""
    try:
        return run_git(Path.cwd(), command, *args)
    except RunFailed as error:
        said = str(error).removeprefix(f"git {command} failed: ").rstrip(".")
        raise InputError(
            f"Cannot read {source} ({said}). Give a file, or BRANCH:FILE as `git show` takes it."
        ) from error


def decode_blob(blob: bytes, source: str) -> str:
    """Read a blob as a file would be read, in any of the encodings that `read_text` knows."""
    with temporary_folder() as folder:
        copy = Path(folder, "script")
        copy.write_bytes(blob)
        try:
            return read_text(copy)
        except InputError as error:
            raise InputError(str(error).replace(str(copy), source)) from error
