"""Figures, links, quotations and public names, in forms that can be compared."""

from __future__ import annotations

import ast
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from improve.formats.reading import is_code
from improve.formats.syntax import python_tree
from improve.text.patterns import words

URL = re.compile(
    r"""
      (?<![A-Za-z0-9])(?:[a-z]{2,8}://|www\.)                   # https://a.example/docs
      [^\s<>"'`)\]{}|\\\u3000-\u9fff\uff00-\uffef]*[^\W\u3000-\u9fff]/?
    | (?<![A-Za-z0-9_.+-])[A-Za-z0-9_.+-]{1,64}@                # me@a.example
      [A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}
    """,
    re.VERBOSE | re.IGNORECASE,
)
BARE_ADDRESS = re.compile(
    r"""
      (?<![A-Za-z0-9_.@/-])(?:[A-Za-z0-9-]{1,63}\.){1,4}
      (?: [a-z]{2,6}(?=/[A-Za-z0-9])                            # beispiel.de/angebot
        | com|org|net|edu|gov|info|biz|io|ai|dev|app|co|me|tv|xyz|shop
        | uk|de|fr|nl|be|ch|at|it|es|pt|se|no|dk|fi|ie|eu|cz|ru|jp|cn|kr|in|au|nz|ca|us|br|mx|za
      )(?![A-Za-z0-9(]|\.[A-Za-z0-9])(?:/[A-Za-z0-9_/-]*[A-Za-z0-9])?
    | (?<![\d.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)                # 10.1.2.3
    """,
    re.VERBOSE,
)
LINK_TARGET = re.compile(r"""(?:\]\(|\b(?:href|src)=["'])(?![a-z]+:)([^\s()"'#]{1,2000})""")
PHONE = re.compile(
    r"""
      \+\d[\d ()-]{7,16}\d                                      # +44 20 7946 0000
    | (?<![\d(])(?:\(\d{3}\)[ ]?|\d{3}[-.])\d{3}[-.]\d{4}(?!\d) # (415) 555-0134
    """,
    re.VERBOSE,
)
LOCAL_HOST = re.compile(r"(localhost|127\.0\.0\.1|0\.0\.0\.0|(.*\.)?example(\.\w+)?)(:\d+)?")
DIGITS = re.compile(r"\d+(?:[.,٫٬]\d+|['’ \u00a0\u202f]\d{3}(?!\d))*")
NO_FIGURE = re.compile(  # digits that claim nothing
    r"""
      (?:^[ \t>#*-]*|(?<=[:;][ ]))\(?\d{1,2}(?:\.\d{1,2})*[.)](?=\s)    # 1. a list, or: 2) one
    | \(\d{1,2}\)(?=[ ]\w)                                              # (1) within a sentence
    | \[\^?\d{1,3}\]                                                    # a note: [^1], [2]
    | \b(?i:step)[ ]\d{1,2}\b                                           # Step 2
    | (?<![A-Za-z])[A-Za-z]+\d\w*                                       # a name: S3, B2B
    | # A limit that a prompt sets: at most 3 sentences
      \b(?i:most|under|within|than|to|in|exactly)[ ]\d+(?:[-–]\d+)?[ ]
      (?:words|sentences?|paragraphs?|bullets?|lines|characters|tokens)\b
    """,
    re.VERBOSE | re.MULTILINE,
)
SMALL_NUMBERS = [  # each from 0
    """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen""",
    "zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth",
    "never once twice thrice",
    "none single double triple quadruple",
    "neither a both",
]
OTHER_SMALL_NUMBERS = [  # which a source may have; in an edit they are too like other words
    "x january february march april may june july august september october november december",
    "x jan feb mar apr may jun jul aug sep oct nov dec",
    "null eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf",
    "zéro un deux trois quatre cinq six sept huit neuf dix onze douze",
    "cero uno dos tres cuatro cinco seis siete ocho nueve diez once doce",
    "ноль один два три четыре пять шесть семь восемь девять десять",
]
TENS = words("twenty thirty forty fifty sixty seventy eighty ninety")
SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
NUMBER_WORDS = {
    **{word: value for value, word in enumerate(words(SMALL_NUMBERS[0]))},
    **{word: 20 + 10 * index for index, word in enumerate(TENS)},
    **SCALES,
    **{char: int(unicodedata.numeric(char)) for char in "〇一二三四五六七八九十百千万億亿"},
}
ANY_NUMBER_WORD = "|".join(word for word in NUMBER_WORDS if word.isascii())
SPELLED = re.compile(
    rf"""
      \b(?:{ANY_NUMBER_WORD})\b(?:(?:[ -]|(?<=hundred)[ ]and[ ])(?:{ANY_NUMBER_WORD})\b)*
    | [〇一二三四五六七八九十百千万億亿]+
    """,
    re.VERBOSE | re.IGNORECASE,
)
SCALED = re.compile(r"(?i) ?(thousand|k|million|m|billion|bn|万)(?![a-z])")
DIGITS_AND_SCALE = re.compile(r"(?i)\d ?(hundred|thousand|million|billion|万|億|亿)")
QUOTATION = re.compile(
    r"""
      (?<![\w=])"(?=\S)[^"]{1,1000}(?<=\S)"(?!\w)       # "it may work"
    | [“„][^“”„]{1,1000}[”“] | «[^«»]{1,1000}» | 「[^「」]{1,1000}」
    | (?<!\w)‘[^‘]{1,1000}?’(?!\w)
    | (?:^[ ]{0,3}>.*\n?)+                              # a block quotation
    """,
    re.VERBOSE | re.MULTILINE,
)
CALLOUT = re.compile(r"(?i)[>\s*_]*(\[!\w+\]|(note|tip|warning|important|caution)\b)")
EXPORTED = re.compile(
    r"""
    (?: ^export\s+(?:default\s+)?(?:async\s+)?\w+\*?\s+     # export function name
      | ^\s*pub\s+(?:async\s+)?\w+\s+                       # pub fn name
      | ^\s*public\s[^=;({\n]*?(?=\w+\s*[=;({])             # public static int name(
      | ^(?:func|type)\s+(?:\([^)\n]*\)\s*)?(?=[A-Z])       # func Name
    )(\w+)
    """,
    re.VERBOSE | re.MULTILINE,
)


class Link(NamedTuple):
    scheme: str
    host: str  # of an email address, with the name before it
    path: str

    @classmethod
    def parse(cls, text: str) -> Link:
        scheme, _, rest = text.rpartition("://") if text.count("://") == 1 else ("", "", text)
        host, _, path = rest.partition("/")
        return cls(scheme.lower(), host.lower().removeprefix("www."), path.rstrip("/"))


def links_in(text: str, prose: str) -> dict[Link, str]:
    """The URLs and email addresses in a text, and the bare domains in its prose, as written."""
    found = URL.findall(text) + BARE_ADDRESS.findall(URL.sub(" ", prose))
    return {Link.parse(link): link for link in found}


def ascii_digits(text: str) -> str:
    return re.sub(r"\d", lambda digit: str(unicodedata.decimal(digit[0])), text)


def only_digits(text: str) -> str:
    return ascii_digits(re.sub(r"\D", "", text))


def values_of(digits: str) -> set[str]:
    """Each thing that a figure may mean: 1,500 is 1500, or 1.5 in much of Europe."""
    text = ascii_digits(digits)
    parts = re.split(r"\D", text)
    if len(parts) == 1:
        return {text.lstrip("0") or "0"}
    values = set()
    whole = "".join(parts[:-1]).lstrip("0") or "0"
    is_grouped = all(len(part) == 3 for part in parts[1:-1])
    if is_grouped and len(parts[-1]) == 3:
        values.add("".join(parts).lstrip("0") or "0")
    if is_grouped and text[-len(parts[-1]) - 1] in ".,٫":
        values.add(f"{whole}.{parts[-1]}".rstrip("0").rstrip("."))
    return values or {".".join(parts)}  # a version, or a date


def spelled_value(phrase: str) -> int:
    """Of "two hundred and five", or of 二百五."""
    total = current = 0
    for word in re.findall(r"[a-z]+|[^\x00-\x7f]", phrase.lower()):
        value = NUMBER_WORDS.get(word, 0)
        if word not in SCALES and (word.isascii() or value < 10):
            current += value
        elif word.isascii() and value < 1000:
            current = (current or 1) * value
        elif value >= 10_000 and total < value:  # 二十万 multiplies all before it
            total = ((total + current) or 1) * value
            current = 0
        else:
            total += (current or 1) * value
            current = 0
    return total + current


class Figure(NamedTuple):
    written: str
    values: Collection[str]
    in_words: bool


def figures_in(text: str) -> list[Figure]:
    figures = []
    for match in DIGITS.finditer(text):
        values = values_of(match[0])
        scaled = SCALED.match(text, match.end())
        if scaled and len(match[0]) < 16 and match[0].count(".") < 2:
            scale = {"t": 1e3, "k": 1e3, "m": 1e6, "b": 1e9, "万": 1e4}[scaled[1][0].lower()]
            values |= {f"{float(value) * scale:.0f}" for value in values if value.count(".") < 2}
        figures.append(Figure(match[0], values, in_words=False))
    for match in SPELLED.finditer(DIGITS_AND_SCALE.sub("", text)):
        figures.append(Figure(match[0], {str(spelled_value(match[0][:200]))}, in_words=True))
    return figures


def values_in_sources(text: str) -> set[str]:
    """Every value that a text can be said to give, generously."""
    values = {"0"}  # as in 9:00
    values |= {value for figure in figures_in(text) for value in figure.values}
    values |= {ascii_digits(run).lstrip("0") or "0" for run in set(re.findall(r"\d+", text))}
    present = set(words(text))
    for series in SMALL_NUMBERS + OTHER_SMALL_NUMBERS:
        values |= {str(value) for value, word in enumerate(words(series)) if word in present}
    values |= {str(value) for word, value in NUMBER_WORDS.items() if present & {word, f"{word}s"}}
    if "half" in present:
        values |= {"50", "0.5", "1", "2"}
    return values


def quotations_in(prose: str) -> set[str]:
    """As their words alone, so that the marks and the wrapping may change."""
    found = [match[0] for match in QUOTATION.finditer(prose) if not CALLOUT.match(match[0])]
    return {" ".join(words(quotation)) for quotation in found} - {""}


def command_lines(commands: Iterable[str]) -> Counter[str]:
    """The lines of some code, without what makes no difference to someone who runs them."""
    lines: Counter[str] = Counter()
    for command in commands:
        for line in command.split("\n"):
            bare = re.sub(r"^[\s>]*\$|(^|\s)#\s.*|\s\[(options|flags)\]", "", line)
            lines[" ".join(bare.replace("$HOME/", "~/").split())] += 1
    del lines[""]
    return lines


def public_names(path: str, text: str) -> set[str]:
    """The names that other code may use of a program. A text that is none has none."""
    if path.endswith((".py", ".pyi")):
        tree = python_tree(text)
        return names_defined(tree.body) if tree else set()
    if is_code(path, text):
        return set(EXPORTED.findall(text))
    return set()


def names_defined(statements: Sequence[ast.stmt]) -> set[str]:
    defined = set()
    for statement in statements:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            defined.add(statement.name)
        elif isinstance(statement, ast.Assign):
            defined |= {ast.unparse(target) for target in statement.targets}
        elif isinstance(statement, ast.AnnAssign):
            defined.add(ast.unparse(statement.target))
        if isinstance(statement, ast.ClassDef):
            defined |= {f"{statement.name}.{name}" for name in names_defined(statement.body)}
    return {name for name in defined if not name.startswith("_")}
