"""What an edit breaks, by its format's rules. Only an error that is new counts."""

from __future__ import annotations

import ast
import bisect
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from improve.base.safe_text import brief
from improve.formats.parts import Kind, Part, is_installed, without
from improve.formats.programs import (
    PROGRAMS,
    can_parse,
    new_program_fault,
    parse_error,
    python_tree,
)
from improve.formats.reading import FRONT_MATTER, READERS, Reading, Revised, revised
from improve.text.patterns import leading_space, words

FAR_REACHING = (Kind.OPEN, Kind.CLOSE, Kind.DEFINES, Kind.USES, Kind.MAY_USE)


def new_syntax_fault(language: str, old: str, new: str) -> str:
    """Something that is broken in the new text, and was sound in the old. Empty if nothing is.

    Both have LF line ends.
    """
    if language in PROGRAMS:
        return new_program_fault(language, old, new)
    return next(new_errors(revised(language, old, new)), "")


def new_errors(edit: Revised) -> Iterator[str]:
    if fault := front_matter_fault(edit.old.front_matter, edit.new.front_matter):
        yield fault
    yield from local_errors(edit.new) - local_errors(edit.old)

    if marks(edit.old, *FAR_REACHING) != marks(edit.new, *FAR_REACHING):
        before = edit.parts_with(edit.old)
        after = edit.parts_with(edit.new)
        yield from (f"{name} is not balanced" for name in unbalanced(after) - unbalanced(before))
        yield from (f"{name} leads nowhere" for name in newly_undefined(before, after))

    reader = READERS[edit.whole.language]
    if is_installed(reader.packages) and (errors := reader.errors(edit.new.text)):
        yield from Counter(errors) - Counter(reader.errors(edit.old.text))


def marks(reading: Reading, *kinds: Kind) -> list[tuple[Kind, str]]:
    return [(part.kind, part.name) for part in reading.of_kind(*kinds)]


def front_matter_fault(old: str, new: str) -> str:
    before = FRONT_MATTER.match(old)
    after = FRONT_MATTER.match(new)
    if not after:
        return "the front matter is gone, or is not closed" if before else ""
    language = "yaml" if after[1] == "---" else "toml"
    fault = new_program_fault(language, before[2] if before else "", after[2])
    return f"in the front matter, {fault}" if fault else ""


def local_errors(reading: Reading) -> Counter[str]:
    errors = Counter(part.name for part in reading.of_kind(Kind.ERROR))
    paragraphs = [gap.start() for gap in re.finditer(r"\n\s*\n", reading.text)]
    toggles = Counter(
        (bisect.bisect(paragraphs, part.start), part.name) for part in reading.of_kind(Kind.TOGGLE)
    )
    errors.update(f"a {mark} is not closed" for (_, mark), count in toggles.items() if count % 2)
    return errors


def unbalanced(parts: Iterable[Part]) -> Counter[str]:
    """The pairs that are not closed, or are closed without being open."""
    left: Counter[str] = Counter()
    opened: list[str] = []
    depth: Counter[str] = Counter()
    for part in parts:
        if part.kind is Kind.OPEN:
            opened.append(part.name)
            depth[part.name] += 1
        elif part.kind is Kind.CLOSE and not depth[part.name]:
            left[part.name] += 1
        elif part.kind is Kind.CLOSE:
            while (inner := opened.pop()) != part.name:
                depth[inner] -= 1
                left[inner] += 1
            depth[part.name] -= 1
    return left + Counter(opened)


def newly_undefined(before: Sequence[Part], after: Sequence[Part]) -> list[str]:
    def named(parts: Sequence[Part], kind: Kind) -> set[str]:
        return {part.name for part in parts if part.kind is kind}

    was_defined = named(before, Kind.DEFINES)
    used = named(after, Kind.USES) | (named(after, Kind.MAY_USE) & was_defined)
    was_undefined = named(before, Kind.USES) - was_defined
    return sorted(used - named(after, Kind.DEFINES) - was_undefined)


def length_of(reading: Reading) -> int:
    return len(words(without(reading.text, reading.parts, Kind.WHOLE)))


def changed_markup(edit: Revised) -> str:
    """How an edit changes markup that no parser can vouch for. Empty if it does not."""
    reader = READERS.get(edit.whole.language)
    if not reader:
        return ""
    kept = [Kind.KEPT, Kind.FIXED] + ([] if is_installed(reader.packages) else [Kind.CHECKED])
    before = Counter(marks(edit.old, *kept))
    after = Counter(marks(edit.new, *kept))
    changed = [*(before - after), *(after - before)]

    before = Counter(marks(edit.old, Kind.WHOLE))
    after = Counter(marks(edit.new, Kind.WHOLE))
    if after - before:
        known = set(marks(edit.whole, Kind.WHOLE))
        changed += [mark for mark in after if mark not in known]
    if before - after and length_of(edit.new) >= length_of(edit.old):
        changed += before - after

    if changed:
        return f"changes markup that must stay: {brief(changed[0][1], 60)}"
    if marks(edit.old, Kind.FIXED) != marks(edit.new, Kind.FIXED):
        return "changes the order of markup that must stay"
    return ""


def structure(reading: Reading) -> object:
    """What a text's white space does: two texts of the same words mean the same if this is."""
    language = reading.language
    text = reading.text
    if language == "python" and (tree := python_tree(text)):
        return ast.dump(tree)
    if language == "yaml" and can_parse(language) and not parse_error(language, text):
        import yaml

        return [(type(event), vars(event).get("value")) for event in yaml.parse(text)]
    lines = [line for line in text.split("\n") if line.strip()]
    if language in ("python", "yaml", "make"):
        return [(leading_space(line), line.split()) for line in lines]
    if language in PROGRAMS:
        strings = re.findall(r""""[^"\n]*"|'[^'\n]*'""", text)
        return strings, [] if language == "json" else [line.split() for line in lines]
    layout = [part.kind for part in reading.parts]
    return prose_breaks(language, text), layout, reading.commands, reading.front_matter


def prose_breaks(language: str, text: str) -> list[tuple[int, str]]:
    """The breaks that a reader sees, each by the words before it. Wrapping a line makes none."""
    breaks = []
    count = 0
    for previous, line in itertools.pairwise(text.strip().split("\n")):
        count += len(previous.split())
        if not line.strip():
            continue
        is_short_line = language == "plain" and re.fullmatch(r".{0,49}[,.:!?]\s*", previous)
        is_hard_break = language in ("markdown", "mdx") and previous.endswith("  ")
        if re.match(r"\s*([-*+>#|]|\d+[.)])\s", line):
            breaks.append((count, f"item {len(leading_space(line))}"))
        elif not previous.strip():
            indent = len(leading_space(line)) if language == "rst" else 0
            breaks.append((count, f"paragraph {indent}"))
        elif is_short_line or is_hard_break:
            breaks.append((count, "line"))
    return breaks
