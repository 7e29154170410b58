"""The forms that a text takes: cut for display, reduced to its words, or with other line ends."""

import json
import re

from improve import plain

WORD = re.compile(
    r"""
      [\u3040-\u9fff]  # 猫: Chinese and Japanese have no spaces, so each character is a word
    | [^\W_]+          # Lima
    """,
    re.VERBOSE,
)
ESCAPED_SPACE = re.compile(r"\\[nrt]")
CREDENTIAL = re.compile(
    r"""
    (?P<lead>
        (?:bearer|basic)[ ]                                         # Authorization: Bearer ...
      | (?:key|token|secret|passw(?:or)?d|auth|credentials?)["']?
        (?:[=:][ ]?|[ ](?!-))(?!["']?(?:bearer|basic)[ ])           # API_KEY=..., --token ...
      | (?:://|[ ]-u[ ])[^\s:/@]+:(?!\d+(?:[/\s]|$))                # https://me:...@host
      | \b(?=(?:[\w-]*\d){4})(?=[\w-]{24})                          # a long run with digits
    )
    (?: "[^"]*" | '[^']*' | [^\s"'@&]+ )
    """,
    re.VERBOSE | re.IGNORECASE,
)


def as_text(value: object) -> str:
    """A string as it is, and any other value as JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


def excerpt(text: str, limit: int) -> str:
    """The start of a text, safe to print, with a count of what was left off."""
    text = text and plain(text, lines=True)
    if len(text) <= limit:
        return text
    return f"{text[:limit]} [and {len(text) - limit} more characters]"


def without_credentials(command: str) -> str:
    """A shell line with whatever looks like a key or a password blanked."""
    return CREDENTIAL.sub(r"\g<lead>[hidden]", plain(command))


def words(text: str) -> str:
    """The words of a text, so that letter case, quotes, escapes and wrapping hide nothing.

    Each word has one space on either side, so `words(a) in words(b)` matches whole words only.
    """
    found = WORD.findall(ESCAPED_SPACE.sub(" ", text).casefold())
    return f" {' '.join(found)} "


def with_line_ends(text: str, *, like: str) -> str:
    """Give a text with LF line ends those of another text."""
    if "\r\n" in like:
        return text.replace("\n", "\r\n")
    return text
