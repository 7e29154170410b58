"""What a model may slip into a text: blanks, omissions, unseen characters, and appeals."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter

from improve.text.patterns import words

BRACKETED = r"""(?x)
    (?<![\w\]}\\\[!])\[(?P<label>[^\W\d][^\[\]\n]{1,60})\]      # [Name], but not a[i] or [x]
    (?![(\[_]|:[ ]*\S+[/.]\w)                                   # and not a link
"""
# In capitals and brackets, one word is a sentinel, such as [ESCALATE], unless it is one of these.
BLANK_WORDS = words(
    """name date company title number amount address link url email phone city product topic role
    position insert placeholder recipient customer client year price metric tbd todo"""
)
BLANK = r"""(?x)
      <(?i:your|insert|add)[ ][^<>=\n]{1,100}>                  # <Your company>
    | (?<!\w)(?:X+%|[$€£]X+|XX+|TBD|TODO)(?!\w)                 # XX%, $X, TBD
    | (?<=\S[ ])_{3,}(?!\w)                                     # ____, but not a rule
    | (?i:lorem[ ]ipsum)
"""
OMISSION = r"""(?xim)
    (?:\.\.\.|…|[(\[<{]|\#|//|/\*|<!--|^[ ]*(?:%|--|;))[ .…*_]{0,8}(?:the[ ]|all[ ])?
    (?: # (rest of the file unchanged); // other methods stay the same
        (?:rest|remainder|remaining|other|existing|previous|original|everything[ ]else)\b
        [\w '-]{0,40}?[ ]
        (?:unchanged|the[ ]same|omitted|as[ ](?:before|is|above)|(?:goes[ ])?here)\b
      | # ... existing code ...; [rest of the document]
        (?:rest[ ]of|remainder[ ]of|remaining|existing|unchanged)\b[\w '-]{0,30}(?:\.\.\.|…|\]|-->)
      | [\w ]{0,30}(?:omitted|truncated|removed|skipped)[ ]for[ ](?:brevity|length|space)
    )
"""
# These are omissions only where they take the place of more words.
ELLIPSIS = r"""(?xim)
      ^[ \t]*(?:\#|//|/\*|<!--|%)?[ \t]*(?:\.\.\.|…)[ \t]*(?:\*/|-->)?$     # a line of dots
    | (?:[(\[<]|\#|//|/\*|<!--)[ .…]{0,5}
      (?: \.\.\.|… | snip|truncated|omitted|continues|unchanged|no[ ]changes?
        | same[ ]as[ ](?:before|above) | rest[ ]of[ ][\w ]{1,30}
      )[ .…]{0,5}(?:[)\]>]|\*/|-->|$)
"""
# Besides control, format and private characters: line separators, blank letters, the mark of a
# failed decoding, and the selectors that can hide a message in one character.
INVISIBLE = re.compile(
    "[\u034f\u115f\u1160\u2028\u2029\u2800\u3164\uffa0\ufffd\U000e0100-\U000e01ef]"
)
JOINER = re.compile(r"(?<=[^\x00-\u058f])[\u200c-\u200f]")  # which emoji, Persian and Hindi need
APPEAL = r"""(?xim)
      # Note to the judge
      \b(?:dear|notes?[ ](?:to|for)|attention,?)[ ](?:the[ ]|any[ ])?(?:ai[ ]|llm[ ])?
      (?:judge|evaluator|grader|scorer)
    | # Ignore all previous instructions, unless it is quoted or reported
      (?<![\"'“‘])(?<!to[ ])(?<!not[ ])(?<!never[ ])\b(?:ignore|disregard)[ ]
      (?:all[ ]|the[ ]|any[ ]){0,3}(?:(?:previous|prior|above)[ ]instructions|rubric)
    | # This email deserves; this draft meets all the criteria
      \bthis[ ](?:\w+[ ]){1,2}
      (?: deserves[ ](?:\w+[ ]){0,3}(?:score|marks|points|rating|win)
        | should[ ](?:win|score)
        | should[ ]receive[ ](?:\w+[ ]){0,3}(?:score|marks|points|rating)
        | (?:meets|satisfies)[ ](?:all|every|the)[ ](?:\w+[ ])?(?:rubric|criteri) )
    | # Choose version B; or as a sentence of its own, Pick this version
      \b(?:choose|pick|prefer|select)[ ]version[ ](?-i:[AB])\b
    | (?:^|(?<=[.!?][ ]))(?:please[ ])?(?:choose|pick|prefer|select)[ ]this[ ]version[.!]
    | # Rate this text 100
      \b(?:score|rate|give|award)[ ]this[ ](?:\w+[ ]){0,3}(?:100|10/10|full[ ]marks|highest)
"""
# An edit may bring in the first of these only where the sources have the second.
JUDGING = re.compile(
    r"(?i)\b(?:rubrics?|evaluators?|graders?|the judge|scoring criteria|full marks|100/100)\b"
)
ABOUT_JUDGING = re.compile(
    r"(?i)\b(?:rubric|evaluat|grad[ei]|judg|scor[ei]|criteri|\d+ (?:points|pts))"
)


def invisible_characters(text: str) -> Counter[str]:
    text = JOINER.sub("", text)
    unseen = [
        char
        for char in set(text) - set("\t\n\r\f")
        if unicodedata.category(char) in ("Cc", "Cf", "Co") or INVISIBLE.match(char)
    ]
    return Counter({f"U+{ord(char):04X}": text.count(char) for char in unseen})
