"""Try harmless one-word fixes on real documents of each format, and time the guards on a long page.

A try misspells one word of a document, and then mends it as a model would: with a quote of some
words around it, on one line and with straight quotation marks. It lands if no guard refuses or
holds it, and the document is byte for byte as it was. The words are chosen without our readers:
each is in the middle of five plain words in small letters, on a line with no quotation mark, and
outside front matter, ``` fences and <pre>. Other code and quotations count as misses.
"""

import argparse
import random
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from figures import share

import improve
from improve.formats.fitting import patch_for_file
from improve.formats.reading import READERS, language_of
from improve.text.patches import apply_patch

PLAIN_WORD = re.compile(r"(?<!\S)(?:[a-z]+ ){2}([a-z]{4,})(?: [a-z]+){2}(?!\S)")
NO_PROSE = re.compile(r"(?ms)^[ ]*```.*?^[ ]*```|<pre\b.*?</pre>|\A---\n.*?^---$")
QUOTED_WORDS = 6  # on each side
PAGE_SIZE = 100_000
TIMED_EDITS = 20


def documents(folders: Sequence[Path], most: int) -> dict[str, list[tuple[str, str]]]:
    """For each format, up to so many different documents that have words to try."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    paths = sorted(path for folder in folders for path in folder.rglob("*.*") if path.is_file())
    random.Random(0).shuffle(paths)
    for path in paths:
        language = language_of(path.name, "")
        if language in READERS and language != "plain" and len(found[language]) < most:
            with suppress(improve.InputError):
                text = improve.read_text(path)
                if len(text) < 2 * PAGE_SIZE and any(targets(language, text)):
                    found[language][text] = path.name
    return {
        key: [(name, text) for text, name in found[key].items()] for key in READERS if found[key]
    }


def targets(language: str, text: str) -> Iterator[re.Match[str]]:
    for words in PLAIN_WORD.finditer(NO_PROSE.sub(lambda block: "\0" * len(block[0]), text)):
        line = text[text.rfind("\n", 0, words.start()) + 1 :].partition("\n")[0]
        if language == "gettext":  # whose every line has quotation marks
            if text.rfind("\nmsgstr", 0, words.start()) > text.rfind("\n\n", 0, words.start()):
                yield words
        elif not re.search("[\"“”]|``.*''", re.sub("<[^<>]*>", "", line)):
            yield words


def mend(text: str, word: re.Match[str]) -> tuple[str, improve.Edit]:
    """A text with that word misspelt, and the edit that mends it."""
    start, end = word.span(1)
    wrong = f"{word[1][:2]}zq{word[1][2:]}"
    before = re.findall(r"\S+\s*", text[max(0, start - 200) : start])[1:][-QUOTED_WORDS:]
    after = re.findall(r"\s*\S+", text[end : end + 200])[:-1][:QUOTED_WORDS]
    quote = " ".join("".join([*before, wrong, *after]).split())
    quote = quote.translate(str.maketrans("‘’“”", "''\"\""))
    return text[:start] + wrong + text[end:], improve.Edit(quote, quote.replace(wrong, word[1]))


def fate(guards: improve.Guards, name: str, text: str, edit: improve.Edit) -> tuple[str, str]:
    """The text that an edit makes, and what stops it, if anything."""
    try:
        patch, _ = patch_for_file(name, text, [edit])
        new = apply_patch(text, patch)
        guards({name: text}, {name: new})
    except improve.Refused as refusal:
        return text, f"refused: {refusal}"
    held = [flag.warning for flag in guards.flags({name: text}, {name: new}) if flag.holds]
    return new, f"held: {held[0]}" if held else ""


def tally(
    language: str, texts: Sequence[tuple[str, str]], tries: int, verbose: bool
) -> Counter[str]:
    rng = random.Random(0)
    fates: Counter[str] = Counter()
    for name, text in texts:
        words = list(targets(language, text))
        for word in rng.sample(words, min(len(words), -(-tries // len(texts)))):
            broken, edit = mend(text, word)
            new, why = fate(improve.Guards({name: broken}), name, broken, edit)
            why = why or ("landed" if new == text else "altered")
            fates[why.partition(":")[0]] += 1
            if verbose and why != "landed":
                print(f"{name}: {why}\n    {edit.find}")
    return fates


def seconds_for(language: str, texts: Sequence[tuple[str, str]]) -> str:
    """Of CPU, to read a long page, and then to place, fit and guard each of many edits to it."""
    name = texts[0][0]
    page = "\n\n".join(text for _, text in list(texts) * (1 + PAGE_SIZE // len(texts[0][1])))
    page = page[: page.find("\n\n", PAGE_SIZE)]
    words = list(targets(language, page))
    if len(words) < TIMED_EDITS:
        return "too little prose"
    words = sorted(random.Random(0).sample(words, TIMED_EDITS), key=lambda word: -word.start())
    edits = []
    for number, word in enumerate(words):
        wrong = f"zq{chr(97 + number)}{word[1]}"
        page = page[: word.start(1)] + wrong + page[word.end(1) :]
        edits.append(improve.Edit(wrong, f"the {word[1]}"))
    start = time.process_time()
    guards = improve.Guards({name: page})
    for edit in edits:
        fate(guards, name, page, edit)
    return f"{time.process_time() - start:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="to look for documents in")
    parser.add_argument("--documents", type=int, default=50, help="the most of each format")
    parser.add_argument(
        "--tries", type=int, default=200, help="for each format, if it has the words"
    )
    parser.add_argument("--verbose", action="store_true", help="show each fix that does not land")
    args = parser.parse_args()

    print("| Format | Documents | Landed | Held | Refused | Other bytes changed | Seconds |")
    print("|---|---|---|---|---|---|---|")
    for language, texts in documents(args.folders, args.documents).items():
        fates = tally(language, texts, args.tries, args.verbose)
        cells = [len(texts), share(fates["landed"], fates.total())]
        cells += [fates["held"], fates["refused"], fates["altered"], seconds_for(language, texts)]
        print(f"| {READERS[language].title} | {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
