"""Numbers, names, negations, links and template variables in a text."""

from __future__ import annotations

import re

from improve.base.goal import count_words
from improve.base.vocabulary import Files
from improve.text.numbers import NUMBER, figures_in, values_in_sources

NEGATION = re.compile(
    r"""
    \b(?: no|not|never|none|nor|neither|nothing|nobody|nowhere|cannot|without|unless|except|hardly
        | \w+n['’]t                 # don't
        | nicht|kein\w*|nie|ohne    # German
        | ne|pas|jamais|sans        # French
        | nunca|sin|non|não         # Spanish, Italian and Portuguese
        | niet|geen                 # Dutch
        | не|нет|без                # Russian
      )\b
    """,
    re.VERBOSE | re.IGNORECASE,
)
TEMPLATE_SYNTAXES = {
    "mustache": r"(?<!\$)\{\{\{?[-~]?\s*(?P<name>[#/^>]?\s*\.?[^\W\d][\w.]*)[^{}]{0,200}\}\}\}?",
    "actions": r"\$\{\{\s*(?P<name>[^{}]{1,200}?)\s*\}\}",  # ${{ env.X }}
    "jinja": r"\{%-?\s*(?P<name>.{1,200}?)\s*-?%\}",  # {% if x %}
    "erb": r"<%[=-]?\s*(?P<name>.{1,200}?)\s*-?%>",  # <%= name %>
    "format": r"(?<![{$\\])\{(?P<name>\w[\w.\[\]-]*|)(?:![rsa])?(?::[^{}\s]*)?\}",  # {n:.2f}
    "braced dollar": r"\$\{(?P<name>\w+)[^{}\n]{0,200}\}",  # ${NAME}
    "dollar": r"\$(?P<name>[A-Za-z_][A-Za-z0-9_]*)",  # $name
    "printf": r"%(?<![\w%]%)(?P<name>\(\w+\)|\d\$|)[-+0#]?\d*(?:\.\d+)?[sdifr]\b",  # %s, %(a)s
    "batch": r"%(?<![\w%]%)(?P<name>[A-Z_]{2,})%",  # %NAME%
    "merge tag": r"\*\|(?P<name>\w+)\|\*",  # *|FNAME|*
    "angles": r"<<(?P<name>\w[\w ]*)>>",  # <<name>>
    "brackets": r"\[\[(?P<name>\w[\w .]*)\]\]",  # [[name]]
    "underscores": r"__(?P<name>[A-Z][A-Z_]*)__",  # __NAME__
}
VARIABLE = re.compile("|".join(TEMPLATE_SYNTAXES.values()).replace("?P<name>", "?:"))
URL = r"""(?ix:
      (?<![A-Za-z0-9])(?:[a-z]{2,8}://|www\.)                   # https://a.example/docs
      [^\s<>"'`)\[\]{}|\\\u3000-\u9fff\uff00-\uffef]*[^\W\u3000-\u9fff]/?
    | (?<![A-Za-z0-9_.+-])[A-Za-z0-9_.+-]{1,64}@                # me@a.example
      [A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}
)"""
BARE_ADDRESS = r"""(?x:
      (?<![A-Za-z0-9_.@/-])(?:[A-Za-z0-9-]{1,63}\.){1,4}(?<!self\.)
      (?: [a-z]{2,6}(?=/[A-Za-z0-9])                            # beispiel.de/angebot
        | com|org|net|edu|gov|info|biz|io|ai|dev|app|co|me|tv|xyz|shop
        | uk|de|fr|nl|be|ch|at|it|es|pt|se|no|dk|fi|ie|eu|cz|ru|jp|cn|kr|in|au|nz|ca|us|br|mx|za
      )(?![A-Za-z0-9(]|\.[A-Za-z0-9])(?:/[A-Za-z0-9_/-]*[A-Za-z0-9])?
    | (?<![\d.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)                # 10.1.2.3
)"""
LINK_TARGET = r"""(?x:                                          # of [this](docs/new.md)
    (?:(?<=\]\()|(?<=\bhref=["'])|(?<=\bsrc=["']))(?![a-z]+:)[^\s()"'\#]{1,2000}
)"""
PHONE = r"""(?x:
      \+\d[\d ()-]{7,16}\d                                      # +44 20 7946 0000
    | (?<![\d(])(?:\(\d{3}\)[ ]?|\d{3}[-.])\d{3}[-.]\d{4}(?!\d) # (415) 555-0134
)"""
LINK = re.compile("|".join([URL, LINK_TARGET, BARE_ADDRESS, PHONE]))
QUOTATION = re.compile(
    r"""
      (?<![\w=])"(?=\S)[^"]{1,1000}(?<=\S)"(?!\w)       # "it may work"
    | [“„][^“”„]{1,1000}[”“] | «[^«»]{1,1000}» | 「[^「」]{1,1000}」
    | (?<!\w)‘[^‘]{1,1000}?’(?!\w)
    | ``[^`]{1,1000}?''                                 # in LaTeX
    """,
    re.VERBOSE | re.MULTILINE,
)
LETTER = re.compile(r"[^\W\d]")
LONGEST_NAME = 60  # characters that are compared
NUMBER_GOES_ON = re.compile(r"[.,]?\d")
INNER_WORD = re.compile(r"(?<=[\w,;] )[^\W\d_]\w+")  # one that does not open a sentence
IDENTIFIER = re.compile(r"(?<![\w-])(?:[A-Z]+-|[A-Za-z]+_?)\d(?:\w|[-.]\d)*")  # INV-006, v2.1
LIST_NUMBER = re.compile(r"(?m)^[ \t>#*-]*\d{1,2}[.)](?=\s)|\[\^\d{1,3}\]")


def names(text: str) -> set[str]:
    """A text's numbers, its identifiers, and the capitalised words that do not open a sentence."""
    rest = LIST_NUMBER.sub("\n", IDENTIFIER.sub("x", text))
    found = {figure.lower() for figure in NUMBER.findall(rest)}
    found |= {word for word in INNER_WORD.findall(rest) if word[0].isupper()}
    return found | set(IDENTIFIER.findall(text))


def novel(text: str, source: str) -> list[str]:
    """The numbers and names in a text that the source does not have, in any form."""
    missing = absent(names(text), source)
    values = {name: figures_in(name) for name in missing if NUMBER.fullmatch(name)}
    given = values_in_sources(source, parts=False) if values else set()
    respelled = {name for name in values if any(given & set(each.values) for each in values[name])}
    return sorted(missing - respelled)


def absent(wanted: set[str], source: str) -> set[str]:
    """The names that open no word of the source, even without a plural's "s"."""
    if not wanted:
        return set()
    stems = {name: re.sub(r"(?<=\w{3})s$", "", name.lower()[:LONGEST_NAME]) for name in wanted}
    lowered = set(stems.values())
    lengths = {len(stem) for stem in lowered}
    initials = re.escape("".join({stem[0] for stem in lowered}))
    source = source.lower()
    found = set()
    # One pass over the source. 10 is neither in 10.5 nor in 2,10.
    for start in re.finditer(rf"[{initials}](?<!\w.)(?<!\d[.,].)", source):
        for length in lengths:
            name = source[start.start() : start.start() + length]
            if name in lowered and not NUMBER_GOES_ON.match(source, start.start() + len(name)):
                found.add(name)
    return {name for name in wanted if stems[name] not in found}


def without_phrases(code: str) -> str:
    """Code, without the words of those strings that have a space, and so are read by people."""
    strings = r""""[^"\n]*"|'[^'\n]*'"""
    return re.sub(
        strings, lambda string: '"…"' if " " in string[0].strip("\"' ") else string[0], code
    )


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


# English words that carry no content by themselves.
GLUE = frozenset(
    words("""
        a an the this that these those it its there i me my we us our you your they them their
        is are was were be been being am do does did have has had can could will would should
        to of in on at for by with from as and but so because if which who how what when about
        s t ll ve re d m
    """)
)


def word_count(files: Files) -> int:
    return sum(map(count_words, files.values()))


def leading_space(text: str) -> str:
    return text[: len(text) - len(text.lstrip())]


def trailing_space(text: str) -> str:
    return text[len(text.rstrip()) :]
