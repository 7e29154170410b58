"""Numbers, names, negations, links and template variables in a text."""

from __future__ import annotations

import re

from improve.base.vocabulary import Files

NUMBER = re.compile(
    r"""
      \d+(?:[.,]\d+)*                                           # 1,234.5
    | \b(?: zero|two|three|four|five|six|seven|eight|nine       # not "one", often a pronoun
          | ten|eleven|twelve
          | (?:thir|four|fif|six|seven|eigh|nine)teen           # fifteen
          | (?:twen|thir|for|fif|six|seven|eigh|nine)ty         # forty
          | half|twice|double|triple|third|fourth|fifth
          | (?:dozen|hundred|thousand|million|billion)s?        # hundreds
        )\b
    """,
    re.VERBOSE | re.IGNORECASE,
)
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
VARIABLE = re.compile(
    r"""
      \$?\{\{\{?[^{}]{1,200}\}\}\}?                             # {{ name }}, ${{ env.X }}
    | \{%.{1,200}?%\}                                           # {% if x %}
    | <%.{1,200}?%>                                             # <%= name %>
    | \$\{[^{}\n]{1,200}\}                                      # ${NAME}
    | \$[A-Za-z_]\w*                                            # $name
    | \{(?:\w[\w.\[\]-]*)?(?:![rsa])?(?::[^{}\s]*)?\}           # {}, {user.name}, {n:.2f}
    | %(?<![\w%]%)                                              # a % that follows no word, then
      (?: [A-Z_]{2,}%                                           #   %NAME%
        | (?:\(\w+\)|\d\$)?[-+0#]?\d*(?:\.\d+)?[sdifr]\b )      #   %s, %(name)s, %1$s, %.2f
    | \*\|\w+\|\*                                               # *|FNAME|*
    | \[\[\w[\w .]*\]\]                                         # [[name]]
    | <<\w[\w ]*>>                                              # <<name>>
    | __[A-Z][A-Z_]*__                                          # __NAME__
    """,
    re.VERBOSE,
)
LINK = re.compile(
    r"""
      \b(?:[a-z]{2,8}://|www\.)[^\s<>\"'`)\]]*[\w/]     # https://a.example/docs
    | \b[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+               # me@a.example
    | (?<=\]\()[^\s)#][^\s)]*                           # the target of [this](docs/new.md)
    | \b(?:[\w-]{1,63}\.){1,4}(?<!self\.)               # calendly.com/me, but not self.net
      (?:com|org|net|io|ai|dev|edu|gov|co\.uk)\b
      (?![(.]\w|\()(?:/[\w/-]*\w)?                      #   and not a call such as model.net()
    | \b\d{1,3}(?:\.\d{1,3}){3}\b                       # 10.1.2.3
    | \+\d[\d ()-]{7,16}\d                              # +44 20 7946 0000
    | \b\d{3}[-.]\d{3}[-.]\d{4}\b                       # 555-010-0199
    """,
    re.VERBOSE | re.IGNORECASE,
)
LETTER = re.compile(r"[^\W\d]")
LONGEST_NAME = 60  # characters that are compared
NUMBER_GOES_ON = re.compile(r"[.,]?\d")
INNER_WORD = re.compile(r"(?<=[\w,;] )[^\W\d_][\w'’-]*\w")  # one that does not open a sentence


def names(text: str) -> set[str]:
    """The numbers in a text, and the capitalised words that do not open a sentence."""
    found = {figure.lower() for figure in NUMBER.findall(text)}
    for word in INNER_WORD.findall(text):
        if word[0].isupper() and not word.startswith(("I'", "I’")):
            found.add(word)
    return found


def novel(text: str, source: str) -> list[str]:
    """The numbers and names in a text that the source does not have."""
    wanted = names(text)
    if not wanted:
        return []
    lowered = {name.lower()[:LONGEST_NAME] for name in wanted}
    lengths = {len(name) for name in lowered}
    initials = re.escape("".join({name[0] for name in lowered}))
    source = source.lower()
    found = set()
    # One pass over the source. A name must open a word, and 10 is neither in 10.5 nor in 2,10.
    for start in re.finditer(rf"[{initials}](?<!\w.)(?<!\d[.,].)", source):
        for length in lengths:
            name = source[start.start() : start.start() + length]
            if name in lowered and not NUMBER_GOES_ON.match(source, start.start() + len(name)):
                found.add(name)
    return sorted(name for name in wanted if name.lower()[:LONGEST_NAME] not in found)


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
    return sum(len(text.split()) for text in files.values())


def leading_space(text: str) -> str:
    return text[: len(text) - len(text.lstrip())]


def trailing_space(text: str) -> str:
    return text[len(text.rstrip()) :]


NO_NEED_TO_HESITATE = re.compile(r"(?i)(?:do not|don['’]t) hesitate|not too much trouble")
